"""The published procedure on the engine: a plain Gibbs start, then a fixed number of iterations."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from basketry.compute.pool import Pool
from basketry.data.build import shard_count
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
        self.trips = trips.pooled() if variant == "LDA_X" else trips
        shards, n_items = _shards(self.trips), int(trips.item.max()) + 1
        prior = Dynamics.prior(variant, Layout(m, self.trips.x.shape[1], trips.w.shape[1]))
        if isinstance(start, np.ndarray):
            counts, resume, settling = start, None, int(np.clip(iterations // 6, 3, 20))
        else:
            counts, dynamics, posteriors = restore(start, prior, shards, n_items)
            resume, settling = (dynamics, posteriors), 0
        self.prior = prior_arrays(prior, n_items)
        self.settings = {"n_settling": settling, "momentum": MOMENTUM, "n_shards": len(shards)}
        self._ascent = Ascent(pool, shards, variant, counts, np.full(n_items, 1 / n_items), resume, settling)

    def advance(self) -> dict[str, float]:
        """One iteration, and the terms of the bound after it."""
        self._ascent.advance()
        return self._ascent.best.terms

    def export(self) -> Export:
        return export(self._ascent.best, self.trips)


def _shards(trips: Trips) -> list[Trips]:
    """Runs of customers with about as many purchases each."""
    marks = np.linspace(0, len(trips.item), shard_count(len(trips.item)) + 1)
    edges = np.unique(np.searchsorted(trips.trip_start[trips.customer_start], marks))
    return [trips.of_customers(np.arange(low, high)) for low, high in pairwise(edges)]
