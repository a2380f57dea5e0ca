"""A small network as a figure in the form of `basketry.report.charts`. Nodes sit on a grid, so no labels overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from textwrap import wrap

import numpy as np

from basketry.report.charts import BRAND, INK, WARM, Figure, figure, plain

COLUMNS, ROW_HEIGHT, COLUMN_WIDTH = 7, 84, 135
LABEL_WIDTH = 21
COLOURS = [BRAND, WARM, "#3a6f94", "#c99a1c", "#7d5a9b", "#5d8a3a", "#b8476b", "#5b6970"]
STARTS = 20


@dataclass(frozen=True)
class Node:
    label: str
    size: float
    group: int
    note: str


@dataclass(frozen=True)
class Link:
    ends: tuple[int, int]
    weight: float
    """From 0 to 1."""
    note: str


def network(nodes: Sequence[Node], links: Sequence[Link]) -> Figure:
    """Nodes coloured by group, with an area that grows with their size, and links as thick as their weight."""
    columns = min(COLUMNS, ceil(len(nodes) ** 0.5) + 1)
    rows = ceil(1.15 * len(nodes) / columns)
    row, column = np.divmod(np.arange(rows * columns), columns)
    places = _arrange(np.column_stack([column + row % 2 / 2, row]), links)[: len(nodes)]
    groups = list(dict.fromkeys(node.group for node in nodes))
    colours = [COLOURS[groups.index(node.group) % len(COLOURS)] for node in nodes]
    largest = max(node.size for node in nodes)

    def points(at: np.ndarray, notes: Sequence[str] = ()) -> dict:
        hover = {"hovertext": list(map(plain, notes)), "hovertemplate": "%{hovertext}<extra></extra>"}
        return {"type": "scatter", "x": at[:, 0].tolist(), "y": at[:, 1].tolist()} | (
            hover if notes else {"hoverinfo": "skip"}
        )

    lines = [
        points(places[list(link.ends)])
        | {"mode": "lines", "opacity": 0.3, "line": {"color": colours[link.ends[0]], "width": 1 + 6 * link.weight}}
        for link in links
    ]
    middles = points(np.array([places[list(link.ends)].mean(0) for link in links]), [link.note for link in links])
    dots = points(places, [node.note for node in nodes]) | {
        "mode": "markers+text",
        "text": ["<br>".join(map(plain, _wrapped(node.label))) for node in nodes],
        "textposition": "bottom center",
        "textfont": {"color": INK, "size": 11, "shadow": "0 0 3px #fff, 0 0 3px #fff, 0 0 3px #fff"},
        "marker": {
            "color": colours,
            "opacity": 1,
            "size": [round(8 + 18 * (node.size / largest) ** 0.5) for node in nodes],
            "line": {"color": "#fff", "width": 1.5},
        },
    }
    hidden, (low, high) = {"visible": False, "fixedrange": True}, (places.min(0).tolist(), places.max(0).tolist())
    chart = figure(
        [*lines, middles | {"mode": "markers", "marker": {"opacity": 0, "size": 14}}, dots],
        round(ROW_HEIGHT * (high[1] - low[1] + 1)) + 16,
        xaxis=hidden | {"range": [low[0] - 0.55, high[0] + 0.55]},
        yaxis=hidden | {"range": [high[1] + 0.7, low[1] - 0.3]},
        showlegend=False,
        hovermode="closest",
    )
    return chart | {"cells_width": max(round(COLUMN_WIDTH * (high[0] - low[0] + 1.1)) - 260, 0)}


def _wrapped(label: str) -> list[str]:
    """Two lines at most. A long name loses its middle, since its end often tells it from its neighbours."""
    lines = wrap(label, LABEL_WIDTH)
    return lines if len(lines) <= 2 else [lines[0] + "…", wrap(label[::-1], LABEL_WIDTH)[0][::-1]]


def _arrange(cells: np.ndarray, links: Sequence[Link]) -> np.ndarray:
    """A cell for each node, so that links are short: from several starts, make the best swap until none helps."""
    linked = np.zeros((len(cells), len(cells)))
    for link in links:
        linked[link.ends] = linked[link.ends[::-1]] = 1
    distance = np.linalg.norm((cells[:, None] - cells) * [1, 0.75], axis=2) ** 1.5
    random, results = np.random.default_rng(0), []
    for _ in range(STARTS):
        order = random.permutation(len(cells))
        while True:
            apart = distance[np.ix_(order, order)]
            moved = linked @ apart
            change = moved - np.diag(moved)[:, None] + linked * apart
            one, other = np.unravel_index(np.argmin(change + change.T), change.shape)
            if change[one, other] + change[other, one] > -1e-9:
                break
            order[[one, other]] = order[[other, one]]
        results.append((round(np.trace(moved), 6), order.tolist()))
    return cells[min(results)[1]]
