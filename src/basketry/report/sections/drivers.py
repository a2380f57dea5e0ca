"""What moves each motivation: the strongest clear effects in words, and a map of them all."""

import re
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import polars as pl

from basketry.report import charts
from basketry.report.profiles import profiles, strongest
from basketry.report.wording import condition, signed, title
from basketry.shop.shop import Shop

TITLE = "Drivers"
FINDINGS = 8
ROWS = 30
COLUMN_WIDTH = 9
TICK_LENGTH = 22
DAY_PARTS = ("morning", "afternoon", "evening")
FADE = 0.15
"""What is left of the colour of an effect that may be chance."""


def context(shop: Shop) -> dict[str, Any] | None:
    motivations = profiles(shop)
    if len(motivations) < 2:
        return None
    effects = pl.concat([one.effects for one in motivations])
    scopes = [_scope(scope, rows) for scope in ("trip", "customer") if len(rows := effects.filter(scope=scope))]
    return {"scopes": scopes, "total": len(motivations)} if scopes else None


def _scope(scope: str, effects: pl.DataFrame) -> dict[str, Any]:
    hidden = pl.col("effect").is_null().all().over("covariate")
    tangled = [title(name) for name in effects.filter(hidden)["covariate"].unique(maintain_order=True)]
    effects = effects.filter(~hidden)
    clear = strongest(effects)
    # One finding for each motivation, and a covariate's later findings count for less, so that others get a turn.
    findings = clear.unique("motivation", keep="first", maintain_order=True)
    worth = pl.col("strength") / (2 + pl.int_range(pl.len()).over("covariate"))
    findings = (
        findings.sort(worth, descending=True, maintain_order=True).head(FINDINGS).sort("strength", descending=True)
    )
    shown = pl.concat([clear, effects])["motivation"].unique(maintain_order=True).head(ROWS)
    figure = _map(effects.filter(pl.col("motivation").is_in(shown.to_list()))) if len(clear) else None
    return {"name": scope, "findings": findings.to_dicts(), "figure": figure, "shown": len(shown), "tangled": tangled}


def _map(effects: pl.DataFrame) -> charts.Figure:
    rows = [rows.to_dicts() for rows in effects.partition_by("motivation")]
    columns = _columns(rows[0])
    places = [place for place, (_, cell) in enumerate(columns) if cell]
    reach = float(f"{effects.filter('clear')['effect'].abs().quantile(0.95) or 1:.1g}")

    def spread(values: list[Any]) -> list[Any]:
        return list(map(dict(zip(places, values, strict=True)).get, range(len(columns))))

    trace = {
        "z": [spread([_colour(cell, reach) for cell in row]) for row in rows],
        "text": [spread([_note(cell) for cell in row]) for row in rows],
        "hovertemplate": "%{customdata[0]}<br>%{customdata[1]}<br>%{text}<extra></extra>",
        "hoverongaps": False,
        "xgap": 1,
        "ygap": 2,
    }
    ticks = [tick for tick, _ in columns]
    names = [row[0]["name"] for row in rows]
    figure = charts.heat_map(
        trace,
        names,
        reach,
        charts.signed_key(reach, "points of share"),
        {"tickvals": list(range(len(ticks))), "ticktext": ticks, "tickangle": -90, "tickfont": {"size": 11}},
        head_height=100,
    )
    figure["narrow"]["xaxis"] = {"tickfont": {"size": 9}}
    conditions = [charts.plain(condition(cell)) if cell else "" for _, cell in columns]
    return figure | {
        "names": {"rows": list(map(charts.plain, names)), "columns": conditions},
        "cells_width": COLUMN_WIDTH * len(columns),
    }


def _columns(cells: list[dict[str, Any]]) -> list[tuple[str, dict[str, Any] | None]]:
    """Each column's label and effect. An empty column heads each covariate's levels, and carries its name."""
    columns: list[tuple[str, dict[str, Any] | None]] = []
    for covariate, group in groupby(cells, itemgetter("covariate")):
        heading = f"<b>{charts.labels([title(covariate)], TICK_LENGTH)[0]}</b>"
        levels = sorted(group, key=_natural)
        if levels[0]["level"] is None:
            columns += [("", None), (heading, levels.pop(0))]
        else:
            columns.append((heading, None))
        columns += zip(charts.labels([cell["level"] for cell in levels], TICK_LENGTH), levels, strict=True)
    return columns


def _natural(cell: dict[str, Any]) -> float:
    """Bands such as "Under 15K", "35-49K" and "100-124K" by their numbers; other levels stay as they came."""
    if cell["level"] is None:
        return -inf
    if cell["level"] in DAY_PARTS:
        return DAY_PARTS.index(cell["level"])
    number = re.search(r"\d[\d,]*", cell["level"])
    below = re.match(r"(?i)under|less|below|up to|<", cell["level"])
    return float(number[0].replace(",", "")) - 0.5 * bool(below) if number else inf


def _colour(cell: dict[str, Any], reach: float) -> float | None:
    if cell["effect"] is None:
        return None
    return round(min(max(cell["effect"], -reach), reach) * (1 if cell["clear"] else FADE), 4)


def _note(cell: dict[str, Any]) -> str:
    if cell["effect"] is None or cell["low"] is None:
        return "Cannot be told apart from another covariate"
    interval = f"{signed(cell['low'])} to {signed(cell['high'])}"
    return f"{signed(cell['effect'])} points ({interval}){'' if cell['clear'] else ', not clear'}"
