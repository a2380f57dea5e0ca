"""K-means, from three kinds of start. Nothing here depends on the seed or on the number of threads."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil

import numpy as np
from scipy import sparse

STEPS, SETTLED = 60, 0.001
TRIED_ON = 2_500
"""Restarts run on this many points, and are compared on all."""
FEW_STEPS = 3


def nearest(points: np.ndarray, centres: np.ndarray, handicap: np.ndarray | float = 0.0) -> np.ndarray:
    """The centre with the least squared distance plus handicap."""
    return (points @ (-2 * centres.T) + (np.square(centres).sum(1) + handicap).astype(points.dtype)).argmin(1)


def membership(labels: np.ndarray, k: int) -> sparse.csc_array:
    """Clusters × points: multiplying by it adds up each cluster's rows."""
    cells = np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)
    return sparse.csc_array(cells, shape=(k, len(labels)))


def means(points: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Each cluster's mean. An empty one moves to a point that is far from its own."""
    sizes = np.bincount(labels, minlength=k)
    # On few points, making a sparse table takes longer than using it.
    members = np.eye(k, dtype=np.float32)[:, labels] if k * len(labels) < 20_000 else membership(labels, k)
    centres = members @ points / np.maximum(sizes, 1).astype(np.float32)[:, None]
    if len(empty := np.flatnonzero(sizes == 0)):
        farthest = np.argsort(-np.square(points - centres[labels]).sum(1), kind="stable")
        centres[empty] = points[np.resize(farthest, len(empty))]
    return centres


def lloyd(points: np.ndarray, centres: np.ndarray, steps: int = STEPS) -> np.ndarray:
    labels = np.full(len(points), -1)
    for _ in range(steps):
        before, labels = labels, nearest(points, centres)
        centres = means(points, labels, len(centres))
        if np.mean(before != labels) <= SETTLED:
            break
    return centres


def restarted(points: np.ndarray, k: int, restarts: int) -> np.ndarray:
    """The best of several runs from greedy k-means++ starts."""
    random = np.random.default_rng(0)
    some = points[random.permutation(len(points))[: max(TRIED_ON, 30 * k)]]
    runs = [lloyd(some, _spread_out(some, k, random), STEPS // 3) for _ in range(restarts)]
    return lloyd(points, min(runs, key=lambda centres: np.square(points - centres[nearest(points, centres)]).sum()))


def _spread_out(points: np.ndarray, k: int, random: np.random.Generator) -> np.ndarray:
    chosen, least, norms = [], np.full(len(points), 1e9), np.square(points).sum(1)
    for _ in range(k):
        tried = least.cumsum().searchsorted(random.random(4) * least.sum()).clip(max=len(points) - 1)
        after = np.minimum(least, (norms[tried, None] - 2 * points[tried] @ points.T + norms).clip(0))
        best = after.sum(1).argmin()
        chosen.append(tried[best])
        least = after[best]
    return points[chosen]


def anchored(points: np.ndarray, k: int) -> np.ndarray:
    """A few steps from equal slices along the first axes.

    Where tastes shade into each other, many cuts fit about as well, and a search for the best picks one by noise.
    These centres stay near the axes, which other customers of the same shop would give too.
    """
    labels = np.zeros(len(points), np.int64)
    axes = min(2 if k <= 10 else 3 if k <= 32 else 4, points.shape[1])
    for number, members in enumerate(_slices(points[:, :axes], np.arange(len(points)), k)):
        labels[members] = number
    return lloyd(points, means(points, labels, k), FEW_STEPS)


def _slices(points: np.ndarray, members: np.ndarray, k: int) -> Iterator[np.ndarray]:
    if k == 1:
        yield members
        return
    shares = [len(part) for part in np.array_split(range(k), ceil(k ** (1 / points.shape[1]) - 1e-9))]
    ranked = members[np.argsort(points[members, 0], kind="stable")]
    for part, share in zip(np.split(ranked, np.cumsum(shares)[:-1] * len(members) // k), shares, strict=True):
        yield from _slices(points[:, 1:], part, share)


def merging(points: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Centres for each number from `most` down to 1. Joining the pair that costs least loses no small group."""
    centres = restarted(points, most, 1)
    yield centres
    while (k := len(centres)) > 1:
        labels = nearest(points, centres)
        sizes = np.bincount(labels, minlength=k) + 1e-9
        cost = np.square(centres[:, None] - centres).sum(2) / np.add.outer(1 / sizes, 1 / sizes)
        kept, joined = sorted(np.unravel_index(np.argmin(cost + np.diag(np.full(k, np.inf))), cost.shape))
        labels[labels == joined] = kept
        centres = lloyd(points, means(points, labels - (labels > joined), k - 1), STEPS // 6)
        yield centres


def handicaps(points: np.ndarray, centres: np.ndarray, most: float) -> np.ndarray:
    """What to add to the squared distance from each centre so that none wins over `most` of the points, ties aside."""
    distances, handicap = np.square(centres).sum(1) - 2 * points @ centres.T, np.zeros(len(centres))
    allowed = max(int(most * len(points)), ceil(len(points) / len(centres)))
    for _ in range(STEPS):
        sizes = np.bincount((distances + handicap).argmin(1), minlength=len(centres))
        if sizes.max() <= allowed:
            break
        full = sizes.argmax()
        lead = np.delete(distances + handicap, full, 1).min(1) - distances[:, full] - handicap[full]
        # The cut falls between two different leads: customers who are alike stay together.
        last_out = np.sort(lead)[-allowed - 1]
        if not (stay := lead[lead > last_out + 1e-5]).size:
            break
        handicap[full] += (last_out + stay.min()) / 2
    return handicap


def rand_index(one: np.ndarray, other: np.ndarray) -> float:
    """The adjusted Rand index of two labellings: 1 if they are the same, and about 0 by chance."""
    both, first, second, every = (
        float((counts * (counts - 1.0)).sum())
        for counts in map(np.bincount, (one * (other.max() + 1) + other, one, other, 0 * one))
    )
    chance = first * second / max(every, 1)
    return (both - chance) / room if (room := (first + second) / 2 - chance) else 1.0
