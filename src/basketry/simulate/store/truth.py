"""A simulated store's true effects: change a covariate, keep every random draw, and see how the shares move."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from basketry.data import ragged
from basketry.motivations.covariates import Encoding

MAX_CELLS = 350_000
"""The effects are averaged over the first customers, whose trips × M come to about this."""
NUDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Process:
    customer_start: np.ndarray
    rho: np.ndarray
    beta: np.ndarray
    gamma: np.ndarray
    x: np.ndarray
    w: np.ndarray

    def carry_over(self, alpha: np.ndarray) -> np.ndarray:
        """Add ρ times the previous trip's α to each later trip's, in order and in place."""
        start = self.customer_start[self.customer_start <= len(alpha)]
        trips, ends = start[:-1] + 1, start[1:]
        while (going := trips < ends).any():
            trips, ends = trips[going], ends[going]
            alpha[trips] += alpha[trips - 1] @ self.rho.T
            trips = trips + 1
        return alpha


def true_effects(process: Process, alpha: np.ndarray, of_trips: Encoding, of_customers: Encoding) -> np.ndarray:
    """Features × M, in percentage points.

    A trip covariate changes on one trip, and the effect is the mean over trips. A customer covariate changes on all
    of a customer's trips, so it carries over, and the effect is the mean over customers.
    """
    start = process.customer_start[: np.searchsorted(process.customer_start, MAX_CELLS / alpha.shape[1]) + 1]
    alpha, customer = alpha[: start[-1]], ragged.owners(start)
    per_customer = 1 / np.diff(start)[customer] / (len(start) - 1)

    def on_trip(change: np.ndarray, block: slice) -> np.ndarray:
        return softmax(alpha + change @ process.beta[:, block].T, axis=1).mean(axis=0)

    def on_customer(change: np.ndarray, block: slice) -> np.ndarray:
        shift = process.carry_over((change @ process.gamma[:, block].T)[customer])
        return per_customer @ softmax(alpha + shift, axis=1)

    effects = _contrasts(of_trips, process.x[: start[-1]], on_trip)
    effects += _contrasts(of_customers, process.w[: len(start) - 1], on_customer)
    return 100 * np.vstack([np.zeros((0, alpha.shape[1])), *effects])


def _contrasts(encoding: Encoding, features: np.ndarray, shares: Callable[..., np.ndarray]) -> list[np.ndarray]:
    effects, at = [], 0
    for covariate in encoding.covariates:
        block = slice(at, at := at + len(covariate.means))
        if covariate.limits:
            nudge = np.full((len(features), 1), NUDGE)
            effects.append((shares(nudge, block) - shares(-nudge, block)) / (2 * NUDGE))
        else:
            levels = np.eye(len(covariate.means)) - covariate.means
            effects.append(covariate.contrasts @ [shares(level - features[:, block], block) for level in levels])
    return effects
