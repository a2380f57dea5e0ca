"""The published procedure on the engine: a plain Gibbs start, then a fixed number of iterations."""

from __future__ import annotations

import warnings
from dataclasses import replace
from itertools import pairwise
from math import isclose, isfinite

import numpy as np

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.build import shard_count
from basketry.errors import BasketryError
from basketry.motivations.inference.ascent import MOMENTUM, Ascent
from basketry.motivations.inference.dynamics import Dynamics
from basketry.motivations.inference.gibbs import Gibbs
from basketry.motivations.inference.moments import Layout
from basketry.motivations.inference.start import run_chain, scaled_to
from basketry.motivations.published.export import Export, export
from basketry.motivations.published.prior import prior_arrays
from basketry.motivations.published.restore import Saved, restore
from basketry.motivations.settings import Variant
from basketry.motivations.trips import Trips

IMPRECISE = (
    "The covariates are too large and too alike to compute with: "
    "centre and scale the columns of x.csv and w.csv, and drop any that repeats others."
)


def initial_counts(
    pool: Pool, trip_start: np.ndarray, item: np.ndarray, m: int, seed: int, sweeps: int, burn_in: int
) -> tuple[np.ndarray, float]:
    """Items × M counts averaged after burn-in, and the collapsed log p(y, z) of the last sweep."""
    totals = np.bincount(item)
    chain = Gibbs(trip_start, item, len(totals), m, seed)
    return scaled_to(run_chain(pool, chain, sweeps, range(burn_in, sweeps)), totals), chain.log_likelihood()


class Run:
    """One estimation under the published priors.

    A step with momentum can lower the bound. The run's state is the best one so far, so its bound never falls.

    Parameters
    ----------
    start
        Items × M starting counts, or a saved state.
    iterations
        How long the run will be. The longer, the more passes can be spared to let q(α) settle before q(φ) moves,
        which leads to a better optimum.
    """

    def __init__(
        self, pool: Pool, trips: Trips, variant: Variant, m: int, start: np.ndarray | Saved, iterations: int
    ) -> None:
        self.trips = _by_item(trips.pooled() if variant == "LDA_X" else trips)
        shards, n_items = _shards(self.trips), int(trips.item.max()) + 1
        prior = Dynamics.prior(variant, Layout(m, self.trips.x.shape[1], trips.w.shape[1]))
        if isinstance(start, np.ndarray):
            counts, resume, settling = start, None, int(np.clip(iterations // 6, 3, 20))
        else:
            counts, dynamics, posteriors = restore(start, prior, shards, n_items)
            resume, settling = (dynamics, posteriors), 0
        self.prior = prior_arrays(prior, n_items)
        self.settings = {"n_settling": settling, "momentum": MOMENTUM, "n_shards": len(shards)}
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # `advance` reports what they mean.
            self._ascent = Ascent(pool, shards, variant, counts, np.full(n_items, 1 / n_items), resume, settling)

    def advance(self) -> dict[str, float]:
        """One iteration, and the terms of the bound after it."""
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                sound = isfinite(self._ascent.advance().bound)
        except np.linalg.LinAlgError:
            sound = False
        if not sound:
            raise BasketryError(IMPRECISE)
        return self._ascent.best.terms

    def export(self) -> Export:
        """The state's arrays. Their float64 bound is a check on the engine's."""
        best = self._ascent.best
        exported = export(best, self.trips)
        if self._ascent.history and not isclose(sum(exported.terms.values()), best.bound, rel_tol=1e-3, abs_tol=0.1):
            raise BasketryError(IMPRECISE)
        return exported


def _by_item(trips: Trips) -> Trips:
    """Each trip's purchases sorted by item, which is the order of the published `entropy_q_z`. All weigh 1."""
    keys = ragged.owners(trips.trip_start).astype(np.int64) << 32 | trips.item
    return replace(trips, item=(np.sort(keys) & 0xFFFFFFFF).astype(np.int32))


def _shards(trips: Trips) -> list[Trips]:
    """Runs of customers with about as many purchases each."""
    marks = np.linspace(0, len(trips.item), shard_count(len(trips.item)) + 1)
    edges = np.unique(np.searchsorted(trips.trip_start[trips.customer_start], marks))
    return [trips.of_customers(np.arange(low, high)) for low, high in pairwise(edges)]
