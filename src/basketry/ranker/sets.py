"""From chances to a set: one threshold for everyone, or each customer's set with the best expected F-beta."""

import numpy as np

from basketry.compute.jit import kernel

LONGEST = 2_000
"""A customer's best set is sought among this many of their likeliest products."""


def best_threshold(chance: np.ndarray, label: np.ndarray, weight: np.ndarray, beta: float) -> float:
    """The threshold with the best pooled F-beta.

    For calibrated chances that is the best F-beta over 1 + β². The height of the peak is
    far steadier than its place, so the threshold is taken from the height.
    """
    if not label.any():
        return 0.5 / (1 + beta**2)
    order = np.argsort(-chance, kind="stable")
    hits, offered = np.cumsum(label[order]), np.cumsum(weight[order], dtype=np.float64)
    ends = np.diff(chance[order], append=-1) != 0
    return float((hits / (beta**2 * hits[-1] + offered))[ends].max())


def best_sizes(start: np.ndarray, chance: np.ndarray, beta: float) -> np.ndarray:
    """For runs of falling chances, how many of the first give the best expected F-beta, if they are independent.

    An empty set scores 1 where nothing is bought.
    """
    sizes = np.zeros(len(start) - 1, dtype=np.int64)
    _best_sizes(start, chance.astype(np.float64), float(beta) ** 2, sizes)
    return sizes


@kernel
def _best_sizes(start: np.ndarray, chance: np.ndarray, beta2: float, sizes: np.ndarray) -> None:
    for run in range(len(sizes)):
        p = chance[start[run] : min(start[run + 1], start[run] + LONGEST)]
        mean = p.sum()
        width = min(len(p), int(mean + 7 * np.sqrt(mean) + 8)) + 1
        # outside[k, b]: the chance of b purchases among the products from k on. inside[a]: of a among those before k.
        outside, inside = np.zeros((len(p) + 1, width)), np.zeros(width)
        outside[len(p), 0] = inside[0] = 1
        for k in range(len(p) - 1, -1, -1):
            for b in range(width):
                outside[k, b] = outside[k + 1, b] * (1 - p[k]) + (outside[k + 1, b - 1] * p[k] if b else 0)
        best = outside[0, 0]
        for k in range(1, len(p) + 1):
            expected = 0.0
            for a in range(width - 1, 0, -1):
                inside[a] = inside[a] * (1 - p[k - 1]) + inside[a - 1] * p[k - 1]
                if inside[a] > 1e-10:
                    for b in range(width):
                        expected += inside[a] * outside[k, b] * (1 + beta2) * a / (beta2 * (a + b) + k)
            inside[0] *= 1 - p[k - 1]
            if expected > best:
                best, sizes[run] = expected, k
