"""The list of customers, and one customer's page."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from starlette.datastructures import QueryParams

from basketry.data.clock import DAY, Clock
from basketry.data.shard import Shard
from basketry.errors import BasketryError
from basketry.report.sections.journeys import journey
from basketry.report.wording import day, title
from basketry.shop.shop import Shop
from basketry.shop.wish import USUAL_K
from basketry.web.edition import Edition
from basketry.web.pages.frame import aisles, described, listing, paged, whole

ORDERS = {"orders": "Most orders", "spend": "Highest spend", "last": "Latest order", "customer": "Id"}
ORDERS_PER_PAGE, MOST_LINES, TYPICAL = 10, 300, 6


def customers(edition: Edition, asked: QueryParams) -> dict[str, Any]:
    shop, table = edition.shop, edition.kept(_roll)
    query, names = asked.get("q", "").strip(), shop.segments.names if "segments" in shop.parts else []
    orders = {name: label for name, label in ORDERS.items() if table[name].count()}
    order = asked["sort"] if asked.get("sort") in orders else "orders"
    if segment := whole(asked.get("segment"), 0, len(names)):
        table = table.filter(segment=segment)
    if query:
        table = table.filter(pl.col("words").str.contains(query.lower(), literal=True))
    is_named = pl.col("customer") == query
    table = table.sort(is_named, order, descending=[True, order != "customer"], nulls_last=True, maintain_order=True)
    page = paged(len(table), asked.get("page"))
    return {
        "total": len(shop.data.customers),
        "rows": table[page["start"] : page["stop"]].to_dicts(),
        "page": page,
        "q": query,
        "segment": segment,
        "segments": names,
        "sort": order,
        "orders": orders,
    }


def _roll(shop: Shop) -> pl.DataFrame:
    """Row i is of the customer with code i. `words` is what they can be found by."""
    data = shop.data
    orders, purchases, spend, last = np.zeros((4, len(data.customers) + 1))
    for shard in (shard for shard in data.shards if shard.n_baskets):
        lines = shard.basket_start[shard.customer_start]
        amount = np.nan_to_num(shard.amount) * data.products["merchandise"].to_numpy()[shard.product]
        orders[shard.customer], purchases[shard.customer] = np.diff(shard.customer_start), np.diff(lines)
        spend[shard.customer] = np.add.reduceat(amount, lines[:-1], dtype=float)
        last[shard.customer] = shard.time[shard.customer_start[1:] - 1] // DAY
    texts = [one.name for one in data.customers if one.dtype == pl.String]
    table = data.customers.select(
        "customer",
        words=pl.concat_str(pl.selectors.by_name(texts), separator="\n", ignore_nulls=True).str.to_lowercase(),
        orders=pl.Series(orders[:-1]),
        purchases=pl.Series(purchases[:-1]),
        spend=pl.when(bool(spend[:-1].any())).then(pl.Series(spend[:-1])),
        last=pl.when(pl.Series(orders[:-1] > 0) & data.clock.has_dates).then(pl.Series(last[:-1]).cast(pl.Int32)),
    ).with_columns(pl.col("last").cast(pl.Date))
    standing = "segment", "segment_name", "usual_gap", "overdue"
    if "segments" not in shop.parts:
        return table.with_columns(**dict.fromkeys(standing))
    return table.join(shop.segments.members().select("customer", *standing), "customer", "left", maintain_order="left")


def customer(edition: Edition, asked: QueryParams) -> dict[str, Any]:
    shop, data, who = edition.shop, edition.shop.data, asked.get("id", "")
    if not who:
        raise BasketryError("No customer is named: choose one from the list of customers.")
    codes, aisle = data.customer_ids.codes([who]), asked.get("aisle") or None
    own = next(data.of_customers(codes), None)
    facts = edition.kept(_roll).row(int(codes[0]), named=True) if own else None
    known = data.customers[int(codes[0]), 1:].to_dicts() if codes[0] >= 0 else []
    tail = whole(asked.get("tail"), -1, 100)

    def shelf(name: Any, **more: Any) -> Any:
        return listing(shop, lambda: shop.recommend(who, name, category=aisle, **more))

    discover = shelf("discover", long_tail=None if tail < 0 else tail / 100)
    for row in discover.rows:
        row["reason"] = row["reason"].removeprefix("new to them: ")
    in_tail = sum(row["is_tail"] for row in discover.rows)
    page = paged(own.n_baskets if own else 0, asked.get("page"), ORDERS_PER_PAGE)
    return {
        "id": who,
        "facts": facts,
        "known": {title(name): value for row in known for name, value in row.items() if value is not None},
        "aisle": aisle,
        "aisles": aisles(edition),
        "again": shelf("buy-again") if own else None,
        "next": shelf("next-basket"),
        "discover": discover,
        "in_tail": in_tail,
        "tail": 100 * in_tail // USUAL_K if tail < 0 else tail,  # At first the slider stands where the list does.
        "trips": edition.kept(_journey, who) if own else None,
        "segment": edition.kept(_segment, facts["segment"]) if facts and facts["segment"] else None,
        "page": page,
        "history": edition.kept(_history, who, page["start"], page["stop"]),
    }


def _journey(shop: Shop, who: str) -> dict[str, Any] | None:
    with suppress(BasketryError):  # No motivations are fitted, or none of their products is modelled.
        if len(shop.motivations.names) > 1:
            return journey(shop.motivations.journey(who))
    return None


def _segment(shop: Shop, number: int) -> dict[str, Any]:
    model = shop.segments
    tables = model.typical_categories(TYPICAL).rename({"category": "name"}), model.typical_products(TYPICAL)
    typical = (table.filter(pl.col("lift") > 1, segment=number).to_dicts() for table in tables)
    return model.summary().row(number - 1, named=True) | {"typical": next(filter(None, typical), [])}


def _history(shop: Shop, who: str, start: int, stop: int) -> list[dict[str, Any]]:
    """Some of a customer's orders, counted from the latest."""
    data = shop.data
    return [
        _order(shop, own, own.n_baskets - 1 - back)
        for own in data.of_customers(data.customer_ids.codes([who]))
        for back in range(start, stop)
    ]


def _order(shop: Shop, own: Shard, basket: int) -> dict[str, Any]:
    data, (first, end) = shop.data, own.basket_start[basket : basket + 2]
    shown = slice(first, min(end, first + MOST_LINES))
    lines = {
        "product": data.products["product"].gather(own.product[shown]),
        "quantity": own.quantity[shown],
        "is_new": ~np.isin(own.product[shown], own.product[:first]) & (basket > 0 and data.clock.has_order),
    }
    return {
        "number": basket + 1,
        "when": _when(data.clock, int(own.time[basket])),
        "size": int(end - first),
        "amount": float(np.nansum(own.amount[first:end], dtype=float)),
        "lines": described(shop, pl.DataFrame(lines)),
    }


def _when(clock: Clock, time: int) -> str | None:
    if clock.has_dates:
        return day(np.datetime64(time // DAY, "D").item())
    return f"Day {time // DAY + 1:,}" if clock.has_gaps else None
