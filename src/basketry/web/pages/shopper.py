"""The shop as a shopper meets it. The cart and the ratings are in the address, and the server keeps nothing."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from starlette.datastructures import QueryParams

from basketry.shop.shop import Shop
from basketry.web.edition import Edition
from basketry.web.pages.frame import Listing, aisles, described, listing, whole
from basketry.web.pages.products import find

FOUND, SUGGESTED, SAMPLED, STARS = 9, 8, 6, 5
LARGEST_CART, MOST_RATINGS, MOST_ROUNDS = 100, 100, 20
RATE = "rate."


def shopper(edition: Edition, asked: QueryParams) -> dict[str, Any]:
    shop, query, aisle = edition.shop, asked.get("q", ""), asked.get("aisle") or None
    who = asked.get("customer", "").strip() or None
    cart = [] if "empty" in asked else _known(shop, asked.getlist("cart") + asked.getlist("add"))
    cart = [one for one in cart if one not in asked.getlist("remove")][:LARGEST_CART]
    return {
        "q": query,
        "aisle": aisle,
        "aisles": aisles(edition),
        "sizes": edition.sizes,
        "customer": who,
        "is_stranger": who is not None and shop.data.customer_ids.codes([who])[0] < 0,
        "found": find(edition, query, FOUND, aisle, in_stock=True, customer=who),
        "in_cart": cart,
        "is_full": len(cart) == LARGEST_CART,
        "cart": _rows(shop, cart),
        "suggested": listing(shop, lambda: shop.related(cart, k=SUGGESTED, customer=who)) if cart else None,
        "visitor": _visitor(shop, asked, cart),
    }


def _known(shop: Shop, ids: list[str]) -> list[str]:
    ids = list(dict.fromkeys(ids))
    return [one for one, code in zip(ids, shop.data.product_ids.codes(ids), strict=True) if code >= 0]


def _rows(shop: Shop, ids: list[str]) -> list[dict[str, Any]]:
    return described(shop, pl.DataFrame({"product": ids}, {"product": pl.String}))


def _visitor(shop: Shop, asked: QueryParams, cart: list[str]) -> dict[str, Any]:
    """A few products to rate, and what the ratings so far lead to."""
    source, target = asked.get("from") or None, asked.get("for") or None
    given = {} if "forget" in asked else {name[len(RATE) :]: text for name, text in asked.items() if name[:5] == RATE}
    stars = {one: max(whole(given[one], 1, STARS), 1) for one in _known(shop, list(given))[:MOST_RATINGS]}
    turn = 0 if "forget" in asked else whole(asked.get("round"), 0, MOST_ROUNDS) + ("more" in asked)

    def sample() -> pl.DataFrame:
        table = shop.ratings.sample(SAMPLED * (turn % MOST_ROUNDS + 1), category=source)
        return table.tail(SAMPLED)

    def liked() -> pl.DataFrame:
        levels = np.linspace(*shop.ratings.scale, STARS).tolist()
        ratings = {one: levels[number - 1] for one, number in stars.items()}
        return shop.recommend(shelf="discover", k=SAMPLED + 1, ratings=ratings, category=target, exclude=cart)

    offered = listing(shop, sample)
    shown = {row["product"] for row in offered.rows}
    return {
        "from": source,
        "for": target,
        "round": turn % MOST_ROUNDS,
        "offered": offered,
        "stars": stars,
        "earlier": _rows(shop, [one for one in stars if one not in shown]),
        "liked": listing(shop, liked) if stars else Listing([]),
        "is_possible": "discovery" in shop.parts,
    }
