"""From trips to a variational state: the start, then the ascent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basketry.compute.pool import Pool
from basketry.compute.progress import progress
from basketry.errors import BasketryError
from basketry.motivations.inference.ascent import Ascent, State
from basketry.motivations.inference.start import gibbs_start
from basketry.motivations.room import USUAL_MOTIVATIONS
from basketry.motivations.settings import MotivationSettings
from basketry.motivations.trips import Trips


@dataclass(frozen=True)
class Estimate:
    best: State
    history: list[float]
    converged: bool


@dataclass(frozen=True)
class Estimator:
    shards: Sequence[Trips]
    categories: np.ndarray
    """A number from 0 for each item."""
    settings: MotivationSettings
    pool: Pool
    seed: int

    def suited_motivations(self) -> int:
        """30, or as many as a smaller shop can tell apart."""
        n_trips, n_purchases = self.pool.sum(lambda trips: np.array([trips.n_trips, len(trips.item)]), self.shards)
        suited = min(USUAL_MOTIVATIONS, len(self.categories) // 5, n_trips // 10, np.sqrt(n_purchases) / 10)
        return min(max(int(suited), 2), len(self.categories))

    def estimate(self, m: int) -> Estimate:
        settings, n_items = self.settings, len(self.categories)
        if m > n_items:
            raise BasketryError(
                f"There are {m} motivations to find but only {n_items} products to model: ask for {n_items} or fewer."
            )
        return self.ascend(gibbs_start(self.pool, self.seen, self.categories, m, settings.sweeps, self.seed))

    @property
    def seen(self) -> Sequence[Trips]:
        """The trips as the variant sees them."""
        return self.pool.keep(Trips.pooled, self.shards) if self.settings.variant == "LDA_X" else self.shards

    def ascend(self, start: np.ndarray) -> Estimate:
        """From these counts of items × M."""
        settings, (n_items, m) = self.settings, start.shape
        ascent = Ascent(self.pool, self.seen, settings.variant, start, np.full(n_items, settings.product_prior))
        with progress(f"Fitting {m} motivations") as advance:
            best = ascent.run(
                settings.max_iterations,
                settings.tolerance,
                lambda state: advance(f"iteration {len(ascent.history)}, bound {state.bound:,.0f}"),
            )
        return Estimate(best, ascent.history, ascent.converged(settings.tolerance))
