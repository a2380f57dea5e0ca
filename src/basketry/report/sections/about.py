"""How the motivations were found, and how the fit went."""

from typing import Any

from basketry.shop.shop import Shop

TITLE = None
TREATMENTS = {
    "modelled": "Products modelled one by one",
    "pooled": "Rare products, pooled by category",
    "set_aside": "Rare products, set aside",
    "not_merchandise": "Postage, fees and the like, set aside",
}


def context(shop: Shop) -> dict[str, Any] | None:
    return {"model": shop.motivations, "treatments": TREATMENTS} if "motivations" in shop.parts else None
