"""What the ranker learns from: customers' latest baskets as labels, each with the signals that stood before it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.shard import Shard
from basketry.data.visits import usual_next_times
from basketry.reorder.market import STEP, periods_of
from basketry.reorder.signals import Choice, Queries, Rows, Signals

VAGUE = 0.15
"""This share of labels is learnt without its time, as many without its hour, and as many from an older market, as some
visits will be."""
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

    def __getitem__(self, rows: np.ndarray) -> Examples:
        return Examples(*(values[rows] for values in vars(self).values()))

    def fold(self, folds: int, seed: int) -> np.ndarray:
        """A number below `folds` for each row, the same for all of a customer's."""
        _, owner = np.unique(self.customer, return_inverse=True)
        return (np.random.default_rng(seed).permutation(owner.max(initial=-1) + 1) % folds)[owner]

    @property
    def offset(self) -> np.ndarray:
        """What thinning adds to a row's log odds. A model that is given this learns the true ones."""
        return -np.log(self.kept)

    @property
    def weight(self) -> np.ndarray:
        """How many rows each stands for."""
        return np.where(self.label, 1, 1 / self.kept)


def label_queries(data: Dataset, purchases: int, seed: int, allowed: Masks | None = None) -> list[Queries]:
    """Each known customer's last few baskets, as many as hold about this many purchases in all.

    Where even the last ones hold more, a random share of the customers gives theirs. `allowed` marks each shard's
    baskets that may be labels.
    """
    random = np.random.default_rng(seed)
    depths = [depths_of(shard) * (allowed[number] if allowed else 1) for number, shard in enumerate(data.shards)]
    sizes = np.concatenate([np.diff(shard.basket_start) for shard in data.shards])
    by_depth = np.bincount(np.concatenate(depths), sizes, minlength=2)[1:]
    share = np.append(0, np.clip((purchases - np.cumsum(by_depth) + by_depth) / np.maximum(by_depth, 1), 0, 1))
    queries = []
    for shard, depth in zip(data.shards, depths, strict=True):
        owner = ragged.owners(shard.customer_start)
        label = np.flatnonzero(random.random(len(shard.customer))[owner] < share[depth])
        first, time = shard.customer_start[owner[label]], shard.time[label]
        vague, stale, dated = random.random((3, len(label))) < VAGUE
        end = ragged.search(shard.time, first, label, time) if data.clock.has_order else label
        period = end - shard.customer_start[owner[label] + 1]
        if data.clock.has_dates:
            lag = np.exp(random.uniform(0, np.log(STALEST + 1), len(label))).astype(np.int64) - 1
            period = (time - stale * lag * DAY) // STEP
        else:
            time = np.where(vague, usual_next_times(shard.time, first, end, data.clock.has_gaps), time)
        if data.clock.has_gaps:
            time = np.where(dated & (time // DAY * DAY > shard.time[end - 1]), time // DAY * DAY, time)
        labelled = Queries(shard, first, end, time, ~vague, period, label, shard.customer[owner[label]])
        queries.append(labelled[end > first])
    return queries


def depths_of(shard: Shard) -> np.ndarray:
    """Each basket's place from its customer's last, from 1; or 0 for a first one, which nothing foretells."""
    depth = -periods_of(shard, has_dates=False)
    depth[shard.customer_start[:-1]] = 0
    return depth


def gather_examples(
    signals: Signals, pool: Pool, queries: list[Queries], choice: Choice, columns: Callable[[Rows], np.ndarray]
) -> Examples:
    """The rows of labelled queries. `columns` gives a fresh array of the signals to learn from."""

    def keep(rows: Rows) -> tuple[np.ndarray, ...]:
        customer = rows.queries.number.repeat(np.diff(rows.start))
        return columns(rows), rows.label.copy(), rows.kept.copy(), customer, rows.is_repeat

    parts = signals.each(pool, queries, choice, keep) or [keep(signals.no_rows())]
    return Examples(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
