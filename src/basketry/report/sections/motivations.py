"""A card for each motivation: its categories, its products, its course and what moves it most."""

from typing import Any

from basketry.report.charts import Sparkline
from basketry.report.profiles import Profile, profiles, strongest
from basketry.shop.shop import Shop

TITLE = "One by one"


def context(shop: Shop) -> dict[str, Any] | None:
    cards = [(one, _line(one), strongest(one.effects).head(1).to_dicts()) for one in profiles(shop)]
    return {"cards": cards} if cards else None


def _line(one: Profile) -> Sparkline | None:
    if len(one.course) < 2:
        return None
    return Sparkline.of(one.course["period"].to_list(), one.course["share"].to_list(), one.course["usual"][0])
