"""What is known as of a cut of each customer and each offer, and the plain rule that turns it into a chance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.campaigns import walk
from basketry.campaigns.offers import Offers
from basketry.campaigns.walk import SIGNAL, Arrays
from basketry.compute import simd
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import KIND, Dataset
from basketry.data.shard import Shard
from basketry.readers.columns.names import key

AT_ONCE = 64
KINDS = ("subcategory", "producttype", "subcommoditydesc", "subclass", "productsubclass", "subgroup", "type")
"""Names of a product column that is finer than the category."""


def product_groups(products: pl.DataFrame) -> np.ndarray:
    """Products × 3 ever finer groups: category, kind and line. Without a column for the kind, a name's last word
    stands in. A line shares its brand and its name, or the name's first two words. No two levels share a number."""
    category, name = KIND, pl.col("name").str.to_lowercase()
    finer = [pl.col(column) for kind in KINDS for column in products.columns if key(column) == kind]
    kind = finer[0] if finer else name.str.extract(r"(\p{L}{3,})\P{L}*$")
    line = pl.when(name.is_duplicated()).then(name).otherwise(name.str.extract(r"^(\S+\s*\S*)"))
    parts = products.select(category=category, kind=kind, brand="brand", line=line).with_row_index("row")
    levels = ["category"], ["category", "kind"], ["category", "brand", "line"]
    firsts = parts.select(pl.col("row").min().over(by).alias(str(k)) for k, by in enumerate(levels)).to_numpy()
    groups = np.unique(firsts + np.arange(3) * len(products), return_inverse=True)[1]
    return np.ascontiguousarray(groups.reshape(-1, 3), dtype=np.int32)


def final_cut(data: Dataset) -> np.ndarray:
    """Each customer's cut for questions: the midnight after the last sale or, with no calendar, after their own."""
    last = np.full(len(data.customers) + 1, data.span[1])
    for shard in () if data.clock.has_dates else data.shards:
        last[shard.customer] = shard.time[shard.customer_start[1:] - 1]
    return (last // DAY + 1) * DAY


@dataclass(frozen=True, eq=False)
class Shoppers:
    """The known customers of one shard who have bought before their cut."""

    customer: np.ndarray
    past: Arrays
    owned: Arrays
    fading: np.ndarray
    last: np.ndarray
    """Where each one's baskets end, those after the cut included."""

    @classmethod
    def of(cls, shard: Shard, cut: np.ndarray, sales: np.ndarray, votes: np.ndarray) -> Shoppers:
        first, last, now = shard.customer_start[:-1], shard.customer_start[1:], cut[shard.customer]
        end = first + np.diff(ragged.starts_of(shard.time < now.repeat(last - first))[shard.customer_start])
        kept = (shard.customer >= 0) & (end > first)
        past = first[kept], end[kept], now[kept], shard.time, shard.basket_start, shard.product
        n, lines = int(kept.sum()), len(shard.product)
        owned = np.zeros(n + 1, int), np.zeros(lines, np.int32), np.zeros(lines, np.float32), np.zeros(n, np.float32)
        fading = np.zeros((shard.n_baskets, 3), np.float32)
        walk.take_stock(past, owned, fading, sales, votes)
        return cls(shard.customer[kept], past, owned, fading, last[kept])


class Past:
    """A shop as of a cut, which is a time for each customer code."""

    def __init__(self, data: Dataset, groups: np.ndarray, cut: np.ndarray) -> None:
        self.groups, self.sales, votes = groups, np.zeros(len(groups)), np.zeros(len(groups))
        self.shoppers = [Shoppers.of(shard, cut, self.sales, votes) for shard in data.shards]
        self.customer = np.concatenate([one.customer for one in self.shoppers])
        self.votes = votes.astype(np.float32)
        self.baskets = sum(one.fading.sum(axis=0, dtype=float) for one in self.shoppers) + np.full(3, 1e-9)
        self.group_sales = np.bincount(groups.ravel(), self.sales.repeat(3)) + 1e-9


class Signals:
    """The signals of up to 64 offers."""

    def __init__(self, past: Past, offers: Offers) -> None:
        self.offers, n = offers, len(offers)
        bits, links = offers.bits(len(past.groups)), simd.rows(len(past.groups), n)
        totals = np.zeros((6, n))
        for one in past.shoppers:
            walk.survey(one.past, one.owned, one.fading, bits, totals, links)
        baskets, buyers, votes = totals[3:]
        share = (totals[2] + 0.5) / (past.baskets[2] + 1)
        trends = (totals[:2] + 1) / (share * past.baskets[:2, None] + 1)

        # A product that has not sold takes a little of its groups, so that their buyers lead its audience.
        owner, groups, sales = ragged.owners(offers.start), past.groups[offers.product], past.sales[offers.product]
        sales = sales + 0.5 / np.diff(offers.start)[owner]
        shares, sold = simd.rows(len(past.group_sales), n), np.bincount(owner, sales, n)
        np.add.at(shares, (groups, owner[:, None]), (sales[:, None] / (past.group_sales[groups] + 1)).astype("f4"))
        within = [np.bincount(owner, shares[groups[:, k], owner] * sales, n) / sold for k in range(2)]

        usual = simd.as_rows(np.stack([share, votes / (past.votes.sum(dtype=float) + 1e-9), (totals[2] + 0.5) / sold]))
        reach, loyalty = buyers / max(len(past.customer), 1), (baskets - buyers + 0.5) / (buyers + 2)
        terms = share**0.25, *trends, reach**0.5, loyalty, *np.sqrt(within), np.diff(offers.start) ** 0.25
        rows = np.column_stack([*terms, offers.days, offers.lead]).astype(np.float32)
        self._shop = bits, past.groups, shares, links, past.votes, usual, rows

    def of(self, shoppers: Shoppers, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each chosen customer and each offer, and its log odds by the plain rule.

        The rule expects m purchases in the window: the customer's pace × the share of their trips with the offer's
        products, drawn toward what their groups suggest. The rate is uncertain, so the chance is 1 − (1 + m/2)⁻².
        """
        signals = np.empty((len(chosen), len(self.offers), len(SIGNAL)), np.float32)
        walk.describe(chosen, shoppers.past, shoppers.owned, shoppers.fading, self._shop, signals)
        expected = signals[..., SIGNAL.rate] * self.offers.days.astype(np.float32) + np.float32(1e-9)
        signals[..., SIGNAL.rate] = np.sqrt(np.sqrt(signals[..., SIGNAL.rate]))
        return signals.reshape(-1, len(SIGNAL)), np.log(expected * (1 + expected / 4)).ravel()

    def labels(self, shoppers: Shoppers, chosen: np.ndarray) -> np.ndarray:
        """For the same rows, whether the customer went on to buy."""
        bought, offers = np.zeros((len(chosen), len(self.offers)), dtype=bool), self.offers
        window = np.stack([offers.lead, offers.lead + offers.days]) * DAY
        walk.outcomes(chosen, shoppers.past, shoppers.last, self._shop[0], window, bought)
        return bought.ravel()
