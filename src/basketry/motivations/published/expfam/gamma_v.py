"""Independent Gamma distributions, as of τ. `eta` is all shapes, then all −rates."""

import numpy as np
from numpy.typing import ArrayLike

from basketry.motivations.published.expfam import halves, joined


def map_from_eta_to_alpha_beta(eta: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The shapes and the rates."""
    shapes, second = halves(eta)
    return shapes.copy(), -second


def map_from_alpha_beta_to_eta(alpha: ArrayLike, beta: ArrayLike) -> np.ndarray:
    return joined(alpha, np.negative(beta))
