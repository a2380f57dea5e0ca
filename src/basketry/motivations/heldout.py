"""Held-out likelihood: how well a model predicts purchases that it has not seen.

Each customer's last trip is kept out of the fit. Its motivations are then inferred from the customer's history and
a random half of its products, and the other half is scored, as mean log-probability per purchase.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.special import softmax

from basketry.compute.held import drawing, where
from basketry.compute.pool import INLINE, Pool
from basketry.data import ragged
from basketry.motivations.inference.dynamics import Dynamics
from basketry.motivations.inference.history import Histories
from basketry.motivations.trips import Trips

SMOOTHING = 0.03
"""Purchases added to every count of every model, to turn its counts into product probabilities."""
FOLD_IN_ITERATIONS = 30


def product_probabilities(counts: np.ndarray) -> np.ndarray:
    """Items × M, each column summing to 1."""
    smoothed = counts.astype(np.float64) + SMOOTHING
    return smoothed / smoothed.sum(axis=0)


def shares_of(mu: np.ndarray, s: np.ndarray) -> np.ndarray:
    """The motivations' shares that the bound takes for a trip: softmax(μ + s/2)."""
    return softmax(mu + s / 2, axis=-1)


@dataclass(frozen=True, eq=False)
class Quiz:
    """One shard's tested customers, whose last trips lack the hidden purchases."""

    shown: Trips
    customer: np.ndarray
    """For each hidden purchase, its customer's position in `shown`."""
    item: np.ndarray

    def scores(self, shares: np.ndarray, phi: np.ndarray) -> np.ndarray:
        """Customers × (sum of log-probabilities, hidden purchases), given each one's shares on the last trip."""
        log_p = np.log(np.einsum("nm,nm->n", shares[self.customer], phi[self.item]))
        return np.column_stack([np.bincount(self.customer, log_p), np.bincount(self.customer)])


class HeldOut:
    """A split into `training` trips and quizzes, and the scores of models that were fitted to the former.

    A last trip is tested if it has two purchases or more. Where customers have no earlier trips, a random tenth is.
    """

    def __init__(self, shards: Sequence[Trips], seed: int) -> None:
        once, returning = INLINE.sum(lambda trips: np.bincount(np.diff(trips.customer_start) > 1, minlength=2), shards)
        pairs = drawing(_split, shards, np.random.default_rng(seed), returning < 0.1 * (once + returning))
        halves = (INLINE.keep(itemgetter(half), pairs) for half in (0, 1))
        self.training, self.quizzes = (where(some, INLINE.map(bool, some)) for some in halves)

    def of_motivations(self, pool: Pool, dynamics: Dynamics, counts: np.ndarray) -> np.ndarray:
        """The scores of the motivation model, in any variant."""
        phi, m = product_probabilities(counts), counts.shape[1]
        histories = Histories(dynamics, phi)

        def answer(quiz: Quiz) -> np.ndarray:
            trips = quiz.shown if dynamics.has_tastes else quiz.shown.pooled()
            posterior, _ = histories.read(trips)
            last = trips.customer_start[1:] - 1
            return quiz.scores(shares_of(posterior.mu[last, :m], posterior.s[last, :m]), phi)

        return np.vstack(pool.map(answer, self.quizzes))

    def of_lda(self, counts: np.ndarray, prior: np.ndarray | float, by_customer: bool) -> np.ndarray:
        """The scores of LDA with trips, or customers, as documents. With one column of counts, of popularity."""
        phi = product_probabilities(counts)

        def answer(quiz: Quiz) -> np.ndarray:
            trips = quiz.shown.pooled() if by_customer else quiz.shown
            start, purchases = ragged.take(trips.trip_start, trips.customer_start[1:] - 1)
            likelihood, document = phi[trips.item[purchases]], ragged.owners(start)
            sizes = np.ones((trips.n_customers, counts.shape[1]))
            for _ in range(FOLD_IN_ITERATIONS):
                joint = sizes[document] * likelihood
                joint *= (trips.weight[purchases] / joint.sum(axis=1))[:, None]
                sizes = np.add.reduceat(joint, start[:-1]) + prior
            return quiz.scores(sizes / sizes.sum(axis=1, keepdims=True), phi)

        return np.vstack(INLINE.map(answer, self.quizzes))


def mean_and_error(scores: np.ndarray) -> tuple[float, float]:
    """The mean log-probability per purchase, and its standard error over customers."""
    total, count = scores.T
    mean = total.sum() / count.sum()
    return float(mean), float(np.linalg.norm(total - mean * count) / count.sum())


def _split(trips: Trips, random: np.random.Generator, mostly_once: bool) -> tuple[Any, Any]:
    """The trips to fit on, and the quiz. Either is None if it would be empty."""
    last = trips.customer_start[1:] - 1
    eligible = random.random(len(last)) < 0.1 if mostly_once else np.diff(trips.customer_start) > 1
    tested = eligible & (np.diff(trips.trip_start)[last] > 1)
    held = np.zeros(trips.n_trips, dtype=bool)
    held[last[tested]] = True
    return (
        None if held.all() else trips.with_purchases(~held.repeat(np.diff(trips.trip_start))),
        _quiz(trips.of_customers(np.flatnonzero(tested)), random) if tested.any() else None,
    )


def _quiz(trips: Trips, random: np.random.Generator) -> Quiz:
    start, purchases = ragged.take(trips.trip_start, trips.customer_start[1:] - 1)
    customer = ragged.owners(start)
    shuffled = purchases[np.lexsort((random.random(len(purchases)), customer))]
    second = (np.arange(len(purchases)) - start[customer]) % 2 == 1
    shown = np.ones(len(trips.item), dtype=bool)
    shown[shuffled[second]] = False
    return Quiz(trips.with_purchases(shown), customer[second], trips.item[shuffled[second]])
