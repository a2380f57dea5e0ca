"""How a dataset becomes the model's trips: which items, which covariates, and what counts as a purchase."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import polars as pl

from basketry.compute.held import where
from basketry.compute.pool import INLINE, Pool
from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN
from basketry.data.shard import Shard
from basketry.motivations.covariates import Columns, Encoding, raw_column, time_columns, usable
from basketry.motivations.settings import MotivationSettings
from basketry.motivations.trips import Trips
from basketry.motivations.vocabulary import SET_ASIDE, Vocabulary
from basketry.storage.bundle import Bundle

ENCODING_PURCHASES = 8_000_000
"""The scales and levels of trip covariates are those of a sample of customers with at most so many purchases."""


@dataclass(frozen=True, eq=False)
class Design:
    """Learnt from the data of the fit, and then the same for any newer data."""

    vocabulary: Vocabulary
    trip_encoding: Encoding
    customer_encoding: Encoding
    clock: Clock
    count_quantities: bool

    @classmethod
    def of(cls, data: Dataset, settings: MotivationSettings) -> Design:
        vocabulary = Vocabulary.of(data, settings.min_baskets)
        item = vocabulary.items_in(data)
        modelled = data.select(lambda shard: shard.with_lines(item[shard.product] != SET_ASIDE))
        some = modelled.sample(ENCODING_PURCHASES).shards
        trip_names = usable(pl.concat(INLINE.map(lambda shard: shard.baskets.drop("basket"), some)))
        people = data.customers.select(usable(data.customers.drop("customer")))
        trip_columns = INLINE.map(_trip_columns, some, data.clock, trip_names)
        return cls(
            vocabulary,
            Encoding([]) if settings.variant == "LDA_X" else Encoding.learn(trip_columns),
            Encoding.learn([_customer_columns(codes, people) for codes in modelled.shoppers]),
            data.clock,
            settings.count_quantities,
        )

    def view(self, data: Dataset) -> View:
        return View(self, data)

    def to_bundle(self) -> Bundle:
        return {
            "items": self.vocabulary.items,
            "products": self.vocabulary.products,
            "trip_encoding": self.trip_encoding.to_json(),
            "customer_encoding": self.customer_encoding.to_json(),
            "clock": self.clock.value,
            "count_quantities": self.count_quantities,
        }

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Design:
        return cls(
            Vocabulary(bundle["items"], bundle["products"]),
            Encoding.from_json(bundle["trip_encoding"]),
            Encoding.from_json(bundle["customer_encoding"]),
            Clock(bundle["clock"]),
            bundle["count_quantities"],
        )


class View:
    """One dataset as a design sees it."""

    def __init__(self, design: Design, data: Dataset) -> None:
        self.design, self.data = design, data
        self.item = design.vocabulary.items_in(data)
        self._trip_names = {covariate.name for covariate in design.trip_encoding.covariates}
        used = {covariate.name for covariate in design.customer_encoding.covariates} - {"customer"}
        people = data.customers.select(name for name in data.customers.columns if name in used)
        codes = np.append(np.arange(len(data.customers)), UNKNOWN)
        self.w = design.customer_encoding.encode(_customer_columns(codes, people), len(codes))
        """A row for each customer's code; the last is that of `UNKNOWN`."""

    def of(self, whole: Shard) -> tuple[Shard, Trips]:
        """A shard cut down to its modelled purchases, beside the model's view of it."""
        shard = whole.with_lines(self.item[whole.product] != SET_ASIDE)
        names = [name for name in shard.baskets.columns[1:] if name in self._trip_names]
        x = self.design.trip_encoding.encode(_trip_columns(shard, self.data.clock, names), shard.n_baskets)
        weight = shard.quantity if self.design.count_quantities else np.ones_like(shard.quantity)
        return shard, Trips(
            shard.customer_start, shard.basket_start, self.item[shard.product], weight, x, self.w[shard.customer]
        )

    def all(self, pool: Pool = INLINE) -> Sequence[tuple[Shard, Trips]]:
        """The same for each shard that has any modelled purchase."""
        pairs = pool.keep(self.of, self.data.shards)
        return where(pairs, pool.map(lambda pair: pair[0].n_baskets > 0, pairs))

    def trips(self, pool: Pool = INLINE) -> Sequence[Trips]:
        return pool.keep(itemgetter(1), self.all(pool))


def _trip_columns(shard: Shard, clock: Clock, names: list[str]) -> Columns:
    """A user's column takes the place of one from the time stamp that has the same name."""
    own = {name: raw_column(shard.baskets[name]) for name in names}
    return time_columns(shard.time, shard.customer_start, clock) | own


def _customer_columns(codes: np.ndarray, people: pl.DataFrame) -> Columns:
    rows = pl.Series(codes, dtype=pl.Int64).replace(UNKNOWN, None)
    own = {column.name: raw_column(column.gather(rows)) for column in people}
    return {"customer": (codes == UNKNOWN).astype(np.int64)} | own
