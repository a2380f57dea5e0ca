"""A fitted model applied to histories, old or new, with no refit: each trip's motivations, and the next trip's."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from basketry.data.clock import DAY
from basketry.motivations.covariates import time_columns
from basketry.motivations.fitted import Fit
from basketry.motivations.heldout import product_probabilities, shares_of
from basketry.motivations.inference.history import Histories
from basketry.motivations.trips import Trips

DRAWS = 256


@dataclass(frozen=True)
class Visits:
    """The next trips to forecast, one for each customer."""

    time: np.ndarray
    exact: bool
    """Whether the times are the visits' own. If not, they give the season alone."""


class Forecaster:
    def __init__(self, fit: Fit) -> None:
        self.design, self.dynamics, self.m = fit.design, fit.dynamics, len(fit.names)
        self.phi = product_probabilities(fit.counts)
        self._histories = Histories(fit.dynamics, self.phi)
        # exp(α − mean) at fixed draws, stratified for each motivation, so that a forecast is the same every time.
        strata = np.array([[NormalDist().inv_cdf((k + 0.5) / DRAWS)] for k in range(DRAWS)]) / np.sqrt(
            self.dynamics.tau
        )
        self._surprises = np.exp(np.random.default_rng(0).permuted(strata, axis=0))

    def read(self, trips: Trips) -> tuple[np.ndarray, np.ndarray]:
        """Each trip's shares, and its expected purchases by motivation, given the customer's whole history."""
        if self.dynamics.has_tastes:
            posterior, assigned = self._histories.read(trips)
            return shares_of(posterior.mu[:, : self.m], posterior.s[:, : self.m]), assigned
        posterior, _ = self._histories.read(trips.pooled())
        mu, s = (rows.repeat(np.diff(trips.customer_start), axis=0) for rows in (posterior.mu, posterior.s))
        return shares_of(mu[:, : self.m], s[:, : self.m]), self._histories.assign(trips, mu)

    def after(self, trips: Trips, last_time: np.ndarray, visits: Visits) -> np.ndarray:
        """Customers × M: the expected shares of the trip that follows each history."""
        dynamics, last = self.dynamics, trips.customer_start[1:] - 1
        if not dynamics.has_tastes:
            return self.read(trips.pooled())[0]
        posterior, _ = self._histories.read(trips)
        mean = posterior.kappa + trips.w @ dynamics.mean_of("gamma").T
        mean += self._covariates(last_time, visits) @ dynamics.mean_of("beta").T
        return self._expected_shares(mean + posterior.mu[last, : self.m] @ dynamics.mean_of("rho").T)

    def first(self, w: np.ndarray, visits: Visits) -> np.ndarray:
        """Customers × M: the expected shares of a first trip."""
        x = self._covariates(None, visits)
        mean = self.dynamics.customer_means(x, w, self.dynamics.tastes.mean)[0]
        return self._expected_shares(mean, self._tastes)

    @cached_property
    def products(self) -> tuple[np.ndarray, np.ndarray]:
        """The vocabulary's rows of the products that are modelled, and M × those: a pool is shared out by sales."""
        table = self.design.vocabulary.products
        item, sales = table["item"].to_numpy(), table["baskets"].to_numpy()
        rows = np.flatnonzero((item >= 0) & (sales > 0))
        share = sales[rows] / np.bincount(item[rows], sales[rows])[item[rows]]
        return rows, np.ascontiguousarray((self.phi[item[rows]] * share[:, None]).T, dtype=np.float32)

    @cached_property
    def _tastes(self) -> np.ndarray | float:
        """exp(δ_κ (κ − μ_κ)) at fixed draws: a stranger's tastes are unknown too."""
        root = np.linalg.cholesky(np.linalg.inv(self.dynamics.tastes.precision)) * self.dynamics.scale_means[-1]
        return np.exp(np.random.default_rng(1).normal(size=(DRAWS, self.m)) @ root.T)

    def _covariates(self, last_time: np.ndarray | None, visits: Visits) -> np.ndarray:
        n, clock = len(visits.time), self.design.clock
        if last_time is None:
            columns = time_columns(visits.time, np.arange(n + 1), clock)
        else:
            pairs = time_columns(np.column_stack([last_time, visits.time]).ravel(), np.arange(0, 2 * n + 1, 2), clock)
            columns = {name: values[1::2] for name, values in pairs.items()}
        if clock.has_dates:  # A bare date says nothing of the hour.
            columns["time of day"] = np.where(visits.time % DAY, columns["time of day"], -1)
        known = {name: values for name, values in columns.items() if visits.exact or name == "month"}
        return self.design.trip_encoding.encode(known, n)

    def _expected_shares(self, mean: np.ndarray, further: np.ndarray | float = 1.0) -> np.ndarray:
        """E[softmax(α)] over the fixed draws, as two matrix products."""
        base, draws = np.exp(mean - mean.max(axis=1, keepdims=True)), self._surprises * further
        return base * (1 / (base @ draws.T) @ draws) / DRAWS
