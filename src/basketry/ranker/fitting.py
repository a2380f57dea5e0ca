"""Fitting the ranker: labels, a learner, and what is chosen on customers that the learner did not see."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.progress import progress
from basketry.ranker.examples import Examples, folds_of, gather_examples, label_queries
from basketry.ranker.fitted import COUNTED, Fit, Inputs, decayed_frequency
from basketry.ranker.leaning import learn_leaning
from basketry.ranker.learner import RECIPES, Learner, calibrated, calibration, importance
from basketry.ranker.sets import best_threshold
from basketry.ranker.settings import RankerSettings
from basketry.ranker.tuning import tune
from basketry.reorder.names import GROUP_OF
from basketry.reorder.signals import Choice, Queries, Signals

SAMPLING = 1.5
FEWEST_REPEATS, FEWEST_CUSTOMERS = 1_000, 30
HELD_OUT_CUSTOMERS = 3_000
"""A tenth of the customers is held out, or this many if that is less."""
SHARED = ("product", "trend")
"""On a calendar these name a product on a day, and trees would learn the days by heart: only the networks get them."""


def fit_ranker(signals: Signals, settings: RankerSettings, pool: Pool, seed: int) -> Fit:
    recipe, data = RECIPES[settings.effort], signals.data
    with progress("Learning what comes next", 4) as step:
        signals.ledgers(pool)
        inputs, allowed = Inputs(signals.usable), None
        if settings.motivation_signal:
            from basketry.ranker.forecasts import Forecasts

            forecasts, allowed = Forecasts.before_labels(data, pool.threads, seed)
            inputs = replace(inputs, forecasts=forecasts)
        queries = label_queries(data, recipe.purchases, seed, allowed)
        choice, columns = Choice(sampling=SAMPLING, seed=seed), partial(inputs.of, data=data)
        train, check = (gather_examples(signals, pool, part, choice, columns) for part in _hold_out(queries, seed))
        repeaters = np.concatenate([one.customer[one.label & one.is_repeat] for one in (train, check)])
        customers = len(np.unique(repeaters))
        if len(repeaters) < FEWEST_REPEATS or customers < FEWEST_CUSTOMERS or not check.label.any():
            inputs = Inputs(COUNTED)
            examples = gather_examples(signals, pool, queries, Choice(), partial(inputs.of, data=data))
            return _counting(inputs, examples, settings.beta, len(repeaters), customers)
        step("networks and trees")

        names = [*inputs.names, *(inputs.forecasts.NAMES if inputs.forecasts else ())]
        if data.clock.has_dates:
            own = (k for k, name in enumerate(names) if GROUP_OF.get(name) not in SHARED and name != "weekday")
            recipe = replace(recipe, tree_signals=tuple(own))
        learner, trials = Learner.train(train, check, recipe, pool, seed), pl.DataFrame()
        if settings.tune:
            step("tuning")
            learner, trials = tune(learner, train, check, recipe, settings.tune * 60, pool, seed)
        step("threshold")
        leaning = pool.start(learn_leaning, train, train.signals[:, names.index("basket_size")], learner.scaling, seed)
        lines, threshold = _decide(learner.log_odds(check.signals, pool), check, settings.beta)
        sample = check[np.random.default_rng(seed).permutation(len(check.label))[: min(recipe.purchases // 40, 10_000)]]
        shares = _ranked(names, importance(learner, sample, pool, seed))
        return Fit(inputs, learner, leaning(), lines, threshold, shares, trials, None)


def _hold_out(queries: list[Queries], seed: int) -> tuple[list[Queries], list[Queries]]:
    customers = np.concatenate([one.number for one in queries])
    fold = folds_of(customers, max(10, len(np.unique(customers)) // HELD_OUT_CUSTOMERS), seed)
    parts = list(zip(queries, np.split(fold, np.cumsum([len(one.number) for one in queries])), strict=False))
    return [one[own > 0] for one, own in parts], [one[own == 0] for one, own in parts]


def _counting(inputs: Inputs, examples: Examples, beta: float, repeats: int, customers: int) -> Fit:
    note = (
        f"Products are ranked by decayed frequency: a ranker needs {FEWEST_REPEATS:,} repeat purchases by "
        f"{FEWEST_CUSTOMERS} customers to learn from, and this shop has {repeats:,} by {customers:,}."
    )
    lines, threshold = _decide(decayed_frequency(examples.signals), examples, beta, doubt=1.0)
    return Fit(inputs, None, None, lines, threshold, _ranked([], np.zeros(0)), pl.DataFrame(), note)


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
