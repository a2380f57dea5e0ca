"""What a test found, as tables and as a verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

BASELINES = ("popularity", "trending", "personal frequency", "TIFU-KNN")
TASKS = {
    "next-basket": ("all", "the next basket"),
    "buy-again": ("repeat", "products bought before"),
    "discover": ("new", "products new to the customer"),
}
"""Task → the `products` of the metrics that decide it, and its words."""
FEW_CUSTOMERS = 20
"""With fewer, an interval is not to be trusted, and there is no verdict."""

_NAMES = {"model": pl.String, "visit_date": pl.String}
METRICS = pl.Schema(
    _NAMES
    | {"products": pl.String, "metric": pl.String, "k": pl.Int64}
    | dict.fromkeys(("value", "low", "high"), pl.Float64)
    | {"customers": pl.Int64, "baseline": pl.String}
    | dict.fromkeys(("lead", "lead_low", "lead_high"), pl.Float64)
)
CURVES = pl.Schema(_NAMES | dict.fromkeys(("threshold", "precision", "recall", "f_beta"), pl.Float64))
CALIBRATION = pl.Schema(_NAMES | {"predicted": pl.Float64, "observed": pl.Float64, "pairs": pl.Int64})
LISTED = ("precision", "recall", "ndcg", "hit_rate", "map", "coverage", "long_tail_share")
POOLED = ("threshold", "precision", "recall", "f_beta", "auc", "calibration_error")

Outcome = Literal["better", "worse", "unclear", "too few"]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result of `basketry.evaluate`. In each table, `visit_date` says whether the model was told the date."""

    metrics: pl.DataFrame
    """Every figure, one to a row, with its 95% interval and its lead over the best baseline."""
    curves: pl.DataFrame
    """Precision, recall and F-beta of buying again, as the threshold falls."""
    calibration: pl.DataFrame
    """The predicted chance of buying again, against the share observed."""
    task: str
    k: int
    beta: float
    description: str
    """Which purchases were hidden."""
    n_visits: int
    n_customers: int
    notes: list[str]

    @property
    def models(self) -> list[str]:
        """The names of the models that were tested, without the baselines."""
        return [name for name in self.metrics["model"].unique(maintain_order=True) if name not in BASELINES]

    @property
    def visit_dates(self) -> list[str]:
        """Both "known" and "unknown", or only the second for data without days and for held-out purchases."""
        return self.metrics["visit_date"].unique(maintain_order=True).to_list()

    def figure(self, model: str, metric: str, products: str = "all", visit_date: str = "unknown") -> dict[str, Any]:
        """One row of `metrics`."""
        wanted = {"model": model, "metric": metric, "products": products, "visit_date": visit_date}
        return self.metrics.filter(**wanted).row(0, named=True)

    def summary(self, products: str | None = None) -> pl.DataFrame:
        """The main metrics of the lists, side by side: for "all", "repeat" or "new" products, by default the task's."""
        return self._wide(products or TASKS[self.task][0], LISTED)

    def buy_again(self) -> pl.DataFrame:
        """For each model that has a threshold, how well it tells which earlier purchases will be bought again."""
        return self._wide("pairs", POOLED).drop_nulls("threshold")

    def outcome(self, model: str, visit_date: str = "unknown") -> Outcome:
        """Whether the interval of the lead in NDCG over the best baseline lies above zero, below it, or across it."""
        row = self.figure(model, "ndcg", TASKS[self.task][0], visit_date)
        if row["customers"] < FEW_CUSTOMERS:
            return "too few"
        return "better" if row["lead_low"] > 0 else "worse" if row["lead_high"] < 0 else "unclear"

    @property
    def verdict(self) -> str:
        """Does it beat counting? A line for each model, with the visit's date known and not."""
        return "\n".join(self._verdict(model, date) for model in self.models for date in self.visit_dates)

    def _verdict(self, model: str, date: str) -> str:
        products, subject = TASKS[self.task]
        row, outcome = self.figure(model, "ndcg", products, date), self.outcome(model, date)
        opening = f"Date {date}: " * (len(self.visit_dates) > 1)
        if outcome == "too few":
            return f"{opening}No verdict on {model}: it takes {FEW_CUSTOMERS} tested customers, not {row['customers']}."
        answer, verb = {
            "better": ("Yes", "beats counting"),
            "worse": ("No", "does worse than counting"),
            "unclear": ("Not clearly", "is level with counting"),
        }[outcome]
        return (
            f"{opening}{answer}, {model} {verb} on {subject}. NDCG@{self.k} is {row['value']:.3f} against "
            f"{row['value'] - row['lead']:.3f} for {row['baseline']}, a lead of {row['lead']:+.3f} "
            f"(95% interval {row['lead_low']:+.3f} to {row['lead_high']:+.3f})."
        )

    def _wide(self, products: str, metrics: tuple[str, ...]) -> pl.DataFrame:
        values = (pl.col("value").filter(metric=metric).first().alias(metric) for metric in metrics)
        return self.metrics.filter(products=products).group_by("visit_date", "model", maintain_order=True).agg(values)

    def __repr__(self) -> str:
        return f"Evaluation({self.n_visits:,} test baskets: {self.description})\n{self.verdict}".rstrip()
