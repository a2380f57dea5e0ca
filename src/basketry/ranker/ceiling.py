"""A ceiling on the scores of new products. Whoever has a full list of repeats above it needs no search for any."""

from __future__ import annotations

import numpy as np

USUAL, HEADROOM = 0.99, 1.5
"""The ceiling is `HEADROOM` times the best score that this share of the visits stays under."""
FEWEST_VISITS = 200
NONE = 2.0
"""No score comes near this."""


def ceiling_of(best: np.ndarray) -> float:
    """From each held-out visit's best score."""
    return NONE if len(best) < FEWEST_VISITS else min(HEADROOM * float(np.quantile(best, USUAL)), NONE)


def under(scores: np.ndarray, ceiling: float) -> np.ndarray:
    """The usual scores as they are, and the rare higher ones pressed under the ceiling, in the same order."""
    knee = np.float32(ceiling / HEADROOM)
    excess = np.maximum(scores - knee, 0)
    return np.minimum(scores, knee) + excess / (1 + excess / np.float32(ceiling - knee))
