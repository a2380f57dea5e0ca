"""One fit, from a dataset to what is kept of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.progress import log, progress
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.motivations.design import Design
from basketry.motivations.inference.ascent import Ascent
from basketry.motivations.inference.dynamics import Dynamics
from basketry.motivations.inference.local import assignments
from basketry.motivations.naming import name_motivations
from basketry.motivations.settings import MotivationSettings
from basketry.motivations.start import gibbs_start
from basketry.motivations.timeline import Timeline
from basketry.storage.bundle import Bundle

USUAL_MOTIVATIONS = 30
PRIOR = 0.01


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model. Motivations stand in order of falling share."""

    design: Design
    counts: np.ndarray
    """Items × M: expected purchases."""
    dynamics: Dynamics
    names: list[str]
    timeline: pl.DataFrame
    history: np.ndarray
    """The bound after each iteration."""
    converged: bool

    def to_bundle(self) -> Bundle:
        return vars(self) | {"design": self.design.to_bundle(), "dynamics": self.dynamics.to_bundle()}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Fit:
        design, dynamics = Design.from_bundle(bundle["design"]), Dynamics.from_bundle(bundle["dynamics"])
        return cls(**bundle | {"design": design, "dynamics": dynamics})


def default_motivations(n_items: int, n_trips: int, n_purchases: int) -> int:
    """30, or as many as a smaller shop can tell apart."""
    suited = min(USUAL_MOTIVATIONS, n_items // 5, n_trips // 10, int(np.sqrt(n_purchases) / 10))
    return min(max(suited, 2), n_items)


def fit_motivations(data: Dataset, settings: MotivationSettings, pool: Pool, seed: int) -> Fit:
    design = Design.of(data, settings)
    shards, views = zip(*design.trips(data), strict=True)
    n_items, n_trips = len(design.vocabulary.items), sum(view.n_trips for view in views)
    m = settings.n_motivations or default_motivations(n_items, n_trips, sum(len(view.item) for view in views))
    if m > n_items:
        raise BasketryError(
            f"There are {m} motivations to find but only {n_items} products to model: ask for {n_items} or fewer."
        )

    pooled = settings.variant == "LDA_X"
    seen = [view.pooled() for view in views] if pooled else views
    start = gibbs_start(pool, seen, n_items, m, settings.sweeps, seed)
    ascent = Ascent(pool, seen, settings.variant, start, np.full(n_items, settings.product_prior or PRIOR))
    with progress("Fitting motivations") as advance:
        best = ascent.run(
            settings.max_iterations,
            settings.tolerance,
            lambda state: advance(f"iteration {len(ascent.history)}, bound {state.bound:,.0f}"),
        )
    converged, history = ascent.converged(settings.tolerance), np.array(ascent.history)
    del ascent
    outcome = "converged after" if converged else "stopped short of convergence, at the limit of"
    log.info(f"{m} motivations {outcome} {len(history)} iterations, with a bound of {best.bound:,.1f}.")

    timeline = Timeline(data)

    def tally(k: int) -> np.ndarray:
        mu = best.posteriors[k].mu
        if pooled:
            mu = mu.repeat(np.diff(views[k].customer_start), axis=0)
        by_trip, by_item = assignments(views[k], mu, best.products.phi, m)
        return np.vstack([by_item, timeline.sums(shards[k], by_trip)])

    sums = pool.sum(tally, range(len(shards)))
    order = np.argsort(-sums[:n_items].sum(axis=0), kind="stable")
    counts, course = sums[:n_items, order].astype(np.float32), sums[n_items:, order]
    names = name_motivations(design.vocabulary.items, counts)
    return Fit(design, counts, best.dynamics.reordered(order), names, timeline.table(course), history, converged)
