"""What is kept of a fit, and how it comes about. The map from purchases to a segment is plain arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.segments import choosing, describe
from basketry.segments.customers import Customers, known
from basketry.segments.naming import name_segments
from basketry.segments.profiles import Motives, Profiler, motive_mixes
from basketry.segments.settings import SegmentSettings
from basketry.segments.space import Placer, Space
from basketry.storage.bundle import Bundle

BY_COUNTS = 20


@dataclass(frozen=True, eq=False)
class Fit:
    """Segments stand in order of their size at the fit."""

    profiler: Profiler
    placer: Placer
    names: list[str]
    numbers: np.ndarray
    """For each customer code: the segment's number, or 0 for someone without purchases."""
    tables: dict[str, pl.DataFrame]
    """members, categories, products, motivations, selection and, once it is drawn, map."""

    @classmethod
    def of(cls, data: Dataset, motivations: Motives | None, settings: SegmentSettings, seed: int, pool: Pool) -> Fit:
        customers = Customers.of(data, known(data), pool)
        k = None if settings.n_segments == "auto" else settings.n_segments
        if not len(customers):
            raise BasketryError(
                "No purchase has a customer, so there is nobody to segment: add --column customer=NAME."
            )
        if k and k > len(customers):
            raise BasketryError(f"{k} segments are more than the {len(customers):,} customers: ask for fewer.")
        if settings.segment_motivations and motivations is None:
            raise BasketryError("--segment-motivations needs fitted motivations: fit them too, or leave it out.")
        mixes = motive_mixes(motivations, data.products) if motivations and settings.segment_motivations else None
        profiler = Profiler.of(data.products, customers, mixes, raw=settings.segment_recipe == "counts")
        rows, purchases = profiler.rows(customers, data.products), customers.facts["products"].to_numpy()
        if settings.segment_habits:  # Each habit weighs half as much as the main difference in taste.
            profiler = profiler.with_habits(customers, np.sqrt(Space.of(rows, purchases, 0).variance[0] / 2))
            rows = profiler.rows(customers, data.products)
        crowd = choosing.Crowd(rows, purchases)
        if profiler.raw:
            placer = choosing.on_counts(crowd, k or min(BY_COUNTS, len(crowd)), seed)
            selection = choosing.SELECTION.to_frame()
        else:
            placer, selection = choosing.choose(crowd, k, not settings.segment_habits, pool)

        sizes = np.bincount(crowd.placed(placer))
        placer = placer.only(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)])
        return cls._described(data, customers, profiler, placer, crowd.placed(placer), motivations, selection)

    def updated(self, data: Dataset, motivations: Motives | None, pool: Pool, relearn: bool = False) -> Fit:
        """The same segments, with everyone placed by what they have bought by now.

        To `relearn` is to draw the axes again, with the products that have come since, and to centre each segment on
        its members there.
        """
        customers, profiler, placer = Customers.of(data, known(data), pool), self.profiler, self.placer
        if motivations and profiler.mixes.size:
            profiler = replace(profiler, mixes=motive_mixes(motivations, data.products))
        purchases = customers.facts["products"].to_numpy()
        labels = placer.place(profiler.rows(customers, data.products), purchases)
        if relearn and not profiler.raw and np.bincount(labels, minlength=len(self.names)).all():
            profiler = replace(profiler, columns=Profiler.of(data.products, customers, None, raw=False).columns)
            crowd = choosing.Crowd(profiler.rows(customers, data.products), purchases)
            placer = choosing.around(crowd, labels, placer, level=not profiler.habits.size)
            labels = crowd.placed(placer)
        fit = self._described(
            data, customers, profiler, placer, labels, motivations, self.tables["selection"], self.names
        )
        if "map" in self.tables and not relearn:  # Whoever has gone, or gone to another segment, leaves the map.
            drawn = self.tables["map"]
            fit.tables["map"] = drawn.join(
                fit.tables["members"], on=["customer", "segment"], how="semi", maintain_order="left"
            )
        return fit

    @classmethod
    def _described(
        cls,
        data: Dataset,
        customers: Customers,
        profiler: Profiler,
        placer: Placer,
        labels: np.ndarray,
        motivations: Motives | None,
        selection: pl.DataFrame,
        names: list[str] | None = None,
    ) -> Fit:
        numbers = np.zeros(len(data.customers), np.int32)
        numbers[customers.facts["code"].to_numpy()] = labels + 1
        tables = describe.tables(customers, labels, len(placer.centres), data.products, motivations)
        names = names or name_segments(tables, len(placer.centres))
        members = standing(data, customers, labels, names)
        return cls(profiler, placer, names, numbers, tables | {"members": members, "selection": selection})

    def to_bundle(self) -> Bundle:
        return vars(self) | {"profiler": vars(self.profiler), "placer": self.placer.to_bundle()}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Fit:
        profiler, placer = Profiler(**bundle["profiler"]), Placer.from_bundle(bundle["placer"])
        return cls(profiler, placer, bundle["names"], bundle["numbers"], bundle["tables"])


def standing(data: Dataset, customers: Customers, labels: np.ndarray, names: list[str]) -> pl.DataFrame:
    """Each customer's id, segment, recency, frequency and spend."""
    return customers.facts.select(
        data.customer_ids.spellings(customers.facts["code"].to_numpy()).rename("customer"),
        pl.Series("segment", labels + 1, pl.Int64),
        pl.Series("segment_name", names).gather(labels),
        "recency",
        pl.exclude("code", "recency"),
    )
