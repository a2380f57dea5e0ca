"""What the report rests on: the rows read and left out, and how the fit went."""

from typing import Any

from basketry.shop.shop import Shop

TITLE = None
TREATMENTS = {
    "modelled": "Products modelled one by one",
    "pooled": "Rare products, pooled by category",
    "set_aside": "Rare products, set aside",
    "not_merchandise": "Postage, fees and the like, set aside",
}


def context(shop: Shop) -> dict[str, Any]:
    model = shop.motivations if "motivations" in shop.parts else None
    return {"audit": shop.data.audit, "model": model, "treatments": TREATMENTS}
