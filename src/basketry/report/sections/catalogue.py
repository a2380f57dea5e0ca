"""The opening of a shop that has a catalogue and no sales."""

from typing import Any

from basketry.data.dataset import KIND
from basketry.shop.shop import Shop

TITLE = None
SHOWN = 10


def context(shop: Shop) -> dict[str, Any]:
    goods = shop.data.products.filter("merchandise")
    shelves = goods.select(label=KIND).drop_nulls().group_by("label").len()
    largest = shelves.sort("len", "label", descending=[True, False]).head(SHOWN).rows()
    return {
        "audit": shop.data.audit,
        "counts": {
            "Products": len(goods),
            "Categories": len(shelves),
            "Brands": goods["brand"].drop_nulls().n_unique(),
            "Out of stock": len(goods) - goods["in_stock"].sum(),
            "Not merchandise": len(shop.data.products) - len(goods),
        },
        "rows": [{"label": label, "value": f"{size:,}", "share": size, "detail": None} for label, size in largest],
    }
