"""Every ranked list of products, and a small shop whose ids invite mistakes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import get_args

import polars as pl

from basketry.shop.kinds import RelatedBy, Shelf
from tests.contract.models import ALONE, methods, outcome
from tests.habits import PRODUCTS, START, habit_sales

# Numbers that are other ones' positions, that differ only in spelling, or that a careless format would change.
ODD = ["7", "007", "0", "-1", "1e3", "7.50", "9007199254740993", "True", "é ß 茶", "=1+1", 'a,"b"', "<i>"]
CUSTOMER_IDS = ODD + [str(250 - n) for n in range(len(ODD), 130)]
PRODUCT_IDS = ODD + [str(120 - n) for n in range(len(ODD), PRODUCTS)]
SOLD_OUT, POSTAGE = PRODUCT_IDS[40], "POST"


def sales():
    lines = habit_sales(len(CUSTOMER_IDS), 12)[0].filter(pl.col("time") < START + timedelta(days=70))
    lines = lines.with_columns(
        customer=pl.col("customer").str.slice(1).cast(pl.Int64).replace_strict(dict(enumerate(CUSTOMER_IDS))),
        product=pl.col("product").cast(pl.Int64).replace_strict(dict(enumerate(PRODUCT_IDS))),
    ).with_columns(name="Thing " + pl.col("product"))
    postage = lines.unique("basket", maintain_order=True)
    postage = postage.with_columns(product=pl.lit(POSTAGE), name=pl.lit("POSTAGE"), category=None)
    return pl.concat([lines, postage]).with_columns(in_stock=pl.col("product") != SOLD_OUT)


@dataclass(frozen=True)
class Listing:
    ask: Callable
    """From the shop, the models that stand alone, a customer and a product, and `k` and the filters, to one list."""
    holds: str = "all"
    """Which of the products on sale: "all", those "bought" by the customer, those "new" to them, or the "others"."""
    is_personal: bool = True


def _shelf(shelf, holds):
    return Listing(lambda shop, alone, who, what, **more: shop.recommend(who, shelf, **more), holds)


def _related(by):
    return Listing(lambda shop, alone, who, what, **more: shop.related(what, by, **more), "others", False)


def _alone(name):
    return Listing(lambda shop, alone, who, what, **more: alone[name].recommend(who, **more), "new")


HOLDS = {"buy-again": "bought", "discover": "new"}
LISTS = {
    **{shelf: _shelf(shelf, HOLDS.get(shelf, "all")) for shelf in get_args(Shelf)},
    **{f"related by {by}": _related(by) for by in get_args(RelatedBy)},
    **{name: _alone(name) for name, kind in ALONE.items() if "recommend" in methods(kind)},
    "a customer's cart": Listing(lambda shop, _, who, what, **more: shop.related(what, customer=who, **more), "others"),
    "search": Listing(lambda shop, _, who, what, **more: shop.search("thing", customer=who, **more)),
    "a visitor's shelf": Listing(
        lambda shop, _, who, what, **more: shop.recommend(shelf="discover", ratings={what: 5}, **more), "others", False
    ),
    "recommend_for": Listing(
        lambda shop, _, who, what, **more: shop.ratings.recommend_for({what: 5}, **more), "others", False
    ),
}
COVERED = {"recommend", "recommend_for", "related", "search"}
"""The methods that `LISTS` calls."""


def every_list(shop, alone, who="7", what="007"):
    names = [name for name in LISTS if name not in ALONE or name in alone]
    return {name: outcome(LISTS[name].ask, shop, alone, who, what, k=10) for name in names}
