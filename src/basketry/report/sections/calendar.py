"""When each motivation is strong: a heat map of those that move most."""

from typing import Any

from basketry.report.charts import ratio_map
from basketry.report.profiles import Profile, profiles
from basketry.report.wording import percent
from basketry.shop.shop import Shop

TITLE = "Over time"
ROWS = 30


def context(shop: Shop) -> dict[str, Any] | None:
    motivations = profiles(shop)
    if len(motivations) < 2 or len(motivations[0].course) < 2:
        return None
    shown = sorted(motivations, key=lambda one: (-(one.peak_ratio or 0), one.number))[:ROWS]
    shown.sort(key=lambda one: (one.peak is None, one.peak or 0, one.number))
    figure = ratio_map(
        [one.name for one in shown],
        shown[0].course["period"].to_list(),
        [one.course["ratio"].to_list() for one in shown],
        [_notes(one) for one in shown],
    )
    return {"figure": figure, "unit": shown[0].periods.unit, "shown": len(shown), "total": len(motivations)}


def _notes(one: Profile) -> list[str]:
    return [
        f"{one.name}: {percent(share)} of purchases {one.periods.during(period)}; usually {percent(usual)}"
        for period, share, usual in one.course.select("period", "share", "usual").iter_rows()
    ]
