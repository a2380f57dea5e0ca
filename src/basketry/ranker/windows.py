"""Labels for signals that come from a fitted model: each group of labels, with the data that holds none of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.events import without_ratings
from basketry.data.shard import Shard
from basketry.data.visits import NO_CUT
from basketry.ranker.examples import Masks

LATE_SHARE = 0.4
"""On a calendar, labels come by default from this latest share of the baskets."""


@dataclass(frozen=True, eq=False)
class Window:
    early: Dataset
    """To fit on."""
    whole: Dataset
    labels: Masks
    """Marks on the baskets of `whole`."""


def windows(data: Dataset, count: int, seed: int, share: float = LATE_SHARE) -> Iterator[Window]:
    """Successive stretches of a calendar; or each customer's last basket, then the one before; or, without any order,
    one of each customer's purchases at a time. A first basket is a label only for a customer with other events."""
    if data.clock.has_dates:
        times = np.concatenate([shard.time for shard in data.shards])
        cuts = np.quantile(times, 1 - share * np.arange(1, count + 1) / count, method="higher").tolist()
        for cut, end in zip(cuts, [NO_CUT, *cuts], strict=False):
            yield _window(data.before(cut), data, [(s.time >= cut) & (s.time < end) for s in data.shards])
    elif data.clock.has_order:
        for depth in range(1, count + 1):
            limits = np.full(len(data.customers) + 1, NO_CUT)
            for shard in data.shards:
                at = np.maximum(shard.customer_start[1:] - depth, shard.customer_start[:-1])
                limits[shard.customer] = np.where(shard.customer < 0, NO_CUT, shard.time[at])
            yield _window(data.before(limits), data, [shard.periods(False) == -depth for shard in data.shards])
    else:
        for turn in range(count):
            whole = replace(data, shards=tuple(_one_apart(shard, turn, seed) for shard in data.shards))
            last = {shard: shard.baskets["basket"].is_null().to_numpy() for shard in whole.shards}
            early = whole.select(lambda shard, last=last: shard.with_baskets(~last[shard]))  # type: ignore[misc]
            events = _unrated(whole, list(last.values()))
            yield _window(replace(early, events=events), replace(whole, events=events), list(last.values()))


def _window(early: Dataset, whole: Dataset, labels: Masks) -> Window:
    has_events = np.zeros(len(whole.customers) + 1, dtype=bool)
    has_events[whole.events["customer"].to_numpy()] = True
    has_events[-1] = False
    for shard, marks in zip(whole.shards, labels, strict=True):
        marks[shard.customer_start[:-1]] &= has_events[shard.customer]
    return Window(early, whole, labels)


def _one_apart(shard: Shard, turn: int, seed: int) -> Shard:
    """Each customer's distinct products as a basket, and then one of them, another each turn, as one without an id."""
    owner = ragged.owners(shard.basket_start[shard.customer_start])
    _, lines = np.unique(owner.astype(np.int64) << 32 | shard.product, return_index=True)
    order = np.random.default_rng(seed).permutation(len(lines))
    apart = np.empty(len(lines), dtype=bool)
    apart[order] = (ragged.ranks(owner[lines][order]) == turn) & (shard.customer[owner[lines][order]] >= 0)
    order = np.argsort(2 * owner[lines] + apart, kind="stable")
    lines, basket = lines[order], (2 * owner[lines] + apart)[order]
    basket_start = np.flatnonzero(np.diff(basket, prepend=-1, append=-2))
    basket = basket[basket_start[:-1]]
    ids = pl.select(basket=pl.when(pl.Series(basket % 2 == 0)).then(pl.lit("rest")))
    customer_start = np.searchsorted(basket, 2 * np.arange(len(shard.customer) + 1))
    columns = (column[lines] for column in shard.line_columns.values())
    return Shard(shard.customer, customer_start, np.zeros(len(basket), np.int64), ids, basket_start, *columns)


def _unrated(data: Dataset, labels: Masks) -> pl.DataFrame:
    hidden = [shard.with_baskets(marks) for shard, marks in zip(data.shards, labels, strict=True)]
    return without_ratings(
        data.events, np.concatenate([s.customer for s in hidden]), np.concatenate([s.product for s in hidden])
    )
