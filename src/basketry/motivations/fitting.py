"""One fit, from a dataset to what is kept of it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.progress import log
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN
from basketry.motivations.design import Design
from basketry.motivations.effects import measure_effects
from basketry.motivations.estimator import Estimator
from basketry.motivations.fitted import Fit
from basketry.motivations.inference.local import assignments
from basketry.motivations.naming import name_motivations
from basketry.motivations.settings import MotivationSettings
from basketry.motivations.timeline import Timeline


def fit_motivations(everything: Dataset, settings: MotivationSettings, pool: Pool, seed: int) -> Fit:
    data = _learnt_from(everything, settings)
    if anonymous := everything.n_purchases - data.n_purchases:
        log.info(f"Motivations are learnt from known customers; {anonymous:,} anonymous purchases are left out.")
    design = Design.of(data, settings)
    shards, views = zip(*design.view(data).all(), strict=True)
    estimator = Estimator(views, design.vocabulary.categories, settings, pool, seed)
    diagnoses = {}
    if settings.n_motivations == "auto":
        from basketry.motivations.diagnosis import choose_motivations

        diagnoses["selection"] = choose_motivations(estimator)
        m = diagnoses["selection"].filter("chosen")["n_motivations"].item()
    else:
        m = settings.n_motivations or estimator.suited_motivations()

    estimate = estimator.estimate(m)
    best, n_items, timeline = estimate.best, len(design.vocabulary.items), Timeline(data)
    outcome = "converged after" if estimate.converged else "stopped short of convergence, at the limit of"
    log.info(f"{m} motivations {outcome} {len(estimate.history)} iterations, with a bound of {best.bound:,.1f}.")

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
        effects=measure_effects(pool, views, counts, design.trip_encoding, design.customer_encoding),
        history=np.array(estimate.history),
        converged=estimate.converged,
        coverage=design.vocabulary.coverage() | {"purchases_anonymous": anonymous},
        diagnoses=diagnoses,
    )


def diagnose(
    name: str, fit: Fit, everything: Dataset, settings: MotivationSettings, pool: Pool, seed: int
) -> pl.DataFrame:
    """The `comparison` or the `stability` of a fit."""
    from basketry.motivations.diagnosis import compare_models, stability

    data = _learnt_from(everything, settings)
    # Every variant is compared with all the covariates that it can use, whichever was fitted.
    design = Design.of(data, replace(settings, variant="FULL")) if settings.variant == "LDA_X" else fit.design
    estimator = Estimator(
        [trips for _, trips in design.view(data).all()], design.vocabulary.categories, settings, pool, seed
    )
    return compare_models(estimator, len(fit.names)) if name == "comparison" else stability(estimator, fit.counts)


def _learnt_from(data: Dataset, settings: MotivationSettings) -> Dataset:
    """The data without its anonymous baskets, if they hold under half of the purchases.

    They tell nothing of tastes or carry-over, and are often no trips at all: a day's web orders on one invoice.
    """
    known = data.select(lambda shard: shard.with_customers(shard.customer != UNKNOWN))
    return data if settings.use_anonymous or 2 * known.n_purchases <= data.n_purchases else known
