"""One fit, from a dataset to what is kept of it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from basketry.compute.pool import Pool
from basketry.compute.progress import log, progress
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN
from basketry.errors import BasketryError
from basketry.motivations.design import Design
from basketry.motivations.fitted import Fit
from basketry.motivations.inference.ascent import Ascent, State
from basketry.motivations.inference.local import assignments
from basketry.motivations.inference.start import gibbs_start
from basketry.motivations.naming import name_motivations
from basketry.motivations.settings import MotivationSettings
from basketry.motivations.timeline import Timeline
from basketry.motivations.trips import Trips

USUAL_MOTIVATIONS = 30


def default_motivations(n_items: int, n_trips: int, n_purchases: int) -> int:
    """30, or as many as a smaller shop can tell apart."""
    suited = min(USUAL_MOTIVATIONS, n_items // 5, n_trips // 10, int(np.sqrt(n_purchases) / 10))
    return min(max(suited, 2), n_items)


def fit_motivations(everything: Dataset, settings: MotivationSettings, pool: Pool, seed: int) -> Fit:
    data = everything if settings.use_anonymous else _known_customers(everything)
    design = Design.of(data, settings)
    shards, views = zip(*design.trips(data), strict=True)
    n_items, n_trips = len(design.vocabulary.items), sum(view.n_trips for view in views)
    m = settings.n_motivations or default_motivations(n_items, n_trips, sum(len(view.item) for view in views))
    if m > n_items:
        raise BasketryError(
            f"There are {m} motivations to find but only {n_items} products to model: ask for {n_items} or fewer."
        )

    best, history, converged = estimate(views, design.vocabulary.categories, m, settings, pool, seed)
    outcome = "converged after" if converged else "stopped short of convergence, at the limit of"
    log.info(f"{m} motivations {outcome} {len(history)} iterations, with a bound of {best.bound:,.1f}.")

    timeline = Timeline(data)

    def tally(k: int) -> np.ndarray:
        mu = best.posteriors[k].mu
        if settings.variant == "LDA_X":
            mu = mu.repeat(np.diff(views[k].customer_start), axis=0)
        by_trip, by_item = assignments(views[k], mu, best.products.phi, m)
        return np.vstack([by_item, timeline.sums(shards[k], by_trip)])

    sums = pool.sum(tally, range(len(shards)))
    order = np.argsort(-sums[:n_items].sum(axis=0), kind="stable")
    counts, course = sums[:n_items, order].astype(np.float32), sums[n_items:, order]
    return Fit(
        design=design,
        counts=counts,
        dynamics=best.dynamics.reordered(order),
        names=name_motivations(design.vocabulary.items, counts),
        timeline=timeline.table(course),
        history=np.array(history),
        converged=converged,
        coverage=design.vocabulary.coverage() | {"purchases_anonymous": everything.n_purchases - data.n_purchases},
    )


def estimate(
    shards: Sequence[Trips], categories: np.ndarray, m: int, settings: MotivationSettings, pool: Pool, seed: int
) -> tuple[State, list[float], bool]:
    """Start and iterate: the best state, the bound after each iteration, and whether it converged."""
    if settings.variant == "LDA_X":
        shards = [trips.pooled() for trips in shards]
    start = gibbs_start(pool, shards, categories, m, settings.sweeps, seed)
    ascent = Ascent(pool, shards, settings.variant, start, np.full(len(categories), settings.product_prior))
    with progress("Fitting motivations") as advance:
        best = ascent.run(
            settings.max_iterations,
            settings.tolerance,
            lambda state: advance(f"iteration {len(ascent.history)}, bound {state.bound:,.0f}"),
        )
    return best, ascent.history, ascent.converged(settings.tolerance)


def _known_customers(data: Dataset) -> Dataset:
    """Without the anonymous baskets, if they hold under half of the purchases.

    They tell nothing of tastes or carry-over, and are often no trips at all: a day's web orders on one invoice.
    """
    known = data.select(lambda shard: shard.with_customers(shard.customer != UNKNOWN))
    left_out = data.n_purchases - known.n_purchases
    if not 0 < left_out < known.n_purchases:
        return data
    log.info(f"Motivations are learnt from known customers; {left_out:,} anonymous purchases are left out.")
    return known
