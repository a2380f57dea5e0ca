"""The one dataset that every reader makes and every model reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.held import Held, Result
from basketry.compute.pool import INLINE
from basketry.data import ragged
from basketry.data.audit import Audit
from basketry.data.clock import Clock
from basketry.data.events import no_events
from basketry.data.glance import Glance
from basketry.data.ids import UNKNOWN, IdMap
from basketry.data.origin import Origin
from basketry.data.shard import SavedShards, Shard
from basketry.errors import BasketryError
from basketry.storage.bundle import Bundle, Packed

SHORT_HEAD = 0.8
KIND = pl.coalesce("category", "department")
"""What kind of product it is, as finely as the catalogue says."""
COUNTED = "sizes", "span", "periods", "baskets_per_product"
"""These are saved, so that a question reads no shard but its own."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A shop's purchases: id maps plus shards of customers. Make one with `basketry.read`."""

    products: pl.DataFrame
    """Row j describes the product with code j, sold or not: see `basketry.data.build.CATALOGUE`."""
    customers: pl.DataFrame
    """Row i describes the customer with code i: the id in `customer`, then whatever else is known."""
    shards: Sequence[Shard]
    """A cluster may hold them: go through them with a `Pool`."""
    clock: Clock
    audit: Audit
    events: pl.DataFrame = field(default_factory=no_events)
    """Views, likes, carts and ratings, by customer and time: see `basketry.data.events.SCHEMA`."""
    origin: Origin = field(default_factory=Origin)
    """What an update must know of the exports. No model reads it."""

    @cached_property
    def product_ids(self) -> IdMap:
        return IdMap(self.products["product"])

    @cached_property
    def customer_ids(self) -> IdMap:
        return IdMap(self.customers["customer"])

    @cached_property
    def baskets_per_product(self) -> np.ndarray:
        """In how many baskets each product stands."""
        return INLINE.sum(lambda shard, n: np.bincount(shard.product, minlength=n), self.shards, len(self.products))

    @cached_property
    def long_tail(self) -> np.ndarray:
        """Which products are outside the short head: the best sellers that make 80% of the purchases of merchandise."""
        purchases = self.baskets_per_product * self.products["merchandise"].to_numpy()
        order, tail = np.argsort(-purchases, kind="stable"), np.empty(len(purchases), dtype=bool)
        tail[order] = np.cumsum(purchases[order]) - purchases[order] >= SHORT_HEAD * purchases.sum()
        return tail

    @cached_property
    def shoppers(self) -> list[np.ndarray]:
        """Each shard's `customer`."""
        return INLINE.map(attrgetter("customer"), self.shards)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Shards × 3: the baskets, the purchases and the shoppers."""
        sizes = INLINE.map(lambda shard: (shard.n_baskets, len(shard.product), len(shard.customer)), self.shards)
        return np.array(sizes, np.int64).reshape(-1, 3)

    @cached_property
    def periods(self) -> np.ndarray:
        """2 × periods: each of `Shard.periods` that occurs, rising, and its baskets."""
        counted = INLINE.map(lambda one, dates: np.unique_counts(one.periods(dates)), self.shards, self.clock.has_dates)
        periods, counts = map(np.concatenate, zip(*counted, strict=True))
        periods, place = np.unique(periods, return_inverse=True)
        return np.array([periods, np.bincount(place, counts)], np.int64)

    @property
    def n_customers(self) -> int:
        """Known customers who bought something."""
        return sum(int((codes >= 0).sum()) for codes in self.shoppers)

    @property
    def n_baskets(self) -> int:
        return int(self.sizes[:, 0].sum())

    @property
    def n_products(self) -> int:
        """Products that were bought."""
        return int(np.count_nonzero(self.baskets_per_product))

    @property
    def n_purchases(self) -> int:
        """Pairs of a basket and a product in it."""
        return int(self.sizes[:, 1].sum())

    @cached_property
    def span(self) -> tuple[int, int]:
        """The times of the first and the last basket, in this dataset's clock."""
        ends = INLINE.map(lambda shard: (shard.time.min(), shard.time.max()) if shard.n_baskets else (), self.shards)
        times = [int(time) for some in ends for time in some] or [0]
        return min(times), max(times)

    @cached_property
    def _places(self) -> np.ndarray:
        """Each customer's shard and position in it, or −1. The last row is that of `UNKNOWN`."""
        places = np.full((len(self.customers) + 1, 2), -1)
        for number, codes in enumerate(self.shoppers):
            known = np.flatnonzero(codes >= 0)
            places[codes[known], 0], places[codes[known], 1] = number, known
        return places

    def places(self, codes: np.ndarray) -> np.ndarray:
        """2 × customers: each one's shard and position in it, or −1 for one without purchases."""
        return self._places[codes].T

    def of_customers(self, codes: np.ndarray) -> Iterator[Shard]:
        """The purchases of these distinct customers, from each shard that has any."""
        shard, position = self.places(codes)
        for number in sorted(set(shard.tolist()) - {-1}):
            yield self.shards[number].at(np.sort(position[shard == number]))

    def select(self, choose: Callable[[Shard], Shard]) -> Dataset:
        """A part of every shard, under the same id maps. The events stay whole: `before` cuts them too."""
        return replace(self, shards=INLINE.keep(choose, self.shards))

    def sample(self, purchases: int) -> Dataset:
        """As many whole shards as hold at most so many purchases, and at least one: a random share of the customers."""
        n = max(int(self.sizes[:, 1].cumsum().searchsorted(purchases, "right")), 1)
        return self if n == len(self.shards) else replace(self, shards=self.shards[:n])

    def in_one_place(self, work: Callable[..., Result], *shared: object) -> Callable[[], Result]:
        """Call the result for `work(dataset, *shared)`. Where a cluster holds the shards, one worker begins it now."""
        if isinstance(self.shards, Held):
            return self.shards.whole(lambda shards: work(replace(self, shards=tuple(shards)), *shared))
        return partial(work, self, *shared)

    def before(self, limit: int | np.ndarray) -> Dataset:
        """The baskets and events before a time, or before each customer's own; the last is that of `UNKNOWN`."""
        limits = np.broadcast_to(limit, len(self.customers) + 1)
        events = self.events.filter(self.events["time"].to_numpy() < limits[self.events["customer"].to_numpy()])
        early = self.select(lambda s: s.with_baskets(s.time < limits[s.customer].repeat(np.diff(s.customer_start))))
        return replace(early, events=events)

    def without_customers(self, ids: pl.Series) -> Dataset:
        """With no trace of these customers. The codes of those after them shift."""
        kept = ~self.customers["customer"].is_in(ids.implode()).to_numpy()
        code = np.append(np.where(kept, np.cumsum(kept) - 1, UNKNOWN - 1), UNKNOWN).astype(np.int32)
        rest = self.select(lambda shard: shard.with_customers(code[shard.customer] >= UNKNOWN))
        rest = rest.select(lambda shard: replace(shard, customer=code[shard.customer]))
        events = self.events.with_columns(customer=code[self.events["customer"].to_numpy()])
        theirs, others = (
            pl.concat([self.shards[0].baskets["basket"].clear(), *(shard.baskets["basket"] for shard in shards)])
            for shards in (self.of_customers(np.flatnonzero(~kept)), rest.shards)
        )
        return replace(
            rest,
            customers=self.customers.filter(kept),
            events=events.filter(pl.col("customer") >= UNKNOWN),
            origin=self.origin.without(ids, theirs, others),
        )

    def glance(self) -> Glance:
        """The shop at a glance: sales over time, best sellers, basket sizes and more, counted on the first call."""
        return self._glance

    @cached_property
    def _glance(self) -> Glance:
        return Glance(self)

    def to_frame(self) -> pl.DataFrame:
        """The purchases as one long table, under the user's own ids."""
        return pl.concat([self._long_table(shard) for shard in self.shards])

    def _long_table(self, shard: Shard) -> pl.DataFrame:
        time = pl.Series("time", shard.time)
        visits = shard.baskets.with_columns(
            pl.from_epoch(time, "s") if self.clock.has_dates else time,
            customer=self.customer_ids.spellings(shard.customer[ragged.owners(shard.customer_start)]),
        )
        lines = visits[ragged.owners(shard.basket_start)].with_columns(
            product=self.product_ids.spellings(shard.product),
            quantity=pl.Series(shard.quantity),
            amount=pl.Series(shard.amount, nan_to_null=True),
        )
        return lines.select("customer", "basket", "time", "product", "quantity", "amount", *shard.baskets.columns[1:])

    def __repr__(self) -> str:
        return (
            f"Dataset({self.n_customers:,} customers, {self.n_baskets:,} baskets, "
            f"{self.n_products:,} products, {self.n_purchases:,} purchases, clock: {self.clock})"
        )

    def to_bundle(self) -> Bundle:
        shards = self.shards
        if isinstance(shards, Held):
            packed: list[Any] = [partial(_fetched, shards, number) for number in range(len(shards))]
        else:
            packed = shards.packed if isinstance(shards, SavedShards) else INLINE.map(Shard.packed, shards)
        counts = {name: np.asarray(getattr(self, name)) for name in COUNTED}
        return {
            "products": self.products,
            "customers": self.customers,
            "shards": {f"{number:03d}": one for number, one in enumerate(packed)},
            "counts": counts | {"shoppers": np.concatenate(self.shoppers)},
            "clock": self.clock.value,
            "audit": asdict(self.audit),
            "events": self.events,
            "origin": vars(self.origin),
        }

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Dataset:
        shards, counts = SavedShards([shard for _, shard in sorted(bundle["shards"].items())]), bundle["counts"]
        rest = Clock(bundle["clock"]), Audit(**bundle["audit"]), bundle["events"], Origin(**bundle["origin"])
        data = cls(bundle["products"], bundle["customers"], shards, *rest)
        shoppers = np.split(counts["shoppers"], counts["sizes"][:-1, 2].cumsum())
        vars(data).update(counts, shoppers=shoppers, span=tuple(counts["span"].tolist()))
        return data


def _fetched(shards: Held[Shard], number: int) -> Packed:
    return INLINE.map(Shard.packed, shards[number : number + 1])[0]


def require_dataset(data: object) -> None:
    """Refuse a file or a frame that is passed to a model's `fit`."""
    if not isinstance(data, Dataset):
        raise BasketryError(f"fit takes a dataset, not a {type(data).__name__}: make one with basketry.read.")
