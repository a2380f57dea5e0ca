"""Which products lead to which: EASE's weights, and the neighbours by shared customers, by basket and by what comes
next. Without an order of baskets, the last two are the neighbours by purchases alone, and by purchases and carts.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from basketry.affinity.catalogue import Catalogue
from basketry.affinity.pairs import Pairs, measure
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.discovery.ease import ease
from basketry.discovery.interest import Events, pairs_of, product_interest
from basketry.discovery.kin import kin_of_unsold
from basketry.discovery.proposals import TABLES

EASE_LINKS, NEIGHBOURS = 96, 50
SHRINK = 3
"""A link that rests on this many customers or baskets counts half."""
NEXT_BASKETS = 3
SPARSE = 1_000_000
"""With fewer purchases than this, even one shared customer or basket makes a link."""
KINSHIP = 0.3
"""The link to an unsold product with the very same name."""


@dataclass(frozen=True, eq=False)
class Links:
    """A run of other products for each product, with a weight in each of `proposals.TABLES`."""

    start: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    interest: np.ndarray
    """See `basketry.discovery.interest.product_interest`."""

    @classmethod
    def of(cls, data: Dataset, catalogue: Catalogue, pool: Pool) -> Links:
        n, events = len(data.products), Events(data)
        pairs = pairs_of(data, events)
        bought, wanted, touched = (_runs(some, n) for some in pairs)
        regressed = pool.start(ease, *touched, n, EASE_LINKS)
        tables = [_nearest(Pairs.of_runs(*touched, n), pool)]
        if data.clock.has_order:
            tables += [_nearest(Pairs.of(data), pool), _nearest(_afterwards(data), pool)]
        elif len(events.product):
            tables += [_nearest(Pairs.of_runs(*runs, n), pool) for runs in (bought, wanted)]
        tables.insert(0, regressed())
        keys = [ragged.owners(start).astype(np.int64) * n + target for start, target, _ in tables]
        reach = np.bincount(touched[1], minlength=n)
        source, unsold, likeness = kin_of_unsold(*catalogue[:4], reach, data.products["merchandise"].to_numpy())
        merged = np.sort(np.concatenate([*keys, source * n + unsold]))
        merged = merged[np.diff(merged, prepend=-1) > 0]
        weight = np.zeros((len(merged), len(TABLES)), dtype=np.float32)
        for column, (key, table) in enumerate(zip(keys, tables, strict=True)):
            weight[merged.searchsorted(key), column] = table[2]
        weight[merged.searchsorted(source * n + unsold), 1] = KINSHIP * likeness
        start = merged.searchsorted(np.arange(n + 1) * n)
        return cls(start, (merged % n).astype(np.int32), weight, product_interest(events, pairs[0], n))


def _runs(pairs: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    owner, product = np.divmod(pairs, n)
    return np.flatnonzero(np.diff(owner, prepend=-1, append=-2)), product.astype(np.int32)


def _afterwards(data: Dataset) -> Pairs:
    """A customer's first purchases of products, in the baskets soon after one another."""
    columns, customers = [], 0
    for shard in data.shards:
        basket = ragged.owners(shard.basket_start)
        columns.append((customers + ragged.owners(shard.customer_start)[basket], shard.time[basket], shard.product))
        customers += len(shard.customer)
    group, time, product = (np.concatenate(arrays) for arrays in zip(*columns, strict=True))
    return Pairs.afterwards(group, time, product, len(data.products), window=NEXT_BASKETS)


def _nearest(pairs: Pairs, pool: Pool) -> tuple[np.ndarray, ...]:
    found = pairs.neighbours(NEIGHBOURS, "llr", min_count=1 if len(pairs.member) < SPARSE else 2, pool=pool)
    first, second = pairs.first[ragged.owners(found.start)], pairs.second[found.product]
    cosine = measure("cosine", found.count, first, second, pairs.total) * (found.score > 0)
    return found.start, found.product, cosine * found.count / (found.count + SHRINK)
