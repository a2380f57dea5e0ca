"""The shop at a glance: what was read and left out, and the plain figures."""

from typing import Any

from basketry.report.panels import panels
from basketry.shop.shop import Shop

TITLE = None
NAMED = 3


def context(shop: Shop) -> dict[str, Any]:
    others = shop.data.glance().not_merchandise()
    return {
        "panels": panels(shop.data),
        "audit": shop.data.audit,
        "others": others.select("purchases", "amount").sum().row(0, named=True),
        "other_names": others["name"].unique(maintain_order=True).head(NAMED).to_list(),
    }
