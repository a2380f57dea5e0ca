"""What the ranker learns from: customers' latest baskets as labels, each with the signals that stood before it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from basketry.compute.held import drawing, zipped
from basketry.compute.memory import release
from basketry.compute.pool import INLINE, Pool
from basketry.data import ragged
from basketry.data.clock import DAY, Clock
from basketry.data.dataset import Dataset
from basketry.data.shard import Shard
from basketry.data.visits import NO_CUT, USUAL_GAP, usual_next_times
from basketry.reorder.market import STEP
from basketry.reorder.signals import Choice, Queries, Rows, Signals

HOURLESS, STALE, VAGUE = 0.05, 0.1, 0.2
STALEST = 28
ROWS_PER_RELEASE = 250_000
DEEPEST = 500
"""Only so many of a customer's latest baskets are labels, or an account that all guests share would teach the most."""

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
        """This empties the list as it goes, so that the rows are never in memory twice."""
        end = released = sum(len(part.label) for part in parts)
        whole = [np.empty((end, *one.shape[1:]), one.dtype) for one in vars(parts[0]).values() if one is not None]
        while parts:
            part = parts.pop()
            start = end - len(part.label)
            for column, values in zip(whole, vars(part).values(), strict=False):
                column[start:end] = values
            if (end := start) < released - ROWS_PER_RELEASE:
                release()
                released = end
        return cls(*whole)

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


def label_queries(data: Dataset, purchases: int, seed: int, allowed: Masks | None = None) -> Sequence[Queries]:
    """Each known customer's last few baskets, as many as hold about this many purchases in all.

    Where even the last ones hold more, a random share of the customers gives theirs. `allowed` marks each shard's
    baskets that may be labels: by default, all but first ones.
    """
    marked = zipped(data.shards, allowed or [None] * len(data.shards))
    counts = INLINE.map(lambda pair: np.bincount(_depths(*pair), np.diff(pair[0].basket_start), minlength=2), marked)
    by_depth = sum(np.pad(some, (0, max(map(len, counts)) - len(some)))[1:] for some in counts)
    share = np.append(0, np.clip((purchases - np.cumsum(by_depth) + by_depth) / np.maximum(by_depth, 1), 0, 1))
    share[DEEPEST + 1 :] = 0
    return drawing(_labels, marked, np.random.default_rng(seed), share, data.clock)


def _depths(shard: Shard, allowed: np.ndarray | None) -> np.ndarray:
    """Each basket's place from its customer's last, from 1; or 0 for one that is no label."""
    depth = -shard.periods(has_dates=False)
    depth[shard.customer_start[:-1] if allowed is None else ~allowed] = 0
    return depth


def _labels(marked: tuple[Shard, np.ndarray], random: np.random.Generator, share: np.ndarray, clock: Clock) -> Queries:
    shard, owner = marked[0], ragged.owners(marked[0].customer_start)
    label = np.flatnonzero(random.random(len(shard.customer))[owner] < share[_depths(*marked)])
    first, time = shard.customer_start[owner[label]], shard.time[label]
    end = ragged.search(shard.time, first, label, time) if clock.has_order else label
    period = time // STEP if clock.has_dates else end - shard.customer_start[owner[label] + 1]
    customer, exact = shard.customer[owner[label]], np.ones(len(label), dtype=bool)
    cut = time if clock.has_order else np.full(len(time), NO_CUT)
    labelled = Queries(shard, first, end, time, exact, period, label, customer, customer, cut)
    labelled = labelled[(end > first) | (label == first)]
    copies = [labelled, *(_as_also_asked(labelled, clock, random) if clock.has_gaps else ())]
    columns = zip(*(list(vars(one).values())[1:] for one in copies), strict=True)
    return Queries(shard, *map(np.concatenate, columns))


def _as_also_asked(labels: Queries, clock: Clock, random: np.random.Generator) -> Iterator[Queries]:
    """Copies of some labels, as visits are also asked for: without the hour, long after the data ends, or undated."""
    times, time, n, is_first = labels.shard.time, labels.time, len(labels.time), labels.end == labels.first
    last = np.where(is_first, time - USUAL_GAP, times[labels.end - 1])
    usual = np.where(is_first, time, usual_next_times(times, labels.first, labels.end, has_gaps=True))
    day, toss, vague = time // DAY * DAY, random.random((3, n)), np.zeros(n, dtype=bool)
    yield replace(labels, time=day, cut=day)[(toss[0] < HOURLESS) & (last < day) & (day < time)]
    if not clock.has_dates:
        yield replace(labels, time=usual, cut=np.minimum(usual, time), exact=vague)[toss[1] < VAGUE / 2]
        return
    stale = day - np.exp(random.uniform(0, np.log(STALEST), n)).astype(np.int64) * DAY
    yield replace(labels, period=stale // STEP, cut=stale)[toss[1] < STALE]
    # An undated question comes at a random moment, and so more often within a long gap.
    asked = time - ((time - last) * random.random(n)).astype(np.int64)
    share = VAGUE * (time - last) / np.maximum(usual - last, DAY)
    yield replace(labels, time=asked, cut=asked, period=asked // STEP, exact=vague)[toss[2] < share]


def gather_examples(
    signals: Signals, pool: Pool, queries: Sequence[Queries], choice: Choice, columns: Callable[[Rows], np.ndarray]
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
