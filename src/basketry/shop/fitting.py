"""Fitting a shop's parts in their turns, on this machine or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from basketry.compute.held import Held
from basketry.compute.memory import release
from basketry.compute.progress import log
from basketry.data.dataset import Dataset
from basketry.shop.contents import DATA, Contents
from basketry.shop.parts import PARTS
from basketry.shop.room import require_memory
from basketry.storage.bundle import Bundle


def fit_parts(
    data: Dataset, names: list[str], settings: Mapping[str, Any], notes: list[str], cluster: str | None
) -> Contents:
    """Fit these parts, which are in the order of `PARTS`. The notes join the dataset's, and so do the models' own."""
    audit, origin = replace(data.audit, notes=list(data.audit.notes)), replace(data.origin, learnt=[])
    data = spread = replace(data, audit=audit, origin=origin)
    _tell(data, notes)
    if cluster and not isinstance(data.shards, Held):
        from basketry.compute.cluster.connection import Cluster
        from basketry.compute.cluster.groups import Groups

        spread = replace(data, shards=Groups.dealt(Cluster(cluster), data.shards))
    models = {name: PARTS[name].new(settings) for name in names}
    require_memory(spread, models)
    if isinstance(spread.shards, Held):
        return _on_cluster(data, spread, names, settings)
    for name, model in models.items():
        model.fit(data, **{one: models[one] for one in _given(name, names)})
        _tell(data, [getattr(model, "note", None)])
        release()
    return Contents({DATA: data, **models})


def _on_cluster(data: Dataset, spread: Dataset, names: list[str], settings: Mapping[str, Any]) -> Contents:
    """A part that cannot go shard by shard is fitted by one worker, beside the others of its kind.

    One with a method `begin` hands out jobs of its own.
    """
    begun: dict[str, Callable[[], tuple[Bundle, str | None]]] = {}
    makers = {name: partial(PARTS[name].new, settings) for name in names}
    for name in names:
        # A check reads only the settings of the parts that it goes with, so it need not wait for them.
        given = {one: makers[one] if PARTS[name].is_check else begun[one]()[0] for one in _given(name, names)}
        if PARTS[name].by_shards:
            result = _fitted(spread, makers[name], given)
            begun[name] = lambda result=result: result  # type: ignore[misc]
            release()
        elif hasattr(model := makers[name](), "begin"):
            begun[name] = partial(lambda finish: _packed(finish()), model.begin(spread))
        else:
            begun[name] = spread.in_one_place(_fitted, makers[name], given)
    bundles = {}
    for name, finish in begun.items():
        bundles[name], note = finish()
        _tell(data, [note])
    return Contents({DATA: data}, bundles=bundles)


def _fitted(data: Dataset, new: Callable[[], Any], given: Mapping[str, Any]) -> tuple[Bundle, str | None]:
    """A fitted part travels as its bundle, and one that is not as the function that makes it."""
    others = Contents({DATA: data}, bundles={name: one for name, one in given.items() if isinstance(one, dict)})
    model = new()
    model.fit(data, **{name: others.part(name) if name in others.names else one() for name, one in given.items()})
    return _packed(model)


def _packed(model: Any) -> tuple[Bundle, str | None]:
    return model.to_bundle(), getattr(model, "note", None)


def _given(name: str, names: list[str]) -> list[str]:
    return [one for one in PARTS[name].inputs if one in names]


def _tell(data: Dataset, notes: Iterable[str | None]) -> None:
    for note in filter(None, notes):
        log.info(note)
        if note not in data.audit.notes:
            data.audit.notes.append(note)
