"""Fitting the ranker: labels, a learner, and what is chosen on customers that the learner did not see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from basketry.compute.pool import INLINE, Pool
from basketry.compute.progress import progress
from basketry.data.dataset import Dataset
from basketry.ranker.examples import Examples, folds_of, gather_examples, label_queries
from basketry.ranker.fitted import COUNTED, Fit, Inputs
from basketry.ranker.leaning import learn_leaning
from basketry.ranker.learner import RECIPES, Learner, Recipe, calibrated, calibration, importance
from basketry.ranker.sets import best_threshold
from basketry.ranker.settings import RankerSettings
from basketry.ranker.tuning import tune
from basketry.ranker.windows import windows
from basketry.reorder.signals import Choice, Queries, Signals

SAMPLING = 1.5
"""How many false rows are kept; more in a shop that has fewer purchases than the recipe wants."""
FEWEST_PURCHASES, FEWEST_CUSTOMERS = 1_000, 30
HELD_OUT_CUSTOMERS = 3_000
"""A tenth of the customers is held out, or this many if that is less."""
SHARED = ("product", "trend")
"""On a calendar these name a product on a day, and trees would learn the days by heart: only the networks get them."""


def fit_ranker(signals: Signals, settings: RankerSettings, pool: Pool, seed: int) -> Fit:
    recipe, data = RECIPES[settings.effort], signals.data
    with progress("Learning what comes next", 2) as step:
        signals.ledgers(pool)
        inputs, allowed = Inputs(signals.usable), None
        if settings.motivation_signal:
            from basketry.ranker.forecasts import Forecasts

            window = next(windows(data, 1, seed))
            inputs, allowed = Inputs(signals.usable, Forecasts.of(window.early, pool.threads, seed)), window.labels
        queries = label_queries(data, recipe.purchases, seed, allowed)
        sampling = SAMPLING * np.clip(recipe.purchases / max(data.n_purchases, 1), 1, 6)
        choice, columns = Choice(sampling=sampling, seed=seed), partial(inputs.of, data=data)
        parts = hold_out(queries, held_out(data, seed))
        train, check = (gather_examples(signals, pool, part, choice, columns) for part in parts)
        if note := too_few(train, check, "repeat"):
            inputs = Inputs(COUNTED)
            examples = gather_examples(signals, pool, queries, Choice(), partial(inputs.of, data=data))
            return by_rule(inputs, examples, f"Products are ranked by decayed frequency: {note}.", settings.beta)
        step("networks and trees")
        return learn(inputs, train, check, recipe, data, pool, seed, beta=settings.beta, minutes=settings.tune)


def held_out(data: Dataset, seed: int) -> np.ndarray:
    """A mark for each customer. Only those with purchases or events are dealt, so that others shift nothing."""
    active = np.unique(np.concatenate([data.events["customer"].to_numpy(), *data.shoppers]))
    active, marks = active[active >= 0], np.zeros(len(data.customers), dtype=bool)
    marks[active] = folds_of(active, max(10, len(active) // HELD_OUT_CUSTOMERS), seed) == 0
    return marks


def hold_out(queries: Sequence[Queries], marks: np.ndarray) -> list[Sequence[Queries]]:
    """Those of the customers who are not marked, and of those who are."""
    return [INLINE.keep(lambda own, kept: own[kept[own.customer]], queries, side) for side in (~marks, marks)]


def too_few(train: Examples, check: Examples, kind: str) -> str | None:
    """Why nothing can be learnt of the purchases of this kind, "repeat" or "first"."""
    buyers = np.concatenate([one.customer[one.label & (one.is_repeat == (kind == "repeat"))] for one in (train, check)])
    customers = len(np.unique(buyers))
    if len(buyers) >= FEWEST_PURCHASES and customers >= FEWEST_CUSTOMERS and check.label.any():
        return None
    return (
        f"a ranker needs {FEWEST_PURCHASES:,} {kind} purchases by {FEWEST_CUSTOMERS} customers to learn from, "
        f"and this shop gives {len(buyers):,} by {customers:,}"
    )


def learn(
    inputs: Inputs,
    train: Examples,
    check: Examples,
    recipe: Recipe,
    data: Dataset,
    pool: Pool,
    seed: int,
    *,
    beta: float = 2.0,
    minutes: float = 0.0,
) -> Fit:
    groups = inputs.groups
    if data.clock.has_dates:
        own = (k for k, (name, group) in enumerate(groups.items()) if group not in SHARED and name != "weekday")
        recipe = replace(recipe, tree_signals=tuple(own))
    learner, trials = Learner.train(train, check, recipe, pool, seed), pl.DataFrame()
    if minutes:
        learner, trials = tune(learner, train, check, recipe, minutes * 60, pool, seed)
    sizes = train.signals[:, inputs.names.index("basket_size")]
    leaning = pool.start(learn_leaning, train, sizes, learner.scaling, seed)
    lines, threshold = _decide(learner.log_odds(check.signals, pool), check, beta)
    sample = check[np.random.default_rng(seed).permutation(len(check.label))[: min(recipe.purchases // 100, 5_000)]]
    shares = _ranked(groups, importance(learner, sample, pool, seed))
    return Fit(inputs, learner, leaning(), lines, threshold, shares, trials, None)


def by_rule(inputs: Inputs, examples: Examples, note: str, beta: float = 2.0) -> Fit:
    lines, threshold = _decide(inputs.rule(examples.signals), examples, beta, doubt=1.0)
    return Fit(inputs, None, None, lines, threshold, _ranked({}, np.zeros(0)), pl.DataFrame(), note)


def _decide(log_odds: np.ndarray, examples: Examples, beta: float, doubt: float = 0.1) -> tuple[np.ndarray, float]:
    lines, rows = calibration(log_odds, examples, doubt), examples.is_repeat
    chance = calibrated(log_odds, rows, lines)
    return lines, best_threshold(chance[rows], examples.label[rows], examples.weight[rows], beta)


def _ranked(groups: dict[str, str], shares: np.ndarray) -> pl.DataFrame:
    schema = {"signal": pl.String, "group": pl.String, "importance": pl.Float64}
    table = pl.DataFrame([list(groups), list(groups.values()), shares], schema, orient="col")
    return table.sort("importance", descending=True, maintain_order=True)
