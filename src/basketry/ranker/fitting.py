"""Fitting the ranker: labels, a learner, and what is chosen on customers that the learner did not see."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.progress import progress
from basketry.ranker.examples import Examples, gather_examples, label_queries
from basketry.ranker.fitted import COUNTED, Fit, Inputs, decayed_frequency
from basketry.ranker.learner import RECIPES, Learner, calibrated, calibration, importance
from basketry.ranker.sets import best_threshold
from basketry.ranker.settings import RankerSettings
from basketry.ranker.tuning import tune
from basketry.reorder.names import GROUP_OF
from basketry.reorder.signals import Choice, Signals

SAMPLING = 2.5
FEWEST_REPEATS, FEWEST_CUSTOMERS = 1_000, 30
HELD_OUT_CUSTOMERS = 3_000
"""A tenth of the customers is held out, or this many if that is less."""
SHUFFLED_ROWS = 10_000


def fit_ranker(signals: Signals, settings: RankerSettings, pool: Pool, seed: int) -> Fit:
    recipe, data = RECIPES[settings.effort], signals.data
    with progress("Learning what comes next", 4) as step:
        signals.ledgers(pool)
        inputs, allowed = Inputs(signals.usable), None
        if settings.motivation_signal:
            from basketry.ranker.forecasts import Forecasts

            forecasts, allowed = Forecasts.before_labels(data, pool.threads, seed)
            inputs = replace(inputs, forecasts=forecasts)
        queries, choice = label_queries(data, recipe.purchases, seed, allowed), Choice(sampling=SAMPLING, seed=seed)
        examples = gather_examples(signals, pool, queries, choice, partial(inputs.of, data=data))
        repeats = examples.label & examples.is_repeat
        customers = len(np.unique(examples.customer[repeats]))
        if repeats.sum() < FEWEST_REPEATS or customers < FEWEST_CUSTOMERS:
            inputs = Inputs(COUNTED)
            examples = gather_examples(signals, pool, queries, Choice(), partial(inputs.of, data=data))
            return _counting(inputs, examples, settings.beta, int(repeats.sum()), customers)
        step("signals")

        is_held_out = examples.fold(max(10, customers // HELD_OUT_CUSTOMERS), seed) == 0
        train, check = examples[~is_held_out], examples[is_held_out]
        del examples
        learner, trials = Learner.train(train, check, recipe, pool, seed), pl.DataFrame()
        step("learner")
        if settings.tune:
            learner, trials = tune(learner, train, check, recipe, settings.tune * 60, pool, seed)
        step("threshold")
        lines, threshold = _decide(learner.log_odds(check.signals, pool), check, settings.beta)
        sample = check[np.random.default_rng(seed).permutation(len(check.label))[:SHUFFLED_ROWS]]
        names = [*inputs.names, *(inputs.forecasts.NAMES if inputs.forecasts else ())]
        return Fit(
            inputs, learner, lines, threshold, _ranked(names, importance(learner, sample, pool, seed)), trials, None
        )


def _counting(inputs: Inputs, examples: Examples, beta: float, repeats: int, customers: int) -> Fit:
    note = (
        f"Products are ranked by decayed frequency: a ranker needs {FEWEST_REPEATS:,} repeat purchases by "
        f"{FEWEST_CUSTOMERS} customers to learn from, and this shop has {repeats:,} by {customers:,}."
    )
    lines, threshold = _decide(decayed_frequency(examples.signals), examples, beta, doubt=1.0)
    return Fit(inputs, None, lines, threshold, _ranked([], np.zeros(0)), pl.DataFrame(), note)


def _decide(log_odds: np.ndarray, examples: Examples, beta: float, doubt: float = 0.1) -> tuple[np.ndarray, float]:
    lines, rows = calibration(log_odds, examples, doubt), examples.is_repeat
    chance = calibrated(log_odds, rows, lines)
    return lines, best_threshold(chance[rows], examples.label[rows], examples.weight[rows], beta)


def _ranked(names: list[str], shares: np.ndarray) -> pl.DataFrame:
    groups = [GROUP_OF.get(name, "motivation") for name in names]
    schema = {"signal": pl.String, "group": pl.String, "importance": pl.Float64}
    return pl.DataFrame([names, groups, shares], schema, orient="col").sort(
        "importance", descending=True, maintain_order=True
    )
