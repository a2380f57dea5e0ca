"""The list of products, and one product's page."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, get_args

import numpy as np
import polars as pl
from starlette.datastructures import QueryParams

from basketry.campaigns.flyer import USUAL_DAYS
from basketry.campaigns.settings import Buyers
from basketry.data.clock import DAY
from basketry.data.lists import Filters, Lists
from basketry.data.rhythm import LENGTHS
from basketry.errors import BasketryError, UnknownProduct
from basketry.report import plots
from basketry.report.panels import FEW, Panel
from basketry.report.wording import Periods, calm, counted, percent
from basketry.shop.needs import CUSTOMERS, ORDER, Need
from basketry.shop.parts import GAPS
from basketry.shop.shop import Shop
from basketry.web.edition import Edition
from basketry.web.pages.frame import Listing, aisles, described, listing, whole

FOUND, RELATED = 24, 8
TOGETHER = {"cart": "Likeliest", "llr": "Surest link", "lift": "Highest lift"}


def products(edition: Edition, asked: QueryParams) -> dict[str, Any]:
    query, aisle = asked.get("q", ""), asked.get("aisle") or None
    found = find(edition, query, FOUND, aisle, in_stock=False)
    return {"q": query, "aisle": aisle, "aisles": aisles(edition), "found": found, "sizes": edition.sizes}


def find(
    edition: Edition, query: str, k: int, aisle: str | None, *, in_stock: bool, customer: str | None = None
) -> Listing:
    """Search as you type, or the best sellers. A shop without the search part is looked through by plain words."""
    shop = edition.shop
    if query.strip() and "search" in shop.parts:
        options: dict[str, Any] = {"category": aisle, "in_stock": in_stock, "customer": customer}
        return listing(shop, lambda: shop.search(query, k, prefix=not query.endswith(" "), **options))

    def best() -> pl.DataFrame:
        lists, order, words = edition.kept(_ranked)
        marks = lists.eligible(Filters.of(aisle, None, in_stock))
        for word in query.lower().split()[:10]:
            marks &= words.str.contains(word, literal=True).to_numpy()
        return shop.data.products[order[marks[order]][:k], :1]

    return listing(shop, best)


def _ranked(shop: Shop) -> tuple[Lists, np.ndarray, pl.Series]:
    data = shop.data
    words = (data.products["name"] + " " + data.products["product"]).str.to_lowercase()
    return Lists(data), np.argsort(-data.baskets_per_product, kind="stable"), words


def product(edition: Edition, asked: QueryParams) -> dict[str, Any]:
    shop, which = edition.shop, asked.get("id", "")
    code = int(shop.data.product_ids.codes([which])[0])
    if code < 0:
        raise UnknownProduct(f"There is no product with the id {which[:100]!r}: find it in the list of products.")
    one = shop.data.products.row(code, named=True) | described(shop, pl.DataFrame({"product": [which]}))[0]
    by = asked["by"] if asked.get("by") in TOGETHER else "cart"
    buyers = asked["buyers"] if asked.get("buyers") in get_args(Buyers) else "both"
    names = shop.segments.names if "segments" in shop.parts else []
    segment = whole(asked.get("segment"), 0, len(names))

    def related(by: Any, **more: Any) -> Listing:
        if by == "similar" and "affinity" not in shop.parts and "search" in shop.parts:  # Its name finds its like.
            found = listing(shop, lambda: shop.search(one["own_name"].replace('"', " "), RELATED, exclude=which))
        else:
            found = listing(shop, lambda: shop.related(which, by, RELATED, **more))
        return replace(found, rows=[_beside(one, row) for row in found.rows])

    within = {"segment": names[segment - 1]} if segment else {}
    return {
        "one": one,
        "sales": edition.kept(_sales, code),
        "has_sales": shop.data.n_baskets > 0,
        "by": by,
        "ways": TOGETHER,
        "segment": segment,
        "segments": names,
        "together": related(by, **within),
        "afterwards": _lacking(shop, CUSTOMERS, ORDER) or related("next", **within),
        "similar": related("similar"),
        "buyers": buyers,
        "audience": _lacking(shop, CUSTOMERS, GAPS) or edition.kept(_audience, which, buyers),
        "days": USUAL_DAYS,
    }


def _beside(one: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    """On a product's own page, reasons need not repeat its name."""
    reason = row["reason"]
    for name in one["own_name"], one["name"]:
        reason = reason.replace(f"with {name},", "with it,").replace(f"of buyers of {name},", "of its buyers,")
        reason = reason.replace(f"buyers of {name},", "buyers of it,").removeprefix(f"like {name}: ")
    return (
        row | {"reason": reason} | ({"name": f"{one['name']} ({row['product']})"} if row["name"] == one["name"] else {})
    )


def _lacking(shop: Shop, *needs: Need) -> Listing | None:
    lacks = [need.lack for need in needs if not need.is_met(shop.data)]
    return Listing([], f"These sales cannot tell, since {lacks[0]}.") if lacks else None


def _audience(shop: Shop, which: str, buyers: Buyers) -> Listing:
    try:
        return Listing(
            shop.audience(which, RELATED, buyers=buyers, control=0).table["customer", "score", "reason"].to_dicts()
        )
    except BasketryError as error:
        return Listing([], str(error))


def _sales(shop: Shop, code: int) -> dict[str, Any] | None:
    data, parts = shop.data, []
    if not (baskets := int(data.baskets_per_product[code])):
        return None
    for shard in data.shards:
        lines = np.flatnonzero(shard.product == code)
        basket = shard.basket_start.searchsorted(lines, "right") - 1
        owner = shard.customer[shard.customer_start.searchsorted(basket, "right") - 1]
        parts.append((owner, shard.time[basket], shard.amount[lines]))
    owner, time, amount = map(np.concatenate, zip(*parts, strict=True))
    times = np.unique(owner[owner >= 0], return_counts=True)[1]
    return {
        "share": baskets / data.n_baskets,
        "place": int((data.baskets_per_product > baskets).sum()) + 1,
        "buyers": len(times),
        "returning": float((times > 1).mean()) if len(times) else None,
        "amount": float(np.nansum(amount, dtype=float)),
        "course": _course(shop, time) if data.clock.has_dates and baskets >= FEW else None,
    }


def _course(shop: Shop, time: np.ndarray) -> Panel | None:
    glance = shop.data.glance()
    own = pl.Series("period", time // DAY).cast(pl.Int32).cast(pl.Date).dt.truncate(LENGTHS[glance.unit])
    table = glance.sales().filter("complete").join(own.value_counts(), "period", "left", maintain_order="left")
    rows, periods = table.with_columns(pl.col("count").fill_null(0)).to_dicts(), Periods(glance.unit)
    if len(rows) < 2 or not (peak := max(rows, key=lambda row: row["count"]))["count"]:
        return None
    notes = [
        f"{calm(periods.label(row['period']))}: {counted(row['count'], 'basket')}, "
        f"{percent(row['count'] / max(row['baskets'], 1))} of all"
        for row in rows
    ]
    xaxis = {"type": "date", "tickformat": "%-d %b" if glance.unit == "day" else "%b %Y", "nticks": 8}
    places, values = [row["period"].isoformat() for row in rows], [row["count"] for row in rows]
    figure = plots.columns(places, values, notes, [row is peak for row in rows], xaxis, ",")
    headline = f"It sold most {periods.during(peak['period'])}, in {counted(peak['count'], 'basket')}"
    note = f"Each bar is the baskets of a {glance.unit} that hold it."
    return Panel("sales", "Sales over time", headline, note, figure | {"narrow": {"xaxis": {"nticks": 4}}})
