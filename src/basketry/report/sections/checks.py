"""How far to trust the model: the choice of M, the comparison with simpler models, and stability."""

from math import exp, expm1
from typing import Any

import polars as pl

from basketry.report import charts
from basketry.report.profiles import FAIRLY_STABLE, profiles
from basketry.shop.shop import Shop

TITLE = None
MODELS = {
    "FULL": "Motivations that carry over",
    "NO_VAR": "Motivations trip by trip",
    "LDA_X": "Fixed tastes, with customer details",
    "LDA": "Plain product groups",
    "popularity": "Best sellers for everyone",
}
"""From the most elaborate to the simplest."""


def context(shop: Shop) -> dict[str, Any] | None:
    motivations = profiles(shop)
    if not motivations:
        return None
    model = shop.motivations
    selection = model.selection()
    return {
        "motivations": motivations,
        "curve": _curve(selection) if len(selection) else None,
        "comparison": _comparison(model.comparison()) if model.diagnosed else None,
        "diagnosed": model.diagnosed,
        "fairly_stable": FAIRLY_STABLE,
    }


def answer(comparison: pl.DataFrame) -> str:
    """The simplest model that is not clearly behind the best."""
    level = comparison.filter(pl.col("verdict") != "clearly worse")["model"].to_list()
    return next(model for model in reversed(MODELS) if model in level)


def _comparison(table: pl.DataFrame) -> dict[str, Any]:
    base = table.filter(model="popularity")["held_out"][0]
    rows = [row | {"label": MODELS[row["model"]], "ratio": exp(row["held_out"] - base)} for row in table.to_dicts()]
    gain = expm1(table.filter(model="FULL")["held_out"][0] - table.filter(model="NO_VAR")["held_out"][0])
    return {"rows": rows, "enough": answer(table), "gain": gain}


def _curve(selection: pl.DataFrame) -> dict[str, Any]:
    selection = selection.sort("n_motivations")
    sizes, chosen = selection["n_motivations"].to_list(), selection["chosen"].to_list()
    trace = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": sizes,
        "y": selection["held_out"].round(4).to_list(),
        "error_y": {"array": selection["error"].round(4).to_list(), "color": "#b9c6c6", "thickness": 1, "width": 3},
        "line": {"color": charts.BRAND},
        "marker": {
            "color": [charts.WARM if one else charts.BRAND for one in chosen],
            "size": [14 if one else 7 for one in chosen],
            "opacity": 1,
        },
        "hovertemplate": "%{x} motivations: %{y:.3f}<extra></extra>",
    }
    figure = charts.figure(
        [trace],
        280,
        xaxis=charts.BARE_AXIS | {"type": "log", "tickvals": sizes, "title": {"text": "Motivations"}},
        yaxis=charts.BARE_AXIS
        | {"showgrid": True, "gridcolor": "#f0eee8", "title": {"text": "Log-probability per purchase"}},
    )
    return {"figure": figure, "chosen": sizes[chosen.index(True)], "largest": sizes[-1]}
