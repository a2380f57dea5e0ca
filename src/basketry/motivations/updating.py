"""A fit for newer sales, starting from an earlier one, so that each motivation stays itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from basketry.compute.pool import Pool
from basketry.data.dataset import Dataset
from basketry.motivations.design import Design
from basketry.motivations.estimator import Estimator
from basketry.motivations.fitted import Fit
from basketry.motivations.fitting import Sample, learnt_from
from basketry.motivations.heldout import product_probabilities
from basketry.motivations.inference.history import Histories
from basketry.motivations.inference.products import ProductStep
from basketry.motivations.inference.start import scaled_to
from basketry.motivations.settings import MotivationSettings
from basketry.motivations.trips import Trips
from basketry.motivations.vocabulary import Vocabulary

READINGS, ROUNDS = 8, 30
"""Iterations on the trips' mixes, and then on the counts of the products that are new."""


def recounted(fit: Fit, everything: Dataset, settings: MotivationSettings, pool: Pool) -> Fit:
    """Read every trip under the fitted dynamics, and count each product's motivations again from those.

    Nothing is added to the earlier counts, which only give the start: so no purchase counts twice, or lingers.
    """
    data, m = learnt_from(everything, settings), len(fit.names)
    design = replace(fit.design, vocabulary=Vocabulary.of(data, settings.min_baskets))
    sample = Sample(everything, data, design, pool)
    counts, totals, is_new = _carried(fit, sample)
    views = [trips.pooled() for trips in sample.views] if settings.variant == "LDA_X" else sample.views
    histories = Histories(fit.dynamics, product_probabilities(counts))
    mu = pool.map(lambda trips: histories.read(trips, READINGS)[0].mu, views)
    if is_new.any():
        counts[is_new] = _settled(counts, is_new, views, mu, settings.product_prior)
    phi = ProductStep(pool, np.full(len(counts), settings.product_prior), totals, m).from_counts(counts).phi
    return replace(fit, **sample.findings(mu, phi, m, pool)[0], diagnoses=dict(fit.diagnoses))


def _settled(
    counts: np.ndarray, is_new: np.ndarray, views: Sequence[Trips], mu: list[np.ndarray], prior: float
) -> np.ndarray:
    """The counts of the new items, by EM on their purchases alone, with the trips' mixes held still."""
    m, columns = counts.shape[1], []
    for trips, means in zip(views, mu, strict=True):
        own = np.flatnonzero(is_new[trips.item])
        columns.append((trips.item[own], trips.weight[own], means[trips.trip_start.searchsorted(own, "right") - 1, :m]))
    item, weight, means = map(np.concatenate, zip(*columns, strict=True))
    row, sizes = (np.cumsum(is_new) - 1)[item], counts.sum(axis=0) + prior * len(counts)
    leaning, found = (softmax(means, axis=1) / sizes).astype(np.float32), counts[is_new].astype(np.float32)
    sums = csr_array((weight, (row, np.arange(len(row)))), shape=(len(found), len(row)))
    for _ in range(ROUNDS):
        shares = leaning * found[row] + np.float32(1e-30)
        found = sums @ (shares / shares.sum(axis=1, keepdims=True))
    return found


def relearnt(fit: Fit, everything: Dataset, settings: MotivationSettings, pool: Pool) -> Fit:
    """A whole ascent, with the covariates as they are now, from the earlier counts in place of the sampler's."""
    data, m = learnt_from(everything, settings), len(fit.names)
    sample = Sample(everything, data, Design.of(data, settings), pool)
    estimator = Estimator(sample.views, sample.design.vocabulary.categories, settings, pool, seed=0)
    estimate = estimator.ascend(_carried(fit, sample)[0])
    best, fit = estimate.best, replace(fit, history=np.array(estimate.history), converged=estimate.converged)
    found = sample.findings([one.mu for one in best.posteriors], best.products.phi, m, pool)[0]
    return replace(fit, **found, dynamics=best.dynamics, diagnoses=dict(fit.diagnoses))


def _carried(fit: Fit, sample: Sample) -> tuple[np.ndarray, ...]:
    """The items' counts, if each product is bought for the reasons that it was; their totals; and which are new."""
    vocabulary = sample.design.vocabulary
    was, now, sales = (
        fit.design.vocabulary.items_in(sample.data),
        vocabulary.items_in(sample.data),
        sample.data.baskets_per_product,
    )
    kept = (was >= 0) & (now >= 0)
    moves = csr_array((sales[kept], (now[kept], was[kept])), shape=(len(vocabulary.items), len(fit.counts)))
    counts = moves @ (fit.counts / np.maximum(fit.counts.sum(axis=1, keepdims=True, dtype=float), 1e-9))
    # A product that is new starts as bought for all reasons alike, so that its baskets alone decide.
    unplaced = np.bincount(now[(now >= 0) & ~kept], sales[(now >= 0) & ~kept], len(counts))
    counts += np.outer(unplaced, fit.counts.sum(axis=0) / fit.counts.sum())
    totals = np.sum([trips.item_totals(len(counts)) for trips in sample.views], axis=0)
    was_own = vocabulary.items["product"].is_in(fit.design.vocabulary.items["product"].implode()).fill_null(True)
    return scaled_to(counts, totals), totals, ~was_own.to_numpy() | (np.diff(moves.indptr) == 0)
