"""Pairs are counted one product's row at a time, so threads and workers share the work by stretches of products."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from basketry.compute.pool import Pool

LINES_PER_TASK, MOST_TASKS = 50_000, 32


def in_tasks(
    count: Callable[..., Any], shared: tuple[Any, ...], rows: np.ndarray, costs: np.ndarray, pool: Pool | None
) -> list[np.ndarray]:
    """The arrays of `count(rows, *shared)`, a kernel, for stretches of rows with about as many purchases each, joined.

    A cluster's workers share the stretches too, since the purchases are far fewer to send than their pairs.
    """
    done = np.cumsum(costs[rows] + 1)
    tasks = min(int(done[-1]) // LINES_PER_TASK + 1, MOST_TASKS) if len(rows) > 1 else 1
    if tasks == 1:
        return list(count(rows, *shared))
    if pool is None:
        with Pool() as pool:
            return in_tasks(count, shared, rows, costs, pool)
    edges = [0, *done.searchsorted(done[-1] * np.arange(1, tasks) // tasks), len(rows)]
    work = partial(_counted, count, shared)
    parts = pool.share(work, [rows[low:high] for low, high in pairwise(edges)])
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _counted(count: Callable[..., Any], shared: tuple[Any, ...], rows: np.ndarray) -> Any:
    return count(rows, *shared)
