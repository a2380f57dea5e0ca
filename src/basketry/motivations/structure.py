"""What the global factors say about motivations: which go together in a person, and which lead to which."""

import numpy as np

from basketry.motivations.inference.dynamics import Dynamics


def taste_correlations(dynamics: Dynamics) -> np.ndarray:
    """The correlations of κ. Softmax ignores a shift common to all motivations, so that is taken out first."""
    centring = np.eye(len(dynamics.tau)) - 1 / len(dynamics.tau)
    covariance = centring @ np.linalg.inv(dynamics.tastes.precision) @ centring
    spread = np.sqrt(covariance.diagonal())
    return np.clip(covariance / np.outer(spread, spread), -1, 1)


def carry_over(dynamics: Dynamics, shares: np.ndarray) -> np.ndarray:
    """[m, n]: the points that n's share gains on the next trip when this trip's α_m is higher by 1/√τ_m."""
    shift = dynamics.mean_of("rho").T / np.sqrt(dynamics.tau)[:, None]
    moved = shares * np.exp(shift)
    return 100 * (moved / moved.sum(axis=1, keepdims=True) - shares)
