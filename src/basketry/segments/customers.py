"""What each customer has bought, how often and how lately: one pass over each shard."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.shard import Shard

LATE = 2.0
"""Overdue is this many standard deviations past the customer's mean gap."""


@dataclass(frozen=True, eq=False)
class Customers:
    bought: sparse.csr_array
    """Customers × products: in how many baskets. Postage and the like are left out."""
    facts: pl.DataFrame
    """A row for each customer, by rising `code`: orders, products, spend, recency, usual_gap and overdue."""

    @classmethod
    def of(cls, data: Dataset, shards: Sequence[Shard], pool: Pool) -> Customers:
        counts, tables = zip(*pool.map(_count, shards, data), strict=True)
        facts = pl.concat(tables)
        order = np.argsort(facts["code"].to_numpy(), kind="stable")
        return cls(sparse.vstack(counts, format="csr")[order], facts[order])

    def __len__(self) -> int:
        return len(self.facts)


def known(data: Dataset) -> list[Shard]:
    """The shards without their anonymous baskets."""
    return [shard.with_customers(shard.customer >= 0) for shard in data.shards]


def _count(shard: Shard, data: Dataset) -> tuple[sparse.csr_array, pl.DataFrame]:
    n, start = len(shard.customer), shard.basket_start[shard.customer_start]
    is_goods, owner = data.products["merchandise"].to_numpy()[shard.product], ragged.owners(start)
    cells = is_goods.astype(np.float32), shard.product.copy(), start.astype(np.int32)
    bought = sparse.csr_array(cells, shape=(n, len(data.products)))
    bought.sum_duplicates()
    bought.eliminate_zeros()
    priced = is_goods & ~np.isnan(shard.amount)
    spend = np.bincount(owner[priced], shard.amount[priced], n).round(2)
    facts = {
        "code": shard.customer,
        "orders": np.diff(shard.customer_start),
        "products": np.bincount(owner[is_goods], minlength=n),
        "spend": pl.Series(np.where(np.bincount(owner[priced], minlength=n), spend, np.nan), nan_to_null=True),
    }
    return bought, pl.DataFrame(facts | _rhythm(shard, data))


def _rhythm(shard: Shard, data: Dataset) -> dict[str, pl.Series]:
    """Gaps run between the days with a visit. Without a calendar nobody can tell how long ago the last one was."""
    n, day, owner = len(shard.customer), shard.time // DAY, ragged.owners(shard.customer_start)
    gap = np.diff(day, prepend=day[:1]) * (np.diff(owner, prepend=-1) == 0) * data.clock.has_gaps
    count = np.bincount(owner, gap > 0, n)
    count = np.where(count > 0, count, np.nan)
    mean = np.bincount(owner, gap, n) / count
    # One gap's worth of a shopper without any rhythm is mixed in, since a few gaps may agree by chance.
    spread = np.sqrt(np.maximum(np.bincount(owner, gap**2, n) - (count - 1) * mean**2, 0) / count)
    since = data.span[1] // DAY - day[shard.customer_start[1:] - 1] if data.clock.has_dates else np.full(n, np.nan)
    recency = pl.Series(since.astype(float), nan_to_null=True)
    return {
        "recency": recency.cast(pl.Int64),
        "usual_gap": pl.Series(mean, nan_to_null=True),
        "overdue": recency > pl.Series(mean + LATE * spread, nan_to_null=True),
    }
