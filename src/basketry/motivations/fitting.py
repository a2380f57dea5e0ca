"""One fit, from a dataset to what is kept of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.held import Held, zipped
from basketry.compute.memory import CLUSTER, SHORTER, room, shortage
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
from basketry.motivations.room import bytes_needed, fewer
from basketry.motivations.settings import MotivationSettings
from basketry.motivations.timeline import Timeline
from basketry.motivations.trips import Trips


class Sample:
    """The purchases that a fit learns from, as a design sees them."""

    def __init__(self, everything: Dataset, data: Dataset, design: Design, pool: Pool) -> None:
        self.data, self.design, self.anonymous = data, design, everything.n_purchases - data.n_purchases
        pairs = design.view(data).all(pool)
        self.times, self.views = pool.keep(lambda pair: pair[0].time, pairs), pool.keep(itemgetter(1), pairs)

    def findings(
        self, mu: Sequence[np.ndarray], phi: np.ndarray, m: int, pool: Pool, sort: bool = False
    ) -> tuple[dict[str, Any], np.ndarray]:
        """The fields of a `Fit` that follow from the purchases, and the order that the motivations have in them."""
        design, n_items, timeline = self.design, len(self.design.vocabulary.items), Timeline(self.data)

        def tally(shard: tuple[np.ndarray, Trips, np.ndarray]) -> np.ndarray:
            time, trips, means = shard
            if len(means) < trips.n_trips:  # Each customer's trips were pooled.
                means = means.repeat(np.diff(trips.customer_start), axis=0)
            by_trip, by_item = assignments(trips, means, phi, m)
            return np.vstack([by_item, timeline.sums(time, trips.customer_start, by_trip)])

        sums = pool.sum(tally, zipped(self.times, self.views, mu))
        order = np.argsort(-sums[:n_items].sum(axis=0), kind="stable") if sort else np.arange(m)
        counts = sums[:n_items, order].astype(np.float32)
        return {
            "design": design,
            "counts": counts,
            "timeline": timeline.table(sums[n_items:, order]),
            "effects": measure_effects(pool, self.views, counts, design.trip_encoding, design.customer_encoding),
            "coverage": design.vocabulary.coverage() | {"purchases_anonymous": self.anonymous},
        }, order


def fit_motivations(everything: Dataset, settings: MotivationSettings, pool: Pool, seed: int) -> Fit:
    data = learnt_from(everything, settings)
    if anonymous := everything.n_purchases - data.n_purchases:
        log.info(f"Motivations are learnt from known customers; {anonymous:,} anonymous purchases are left out.")
    if not isinstance(data.shards, Held) and (need := bytes_needed(data, settings)) > (free := room()):
        raise shortage("The motivation fit", need, free, [*fewer(data, settings, free), SHORTER, CLUSTER])
    design = Design.of(data, settings)
    sample = Sample(everything, data, design, pool)
    estimator = Estimator(sample.views, design.vocabulary.categories, settings, pool, seed)
    diagnoses = {}
    if settings.n_motivations == "auto":
        from basketry.motivations.diagnosis import choose_motivations

        diagnoses["selection"] = choose_motivations(estimator)
        m = diagnoses["selection"].filter("chosen")["n_motivations"].item()
    else:
        m = settings.n_motivations or estimator.suited_motivations()

    estimate = estimator.estimate(m)
    best = estimate.best
    outcome = "converged after" if estimate.converged else "stopped short of convergence, at the limit of"
    log.info(f"{m} motivations {outcome} {len(estimate.history)} iterations, with a bound of {best.bound:,.1f}.")
    mu, phi, dynamics = pool.keep(attrgetter("mu"), best.posteriors), best.products.phi, best.dynamics
    history, converged = np.array(estimate.history), estimate.converged
    del estimate, best
    found, order = sample.findings(mu, phi, m, pool, sort=True)
    return Fit(
        **found,
        dynamics=dynamics.reordered(order),
        names=name_motivations(design.vocabulary.items, found["counts"]),
        history=history,
        converged=converged,
        diagnoses=diagnoses,
    )


def diagnose(
    name: str, fit: Fit, everything: Dataset, settings: MotivationSettings, pool: Pool, seed: int
) -> pl.DataFrame:
    """The `comparison` or the `stability` of a fit."""
    from basketry.motivations.diagnosis import compare_models, stability

    data = learnt_from(everything, settings)
    # Every variant is compared with all the covariates that it can use, whichever was fitted.
    design = Design.of(data, replace(settings, variant="FULL")) if settings.variant == "LDA_X" else fit.design
    estimator = Estimator(design.view(data).trips(pool), design.vocabulary.categories, settings, pool, seed)
    return compare_models(estimator, len(fit.names)) if name == "comparison" else stability(estimator, fit.counts)


def learnt_from(data: Dataset, settings: MotivationSettings) -> Dataset:
    """The data without its anonymous baskets, if they hold under half of the purchases.

    They tell nothing of tastes or carry-over, and are often no trips at all: a day's web orders on one invoice.
    """
    known = data.select(lambda shard: shard.with_customers(shard.customer != UNKNOWN))
    return data if settings.use_anonymous or 2 * known.n_purchases <= data.n_purchases else known
