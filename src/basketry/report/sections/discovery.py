"""New products: what a wider range costs in accuracy, and how well ratings are predicted."""

from __future__ import annotations

from typing import Any

import polars as pl

from basketry.report import plots
from basketry.report.panels import Panel
from basketry.report.wording import number, percent, roughly
from basketry.shop.shop import Shop

TITLE = None
METHODS = {"share": "A set share", "smooth": "Smooth xQuAD", "binary": "Binary xQuAD"}


def context(shop: Shop) -> dict[str, Any] | None:
    if "discovery" not in shop.parts:
        return None
    curve, visitors = shop.discovery.tradeoff(), shop.part("visitors")
    panels = _tail(curve) if len(curve) and curve["recall"][0] and curve["tail_share"].n_unique() > 2 else []
    panels += [_ratings(visitors.errors, visitors.model.real)] if len(visitors.errors) > 1 else []
    return {"panels": panels, "note": shop.discovery.note} if panels else None


def _tail(curve: pl.DataFrame) -> list[Panel]:
    plain, shares = curve.row(0, named=True), curve.filter(method="share")
    half = shares.filter(amount=0.5).row(0, named=True)
    widest = shares.sort("coverage", descending=True, maintain_order=True).row(0, named=True)
    change = half["recall"] / plain["recall"] - 1

    def chart(column: str, title: str) -> Any:
        lines = {}
        for method, label in METHODS.items():
            rows = curve.filter(method=method).with_columns(pl.col("recall", column).round(4))
            notes = [
                f"{label}, --long-tail {row['amount']:g}: finds {percent(row['recall'])}, with "
                f"{roughly(row['tail_share'])} from the tail and {percent(row['coverage'])} of the range"
                for row in rows.to_dicts()
            ]
            lines[label] = rows[column].to_list(), rows["recall"].to_list(), notes
        return plots.against(lines, title, "First purchases found", (plain[column], plain["recall"]))

    return [
        Panel(
            "tail",
            "Accuracy and the long tail",
            f"With {roughly(half['tail_share'])} of each list from the tail, it finds "
            f"{roughly(abs(change))} {'more' if change > 0 else 'fewer'} first purchases",
            "The tail is everything outside the best sellers that make 80% of purchases. The dot is a plain list, "
            f"which takes {roughly(plain['tail_share'])} from it.",
            chart("tail_share", "Share of a list from the tail"),
        ),
        Panel(
            "coverage",
            "Accuracy and range",
            f"Plain lists show {percent(plain['coverage'])} of the range, and the widest {percent(widest['coverage'])}",
            "The share of all sold products that stood on some tested customer's list. It grows with the customers.",
            chart("coverage", "Share of products shown"),
        ),
    ]


def _ratings(errors: pl.DataFrame, real: bool) -> Panel:
    levels, counts, rmse = [f"{one:g}" for one in errors["rating"]], errors["ratings"], errors["rmse"]
    overall = float(((rmse**2).dot(counts) or 0) / int(counts.sum())) ** 0.5
    notes = [
        f"{level}: {number(count)} held out, predicted {mean:.2f} on average, error {error:.2f}"
        for level, count, mean, error in zip(levels, counts, errors["predicted"], rmse, strict=True)
    ]
    worst = levels[rmse.arg_max() or 0]
    what = "rating" if real else "number of times bought"
    axis = {"type": "category"} | plots.titled(f"True {what}")
    return Panel(
        "ratings",
        "Error by rating",
        f"A predicted {what} is typically {overall:.2f} off; the error is largest where it is {worst}",
        "The root mean squared error on a held-out tenth. This model places new visitors who rate a few products."
        + " Counts stand in for ratings, and the highest means that many or more." * (not real),
        plots.columns(levels, rmse.round(3).to_list(), notes, (rmse == rmse.max()).to_list(), axis, tickformat=".1f"),
    )
