"""The test of completing a cart: hide one product of a held-out basket, and see who lists it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN
from basketry.data.splits import TEST_SHARE, Split
from basketry.errors import BasketryError
from basketry.evaluate.cart_baselines import BASELINES, OWN, baseline_lists
from basketry.evaluate.evaluation import FEW_CUSTOMERS
from basketry.evaluate.metrics import mean_interval
from basketry.evaluate.settings import EvaluationSettings
from basketry.evaluate.splitting import make_splits

Completer = Callable[[np.ndarray, np.ndarray, np.ndarray, Any, int], Sequence[np.ndarray]]
"""(starts of the carts, their products, customers, times or None, k) → (starts of the runs, candidates, scores)."""

METRICS = pl.Schema(
    dict.fromkeys(("customer", "model", "metric"), pl.String)
    | {"k": pl.Int64}
    | dict.fromkeys(("value", "low", "high"), pl.Float64)
    | {"baseline": pl.String}
    | dict.fromkeys(("lead", "lead_low", "lead_high"), pl.Float64)
)


@dataclass(frozen=True, eq=False)
class CartTest:
    """Carts, each with the product that was taken out of it."""

    learn: Dataset
    start: np.ndarray
    product: np.ndarray
    hidden: np.ndarray
    """A code beyond the catalogue stands for a product that had not sold yet, which no model can name."""
    customer: np.ndarray
    time: np.ndarray | None
    ids: pl.Series
    """Of each cart's customer or, for an anonymous one, its basket."""
    description: str

    @classmethod
    def of(cls, split: Split, seed: int) -> CartTest:
        visits = split.dated
        time = visits.time if visits.exact else None
        whole = cls(
            split.learn,
            split.truth.start,
            split.truth.product,
            visits.customer,
            visits.customer,
            time,
            split.customers,
            split.description,
        )
        return whole._with_one_hidden(seed)

    @classmethod
    def at_random(cls, data: Dataset, most: int, seed: int) -> CartTest:
        """For data that has no later baskets: hold out a tenth of them."""
        random, share = np.random.default_rng(seed), min(TEST_SHARE, most / data.n_baskets)
        marks = [(shard, random.random(shard.n_baskets) < share) for shard in data.shards]
        tests = [shard.with_baskets(held) for shard, held in marks]
        columns = ((np.diff(s.basket_start), s.product, s.customer.repeat(np.diff(s.customer_start))) for s in tests)
        sizes, product, customer = map(np.concatenate, zip(*columns, strict=True))
        ids = pl.Series(np.where(customer >= 0, customer, -1 - np.arange(len(customer))))
        learn = replace(data, shards=tuple(shard.with_baskets(~held) for shard, held in marks))
        whole = cls(
            learn, ragged.starts_of(sizes), product, customer, customer, None, ids, "baskets held out at random"
        )
        return whole._with_one_hidden(seed)

    def _with_one_hidden(self, seed: int) -> CartTest:
        """Non-merchandise is neither hidden nor left in a cart, and a cart needs a product that the shop knows."""
        n = len(self.learn.products)
        sells = np.append(self.learn.products["merchandise"].to_numpy(), True)[np.minimum(self.product, n)]
        start, product = ragged.starts_of(sells)[self.start], np.append(self.product[sells], n)
        lines = start[:-1] + np.random.default_rng(seed).integers(np.maximum(np.diff(start), 1))
        in_cart = product < n
        in_cart[lines[np.diff(start) > 0]] = False
        start, kept = ragged.keep(start, in_cart)
        time = None if self.time is None else self.time[kept]
        parts = {"hidden": product[lines[kept]], "customer": self.customer[kept], "ids": self.ids.filter(kept)}
        return replace(self, start=start, product=product[in_cart].astype(np.int32), time=time, **parts)


@dataclass(frozen=True, eq=False, repr=False)
class CartEvaluation:
    """The result of `basketry.evaluate(task="cart")`. `customer` says whether the model was told whose cart it is."""

    metrics: pl.DataFrame
    """Every figure, one to a row, with its 95% interval and its lead over the best baseline."""
    k: int
    description: str
    n_visits: int
    n_customers: int
    notes: list[str]
    task: str = "cart"

    def summary(self) -> pl.DataFrame:
        return self.metrics.pivot("metric", index=("customer", "model"), values="value")

    @property
    def verdict(self) -> str:
        """Does it beat counting? A line for each model, with the customer known and not."""
        rows = self.metrics.filter(pl.col("baseline").is_not_null(), metric="hit_rate")
        return "\n".join(map(self._verdict, rows.iter_rows(named=True)))

    def _verdict(self, row: dict[str, Any]) -> str:
        opening, model, best = f"Customer {row['customer']}: ", row["model"], row["value"] - row["lead"]
        if self.n_customers < FEW_CUSTOMERS:
            return f"{opening}No verdict on {model}: it takes {FEW_CUSTOMERS} tested customers, not {self.n_customers}."
        answer = f"Yes, {model} beats" if row["lead_low"] > 0 else f"Not clearly, {model} is level with"
        answer = f"No, {model} does worse than" if row["lead_high"] < 0 else answer
        return (
            f"{opening}{answer} counting. The hidden product is among its {self.k} in {row['value']:.1%} of carts, "
            f"against {best:.1%} for {row['baseline']}, a lead of {100 * row['lead']:+.1f} points "
            f"(95% interval {100 * row['lead_low']:+.1f} to {100 * row['lead_high']:+.1f})."
        )

    def __repr__(self) -> str:
        return f"CartEvaluation({self.n_visits:,} test baskets: {self.description})\n{self.verdict}"


def cart_tests(data: Dataset, settings: EvaluationSettings, seed: int) -> tuple[list[CartTest], list[str]]:
    """The tests that the settings ask for, and notes on them."""
    comes_back = data.clock.has_order and any(shard.n_baskets > len(shard.customer) for shard in data.shards)
    if settings.split == "held-out" or not (settings.split or comes_back):
        tests, later = [CartTest.at_random(data, settings.max_tests, seed)], data.clock.has_dates
    elif settings.split == "folds" and not data.clock.has_order:
        raise BasketryError("This data has no times, so its carts cannot be tested in folds: leave out --folds.")
    else:
        splits = make_splits(data, settings, seed)
        tests = [CartTest.of(split.sample(max(settings.max_tests // len(splits), 1), seed), seed) for split in splits]
        later = any(split.sees_later_sales for split in splits)
    if not (tests := [test for test in tests if len(test.hidden) and test.learn.n_baskets]):
        raise BasketryError("No test basket has two products, so no cart can be completed: evaluate a longer export.")
    return tests, ["With this split, the model and the baselines learn from later sales too."] * later


def run_cart_trial(
    tests: Sequence[CartTest],
    models: Mapping[str, Callable[[Dataset], Completer]],
    k: int,
    notes: Sequence[str] = (),
    threads: int | None = None,
) -> CartEvaluation:
    """Test the models and the baselines on the same carts, and pool the tests."""
    if taken := models.keys() & BASELINES:
        raise BasketryError(f"{min(taken)!r} is the name of a baseline: give your model another.")
    views = ("unknown", "known") if any((test.customer >= 0).any() for test in tests) else ("unknown",)
    marks: dict[str, dict[str, list[tuple[np.ndarray, float]]]] = {view: defaultdict(list) for view in views}
    for test in tests:
        for name, fit in models.items():
            complete = fit(test.learn)
            for view, customer in zip(views, (np.full_like(test.customer, UNKNOWN), test.customer), strict=False):
                lists = _lists(*complete(test.start, test.product, customer, test.time, k), k=k)
                marks[view][name].append(_mark(test, lists))
        with Pool(threads) as pool:
            for name, lists in baseline_lists(test.learn, test.start, test.product, test.customer, k, pool):
                for view in views[name == OWN :]:
                    marks[view][name].append(_mark(test, lists))
    customer = pl.concat([test.ids for test in tests]).rank("dense").to_numpy()
    rows = [{"customer": view, "k": k} | row for view in views for row in _rows(marks[view], customer)]
    description = f"{len(tests)} folds, the first on " * (len(tests) > 1) + tests[0].description
    metrics = pl.DataFrame(rows, METRICS).fill_nan(None)
    return CartEvaluation(metrics, k, description, len(customer), int(customer.max()), list(notes))


def _lists(start: np.ndarray, product: np.ndarray, score: np.ndarray, *, k: int) -> np.ndarray:
    start, rows = top_k(score, start, k)
    lists = np.full((len(start) - 1, k), -1)
    lists[np.arange(k) < np.diff(start)[:, None]] = product[rows]
    return lists


def _mark(test: CartTest, lists: np.ndarray) -> tuple[np.ndarray, float]:
    """The hidden product's rank in each list, or infinity; and the share of the catalogue that was listed."""
    hits = lists == test.hidden[:, None]
    coverage = len(np.unique(lists[lists >= 0])) / max(int(test.learn.products["merchandise"].sum()), 1)
    return np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, np.inf), coverage


def _rows(marks: Mapping[str, list[tuple[np.ndarray, float]]], customer: np.ndarray) -> Iterator[dict[str, Any]]:
    ranks = {name: np.concatenate([rank for rank, _ in some]) for name, some in marks.items()}
    gains = {"hit_rate": lambda rank: np.isfinite(rank) * 1.0, "ndcg": lambda rank: 1 / np.log2(rank + 1)}
    for metric, gain in gains.items():
        means = {name: mean_interval(gain(rank), customer) for name, rank in ranks.items()}
        best = max((name for name in means if name in BASELINES), key=lambda name: means[name][0])
        for name, mean in means.items():
            row = {"model": name, "metric": metric, **dict(zip(("value", "low", "high"), mean, strict=True))}
            if name not in BASELINES:
                lead = mean_interval(gain(ranks[name]) - gain(ranks[best]), customer)
                row |= dict(zip(("lead", "lead_low", "lead_high"), lead, strict=True), baseline=best)
            yield row
    for name, some in marks.items():
        yield {"model": name, "metric": "coverage", "value": float(np.mean([coverage for _, coverage in some]))}
