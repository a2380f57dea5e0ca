"""BPRH's steps on a GPU, with the result of taking them one after another.

A step's *level* is one more than that of the last earlier step with its customer or one of its products. So the steps
of a level share no row and can be taken at once, and each row meets its steps in the order in which they were drawn.
"""

from collections.abc import Sequence

import numpy as np

from basketry.compute.device import Array, Device
from basketry.compute.gpu import Source
from basketry.compute.jit import kernel
from basketry.data import ragged
from basketry.discovery.bprh.steps import NONE

TEAM = 32
"""Steps that one block takes at once: as many warps as CUDA lets wait for each other."""
_SOURCE = Source(__file__)

Levels = tuple[np.ndarray, np.ndarray]


@kernel
def by_level(steps: np.ndarray, n_customers: int, n_products: int) -> Levels:
    """The steps in the order of their levels, and how many each level has."""
    of_customer, of_product = np.zeros(n_customers, dtype=np.int32), np.zeros(n_products, dtype=np.int32)
    level, depth = np.empty(len(steps), dtype=np.int32), 0
    for n in range(len(steps)):
        u, i, k = steps[n, 0], steps[n, 1], steps[n, 3]
        j = i if steps[n, 2] == NONE else steps[n, 2]
        level[n] = max(of_customer[u], of_product[i], of_product[j], of_product[k])
        of_customer[u] = of_product[i] = of_product[j] = of_product[k] = level[n] + 1
        depth = max(depth, level[n] + 1)
    sizes, place, ordered = np.zeros(depth, dtype=np.int64), np.zeros(depth, dtype=np.int64), np.empty_like(steps)
    for one in level:
        sizes[one] += 1
    for at in range(1, depth):
        place[at] = place[at - 1] + sizes[at - 1]
    for n in range(len(steps)):
        for column in range(4):
            ordered[place[level[n]], column] = steps[n, column]
        place[level[n]] += 1
    return ordered, sizes


def take_levels(
    device: Device, blocks: Sequence[Levels], customers: Array, products: Array, alpha: Array, rate: np.ndarray
) -> int:
    """Start the steps of one round, and say how many they are. The host is then free to draw the next."""
    steps, sizes = map(np.concatenate, zip(*blocks, strict=True))
    starts = ragged.starts_of(np.array([len(own) for _, own in blocks])), ragged.starts_of(sizes)
    read = *map(device.put, (*starts, steps)), alpha, device.put(rate)
    _SOURCE.launch("take_levels", len(blocks) * TEAM, products.shape[1], *read, customers, products, team=TEAM)
    return len(steps)
