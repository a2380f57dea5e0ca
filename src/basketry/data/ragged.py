"""Ragged arrays: run r of a flat array is `values[start[r] : start[r + 1]]`."""

import numpy as np


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where runs of these sizes start, and where the last one ends."""
    start = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=start[1:])
    return start


def owners(start: np.ndarray) -> np.ndarray:
    """The run that each element belongs to."""
    return np.repeat(np.arange(len(start) - 1, dtype=np.int32), np.diff(start))


def keep(start: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the marked elements: the starts of the runs that are not left empty, and a mask of those runs."""
    sizes = np.diff(starts_of(kept)[start])
    return starts_of(sizes[sizes > 0]), sizes > 0


def take(start: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pick runs in the given order: their new starts, and the positions of their elements."""
    sizes = start[runs + 1] - start[runs]
    new_start = starts_of(sizes)
    return new_start, np.repeat(start[runs] - new_start[:-1], sizes) + np.arange(new_start[-1])


def ranks(keys: np.ndarray) -> np.ndarray:
    """For each element, how many earlier ones have the same key."""
    order = np.argsort(keys, kind="stable")
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    rank = np.empty(len(keys), dtype=np.int64)
    rank[order] = np.arange(len(keys)) - np.repeat(first, np.diff(first, append=len(keys)))
    return rank


def search(values: np.ndarray, low: np.ndarray, high: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """In each rising stretch `values[low:high]`, the position of the first value at or above its limit, or `high`."""
    if len(low) == 1:
        return low + values[low[0] : high[0]].searchsorted(limits)
    low, high = low.copy(), high.copy()
    while len(open_ := np.flatnonzero(low < high)):
        middle = (low[open_] + high[open_]) // 2
        below = values[middle] < limits[open_]
        low[open_[below]], high[open_[~below]] = middle[below] + 1, middle[~below]
    return low
