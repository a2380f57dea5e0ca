"""What the report rests on: the rows read and left out, and how the fit went."""

from typing import Any

from basketry.shop.shop import Shop

TITLE = "About"


def context(shop: Shop) -> dict[str, Any]:
    return {"audit": shop.data.audit, "model": shop.motivations if "motivations" in shop.parts else None}
