"""The opening: the size of the shop, and what stands out."""

from typing import Any

import polars as pl

from basketry.report.panels import has_baskets
from basketry.report.profiles import Profile, profiles
from basketry.shop.shop import Shop

TITLE = None


def context(shop: Shop) -> dict[str, Any]:
    data, motivations = shop.data, profiles(shop)
    return {
        "data": data,
        "summary": data.glance().summary().row(0, named=True),
        "has_baskets": has_baskets(data),
        "dates": pl.from_epoch(pl.Series(data.span), "s").dt.date().to_list() if data.clock.has_dates else None,
        "motivations": motivations,
        "highlights": _highlights(motivations),
    }


def _highlights(motivations: list[Profile]) -> dict[str, Profile]:
    """The motivation that leads in each respect. None is named twice."""
    scores = {
        "largest": lambda one: one.share,
        "peak": lambda one: one.peak_ratio or 0,
        "rising": lambda one: one.shift,
        "fading": lambda one: -one.shift,
    }
    left, chosen = {one.number: one for one in motivations}, {}
    for respect, score in scores.items():
        if left and score(best := max(left.values(), key=score)) > 0:
            chosen[respect] = left.pop(best.number)
    # Without a course over time there is only size to speak of.
    runners = zip(("second", "third"), left.values(), strict=False)
    return chosen | dict(runners) if len(chosen) == 1 else chosen
