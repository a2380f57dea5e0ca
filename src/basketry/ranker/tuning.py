"""A search for better settings within a budget of time."""

from __future__ import annotations

from dataclasses import replace
from time import monotonic

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.ranker.examples import Examples
from basketry.ranker.learner import Learner, Recipe, log_loss
from basketry.ranker.trees import BOOSTER

WIDTHS = (32, 64, 96, 128, 192)


def tune(
    learner: Learner, train: Examples, check: Examples, recipe: Recipe, seconds: float, pool: Pool, seed: int
) -> tuple[Learner, pl.DataFrame]:
    """Climb from the recipe by random changes, to the networks and the trees in turn. The first trial is `learner`.

    No trial starts unless one as long as the longest so far would end in time.
    """
    random, deadline, longest = np.random.default_rng(seed), monotonic() + seconds, 0.0
    recipe = replace(recipe, booster=BOOSTER | dict(recipe.booster))
    best = log_loss(learner.log_odds(check.signals, pool), check)
    trials = [_row(recipe, best)]
    while (began := monotonic()) + longest < deadline:
        if len(trials) % 2:
            trial = _other_trees(recipe, random)
            candidate = learner.with_trees(train, check, trial, pool, seed, deadline)
        else:
            trial = _other_networks(recipe, random)
            candidate = Learner.train(train, check, trial, pool, seed, deadline)
        loss = log_loss(candidate.log_odds(check.signals, pool), check)
        trials.append(_row(trial, loss))
        longest = max(longest, monotonic() - began)
        if loss < best:
            best, learner, recipe = loss, candidate, trial
    return learner, pl.DataFrame(trials).sort("loss", maintain_order=True)


def _other_trees(recipe: Recipe, random: np.random.Generator) -> Recipe:
    booster = {name: value * np.exp(random.normal(0, 0.5)) for name, value in recipe.booster.items()}
    booster["num_leaves"] = int(np.clip(booster["num_leaves"], 4, 512))
    booster["feature_fraction"] = min(booster["feature_fraction"], 1.0)
    return replace(recipe, booster=booster, rounds=max(recipe.rounds, 200))


def _other_networks(recipe: Recipe, random: np.random.Generator) -> Recipe:
    first = WIDTHS[int(np.clip(WIDTHS.index(recipe.hidden[0]) + random.integers(-1, 2), 0, len(WIDTHS) - 1))]
    hidden = (first, min(first, int(random.choice(WIDTHS[:2]))))
    return replace(recipe, hidden=hidden, epochs=float(np.clip(recipe.epochs * np.exp(random.normal(0, 0.4)), 0.5, 20)))


def _row(recipe: Recipe, loss: float) -> dict[str, object]:
    units = "×".join(map(str, recipe.hidden))
    return {"loss": loss, "units": units, "epochs": float(recipe.epochs), "rounds": recipe.rounds, **recipe.booster}
