"""The test itself: fit each model on a split's past, ask it about the visits, and mark it beside the baselines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.progress import progress
from basketry.data.dataset import Dataset
from basketry.data.splits import Split
from basketry.data.visits import Scorer, Visits
from basketry.errors import BasketryError
from basketry.evaluate import counting
from basketry.evaluate.evaluation import BASELINES, CALIBRATION, CURVES, METRICS, Evaluation
from basketry.evaluate.marking import PRODUCT, PRODUCTS, Key, Marked
from basketry.evaluate.metrics import mean_interval
from basketry.evaluate.pairs import Pairs
from basketry.evaluate.settings import EvaluationSettings
from basketry.evaluate.tifu import TifuKnn

Fit = Callable[[Dataset], Scorer]
"""A model, as a test sees it. If the scorer has a `threshold`, its scores are taken for chances."""

CURVE_POINTS = 100
LONG_TAIL = "long_tail_share"


@dataclass(frozen=True, eq=False)
class _Sheet:
    """One model's marks on one split."""

    lists: dict[tuple[str, str], np.ndarray]
    """(products, metric) → a value for each visit."""
    coverage: dict[str, float]
    pairs: Pairs
    threshold: float | None


def baselines(data: Dataset, k: int, threads: int | None = None) -> dict[str, Scorer]:
    """Those that the data allows, fitted to it, and deep enough for lists of k new products."""
    counts = counting.popularity, counting.trending, counting.personal_frequency
    scorers: list[Scorer] = [partial(count, depth=k) for count in counts]
    scorers.append(TifuKnn(depth=k, threads=threads).fit(data))
    named = zip(BASELINES, scorers, strict=True)
    return {name: scorer for name, scorer in named if data.clock.has_dates or name != "trending"}


def run_trial(
    splits: Sequence[Split],
    models: Mapping[str, Fit],
    settings: EvaluationSettings,
    *,
    beta: float = 2.0,
    seed: int = 0,
    threads: int | None = None,
) -> Evaluation:
    """Test the models and the baselines on the same visits of each split, and pool the splits."""
    if taken := models.keys() & BASELINES:
        raise BasketryError(f"{min(taken)!r} is the name of a baseline: give your model another.")
    n_visits = sum(len(split.dated) for split in splits)
    splits = [split.sample(max(settings.max_tests // len(splits), 1), seed) for split in splits]
    sheets: dict[tuple[str, str], list[_Sheet]] = defaultdict(list)
    notes = []
    for split in splits:
        scorers = {name: _fitted(name, fit, split.learn) for name, fit in models.items()}
        notes += [note for scorer in scorers.values() if (note := getattr(scorer, "note", None))]
        for name, sheet in _sheets(split, scorers | baselines(split.learn, settings.k, threads), settings.k, beta):
            sheets[name].append(sheet)

    customer = pl.concat([split.customers for split in splits]).rank("dense").to_numpy()
    if len(customer) < n_visits:
        notes.append(f"{len(customer):,} of {n_visits:,} test baskets were picked at random.")
    if any(split.sees_later_sales for split in splits):
        notes.append(
            "With this split a model may learn from later sales, which flatters it: "
            "use a cut in time, or --learn-before."
        )
    pooled = {name: Pairs.join([sheet.pairs for sheet in some]) for name, some in sheets.items()}
    chances = {name: pairs for name, pairs in pooled.items() if sheets[name][0].threshold is not None}
    rows = [*_list_rows(sheets, customer, settings.k), *_pair_rows(sheets, pooled, beta)]
    return Evaluation(
        metrics=pl.DataFrame(rows, METRICS).fill_nan(None),
        curves=_stacked({name: pairs.curve(beta, CURVE_POINTS) for name, pairs in pooled.items()}, CURVES),
        calibration=_stacked({name: pairs.calibration() for name, pairs in chances.items()}, CALIBRATION),
        task=settings.task,
        k=settings.k,
        beta=beta,
        description=splits[0].description
        if len(splits) == 1
        else f"{len(splits)} folds, the first on {splits[0].description}",
        n_visits=len(customer),
        n_customers=int(customer.max()),
        notes=list(dict.fromkeys(notes)),
    )


def _fitted(name: str, fit: Fit, data: Dataset) -> Scorer:
    scorer = fit(data)
    if not callable(scorer):
        raise BasketryError(f"Fitting {name} gave a {type(scorer).__name__}: return a function of data and visits.")
    return scorer


def _sheets(
    split: Split, scorers: Mapping[str, Scorer], k: int, beta: float
) -> Iterator[tuple[tuple[str, str], _Sheet]]:
    """Each (model, visit_date), with its marks."""
    data, tail = split.known, split.learn.long_tail
    asked: dict[str, Visits] = {"known": split.dated} if data.clock.has_gaps and split.dated.exact else {}
    asked["unknown"] = split.undated
    # A baseline looks at the cuts only, so where both kinds of visit see the same baskets it is asked once.
    same_view = not data.clock.has_dates or np.array_equal(split.dated.cut, split.undated.cut)
    done: dict[str, _Sheet] = {}
    with progress("Testing", len(asked) * len(scorers)) as step:
        for date, visits in asked.items():
            if not (same_view and done):
                key = Key(data, visits, split.truth)
            for name, scorer in scorers.items():
                if not (same_view and name in done and name in BASELINES):
                    done[name] = _sheet(
                        key.mark(scorer(data, visits)), tail, k, beta, getattr(scorer, "threshold", None)
                    )
                step(name)
                yield (name, date), done[name]


def _sheet(marked: Marked, tail: np.ndarray, k: int, beta: float, threshold: float | None) -> _Sheet:
    lists: dict[tuple[str, str], np.ndarray] = {}
    coverage: dict[str, float] = {}
    for products in PRODUCTS:
        start, keys = marked.top(k, products)
        lists |= {(products, metric): values for metric, values in marked.lists(k, products, beta).items()}
        in_tail = np.bincount(keys >> 32, tail[keys & PRODUCT], len(start) - 1)
        lists[products, LONG_TAIL] = in_tail / np.where(np.diff(start) > 0, np.diff(start), np.nan)
        coverage[products] = len(np.unique(keys & PRODUCT)) / max(marked.key.merchandise[:-1].sum(), 1)
    return _Sheet(lists, coverage, marked.pairs(), None if threshold is None else float(threshold))


def _list_rows(
    sheets: Mapping[tuple[str, str], list[_Sheet]], customer: np.ndarray, k: int
) -> Iterator[dict[str, Any]]:
    """Means over customers, and each model's lead over the baseline that is best at that very metric."""
    for date in dict.fromkeys(date for _, date in sheets):
        marks = {name: some for (name, one), some in sheets.items() if one == date}
        for products, metric in next(iter(marks.values()))[0].lists:
            values = {name: np.concatenate([s.lists[products, metric] for s in some]) for name, some in marks.items()}
            means = {name: mean_interval(one, customer) for name, one in values.items()}
            best = max((name for name in means if name in BASELINES), key=lambda name: means[name][0])
            for name, mean in means.items():
                row = {"model": name, "visit_date": date, "products": products, "metric": metric, "k": k}
                row |= dict(zip(("value", "low", "high"), mean, strict=True))
                row["customers"] = int(np.count_nonzero(np.bincount(customer[~np.isnan(values[name])])))
                if name not in BASELINES and metric != LONG_TAIL and row["customers"]:
                    lead = mean_interval(values[name] - values[best], customer)
                    row |= dict(zip(("lead", "lead_low", "lead_high"), lead, strict=True), baseline=best)
                yield row
        for products in PRODUCTS:
            for name, some in marks.items():
                row = {"model": name, "visit_date": date, "products": products, "metric": "coverage", "k": k}
                yield row | {"value": float(np.mean([sheet.coverage[products] for sheet in some]))}


def _pair_rows(
    sheets: Mapping[tuple[str, str], list[_Sheet]], pooled: Mapping[tuple[str, str], Pairs], beta: float
) -> Iterator[dict[str, Any]]:
    """Buying again as yes or no. Each fold's model is held to its own threshold."""
    for (name, date), pairs in pooled.items():
        values = {"auc": pairs.auc()}
        cuts = [(sheet.pairs, sheet.threshold) for sheet in sheets[name, date] if sheet.threshold is not None]
        if cuts and pairs.bought.any():
            offered = np.concatenate([one.offered(threshold) for one, threshold in cuts])
            decided = Pairs(offered.astype(np.float64), pairs.bought)
            values |= {"threshold": float(np.mean([threshold for _, threshold in cuts])), **decided.at(1, beta)}
            values |= {"calibration_error": pairs.calibration_error(), **decided.confusion(1)}
        for metric, value in values.items():
            yield {"model": name, "visit_date": date, "products": "pairs", "metric": metric, "value": float(value)}


def _stacked(tables: Mapping[tuple[str, str], pl.DataFrame], schema: pl.Schema) -> pl.DataFrame:
    named = (one.with_columns(model=pl.lit(name), visit_date=pl.lit(date)) for (name, date), one in tables.items())
    return pl.concat([pl.DataFrame(schema=schema), *(one.select(schema.names()).cast(schema) for one in named)])
