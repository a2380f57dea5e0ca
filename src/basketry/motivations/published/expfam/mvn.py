"""The multivariate normal of μ_κ and of each row of β, γ and ρ. `eta` is precision · mean, then −precision/2."""

from math import isqrt

import numpy as np
from numpy.typing import ArrayLike

from basketry.motivations.published.expfam import inverse, natural, precision_in, require_length, with_precision


def map_from_eta_to_mu_cov(eta: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The mean vector and the covariance matrix."""
    values = natural(eta)
    size = isqrt(values.shape[-1])
    require_length(values, size + size**2, "K + K²")
    precision = precision_in(values, size)
    return np.linalg.solve(precision, values[..., :size, None])[..., 0], inverse(precision)


def map_from_mu_cov_to_eta(mu: ArrayLike, cov: ArrayLike) -> np.ndarray:
    return map_from_mu_precision_to_eta(mu, inverse(cov))


def map_from_mu_precision_to_eta(mu: ArrayLike, precision: ArrayLike) -> np.ndarray:
    return with_precision(np.matvec(precision, mu), np.asarray(precision))
