"""What goes together in a basket: the strongest rules, the lift between categories, and a network of products."""

from typing import Any

import numpy as np

from basketry.affinity.rules.highlights import FEWEST, Highlights, LiftMap
from basketry.data.dataset import Dataset
from basketry.report import charts
from basketry.report.network import Link, Node, network
from basketry.report.panels import PLURALS, Panel, has_baskets
from basketry.report.sections.links import similar_together
from basketry.report.wording import calm, counted, roughly, times
from basketry.shop.shop import Shop

TITLE = None
RULES, CATEGORIES, PRODUCTS = 6, 24, 42
KINDS = {"across": "Across categories", "pairs": "Two of a kind", "triples": "When two point to a third"}


def context(shop: Shop) -> dict[str, Any] | None:
    if "affinity" not in shop.parts or not has_baskets(shop.data):
        return None
    return shop.data.in_one_place(_found)()


def _found(data: Dataset) -> dict[str, Any] | None:
    found = Highlights(data)
    lists = {kind: rules for kind in KINDS if (rules := found.rules(kind, RULES))}
    titles = KINDS if "across" in lists else KINDS | {"pairs": "The strongest pairs"}
    panels = [panel for panel in (_network(found), _map(found.lift_map(CATEGORIES))) if panel]
    if not lists and not panels:
        return None
    return {"lists": {titles[kind]: rules for kind, rules in lists.items()}, "least": found.least, "panels": panels}


def _network(found: Highlights) -> Panel | None:
    rules = found.network(PRODUCTS)
    if len(rules) < 3:
        return None
    group = {rule[end]: rule["group"] for rule in rules for end in ("first", "then")}
    place, names = {item: number for number, item in enumerate(group)}, [calm(name) for name in found.items["name"]]
    nodes = [
        Node(names[item], baskets, group[item], f"{names[item]}: {counted(baskets, 'basket')}")
        for item, baskets in zip(group, found.items["baskets"].gather(list(group)), strict=True)
    ]
    links = [
        Link(
            (place[rule["first"]], place[rule["then"]]),
            rule["confidence"],
            f"{names[rule['then']]} is in {roughly(rule['confidence'])} of baskets with {names[rule['first']]}",
        )
        for rule in rules
    ]
    return Panel(
        "network",
        "The product network",
        f"The strongest links join {len(nodes)} products in {counted(len(set(group.values())), 'group')}",
        "A larger dot is in more baskets, and a thicker line is a surer rule. A product keeps its four strongest links "
        "at most, and a group eight products.",
        network(nodes, links),
    )


def _map(found: LiftMap | None) -> Panel | None:
    if found is None:
        return None
    apart = ~np.eye(len(found.names), dtype=bool)
    if not (is_known := apart & (found.counts >= FEWEST)).any():
        return None
    # Large baskets hold more of everything, which lifts every pair: the colours start from the typical one.
    usual = max(float(np.median(found.lifts[is_known])), 1)
    shades = np.log2(np.maximum(found.lifts, 1 / 64) / usual)
    reach = max(float(np.quantile(np.abs(shades[is_known]), 0.98)), 0.25)
    order = similar_together(np.where(apart, shades / reach, 1) / 2)
    cells, names = np.ix_(order, order), [calm(found.names[place]) for place in order]
    trace = {
        "z": np.where(apart, shades.round(2), None)[cells].tolist(),  # type: ignore[call-overload]
        "text": [
            [f"lift {lift:.2f}, in {counted(count, 'basket')}" for lift, count in zip(*row, strict=True)]
            for row in zip(found.lifts[cells], found.counts[cells], strict=True)
        ],
        "hovertemplate": "%{customdata[0]}<br>and %{customdata[1]}<br>%{text}<extra></extra>",
        "hoverongaps": False,
        "xgap": 1,
        "ygap": 1,
    }
    numbers = list(range(len(names)))
    xaxis = {"tickvals": numbers, "ticktext": [str(one + 1) for one in numbers], "tickangle": 0}
    key = {step: times(usual * 2**step) for step in (-reach, 0, reach)}
    figure = charts.heat_map(trace, [f"{one + 1} · {names[one]}" for one in numbers], reach, key, xaxis)
    figure["narrow"]["xaxis"] = {"tickfont": {"size": 7}}
    plain = list(map(charts.plain, names))
    one, other = np.unravel_index(np.argmax(np.where(is_known, found.lifts, 0)), apart.shape)
    first, second, lift = calm(found.names[one]), calm(found.names[other]), found.lifts[one, other]
    return Panel(
        "lifts",
        f"Lift between {PLURALS[found.level]}",
        f"“{first}” and “{second}” meet {times(lift)} as often as by chance"
        if lift >= 1.15
        else f"No two {PLURALS[found.level]} meet much more often than by chance",
        f"The {len(names)} most bought {PLURALS[found.level]}, with similar ones side by side; the columns repeat the "
        f"rows, by number. Orange is above {times(usual)}"
        + (
            ", the typical lift here: large baskets hold more of everything." if usual >= 1.05 else ", which is chance."
        ),
        figure | {"names": {"rows": plain, "columns": plain}, "cells_width": 10 * len(names)},
    )
