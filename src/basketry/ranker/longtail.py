"""Lists with more from the long tail: a set share of it, or xQuAD (Abdollahpouri, Burke and Mobasher)."""

from __future__ import annotations

import numpy as np

from basketry.compute.jit import kernel
from basketry.data import ragged
from basketry.reorder.signals import Queries

METHODS = ("share", "binary", "smooth")


def appetite(queries: Queries, tail: np.ndarray) -> np.ndarray:
    """The share of each visit's earlier purchases that came from the tail; the shop's, for a stranger."""
    ends = queries.shard.basket_start[np.column_stack([queries.first, queries.end]).ravel()]
    start, lines = ragged.take(ends, 2 * np.arange(len(queries.end)))
    return (np.diff(ragged.starts_of(tail[queries.shard.product[lines]])[start]) + 0.2) / (np.diff(start) + 1)


def balance(
    start: np.ndarray, score: np.ndarray, in_tail: np.ndarray, liking: np.ndarray, k: int, amount: float, method: str
) -> np.ndarray:
    """Mark k rows of each run of falling scores.

    "share" takes that `amount` of them from the tail, as far as either side lasts. xQuAD adds one at a time, by
    (1 − amount) × score / best score + amount × the customer's `liking` for its side × how much the list lacks that
    side: wholly or not at all ("binary"), or by the other side's share ("smooth").
    """
    marks = np.zeros(len(score), dtype=bool)
    _balance(start, score, in_tail, liking.astype(np.float64), k, float(amount), METHODS.index(method), marks)
    return marks


@kernel
def _balance(
    start: np.ndarray,
    score: np.ndarray,
    in_tail: np.ndarray,
    liking: np.ndarray,
    k: int,
    amount: float,
    method: int,
    marks: np.ndarray,
) -> None:
    for run in range(len(start) - 1):
        head = tail = start[run]
        end, tails = start[run + 1], 0
        for taken in range(min(k, end - start[run])):
            while head < end and (in_tail[head] or marks[head]):
                head += 1
            while tail < end and (not in_tail[tail] or marks[tail]):
                tail += 1
            if head == end or tail == end:
                from_tail = head == end
            elif method == 0:
                from_tail = tails < int(amount * k + 0.5)
            else:
                heads, count = taken - tails, max(taken, 1)
                lacks = (tails == 0) * 1.0, (heads == 0) * 1.0
                lacks = lacks if method == 1 else (1 - tails / count, 1 - heads / count)
                wish = amount * (liking[run] * lacks[0] - (1 - liking[run]) * lacks[1])
                gain = (1 - amount) * (score[tail] - score[head]) / score[start[run]] + wish
                from_tail = gain > 0 or (gain == 0 and tail < head)
            marks[tail if from_tail else head] = True
            tails += from_tail
