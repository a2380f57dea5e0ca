"""Charts as plain data. A figure is Plotly's JSON, which the `chart` macro embeds and a web app can send as it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from html import escape
from math import log2
from typing import Any

Figure = dict[str, Any]
"""`data` and `layout`. Optionally `narrow`: what changes in the layout on a phone; `cells_width`: the least pixels
beside its labels, for which it scrolls sideways; and `names`: a heat map's rows and columns, which the page pairs
up as its `customdata`."""

INK = "#17242b"
MUTED = "#5b6970"
BRAND = "#14766e"
WARM = "#b04a12"
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"
BELOW_TO_ABOVE = [
    [0, "#5f93b5"],
    [0.3, "#d3e2eb"],
    [0.5, "#faf8f4"],
    [0.7, "#f6c99c"],
    [0.86, "#e3803d"],
    [1, "#a8400f"],
]
BARE_AXIS = {"automargin": True, "fixedrange": True, "showgrid": False, "zeroline": False, "ticks": ""}
FEW_PERIODS = 6
ROW_HEIGHT = 22
LABEL_LENGTH = 48
NARROW_LABEL_LENGTH = 22


def plain(text: str) -> str:
    """Plotly reads tags, links included, in its labels: users' text must pass through here."""
    return escape(text, quote=False)


def figure(traces: list[dict[str, Any]], height: int, **layout: Any) -> Figure:
    """Traces in the house style."""
    house = {
        "height": height,
        "font": {"family": FONT, "size": 12, "color": MUTED},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "hoverlabel": {"bgcolor": INK, "bordercolor": INK, "font": {"family": FONT, "color": "#fff"}, "align": "left"},
        "dragmode": False,
    }
    return {"data": traces, "layout": house | layout}


def heat_map(
    trace: dict[str, Any],
    rows: Sequence[str],
    reach: float,
    key: dict[float, str],
    xaxis: dict[str, Any],
    row_height: int = ROW_HEIGHT,
    head_height: int = 0,
) -> Figure:
    """Named rows of cells, coloured from -reach to reach. `key` labels the colours."""
    colours = {
        "type": "heatmap",
        "zmin": -reach,
        "zmax": reach,
        "colorscale": BELOW_TO_ABOVE,
        "colorbar": {
            "orientation": "h",
            "y": 0,
            "yref": "container",
            "yanchor": "bottom",
            "thickness": 8,
            "lenmode": "pixels",
            "len": 240,
            "x": 1,
            "xanchor": "right",
            "xpad": 18,
            "outlinewidth": 0,
            "tickvals": list(key),
            "ticktext": list(key.values()),
            "tickangle": 0,
        },
    }
    chart = figure(
        [colours | trace],
        row_height * len(rows) + head_height + 100,
        xaxis=BARE_AXIS | {"side": "top"} | xaxis,
        yaxis=BARE_AXIS
        | {
            "autorange": "reversed",
            "tickvals": list(range(len(rows))),
            "ticktext": labels(rows, LABEL_LENGTH),
            "tickfont": {"color": INK, "size": min(12, row_height - 3)},
            "ticklabelstandoff": 8,
        },
    )
    narrow = {"ticktext": labels(rows, NARROW_LABEL_LENGTH), "tickfont": {"size": 10}, "ticklabelstandoff": 3}
    return chart | {"narrow": {"yaxis": narrow, "margin": {"l": 0, "r": 0}}}


def signed_key(reach: float, unit: str) -> dict[float, str]:
    return {-reach: f"−{reach:g}", 0: unit, reach: f"+{reach:g}"}


def ratio_map(
    rows: Sequence[str], periods: Sequence[Any], ratios: Sequence[Sequence[float]], notes: Sequence[Sequence[str]]
) -> Figure:
    """A heat map of how far each row is above or below its usual level in each period, with a note on each cell."""
    trace = {
        "x": [period.isoformat() if isinstance(period, date) else period for period in periods],
        "z": [[round(log2(ratio), 2) for ratio in row] for row in ratios],
        "text": [[plain(note) for note in row] for row in notes],
        "hovertemplate": "%{text}<extra></extra>",
        "ygap": 2,
    }
    xaxis = {} if isinstance(periods[0], date) else _trip_ticks(len(periods))
    if isinstance(periods[0], date) and len(periods) <= FEW_PERIODS:  # Plotly would mark the hours between them.
        xaxis = {"tickvals": trace["x"], "tickformat": "%-d %b"}
    chart = heat_map(trace, rows, 1.585, {-1: "half", 0: "usual", 1: "double"}, xaxis)
    chart["narrow"]["xaxis"] = {"tickfont": {"size": 10}}
    return chart


def labels(rows: Sequence[str], length: int) -> list[str]:
    return [plain(row if len(row) <= length else row[: length - 1].rstrip() + "…") for row in rows]


def _trip_ticks(count: int) -> dict[str, Any]:
    return {"tickprefix": "trip ", "dtick": max(1, count // 8)}


@dataclass(frozen=True)
class Sparkline:
    """A small line from zero up, in a box of 100 by 100, for the `sparkline` macro. A page can hold hundreds."""

    points: str
    level: float
    """The height of the dashed line of reference."""
    top: float
    """The value at the top of the box."""

    @classmethod
    def of(cls, periods: Sequence[Any], values: Sequence[float], level: float) -> Sparkline:
        places = [period.toordinal() if isinstance(period, date) else period for period in periods]
        width = max(places[-1] - places[0], 1)
        top = max(*values, 2 * level, 1e-9) if level < 0.5 else 1.0
        points = (
            f"{100 * (place - places[0]) / width:.1f},{100 - 100 * value / top:.1f}"
            for place, value in zip(places, values, strict=True)
        )
        return cls(" ".join(points), round(100 - 100 * level / top, 1), top)
