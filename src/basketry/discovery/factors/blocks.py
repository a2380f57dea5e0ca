"""Stochastic gradient steps on threads: rounds of blocks that share no customer and no product."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from basketry.compute.progress import log
from basketry.errors import BasketryError

Result = TypeVar("Result")

PAIRS_PER_BLOCK = 25_000
PRODUCTS_PER_GROUP = 50
MAX_GROUPS = 16
RETRIES = 12


def group_count(n_pairs: int, n_products: int) -> int:
    """Into how many groups customers, and products, are dealt: a power of two that depends on the data alone."""
    most = min(np.sqrt(n_pairs / PAIRS_PER_BLOCK), n_products / PRODUCTS_PER_GROUP, MAX_GROUPS)
    return 2 ** int(np.log2(max(most, 1)))


def even_edges(start: np.ndarray, n_groups: int) -> np.ndarray:
    """Where to cut runs into groups with about as many elements each."""
    return np.append(np.searchsorted(start, np.arange(n_groups) * start[-1] // n_groups), len(start) - 1)


def rounds(n_groups: int, random: np.random.Generator) -> list[list[tuple[int, int]]]:
    """One epoch. Each round pairs every group of customers with a different group of products."""
    return [[(one, (one + shift) % n_groups) for one in range(n_groups)] for shift in random.permutation(n_groups)]


def without_divergence(attempt: Callable[[float], Result | None], step: float) -> tuple[Result, float]:
    """The first fit that holds as the step is halved, and that step. `attempt` gives None for one that diverged."""
    for halvings in range(RETRIES):
        if (result := attempt(step / 2**halvings)) is not None:
            if halvings:
                log.info(f"The fit diverged with a step of {step:g}, so it was made with {step / 2**halvings:g}.")
            return result, step / 2**halvings
    raise BasketryError(
        f"The fit diverges even with a step of {step / 2**halvings:g}: go back to the default settings."
    )
