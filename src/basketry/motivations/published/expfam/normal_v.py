"""Independent normal distributions, as of the δs. `eta` is all mean/variance, then all −1/(2 variance)."""

import numpy as np
from numpy.typing import ArrayLike

from basketry.motivations.published.expfam import halves, joined


def map_from_eta_to_mu_sigma_sq(eta: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The means and the variances."""
    first, second = halves(eta)
    return -0.5 * first / second, -0.5 / second


def map_from_mu_sigma_sq_to_eta(mu: ArrayLike, sigma_sq: ArrayLike) -> np.ndarray:
    return joined(np.divide(mu, sigma_sq), np.divide(-0.5, sigma_sq))
