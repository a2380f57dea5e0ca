"""The dashboard: the report's own sections, a chapter to a tab."""

from __future__ import annotations

from typing import Any

from basketry.errors import BasketryError
from basketry.report.page import CHAPTERS, render_section
from basketry.shop.shop import Shop
from basketry.web.edition import Edition

TABS = {title.lower(): title for title in CHAPTERS}
TABS = {"": TABS.pop(next(iter(TABS))), **TABS}
"""Address → chapter."""
NEEDS = {"segments": "segments", "together": "affinity", "predictions": "reorder"}


def dashboard(edition: Edition, tab: str) -> dict[str, Any]:
    shop = edition.shop
    has_sales = shop.data.n_baskets > 0
    sections = edition.kept(_sections, tab if has_sales else None)
    return {"tab": tab, "tabs": TABS if has_sales else {}, "sections": sections, "why": sections or _why(shop, tab)}


def _sections(shop: Shop, tab: str | None) -> list[dict[str, str]]:
    names = ("catalogue",) if tab is None else ("overview",) * (not tab) + CHAPTERS[TABS[tab]]
    return [section for name in names if (section := render_section(name, shop, served=True))]


def _why(shop: Shop, tab: str) -> str:
    try:
        shop.part(NEEDS.get(tab, "motivations"))
    except BasketryError as error:
        return str(error)
    return "These sales are too few, or too much alike, for a finding of this kind."
