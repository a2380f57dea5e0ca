"""Other learners on the ranker's own signals, for users who want to see them side by side."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.progress import log, progress
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.ranker.examples import Examples, gather_examples, label_queries
from basketry.ranker.fitted import Inputs
from basketry.ranker.learner import RECIPES, Learner
from basketry.ranker.network import Scaling, expit
from basketry.ranker.sets import best_threshold
from basketry.reorder.signals import Choice, Signals

FOLDS = 5
PURCHASES = 25_000
"""The labels hold about this many, so that the slowest learner takes about a minute."""
FEWEST_CUSTOMERS = 25

Predict = Callable[[np.ndarray], np.ndarray]


def compare_learners(data: Dataset, *, beta: float = 2.0, seed: int = 0, threads: int | None = None) -> pl.DataFrame:
    """Each learner's mean AUC, log loss and F-beta on buying again, over five folds of customers.

    `error` is the standard error of the F-beta. Each threshold is chosen on the fold after the one that is scored,
    and neither fold is learnt from.
    """
    from sklearn.metrics import fbeta_score, log_loss, roc_auc_score

    signals, rows = Signals(data), []
    with Pool(threads) as pool:
        queries = label_queries(data, PURCHASES, seed)
        examples = gather_examples(
            signals, pool, queries, Choice(novel=0), partial(Inputs(signals.usable).of, data=data)
        )
        fold = examples.fold(FOLDS, seed)
        both = np.bincount(2 * fold + examples.label, minlength=2 * FOLDS).all()
        if not both or len(np.unique(examples.customer)) < FEWEST_CUSTOMERS:
            raise BasketryError(f"Comparing learners takes {FEWEST_CUSTOMERS} customers who buy again: use more sales.")
        learners = _learners(pool, seed)
        with progress("Comparing learners", FOLDS * len(learners)) as step:
            for number in range(FOLDS):
                test, check = examples[fold == number], examples[fold == (number + 1) % FOLDS]
                train = examples[(fold != number) & (fold != (number + 1) % FOLDS)]
                for name, learn in learners.items():
                    began, predict = perf_counter(), learn(train, check)
                    seconds, chance = perf_counter() - began, predict(test.signals)
                    offered = chance >= best_threshold(predict(check.signals), check.label, check.weight, beta)
                    scores = roc_auc_score(test.label, chance), log_loss(test.label, chance)
                    rows.append((name, *scores, fbeta_score(test.label, offered, beta=beta), seconds))
                    step(name)
    table = pl.DataFrame(rows, ["learner", "auc", "log_loss", "f_beta", "seconds"], orient="row")
    error = (pl.col("f_beta").std() / FOLDS**0.5).alias("error")
    means = pl.mean("auc", "log_loss", "f_beta"), error, pl.mean("seconds")
    return table.group_by("learner", maintain_order=True).agg(*means).sort("log_loss")


def _learners(pool: Pool, seed: int) -> dict[str, Callable[[Examples, Examples], Predict]]:
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    def ours(train: Examples, check: Examples) -> Predict:
        learner = Learner.train(train, check, RECIPES["default"], pool, seed)
        return lambda signals: expit(learner.log_odds(signals))

    def other(model: Any, train: Examples, _: Examples) -> Predict:
        scaling = Scaling.of(train.signals)
        model.fit(scaling(train.signals, np.arange(len(train.label))), train.label)
        return lambda signals: model.predict_proba(scaling(signals, np.arange(len(signals))))[:, 1]

    shared: dict[str, Any] = {"n_jobs": pool.threads, "random_state": seed % 2**31}
    boosting = {"n_estimators": 200, "learning_rate": 0.04, "colsample_bytree": 0.4, "min_child_weight": 10, **shared}
    models = {
        "logistic regression": LogisticRegression(max_iter=300),
        "random forest": RandomForestClassifier(100, min_samples_leaf=20, max_samples=0.3, **shared),
        "LightGBM": LGBMClassifier(verbose=-1, deterministic=True, force_col_wise=True, **boosting),
    }
    if find_spec("xgboost"):
        from xgboost import XGBClassifier

        models["XGBoost"] = XGBClassifier(max_depth=5, **boosting)
    else:
        log.info('XGBoost is left out, since it is not installed: pip install "basketry[xgboost]".')
    return {"Basketry": ours} | {name: partial(other, model) for name, model in models.items()}
