"""The k best of each run of scores."""

import numpy as np

from basketry.compute.jit import kernel


def top_k(scores: np.ndarray, start: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts of the runs' lists, and the positions of each one's k highest scores, best first.

    Ties go to the earlier position. A score of −∞ or NaN is never listed, so a list may be shorter than k.
    """
    sizes = np.minimum(np.diff(start), min(k, len(scores)))
    list_start, positions = np.zeros(len(start), dtype=np.int64), np.empty(sizes.sum(), dtype=np.int64)
    scores = np.ascontiguousarray(scores, dtype=np.float32)
    if k <= 128:
        _insert(scores, start, k, list_start, positions)
        return list_start, positions[: list_start[-1]]
    if len(sizes) == 1 and k < len(scores) // 4:  # One long run: only what reaches the k-th score needs sorting.
        contenders = np.flatnonzero(~(-scores > np.partition(-scores, k)[k]))
        if len(contenders) < len(scores):
            list_start, chosen = top_k(scores[contenders], np.array([0, len(contenders)]), k)
            return list_start, contenders[chosen]
    run = np.repeat(np.arange(len(sizes)), np.diff(start))
    order = np.lexsort((-scores, run))
    order = order[(np.arange(len(order)) - start[run] < sizes[run]) & (scores[order] > -np.inf)]
    return np.searchsorted(run[order], np.arange(len(start))), order


@kernel
def _insert(scores: np.ndarray, start: np.ndarray, k: int, list_start: np.ndarray, positions: np.ndarray) -> None:
    for run in range(len(start) - 1):
        first = end = list_start[run]
        floor = np.float32(-np.inf)
        for at in range(start[run], start[run + 1]):
            score = scores[at]
            if score > floor:
                end = min(end + 1, first + k)
                place = end - 1
                while place > first and scores[positions[place - 1]] < score:
                    positions[place] = positions[place - 1]
                    place -= 1
                positions[place] = at
                if end == first + k:
                    floor = scores[positions[end - 1]]
        list_start[run + 1] = end
