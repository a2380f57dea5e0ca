"""Merge a chain's motivations down to fewer.

A chain with exactly M often ends with one true motivation cut in two and two others fused, and cannot get out.
A chain with spare motivations only cuts, and cuts are easy to find and undo.
"""

import numpy as np
from scipy.special import xlogy


def merge(trip: np.ndarray, item: np.ndarray, z: np.ndarray, n_kept: int, n_motivations: int) -> np.ndarray:
    """A new number below `n_kept` for each motivation, given each purchase's trip, item and motivation.

    Each step merges the pair that costs the least likelihood. That cost is about the entropy of telling the pair's
    purchases apart, times one less their overlap in items and their overlap in trips (Bhattacharyya coefficients).
    """
    z = z.astype(np.int64)
    sizes = np.bincount(z, minlength=n_motivations) + 1e-9
    roots = np.zeros((n_motivations, trip.max() + item.max() + 2), dtype=np.float32)
    for column in trip, trip.max() + 1 + item:
        np.add.at(roots.reshape(-1), z * roots.shape[1] + column, np.float32(1))
    np.sqrt(roots, out=roots)
    shared = (roots @ roots.T).astype(np.float64)
    target = np.arange(n_motivations)
    for _ in range(n_motivations - n_kept):
        both, own = np.add.outer(sizes, sizes), xlogy(sizes, sizes)
        cost = (xlogy(both, both) - np.add.outer(own, own)) * (1 - shared / np.sqrt(np.outer(sizes, sizes)))
        alive = target == np.arange(n_motivations)
        kept, gone = divmod(int(np.where(np.triu(np.outer(alive, alive), 1), cost, np.inf).argmin()), n_motivations)
        target[target == gone] = kept
        sizes[kept] += sizes[gone]
        roots[kept] = np.hypot(roots[kept], roots[gone])
        shared[kept] = shared[:, kept] = roots @ roots[kept]
    return np.unique_inverse(target).inverse_indices
