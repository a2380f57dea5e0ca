"""What the ranker learns from: customers' latest baskets as labels, each with the signals that stood before it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.clock import DAY, Clock
from basketry.data.dataset import Dataset
from basketry.data.shard import Shard
from basketry.data.visits import NO_CUT, USUAL_GAP, usual_next_times
from basketry.reorder.market import STEP, periods_of
from basketry.reorder.signals import Choice, Queries, Rows, Signals

VAGUE, ODD = 0.25, 0.15
STALEST = 28

Masks = list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Examples:
    signals: np.ndarray
    label: np.ndarray
    kept: np.ndarray
    """The chance that a row like this was kept, had its label been false. Rows with a true label all are."""
    customer: np.ndarray
    is_repeat: np.ndarray
    size: np.ndarray | None = None
    """Of the basket that gave the label."""

    def __getitem__(self, rows: np.ndarray) -> Examples:
        return Examples(*(values[rows] for values in vars(self).values() if values is not None))

    @classmethod
    def join(cls, parts: list[Examples]) -> Examples:
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))

    def fold(self, folds: int, seed: int) -> np.ndarray:
        """A number below `folds` for each row, the same for all of a customer's."""
        return folds_of(self.customer, folds, seed)

    @property
    def offset(self) -> np.ndarray:
        """What thinning adds to a row's log odds. A model that is given this learns the true ones."""
        return -np.log(self.kept)

    @property
    def weight(self) -> np.ndarray:
        """How many rows each stands for."""
        return np.where(self.label, 1, 1 / self.kept)


def folds_of(customers: np.ndarray, folds: int, seed: int) -> np.ndarray:
    _, owner = np.unique(customers, return_inverse=True)
    return (np.random.default_rng(seed).permutation(owner.max(initial=-1) + 1) % folds)[owner]


def label_queries(data: Dataset, purchases: int, seed: int, allowed: Masks | None = None) -> list[Queries]:
    """Each known customer's last few baskets, as many as hold about this many purchases in all.

    Where even the last ones hold more, a random share of the customers gives theirs. `allowed` marks each shard's
    baskets that may be labels: by default, all but first ones.
    """
    random = np.random.default_rng(seed)
    allowed = allowed or [depths_of(shard) > 0 for shard in data.shards]
    depths = [-periods_of(shard, has_dates=False) * marks for shard, marks in zip(data.shards, allowed, strict=True)]
    sizes = np.concatenate([np.diff(shard.basket_start) for shard in data.shards])
    by_depth = np.bincount(np.concatenate(depths), sizes, minlength=2)[1:]
    share = np.append(0, np.clip((purchases - np.cumsum(by_depth) + by_depth) / np.maximum(by_depth, 1), 0, 1))
    queries = []
    for shard, depth in zip(data.shards, depths, strict=True):
        owner = ragged.owners(shard.customer_start)
        label = np.flatnonzero(random.random(len(shard.customer))[owner] < share[depth])
        first, time = shard.customer_start[owner[label]], shard.time[label]
        end = ragged.search(shard.time, first, label, time) if data.clock.has_order else label
        time, vague, period = _as_asked(shard.time, first, end, time, data.clock, random)
        period = period if data.clock.has_dates else end - shard.customer_start[owner[label] + 1]
        cut = np.minimum(time, shard.time[label]) if data.clock.has_order else np.full(len(time), NO_CUT)
        customer = shard.customer[owner[label]]
        labelled = Queries(shard, first, end, time, ~vague, period, label, customer, customer, cut)
        queries.append(labelled[(end > first) | (depths_of(shard)[label] == 0)])
    return queries


def _as_asked(
    times: np.ndarray, first: np.ndarray, end: np.ndarray, time: np.ndarray, clock: Clock, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels' times as visits will be asked for: some vague, some without the hour, some long after the data ends.

    Returns the times, which are vague, and the market's period on a calendar.
    """
    last = np.where(end > first, times[end - 1], time - USUAL_GAP)
    usual = np.where(end > first, usual_next_times(times, first, end, clock.has_gaps), time)
    toss, (stale, dated) = random.random(len(time)), random.random((2, len(time))) < ODD
    if clock.has_dates:  # The question comes at a random moment, and so more often within a long gap.
        vague = toss < np.minimum(VAGUE * (time - last) / np.maximum(usual - last, DAY), 0.7)
        time = np.where(vague, time - ((time - last) * random.random(len(time))).astype(np.int64), time)
    else:
        vague = toss < ODD
        time = np.where(vague, usual, time)
    if clock.has_gaps:
        time = np.where(dated & (time // DAY * DAY > last), time // DAY * DAY, time)
    lag = np.exp(random.uniform(0, np.log(STALEST + 1), len(time))).astype(np.int64) - 1
    return time, vague, (time - (stale & ~vague) * lag * DAY) // STEP


def depths_of(shard: Shard) -> np.ndarray:
    """Each basket's place from its customer's last, from 1; or 0 for a first one, which nothing foretells."""
    depth = -periods_of(shard, has_dates=False)
    depth[shard.customer_start[:-1]] = 0
    return depth


def gather_examples(
    signals: Signals, pool: Pool, queries: list[Queries], choice: Choice, columns: Callable[[Rows], np.ndarray]
) -> Examples:
    """The rows of labelled queries. `columns` gives a fresh array of the signals to learn from."""

    def keep(rows: Rows) -> Examples:
        start, label = rows.queries.shard.basket_start, rows.queries.label
        customer, size = (
            one.astype(np.int32).repeat(np.diff(rows.start))
            for one in (rows.queries.number, start[label + 1] - start[label])
        )
        return Examples(columns(rows), rows.label.copy(), rows.kept.copy(), customer, rows.is_repeat, size)

    return Examples.join(signals.each(pool, queries, choice, keep) or [keep(signals.no_rows(choice))])
