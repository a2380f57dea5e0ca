"""Questions that take several fits: how many motivations, whether the dynamics matter, and what a seed changes."""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from basketry.compute.progress import log
from basketry.errors import BasketryError
from basketry.motivations.estimator import Estimator
from basketry.motivations.heldout import HeldOut, mean_and_error
from basketry.motivations.inference.start import PRIORS, gibbs_start
from basketry.motivations.settings import Variant
from basketry.motivations.trips import Trips

LADDER = 2, 3, 5, 7, 10, 15, 20, 30, 45, 65, 100
REFINEMENTS = 2
OTHER_SEEDS = 3


def choose_motivations(estimator: Estimator) -> pl.DataFrame:
    """Held-out likelihood by M. The smallest M within one standard error of the best is `chosen`.

    M climbs a ladder until two rungs bring no gain, and the gaps beside the choice are then halved.
    """
    held = _split(estimator)
    scores: dict[int, np.ndarray] = {}

    def choice() -> int:
        best = max(scores.values(), key=lambda one: one[:, 0].sum())
        return min(m for m, one in scores.items() if sum(_gap(one, best)) >= 0)

    def measure(m: int) -> None:
        if m not in scores:
            scores[m] = _score(estimator, held, m)
            log.info(f"With {m} motivations, the held-out log-likelihood is {mean_and_error(scores[m])[0]:.4f}.")

    for m in LADDER:
        measure(min(m, len(estimator.categories)))
        if sum(tried > choice() for tried in scores) >= 2:
            break
    for _ in range(REFINEMENTS):
        tried = sorted(scores)
        at = tried.index(chosen := choice())
        for neighbour in tried[max(at - 1, 0) : at + 2]:
            if chosen < LADDER[-1]:
                measure((chosen + neighbour) // 2)
    rows = [(m, *mean_and_error(scores[m]), m == choice()) for m in sorted(scores)]
    return pl.DataFrame(rows, ["n_motivations", "held_out", "error", "chosen"], orient="row")


def compare_models(estimator: Estimator, m: int) -> pl.DataFrame:
    """The three variants, LDA and popularity on held-out last trips, each against the best."""
    held, n_items = _split(estimator), len(estimator.categories)
    scores = {
        variant: _score(replace(estimator, settings=replace(estimator.settings, variant=variant)), held, m)
        for variant in get_args(Variant)
    }

    def lda(by_customer: bool) -> np.ndarray:
        documents = estimator.pool.keep(Trips.pooled if by_customer else Trips.unlinked, held.training)
        counts = gibbs_start(
            estimator.pool, documents, estimator.categories, m, estimator.settings.sweeps, estimator.seed
        )
        return held.of_lda(counts, PRIORS[0], by_customer)

    scores["LDA"] = max(lda(False), lda(True), key=lambda one: one[:, 0].sum())
    totals = estimator.pool.sum(Trips.item_totals, held.training, n_items)
    scores["popularity"] = held.of_lda(totals[:, None], 1.0, False)
    best = max(scores.values(), key=lambda one: one[:, 0].sum())
    rows = []
    for name, one in scores.items():
        gap, error = _gap(one, best)
        verdict = "best" if one is best else "clearly worse" if gap < -2 * error else "as good as the best"
        rows.append((name, *mean_and_error(one), gap, error, verdict))
    return pl.DataFrame(rows, ["model", "held_out", "error", "gap", "gap_error", "verdict"], orient="row")


def stability(estimator: Estimator, counts: np.ndarray) -> pl.DataFrame:
    """The mean and the lowest cosine of each motivation with its match in fits from other seeds."""
    m = counts.shape[1]
    others = (replace(estimator, seed=estimator.seed + 1 + k).estimate(m).best for k in range(OTHER_SEEDS))
    cosines = np.array([match(counts, other.products.counts[:, :m])[1] for other in others])
    return pl.DataFrame(
        {"motivation": np.arange(1, m + 1), "stability": cosines.mean(axis=0), "lowest": cosines.min(axis=0)}
    )


def match(counts: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of `counts`, its partner in `other` in the best one-to-one matching, and their cosine."""
    first, second = (one / np.maximum(np.linalg.norm(one, axis=0), 1e-30) for one in (counts, other))
    cosines = first.T.astype(np.float64) @ second
    rows, partners = linear_sum_assignment(cosines, maximize=True)
    return partners, cosines[rows, partners].clip(0, 1)


def _split(estimator: Estimator) -> HeldOut:
    held = HeldOut(estimator.shards, estimator.seed)
    if sum(estimator.pool.map(lambda quiz: quiz.shown.n_customers, held.quizzes)) < 20 or not held.training:
        raise BasketryError(
            "Fewer than 20 customers have a last trip of two products or more to hold out: "
            "set the number of motivations yourself, and leave out the comparison."
        )
    return held


def _score(estimator: Estimator, held: HeldOut, m: int) -> np.ndarray:
    best = replace(estimator, shards=held.training).estimate(m).best
    return held.of_motivations(estimator.pool, best.dynamics, best.products.counts[:, :m])


def _gap(scores: np.ndarray, best: np.ndarray) -> tuple[float, float]:
    """How far a model lies below the best, with the standard error of that paired difference."""
    return mean_and_error(scores - best * [1, 0])
