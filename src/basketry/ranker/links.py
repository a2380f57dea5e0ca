"""Which products lead to which: EASE, taste, peers, and the neighbours by customer, by basket and by what comes next.

Without an order of baskets, the last two are the neighbours by purchases alone, and by purchases and carts. Anyone may
ask about any history, so no link rests on fewer than `CROWD` customers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from basketry.affinity.catalogue import Catalogue
from basketry.affinity.pairs import Pairs, measure
from basketry.compute import simd
from basketry.compute.ballot import CROWD
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.discovery.ease import Ease, ease
from basketry.discovery.interest import Events, pairs_of, product_interest
from basketry.discovery.kin import kin_of_unsold
from basketry.discovery.layout import NEAR
from basketry.discovery.peers import Peers, peers
from basketry.discovery.taste import Taste, Trips, taste
from basketry.storage.bundle import Bundle

NEIGHBOURS = 50
SHRINK = 3
"""A link that rests on this many customers or baskets counts half."""
NEXT_BASKETS = 3
KINSHIP = 0.3
"""The link to an unsold product with the very same name."""
PRETEND_TRIPS = 4
"""Without an order of baskets, taste learns from each customer's products, dealt at random into so many trips."""


@dataclass(frozen=True, eq=False)
class Links:
    """A run of other products for each product, with a weight in each of `NEAR`; and the other models."""

    start: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    interest: np.ndarray
    """See `basketry.discovery.interest.product_interest`."""
    ease: Ease
    taste: Taste
    peers: Peers

    @classmethod
    def of(cls, data: Dataset, catalogue: Catalogue, pool: Pool, seed: int) -> Links:
        n, events = len(data.products), Events(data)
        pairs = pairs_of(data, events)
        bought, wanted, touched = (_runs(some, n) for some in pairs)
        known = _runs(pairs[2][pairs[2] < len(data.customers) * n], n)
        trips = _trips(data) if data.clock.has_order else _dealt(*known, seed)
        learnt = pool.start(taste, trips, data.clock.has_dates, *catalogue[:2], catalogue.category, seed)
        regressed = ease(*known, n)
        tables = [_nearest(Pairs.of_runs(*touched, n), pool)]
        if data.clock.has_order:
            tables += [_nearest(Pairs.public(data), pool), _nearest(_afterwards(trips, n), pool)]
        elif len(events.product):
            tables += [_nearest(Pairs.of_runs(*runs, n), pool) for runs in (bought, wanted)]
        keys = [ragged.owners(start).astype(np.int64) * n + target for start, target, _ in tables]
        reach = np.bincount(touched[1], minlength=n)
        source, unsold, likeness = kin_of_unsold(*catalogue[:4], reach, data.products["merchandise"].to_numpy())
        merged = np.sort(np.concatenate([*keys, source * n + unsold]))
        merged = merged[np.diff(merged, prepend=-1) > 0]
        weight = np.zeros((len(merged), len(NEAR)), dtype=np.float32)
        for column, (key, table) in enumerate(zip(keys, tables, strict=True)):
            weight[merged.searchsorted(key), column] = table[2]
        weight[merged.searchsorted(source * n + unsold), 0] = KINSHIP * likeness
        start, interest = merged.searchsorted(np.arange(n + 1) * n), product_interest(events, pairs[0], n)
        alike = peers(pairs, len(data.customers), n)
        return cls(start, (merged % n).astype(np.int32), weight, interest, regressed, learnt(), alike)

    def to_bundle(self) -> Bundle:
        return vars(self) | {name: getattr(self, name)._asdict() for name in ("ease", "taste", "peers")}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Links:
        learnt = Taste(bundle["taste"]["parts"], simd.as_rows(bundle["taste"]["table"]))
        models: Bundle = {"ease": Ease(**bundle["ease"]), "taste": learnt, "peers": Peers(**bundle["peers"])}
        return cls(**bundle | models)


def _runs(pairs: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    owner, product = np.divmod(pairs, n)
    return np.flatnonzero(np.diff(owner, prepend=-1, append=-2)), product.astype(np.int32)


def _trips(data: Dataset) -> Trips:
    shards = [shard.with_customers(shard.customer >= 0) for shard in data.shards]
    columns = ((np.diff(s.customer_start), np.diff(s.basket_start), s.product, s.time) for s in shards)
    baskets, lines, product, time = map(np.concatenate, zip(*columns, strict=True))
    return Trips(ragged.starts_of(baskets), ragged.starts_of(lines), product, time)


def _dealt(start: np.ndarray, product: np.ndarray, seed: int) -> Trips:
    customers = len(start) - 1
    trip = ragged.owners(start) * PRETEND_TRIPS + np.random.default_rng(seed).integers(PRETEND_TRIPS, size=len(product))
    basket_start = ragged.starts_of(np.bincount(trip, minlength=customers * PRETEND_TRIPS))
    product, time = product[np.argsort(trip, kind="stable")], np.zeros(len(basket_start) - 1, np.int64)
    return Trips(np.arange(customers + 1) * PRETEND_TRIPS, basket_start, product, time)


def _afterwards(trips: Trips, n: int) -> Pairs:
    """A customer's first purchases of products, in the baskets soon after one another."""
    basket = ragged.owners(trips.basket_start)
    customer = ragged.owners(trips.customer_start)[basket]
    return Pairs.afterwards(customer, trips.time[basket], trips.product, n, window=NEXT_BASKETS)


def _nearest(pairs: Pairs, pool: Pool) -> tuple[np.ndarray, ...]:
    found = pairs.neighbours(NEIGHBOURS, "llr", min_count=CROWD, pool=pool)
    first, second = pairs.first[ragged.owners(found.start)], pairs.second[found.product]
    cosine = measure("cosine", found.count, first, second, pairs.total) * (found.score > 0)
    return found.start, found.product, cosine * found.count / (found.count + SHRINK)
