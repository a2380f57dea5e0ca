"""Which motivations go together in a person, and which lead to which on the next trip."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from basketry.report import charts
from basketry.report.profiles import Profile, profiles
from basketry.shop.shop import Shop

TITLE = "Links"
PAIRS = 6
REPEATS = 4
ROWS = 120
FEW = 40
"""Up to this many motivations, a map has roomy rows and stands beside its list."""
WEAKEST_CORRELATION = 0.1
WEAKEST_EFFECT = 0.01


def context(shop: Shop) -> dict[str, Any] | None:
    motivations = profiles(shop)
    if len(motivations) < 2 or not shop.data.n_customers:
        return None
    if (correlations := shop.motivations.correlations()).is_empty():
        return None
    shown = motivations[:ROWS]
    alike = _square(correlations, "other", "correlation", len(shown))
    order = similar_together(alike)
    rows, cells = [shown[place] for place in order], np.ix_(order, order)
    np.fill_diagonal(alike, np.nan)
    pairs = correlations.filter(pl.col("motivation") < pl.col("other"), pl.col("correlation") >= WEAKEST_CORRELATION)
    together = {
        "pairs": _leading(pairs, "other", "correlation"),
        "figure": _map(
            rows,
            alike[cells],
            3 * WEAKEST_CORRELATION,  # What is too weak to be listed stays pale.
            "correlation",
            "%{customdata[0]}<br>and %{customdata[1]}<br>%{z:+.2f}",
        ),
    }
    onward = None
    if shop.data.clock.has_order and len(carry := shop.motivations.carry_over()):
        gains = carry.filter(pl.col("effect") >= WEAKEST_EFFECT)
        same = pl.col("motivation") == pl.col("next")
        note = "After %{customdata[0]}<br>comes %{customdata[1]}<br>%{z:+.2f} points"
        onward = {
            "pairs": _leading(gains.filter(~same), "next", "effect"),
            "repeats": gains.filter(same).sort("effect", descending=True).head(REPEATS).to_dicts(),
            "figure": _map(
                rows, _square(carry, "next", "effect", len(shown))[cells], 2 * WEAKEST_EFFECT, "points of share", note
            ),
        }
    return {
        "together": together,
        "onward": onward,
        "few": len(rows) <= FEW,
        "shown": len(rows),
        "total": len(motivations),
    }


def _leading(pairs: pl.DataFrame, other: str, value: str) -> list[dict[str, Any]]:
    """The strongest pairs. A motivation stands in two at most, so that one family does not fill the list."""
    named: Counter[int] = Counter()
    chosen: list[dict[str, Any]] = []
    for pair in pairs.sort(value, descending=True, maintain_order=True).iter_rows(named=True):
        if len(chosen) < PAIRS and max(named[pair["motivation"]], named[pair[other]]) < 2:
            named.update([pair["motivation"], pair[other]])
            chosen.append(pair)
    return chosen


def _square(pairs: pl.DataFrame, other: str, value: str, size: int) -> np.ndarray:
    pairs = pairs.filter(pl.max_horizontal("motivation", other) <= size)
    square = np.zeros((size, size))
    square[pairs["motivation"].to_numpy() - 1, pairs[other].to_numpy() - 1] = pairs[value].to_numpy()
    return square


def similar_together(correlations: np.ndarray) -> np.ndarray:
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = 1 - correlations[np.triu_indices(len(correlations), 1)].clip(-1, 1)
    return leaves_list(linkage(distances, "average", optimal_ordering=True))


def _map(rows: list[Profile], values: np.ndarray, least: float, unit: str, note: str) -> charts.Figure:
    few = len(rows) <= FEW
    # Scaled to the diagonal, or to the largest few of many pairs, the other cells would be blank.
    reach = float(f"{np.quantile(np.abs(values[~np.eye(len(rows), dtype=bool)]), 0.999):.1g}")
    reach = max(reach, least)
    trace = {
        "z": [[None if np.isnan(value) else value for value in row] for row in values.round(3).tolist()],
        "hovertemplate": note + "<extra></extra>",
        "hoverongaps": False,
        "xgap": int(few),
        "ygap": int(few),
    }
    xaxis = {
        "tickvals": list(range(len(rows))),
        "ticktext": [str(one.number) for one in rows],
        "tickangle": 0 if len(rows) <= 12 else -90,
        "tickfont": {"size": 10 if few else 8},
    }
    key = charts.signed_key(reach, unit)
    height = charts.ROW_HEIGHT if len(rows) <= 20 else 17 if few else 13
    figure = charts.heat_map(trace, [f"{one.number} · {one.name}" for one in rows], reach, key, xaxis, height)
    figure["narrow"]["xaxis"] = {"tickfont": {"size": 7 if len(rows) > 20 else 10}}
    names = [charts.plain(one.name) for one in rows]
    return figure | {"names": {"rows": names, "columns": names}, "cells_width": 7 * len(rows)}
