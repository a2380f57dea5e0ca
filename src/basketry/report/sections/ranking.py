"""All the motivations at a glance, by their share of purchases."""

from typing import Any

from basketry.report.profiles import profiles
from basketry.shop.shop import Shop

TITLE = None


def context(shop: Shop) -> dict[str, Any] | None:
    motivations = profiles(shop)
    return {"motivations": motivations} if len(motivations) > 1 else None
