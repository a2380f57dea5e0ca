"""Who the customers are: the segments' buying power, what each buys, and a map. No customer is named."""

from typing import Any

import numpy as np
import polars as pl

from basketry.report import charts
from basketry.report.network import COLOURS
from basketry.report.panels import Panel
from basketry.report.wording import calm, counted, percent, roughly, times
from basketry.segments.model import Segments
from basketry.shop.shop import Shop

TITLE = None
ROWS, LISTED, FEWEST = 24, 3, 10
"""With fewer customers than `FEWEST`, a segment's figures would be those of one or two people."""
HUES = [*COLOURS[:-1], "#5fb8d6", "#17242b", "#e89ab5", "#9bc53d", "#8c6239"]
SYMBOLS = ["circle", "diamond", "square", "cross", "x"]
COLUMNS = {
    "customer_share": "Customers",
    "order_share": "Orders",
    "product_share": "Products",
    "spend_share": "Spend",
    "orders_per_customer": "Orders each",
    "products_per_customer": "Products each",
    "spend_per_customer": "Spend each",
    "overdue_share": "Overdue",
}


def context(shop: Shop) -> dict[str, Any] | None:
    if "segments" not in shop.parts or len(shop.segments.names) < 2 or shop.data.n_customers < FEWEST:
        return None
    model = shop.segments
    summary = model.summary()
    worth = "spend_share" if summary["spend_share"].is_not_null().all() else "product_share"
    products = model.typical_products(4 * LISTED).filter(pl.col("lift") > 1)
    segments: list[dict[str, Any]] = [
        row
        | {
            "colour": HUES[place % len(HUES)],
            "products": list(dict.fromkeys(products.filter(segment=row["segment"])["name"]))[:LISTED],
        }
        for place, row in enumerate(summary.iter_rows(named=True))
    ]
    chosen = model.selection().filter("chosen")
    return {
        "segments": segments,
        "columns": {name: title for name, title in COLUMNS.items() if summary[name].is_not_null().any()},
        "leader": max(segments, key=lambda one: (one[worth] or 0) - one["customer_share"]),
        "worth": worth,
        "stability": chosen["stability"][0] if len(chosen) else None,
        "by_amount": model.segment_habits or model.segment_recipe == "counts",
        "panels": [panel for panel in (_heat_map(model), _map(model)) if panel],
    }


def _heat_map(model: Segments) -> Panel | None:
    kinds = {
        "category": model.typical_categories(10_000).rename({"category": "name"}).with_columns(key="name"),
        "motivation": model.typical_motivations(10_000).rename({"motivation": "key"}),
    }
    kind, table = next(((kind, table) for kind, table in kinds.items() if table["key"].n_unique() > 1), ("", None))
    if table is None:
        return None
    shown = table.sort("rank", "segment")["key"].unique(maintain_order=True).head(ROWS)
    table, k = table.filter(pl.col("key").is_in(shown.implode())).sort("key", "segment"), len(model.names)
    lift, share = (table[name].to_numpy().reshape(-1, k) for name in ("lift", "share"))
    order = np.lexsort((-lift.max(1), lift.argmax(1)))
    lift, share, rows = lift[order], share[order], [calm(name) for name in table["name"].gather(order * k)]
    trace = {
        "z": np.log2(lift.clip(1 / 64)).round(2).tolist(),
        "text": [
            [f"{percent(part)} of its purchases, {times(ratio)} the usual" for part, ratio in zip(*row, strict=True)]
            for row in zip(share, lift, strict=True)
        ],
        "hovertemplate": "%{customdata[1]}<br>%{customdata[0]}<br>%{text}<extra></extra>",
        "xgap": 2,
        "ygap": 2,
    }
    xaxis = {"tickvals": list(range(k)), "ticktext": [str(one + 1) for one in range(k)], "tickangle": 0}
    figure = charts.heat_map(trace, rows, 1.585, {-1: "half", 0: "usual", 1: "double"}, xaxis)
    names = {"rows": list(map(charts.plain, rows)), "columns": list(map(charts.plain, model.names))}
    row, column = np.unravel_index(np.argmax(share * np.log(lift.clip(1))), lift.shape)
    return Panel(
        "tastes",
        f"Segment by {kind}",
        f"“{rows[row]}” takes {roughly(share[row, column])} of segment {column + 1}’s purchases, "
        f"{times(lift[row, column])} the usual share",
        "The rows are those that set a segment apart most, and the columns are the segments, by number. Orange is a "
        "larger share of the segment’s purchases than of everyone’s.",
        figure | {"names": names, "cells_width": 18 * k},
    )


def _map(model: Segments) -> Panel | None:
    points = model.map()
    if points.is_empty():
        return None
    flat, deep = [], []
    for (number,), own in points.sort("segment", "x").group_by("segment", maintain_order=True):
        x, y, x3, y3, z3 = (own[axis].cast(pl.Float64).round(2).to_list() for axis in ("x", "y", "x3", "y3", "z3"))
        name, (turn, hue) = f"{number} · {model.names[number - 1]}", divmod(number - 1, len(HUES))
        marker = {"color": HUES[hue], "symbol": SYMBOLS[turn % len(SYMBOLS)], "opacity": 0.85}
        trace = {"mode": "markers", "name": charts.labels([name], 38)[0], "hovertext": charts.plain(name)}
        trace["hovertemplate"] = "%{hovertext}<extra></extra>"
        flat.append(trace | {"type": "scatter", "x": x, "y": y, "marker": marker | {"size": 7}})
        deep.append(trace | {"type": "scatter3d", "x": x3, "y": y3, "z": z3, "marker": marker | {"size": 3.5}})
    buttons = [
        {"label": label, "method": "restyle", "args": [{"visible": [is_flat] * len(flat) + [not is_flat] * len(flat)}]}
        for label, is_flat in (("2D", True), ("3D", False))
    ]
    hidden, walls = {"visible": False, "fixedrange": True}, {"showticklabels": False, "title": {"text": ""}}
    figure = charts.figure(
        [*flat, *(trace | {"visible": False} for trace in deep)],
        630,
        xaxis=hidden,
        yaxis=hidden,
        scene=dict.fromkeys(("xaxis", "yaxis", "zaxis"), walls | {"showspikes": False}) | {"dragmode": "orbit"},
        updatemenus=[{"type": "buttons", "direction": "right", "x": 0, "xanchor": "left", "buttons": buttons}],
        legend={"orientation": "h", "y": 0, "yanchor": "top", "itemsizing": "constant", "font": {"color": charts.INK}},
        hovermode="closest",
    )
    return Panel(
        "map",
        "The map of customers",
        f"{counted(len(points), 'customer')}, each beside those who buy alike",
        "A random sample, laid out by t-SNE: closeness has a meaning, and the axes have none. Click a name to hide its "
        "segment, and drag the 3D view to turn it.",
        figure,
    )
