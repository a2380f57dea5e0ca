"""The parts of a shop. A row in `PARTS` gives a model its flags, its turn in `fit` and `update`, and its folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from basketry.compute.settings import RunSettings
from basketry.errors import BasketryError
from basketry.motivations.room import bytes_needed
from basketry.motivations.settings import MotivationSettings
from basketry.ranker.settings import DiscoverySettings, RankerSettings
from basketry.search.settings import SearchSettings
from basketry.segments.settings import SegmentSettings
from basketry.shop.costs import Cost
from basketry.shop.needs import COMPANY, CUSTOMERS, DATES, ORDER, REPEAT_VISITS, Need

if TYPE_CHECKING:
    from basketry.data.dataset import Dataset


@dataclass(frozen=True)
class Part:
    """A model with `Model(**settings, seed=, threads=)`, `fit(data, **needs)` and `to_bundle()`.

    Its `update(data, **needs)` gives a new model for a dataset whose products extend the old ones. It keeps nothing by
    customer code, since a customer may have been forgotten.

    In its `from_bundle(bundle, part)`, `part(name)` gives the shop's "data" or another part, and reads it on first use.
    """

    model: str
    """Where its class lives. It is imported on first use, since models bring heavy libraries."""
    settings: type | None
    """A dataclass whose field names no other part, nor the reader, uses, unless both inherit the field."""
    needs: tuple[str, ...] = ()
    """Earlier parts, which its `fit` takes as keyword arguments."""
    uses: tuple[str, ...] = ()
    """Earlier parts that it takes in the same way if they are fitted, and otherwise does without."""
    requires: tuple[Need, ...] = ()
    """What the data must have. Without it the part is left out, and a note says why."""
    prefers: tuple[tuple[Need, str], ...] = ()
    """What the data should have, each with what the part goes without otherwise."""
    is_check: bool = False
    """Whether it only tests or serves the parts that it needs: it is fitted whenever they are, and never named."""
    by_shards: bool = False
    """Whether its `fit` leaves the shards on a cluster's workers. Otherwise one worker gathers them, and fits it."""
    memory: Callable[[Dataset, Any], float] = Cost()  # noqa: RUF009
    """The bytes that `fit` takes, given the data and the model. A fit that has no room for them is refused."""
    relearn: str = "fit"
    """The method that takes the place of `update` once the shop has outgrown what was learnt."""

    def model_class(self) -> Any:
        return resolve_name(self.model)

    def new(self, settings: Mapping[str, Any]) -> Any:
        """A model that is not yet fitted, with those of the settings that are its own or the run's."""
        return self.model_class()(**settings_for(self.settings, settings) | settings_for(RunSettings, settings))

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.needs + self.uses


GAPS = Need(lambda data: data.clock.has_gaps, "the days between baskets are unknown (--column time=NAME)")

PARTS = {
    "motivations": Part(
        "basketry.motivations.model:Motivations",
        MotivationSettings,
        requires=(COMPANY,),
        prefers=((CUSTOMERS, "customers' tastes"), (ORDER, "carry-over between trips"), (DATES, "seasons")),
        by_shards=True,
        memory=bytes_needed,
        relearn="relearn",
    ),
    "reorder": Part(
        "basketry.ranker.model:Ranker",
        RankerSettings,
        requires=(CUSTOMERS, REPEAT_VISITS),
        prefers=((DATES, "trends"),),
        by_shards=True,
        memory=Cost(10, 1_800),
    ),
    "discovery": Part(
        "basketry.ranker.discovery:Discovery", DiscoverySettings, requires=(CUSTOMERS,), memory=Cost(90, 1_000)
    ),
    "affinity": Part("basketry.shop.related.model:Affinity", None, memory=Cost(50, 700)),
    "segments": Part(
        "basketry.segments.model:Segments",
        SegmentSettings,
        uses=("motivations",),
        requires=(CUSTOMERS,),
        relearn="relearn",
    ),
    "search": Part("basketry.search.model:Search", SearchSettings, relearn="update"),
    "visitors": Part("basketry.shop.visitors:Visitors", None, needs=("discovery",), is_check=True),
    "campaigns": Part(
        "basketry.campaigns.model:Chances", None, requires=(CUSTOMERS, GAPS), memory=Cost(20, product=1_500)
    ),
    "quality": Part("basketry.shop.quality:Quality", None, needs=("reorder",), is_check=True, by_shards=True),
}


def plan(only: str | Iterable[str] | None) -> list[str]:
    """The parts named and those that they need, in the order of fitting. A text may list several, with commas."""
    if only is None:
        return list(PARTS)
    texts = [only] if isinstance(only, str) else only
    wanted = {name.strip().lower() for text in texts for name in str(text).split(",")} - {""}
    known = [name for name, part in PARTS.items() if not part.is_check]
    if not wanted or not wanted <= set(known):
        fault = f"There is no part {min(wanted - set(known))!r}" if wanted else "No part is named"
        raise BasketryError(f"{fault}: choose from {', '.join(known)}.")
    for name in reversed(PARTS):
        if name in wanted:
            wanted.update(PARTS[name].needs)
    return [name for name, part in PARTS.items() if name in wanted or (part.is_check and wanted >= set(part.needs))]


def reader(parts: list[str]) -> Callable[..., Dataset]:
    """The function that reads the input for these planned parts. Search alone makes do with a catalogue."""
    name = "catalogue:read_catalogue_or_sales" if parts == ["search"] else "read:read"
    return lambda source, **options: resolve_name(f"basketry.readers.{name}")(source, **options)


def possible(names: Iterable[str], data: Dataset, *, insist: bool = False) -> tuple[list[str], list[str]]:
    """Those of the planned parts that the data allows, and notes on what it does not. With `insist`, all or none."""
    allowed: list[str] = []
    notes = []
    for name in names:
        part = PARTS[name]
        lacks = [need.lack for need in part.requires if not need.is_met(data)]
        lacks += [f"it needs the {other} part" for other in part.needs if other not in allowed]
        if lacks and part.is_check:
            continue
        if lacks and insist:
            raise BasketryError(f"The {name} part cannot be fitted, since {lacks[0]}: mend that, or leave out --only.")
        if lacks:
            notes.append(f"The {name} part is not fitted, since {lacks[0]}.")
            continue
        allowed.append(name)
        unmet = [(need, lost) for need, lost in part.prefers if not need.is_met(data)]
        notes += [f"The {name} part goes without {lost}, since {need.lack}." for need, lost in unmet]
    return allowed, notes


def setting_kinds() -> list[type]:
    return [part.settings for part in PARTS.values() if part.settings]


def names_of(*kinds: type) -> list[str]:
    """The settings that these dataclasses hold."""
    return [field.name for kind in kinds for field in fields(kind)]


def settings_for(kind: type | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings that are fields of the dataclass `kind`."""
    return {name: settings[name] for name in (names_of(kind) if kind else ()) if name in settings}
