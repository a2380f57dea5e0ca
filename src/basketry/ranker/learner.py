"""From any signals to a calibrated chance: a few small networks, then trees for what they miss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from basketry.compute.pool import Pool
from basketry.ranker.examples import Examples
from basketry.ranker.network import Network, Scaling, expit
from basketry.ranker.settings import LABELS
from basketry.ranker.trees import Trees
from basketry.storage.bundle import Bundle

ROWS_PER_TASK = 1 << 16
MANY_ROWS = 1_000_000
"""With more than this, half of a recipe's networks do as well as all, and the trees see about this many."""


@dataclass(frozen=True)
class Recipe:
    purchases: int
    """The labels hold about this many."""
    networks: int
    hidden: tuple[int, ...]
    epochs: float
    rounds: int
    booster: Mapping[str, Any] = field(default_factory=dict)
    tree_signals: tuple[int, ...] = ()
    """The columns that trees may split on. None means all."""


RECIPES = {
    "quick": Recipe(LABELS["quick"], 2, (48, 16), 2, 0),
    "default": Recipe(LABELS["default"], 4, (96, 32), 5, 70),
    "thorough": Recipe(LABELS["thorough"], 8, (128, 64), 6, 300),
}


@dataclass(frozen=True, eq=False)
class Learner:
    scaling: Scaling
    networks: list[Network]
    trees: Trees | None = None

    @classmethod
    def train(
        cls, train: Examples, check: Examples, recipe: Recipe, pool: Pool, seed: int, deadline: float = np.inf
    ) -> Learner:
        """`check` only says when the trees stop. At the deadline, in `time.monotonic`, all learning does."""
        scaling = Scaling.of(train.signals)
        networks = pool.map(
            lambda number: Network.train(train, scaling, recipe.hidden, recipe.epochs, (seed, number), deadline),
            range(recipe.networks if len(train.label) < MANY_ROWS else max(recipe.networks // 2, 2)),
        )
        smooth = cls(scaling, networks)
        return smooth.with_trees(train, check, recipe, pool, seed, deadline) if recipe.rounds else smooth

    def with_trees(
        self, train: Examples, check: Examples, recipe: Recipe, pool: Pool, seed: int, deadline: float
    ) -> Learner:
        smooth = Learner(self.scaling, self.networks)
        if (share := max(MANY_ROWS, recipe.purchases) / len(train.label)) < 1:
            train = train[np.random.default_rng(seed).random(len(train.label)) < share]
        limits = {"interaction_constraints": [list(recipe.tree_signals)]} if recipe.tree_signals else {}
        starts = smooth.log_odds(train.signals, pool), smooth.log_odds(check.signals, pool)
        trees = Trees.grow(
            (train, check), starts, recipe.rounds, {**recipe.booster, **limits}, pool.threads, seed, deadline
        )
        return Learner(self.scaling, self.networks, trees)

    def log_odds(self, signals: np.ndarray, pool: Pool | None = None) -> np.ndarray:
        if pool:
            parts = np.array_split(signals, len(signals) // ROWS_PER_TASK + 1)
            return np.concatenate(pool.map(self.log_odds, parts))
        return self.log_odds_with(signals)[0]

    def log_odds_with(self, signals: np.ndarray, *others: Network) -> list[np.ndarray]:
        """The log odds, then the output of each other network that shares the scaling."""
        networks, n = [*self.networks, *others], len(self.networks)
        outputs = np.hstack([[network.log_odds(tile) for network in networks] for tile in self.scaling.tiles(signals)])
        total = reduce(add, outputs[:n]) / n
        return [total + self.trees.log_odds(signals) if self.trees else total, *outputs[n:]]

    def to_bundle(self) -> Bundle:
        networks = {str(number): network.to_bundle() for number, network in enumerate(self.networks)}
        return {"scaling": self.scaling.terms, "networks": networks, "booster": self.trees and self.trees.text}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Learner:
        networks = [Network.from_bundle(bundle["networks"][str(k)]) for k in range(len(bundle["networks"]))]
        return cls(Scaling(bundle["scaling"]), networks, Trees(bundle["booster"]) if bundle["booster"] else None)


def log_loss(log_odds: np.ndarray, examples: Examples) -> float:
    """The mean loss on thinned examples, of log odds that are meant for all."""
    z = log_odds + examples.offset
    return float(np.mean(np.logaddexp(0, z) - z * examples.label))


def calibration(log_odds: np.ndarray, examples: Examples, doubt: float = 0.1) -> np.ndarray:
    """A slope and a shift of the log odds, for new products and then for repeats.

    A customer's rows rise and fall together, so the fit is drawn toward 1 and 0 by its variance over customers.
    `doubt` is how far the shift is expected to be off beforehand.
    """
    lines, prior = np.array([[1.0, 0.0], [1.0, 0.0]]), np.diag([doubt / 3, doubt]) ** 2
    for line, rows in zip(lines, (~examples.is_repeat, examples.is_repeat), strict=True):
        x = np.column_stack([log_odds[rows], np.ones(rows.sum())])
        offset, label, fitted = examples.offset[rows], examples.label[rows], line.copy()
        for _ in range(12):
            p = expit(x @ fitted + offset)
            inverse = np.linalg.inv(x.T * (p * (1 - p)) @ x + np.eye(2))
            step = inverse @ (x.T @ (p - label) + fitted - line)
            fitted -= step / max(np.abs(step).max(), 1)
        pulls = np.stack([np.bincount(examples.customer[rows], column * (p - label)) for column in x.T])
        variance = inverse + inverse @ pulls @ pulls.T @ inverse
        line += prior @ np.linalg.solve(prior + variance, fitted - line)
        line[0] = max(line[0], 0.2)
    return lines


def calibrated(log_odds: np.ndarray, is_repeat: np.ndarray, lines: np.ndarray) -> np.ndarray:
    slope, shift = lines.astype(np.float32)[is_repeat.view(np.uint8)].T
    return expit(log_odds * slope + shift)


def importance(learner: Learner, examples: Examples, pool: Pool, seed: int) -> np.ndarray:
    """How much the loss rises when each signal is shuffled, as shares of the sum."""
    order = np.random.default_rng(seed).permutation(len(examples.label))
    loss = log_loss(learner.log_odds(examples.signals), examples)

    def rise(column: int) -> float:
        signals = examples.signals.copy()
        signals[:, column] = signals[order, column]
        return max(log_loss(learner.log_odds(signals), examples) - loss, 0)

    rises = np.array(pool.map(rise, range(examples.signals.shape[1]))) + 1e-12
    return rises / rises.sum()
