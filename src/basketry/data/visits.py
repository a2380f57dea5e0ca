"""The question that every recommender answers, and its answer: visits in, scored products out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset

NO_CUT = np.iinfo(np.int64).max
USUAL_GAP = 7 * DAY


@dataclass(frozen=True, eq=False)
class Visits:
    """Visits to predict. Each array has one entry for each visit."""

    customer: np.ndarray
    """A code, or `UNKNOWN`. A customer may have several visits."""
    time: np.ndarray
    """int64: when the visit is, or is taken to be, in the dataset's clock."""
    cut: np.ndarray
    """int64: only baskets before this may be used: the customer's own and, on a calendar, everyone's."""
    exact: bool = True
    """Whether `time` is the visit's own. If not, the visit comes at some time after it on a calendar, and at about
    that time otherwise."""

    @classmethod
    def at(cls, data: Dataset, customers: np.ndarray, time: np.ndarray | int) -> Visits:
        """Visits whose times are known. Everything before them may be used."""
        times = np.zeros(len(customers), dtype=np.int64) + time
        return cls(customers, times, times if data.clock.has_order else np.full(len(times), NO_CUT))

    @classmethod
    def next(cls, data: Dataset, customers: np.ndarray) -> Visits:
        """Visits that follow all the data: at its end on a calendar, and otherwise after each one's usual gap."""
        time = np.full(len(customers), data.span[1]) if data.clock.has_dates else after_usual_gap(data, customers)[1]
        return cls(customers, time, np.full(len(customers), NO_CUT), exact=False)

    def __len__(self) -> int:
        return len(self.customer)

    def __getitem__(self, rows: np.ndarray | slice) -> Visits:
        return Visits(self.customer[rows], self.time[rows], self.cut[rows], self.exact)


@dataclass(frozen=True, eq=False)
class Scored:
    """A run of distinct products for each visit, in no order. A run may be empty."""

    start: np.ndarray
    product: np.ndarray
    score: np.ndarray
    """Higher comes first in a list."""
    is_repeat: np.ndarray
    """Whether the customer bought the product before the cut."""
    chance: np.ndarray | None = None
    """The chance that the product is in the basket, where that is not `score`. Buying again is judged by it."""

    def select(self, start: np.ndarray, rows: np.ndarray) -> Scored:
        """These rows, in runs that start at `start`."""
        return Scored(start, *(column[rows] for column in self._columns))

    @property
    def _columns(self) -> list[np.ndarray]:
        return [self.product, self.score, self.is_repeat, *(() if self.chance is None else (self.chance,))]

    @classmethod
    def join(cls, parts: list[Scored]) -> Scored:
        """The visits of all the parts, one after another."""
        sizes, *columns = (
            np.concatenate(arrays) for arrays in zip(*((np.diff(p.start), *p._columns) for p in parts), strict=True)
        )
        return cls(ragged.starts_of(sizes), *columns)


Scorer = Callable[[Dataset, Visits], Scored]
"""A fitted recommender. The dataset has the id maps of its fit, and may hold later sales than it learnt from."""


def usual_next_times(time: np.ndarray, first: np.ndarray, end: np.ndarray, has_gaps: bool) -> np.ndarray:
    """Each stretch's last time plus its mean gap; a week for a single basket, and one step without days."""
    last, gaps = time[end - 1], end - first - 1
    return last + (np.where(gaps > 0, (last - time[first]) // np.maximum(gaps, 1), USUAL_GAP) if has_gaps else 1)


def after_usual_gap(data: Dataset, customers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The time of each customer's last basket, and of the next if it comes as usual. Zeros for one without any."""
    wanted, places = np.unique(customers, return_inverse=True)
    times = np.zeros((2, len(wanted)), dtype=np.int64)
    for shard in data.of_customers(wanted):
        first, end = shard.customer_start[:-1], shard.customer_start[1:]
        usual = usual_next_times(shard.time, first, end, data.clock.has_gaps)
        times[:, np.searchsorted(wanted, shard.customer)] = shard.time[end - 1], usual
    return times[0, places], times[1, places]
