"""How good the predictions are: the test that ran with the fit, in a marketing manager's words."""

from __future__ import annotations

from typing import Any

import polars as pl

from basketry.evaluate.evaluation import FEW_CUSTOMERS, Evaluation
from basketry.report import plots
from basketry.report.panels import Panel, Row
from basketry.report.wording import counted, number, percent, roughly, title
from basketry.shop.quality import MODEL
from basketry.shop.shop import Shop

TITLE = None
LABELS = {
    MODEL: "Basketry",
    "popularity": "Best sellers for everyone",
    "trending": "Best sellers of the last days",
    "personal frequency": "What they buy most often",
    "TIFU-KNN": "Recent habits, and similar customers",
}
GROUPS = {
    "decay": "How much they bought it lately",
    "pair": "How often they bought it, and in a row",
    "rhythm": "Whether it is due again",
    "occasion": "When the visit is",
    "company": "The baskets that it was bought in",
    "customer": "How the customer shops",
    "category": "What they buy of its category",
    "product": "How it sells, and sells again",
    "trend": "How it is selling just now",
    "motivation": "Why the customer shops",
}
RIVAL = "personal frequency"
FEW_PAIRS = 30
"""A step of the calibration curve with fewer is mostly noise."""
CLOSE = 0.15
"""Chances are good if they are off by less than this share of the rate of buying again, and two points at most."""


def context(shop: Shop) -> dict[str, Any] | None:
    if "reorder" not in shop.parts:
        return None
    quality = shop.quality
    test = quality.evaluation
    pooled = _pooled(test) if test else None
    charts = [_trade_off(test, pooled), _calibration(test, pooled)] if test and pooled else []
    return {
        "reason": quality.reason,
        "note": shop.reorder.note,
        "test": test,
        "comparison": _comparison(test) if test else None,
        "pooled": pooled,
        "panels": [panel for panel in (*charts, _importance(shop.reorder.importance())) if panel],
    }


def _own(table: pl.DataFrame, model: str = MODEL) -> pl.DataFrame:
    """A list is mostly made without knowing when the customer will come, so the page speaks of that test."""
    return table.filter(model=model, visit_date="unknown")


def _pooled(test: Evaluation) -> dict[str, float] | None:
    figures = dict(_own(test.metrics).filter(products="pairs").select("metric", "value").iter_rows())
    return figures if figures.get("auc") is not None and test.outcome(MODEL) != "too few" else None


def _comparison(test: Evaluation) -> dict[str, Any]:
    models = test.summary("all").filter(visit_date="unknown").drop_nulls("ndcg").sort("ndcg", descending=True)
    lead = test.figure(MODEL, "ndcg")
    rival = lead["value"] - lead["lead"] if lead["baseline"] else 0
    return {
        "outcome": test.outcome(MODEL),
        "least": FEW_CUSTOMERS,
        "rows": [row | {"label": LABELS[row["model"]], "ours": row["model"] == MODEL} for row in models.to_dicts()],
        "gain": lead["lead"] / rival if rival else None,
        "lead": lead,
        "caveats": [note.partition(": ")[0].rstrip(".") + "." for note in test.notes],
        "dated": test.figure(MODEL, "ndcg", visit_date="known")["value"] if "known" in test.visit_dates else None,
    }


def _trade_off(test: Evaluation, pooled: dict[str, float]) -> Panel:
    lines = {}
    for model in (MODEL, RIVAL):
        recall, precision = _own(test.curves, model).select(pl.col("recall", "precision").round(4))
        notes = [
            f"{LABELS[model]}: {roughly(found)} of reorders found, {roughly(right)} of offers bought"
            for found, right in zip(recall, precision, strict=True)
        ]
        lines[LABELS[model]] = recall.to_list(), precision.to_list(), notes
    dot = pooled["recall"], pooled["precision"]
    headline = f"The rule catches {roughly(dot[0])} of reorders, and {roughly(dot[1])} of its offers are bought"
    return Panel(
        "trade-off",
        "Precision and recall",
        headline,
        "Offering more catches more reorders, but more offers miss. Higher is better. The dot is the table's rule.",
        plots.against(lines, "Reorders caught (recall)", "Offers bought (precision)", dot),
    )


def _calibration(test: Evaluation, pooled: dict[str, float]) -> Panel | None:
    steps = _own(test.calibration).filter(pl.col("pairs") >= FEW_PAIRS)
    if len(steps) < 2:
        return None
    predicted, observed, pairs = steps.select(pl.col("predicted", "observed").round(4), "pairs")
    notes = [
        f"Given {roughly(chance)}: {roughly(share)} of {number(count)} were bought"
        for chance, share, count in zip(predicted, observed, pairs, strict=True)
    ]
    reach, error = max(*predicted, *observed), pooled["calibration_error"]
    lines = {
        LABELS[MODEL]: (predicted.to_list(), observed.to_list(), notes),
        "Exactly right": ([0, reach], [0, reach], ["", ""]),
    }
    rate = observed.dot(pairs) or 0
    trust = (
        "can be taken at face value" if error < min(CLOSE * rate / int(pairs.sum()), 0.02) else "are only a rough guide"
    )
    return Panel(
        "calibration",
        "Calibration",
        f"The chances {trust}: they are {100 * error:.1f} points off on average",
        "Of the products given a 30% chance of being bought again, 30% should be. Above the dotted line, the chances "
        f"were too low. A point stands for {counted(FEW_PAIRS, 'prediction')} or more.",
        plots.against(lines, "Chance given", "Share bought"),
    )


def _importance(signals: pl.DataFrame) -> Panel | None:
    if signals.is_empty():
        return None
    groups = signals.group_by("group").agg(pl.sum("importance")).sort("importance", "group", descending=True)
    rows = [Row(GROUPS.get(group, title(group)), share, percent(share)) for group, share in groups.rows() if share > 0]
    if not rows:
        return None
    return Panel(
        "importance",
        "What the predictions rest on",
        f"Most of all: {rows[0].label[0].lower()}{rows[0].label[1:]}",
        "Each kind of signal's share of the accuracy that is lost when signals are shuffled. Signals overlap, so a "
        "small share need not mean that something does not matter to customers.",
        rows=rows,
    )
