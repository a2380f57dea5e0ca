"""Small charts of one series, as figures in the form of `basketry.report.charts`."""

from collections.abc import Mapping, Sequence
from typing import Any

from basketry.report.charts import BARE_AXIS, BRAND, INK, MUTED, WARM, Figure, figure, plain

HEIGHT = 250
GRID = "#f0eee8"
TINT = "#d5e9e5"


def _series(notes: Sequence[Any], **trace: Any) -> dict[str, Any]:
    return trace | {"hovertext": notes, "hovertemplate": "%{hovertext}<extra></extra>"}


def _plot(traces: list[dict[str, Any]], xaxis: dict[str, Any], yaxis: dict[str, Any]) -> Figure:
    from_zero = {"showgrid": True, "gridcolor": GRID, "rangemode": "tozero", "nticks": 6, "ticklabelstandoff": 4}
    axes = {
        "xaxis": BARE_AXIS | {"tickangle": 0, "ticklabelstandoff": 5} | xaxis,
        "yaxis": BARE_AXIS | from_zero | yaxis,
    }
    return figure(traces, HEIGHT, showlegend=False, hovermode="x", margin={"l": 8, "r": 18, "t": 8, "b": 8}, **axes)


def titled(text: str) -> dict[str, Any]:
    return {"title": {"text": text, "font": {"size": 12}, "standoff": 8}}


def columns(
    places: Sequence[Any],
    values: Sequence[float],
    notes: Sequence[str],
    marked: Sequence[bool],
    xaxis: dict[str, Any],
    tickformat: str = "~%",
) -> Figure:
    """Upright bars from zero, each with a note. The marked ones, which the headline speaks of, stand out."""
    colours = [WARM if one else BRAND for one in marked]
    trace = _series(list(map(plain, notes)), type="bar", x=places, y=values, marker={"color": colours})
    return _plot([trace], xaxis, {"tickformat": tickformat})


def curve(x: Sequence[float], shares: Sequence[float], notes: Sequence[str], xaxis: dict[str, Any]) -> Figure:
    """A line of shares."""
    line = {"color": BRAND, "width": 2.5}
    mode = "lines+markers" if len(x) < 15 else "lines"
    trace = _series(list(map(plain, notes)), type="scatter", mode=mode, x=x, y=shares, line=line)
    return _plot([trace], xaxis, {"tickformat": "~%"})


def with_head(chart: Figure, points: int, label: str) -> Figure:
    """A `curve` whose first points are shaded, with a label on the last of them."""
    x, y = (chart["data"][0][axis][:points] for axis in "xy")
    still = {"type": "scatter", "hoverinfo": "skip"}
    shade = still | {"mode": "none", "x": x, "y": y, "fill": "tozeroy", "fillcolor": TINT}
    dot = still | {"mode": "markers", "x": x[-1:], "y": y[-1:], "marker": {"color": WARM, "size": 10}}
    side = "left" if x[-1] < 0.5 else "right"
    words = {"x": x[-1], "y": y[-1], "text": plain(label), "showarrow": False, "font": {"color": INK}}
    words |= {"xanchor": side, "xshift": 8 if side == "left" else -8, "yanchor": "top" if side == "left" else "bottom"}
    return {"data": [shade, *chart["data"], dot], "layout": chart["layout"] | {"annotations": [words]}}


def against(
    lines: Mapping[str, tuple[Sequence[float], Sequence[float], Sequence[str]]],
    across: str,
    up: str,
    dot: tuple[float, float] | None = None,
) -> Figure:
    """Shares against shares, with notes: a named line, and others in grey behind it for comparison."""
    traces: list[dict[str, Any]] = []
    for name, (x, y, notes) in lines.items():
        trace = curve(x, y, notes, {})["data"][0] | {"name": plain(name)}
        dash = "dot" if len(traces) < 2 else "solid"
        behind = {"mode": "lines", "line": {"color": MUTED, "width": 1.5, "dash": dash}}
        traces.append(
            trace | (behind if traces else {}) | ({} if any(notes) else {"hoverinfo": "skip", "hovertemplate": None})
        )
    if dot:
        point = {"x": dot[:1], "y": dot[1:], "marker": {"color": WARM, "size": 11}}
        traces.append(point | {"type": "scatter", "mode": "markers", "hoverinfo": "skip", "showlegend": False})
    shares = {"tickformat": "~%", "rangemode": "tozero", "nticks": 6}
    chart = _plot(traces, shares | titled(across), shares | titled(up))
    legend = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "itemclick": False, "itemdoubleclick": False}
    chart["layout"] |= {"height": HEIGHT + 50, "hovermode": "closest", "showlegend": True, "legend": legend}
    return chart


def grid(rows: Sequence[str], x: Sequence[int], values: list[list[float]], notes: list[list[str]]) -> Figure:
    """A heat map from nothing (pale) to the most (dark), with hours along it."""
    trace = _series(
        [list(map(plain, row)) for row in notes],
        type="heatmap",
        x=x,
        y=list(map(plain, rows)),
        z=values,
        zmin=0,
        colorscale=[[0, "#faf8f4"], [0.35, "#b5dad3"], [0.75, "#2f8f85"], [1, "#0e3b3c"]],
        showscale=False,
        xgap=2,
        ygap=2,
    )
    yaxis = BARE_AXIS | {"type": "category", "autorange": "reversed", "ticklabelstandoff": 4}
    return figure([trace], HEIGHT, xaxis=BARE_AXIS | hour_ticks(len(x)), yaxis=yaxis)


def hour_ticks(count: int) -> dict[str, Any]:
    return {"tick0": 0, "dtick": 4 if count > 16 else 3 if count > 6 else 1, "ticksuffix": ":00", "tickangle": 0}
