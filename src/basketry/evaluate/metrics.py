"""How good a ranked list is, visit by visit, and how sure we can be of the mean."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtrit

from basketry.data import ragged

METRICS = ("precision", "recall", "ndcg", "ndcg_whole", "hit_rate", "map", "auc", "f_beta")


def list_metrics(
    start: np.ndarray, hit: np.ndarray, wanted: np.ndarray, choices: np.ndarray, k: int, beta: float
) -> dict[str, np.ndarray]:
    """Each of `METRICS` for each list: zero for an empty list, and NaN where nothing was wanted.

    `hit` marks the entries of the lists, best first and at most k each, that were bought. For each list, `wanted`
    products were bought out of `choices`.

    Precision divides by k, however short the list. The ideal list of `ndcg` has min(k, wanted) hits, and that of
    `ndcg_whole` all the wanted; `map` divides by min(k, wanted). `auc` is the chance that a product that was bought
    ranks above one that was not, where all that are off the list tie for last place.
    """
    owner, length = ragged.owners(start), np.diff(start)
    rank = np.arange(len(hit)) - start[owner]
    running = ragged.starts_of(hit)
    so_far, hits = running[1:] - running[start[owner]], np.diff(running[start])

    def over_hits(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner[hit], values[hit], minlength=len(length))

    size = np.maximum(wanted, 1)
    ideal = np.cumsum(1 / np.log2(np.arange(size.max(initial=1)) + 2))
    gain, others = over_hits(1 / np.log2(rank + 2)), choices - wanted
    wins = over_hits(others[owner] - (rank + 1 - so_far)) + (wanted - hits) * (others - (length - hits)) / 2
    values = {
        "precision": hits / k,
        "recall": hits / size,
        "ndcg": gain / ideal[np.minimum(size, k) - 1],
        "ndcg_whole": gain / ideal[size - 1],
        "hit_rate": hits > 0,
        "map": over_hits(so_far / (rank + 1)) / np.minimum(size, k),
        "auc": np.where(others > 0, wins / np.maximum(size * others, 1), hits / size) * (length > 0),
        "f_beta": f_beta(hits, k, size, beta),
    }
    return {name: np.where(wanted > 0, value, np.nan) for name, value in values.items()}


def f_beta(hits: np.ndarray, offered: np.ndarray | int, wanted: np.ndarray | int, beta: float) -> np.ndarray:
    """The harmonic mean of precision and recall, in which recall counts β² times as much."""
    return (1 + beta**2) * hits / np.maximum(beta**2 * wanted + offered, 1e-12)


def mean_interval(values: np.ndarray, customer: np.ndarray) -> tuple[float, float, float]:
    """The mean over customers of their own means, and the ends of its 95% t interval. NaN values do not count."""
    counts = ~np.isnan(values)
    owner = np.unique(customer[counts], return_inverse=True)[1]
    means = np.bincount(owner, values[counts]) / np.bincount(owner)
    if len(means) < 2:
        return (float(means[0]) if len(means) else np.nan), np.nan, np.nan
    mean, half = means.mean(), stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / np.sqrt(len(means))
    return float(mean), float(mean - half), float(mean + half)
