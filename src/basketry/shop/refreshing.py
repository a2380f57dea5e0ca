"""From a shop's parts to those for a dataset that has grown, or has lost some customers."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any

from basketry.compute.pool import Pool
from basketry.compute.progress import log
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.shop.contents import DATA, Contents
from basketry.shop.parts import PARTS, plan, possible
from basketry.shop.room import require_memory

GROWTH, DAYS = 0.1, 28
"""Weights are learnt again once the purchases have grown by this share, or more days than this have been added."""
LIBRARIES = ("scipy.linalg", "scipy.sparse", "scipy.special")


def refreshed(earlier: Contents, data: Dataset, relearn: bool | None) -> Contents:
    """With `relearn=None`, the parts learn again if the shop has outgrown them."""
    learnt = earlier.part(DATA).origin.learnt or _size(earlier.part(DATA))
    if relearn is None and (why := _outgrown(learnt, data)):
        log.info(f"The shop has {why} since its models last learnt, so they learn again. That takes longer.")
        relearn = True
    wanted = [
        name for name, part in PARTS.items() if not part.is_check and (name in earlier.names or earlier.why_not(name))
    ]
    names, notes = possible(plan(wanted) if wanted else [], data)
    audit = replace(data.audit, notes=[note for note in data.audit.notes if " part is not fitted" not in note])
    data = replace(data, audit=audit, origin=replace(data.origin, learnt=_size(data) if relearn else learnt))
    results: dict[str, Callable[[], Any]] = {}

    def refresh(name: str) -> Any:
        part = PARTS[name]
        needs = {other: results[other]() for other in part.inputs if other in results}
        if name not in fitted:
            return part.new({}).fit(data, **needs)
        return getattr(copy(fitted[name]), part.relearn if relearn else "update")(data, **needs)

    # Two threads that import a large library at once may each get half of it, so the imports come first.
    fitted = {name: earlier.part(name) for name in names if name in earlier.names}
    if relearn:
        require_memory(data, fitted)
    for library in LIBRARIES if len(names) > 1 else ():
        import_module(library)
    # Refreshing is mostly serial work, so the parts go side by side. Learning fills all threads, and shows progress.
    with Pool(1 if relearn or len(fitted) < len(names) else None) as pool:
        for name in sorted(names, key=lambda name: bool(PARTS[name].inputs)):
            results[name] = cache(pool.start(refresh, name))
        models = {name: results[name]() for name in names}
    notes += filter(None, (getattr(model, "note", None) for model in models.values()))
    for note in notes:
        if note not in earlier.part(DATA).audit.notes:
            log.info(note)
    audit.notes[:] = dict.fromkeys(audit.notes + notes)
    return Contents({DATA: data, **models})


def _size(data: Dataset) -> list[int]:
    return [data.n_purchases, data.span[1]]


def _outgrown(learnt: list[int], data: Dataset) -> str | None:
    purchases, days = learnt[0], (data.span[1] - learnt[1]) // DAY
    if data.n_purchases > purchases * (1 + GROWTH):
        return f"grown from {purchases:,} to {data.n_purchases:,} purchases"
    return f"gained {days:,} days" if data.clock.has_dates and days > DAYS else None
