"""The JSON API. A list is the rows that Python and the command line give for the same question."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any

import polars as pl
from fastapi import FastAPI, Query, Response

from basketry import __version__
from basketry.data.clock import EPOCH
from basketry.errors import BasketryError
from basketry.shop.shop import Shop
from basketry.shop.wish import USUAL_K
from basketry.web import schema
from basketry.web.direct import Direct
from basketry.web.edition import Edition
from basketry.web.live import LiveShop
from basketry.web.settings import MAX_K, MAX_ROWS
from basketry.web.work import aside, quietly

REFUSALS = {
    400: "The Host header is not one of this server's. Or, in plain text: the address is over 64 kB.",
    401: "The token is missing or wrong.",
    403: "The caller is a page of another site, or came through a proxy to a server without a token.",
    404: "The shop has no such product.",
    413: "The body is too large.",
    422: "A parameter is wrong, or the shop lacks the part that would answer.",
}
FEW = 50
"""With no more products than this, an answer takes a millisecond or two: less than it would lose on a thread."""
FARTHEST = 10**11


def add_api(app: FastAPI, live: LiveShop) -> None:
    def route(method: str, name: str, rows: Any) -> Callable[..., Any]:
        refusals: Any = {status: {"model": schema.Refusal, "description": why} for status, why in REFUSALS.items()}
        refusals[400]["content"] = {"text/plain": {}}
        options = {"methods": [method], "response_model": rows, "responses": refusals, "route_class_override": Direct}
        return partial(app.router.add_api_route, f"/api/{name}", **options)

    @route("GET", "recommend", list[schema.Recommended])
    async def recommend(asked: Annotated[schema.Recommend, Query()]) -> Response:
        """A customer's shelf. An unknown customer gets popular products, and the reason says so."""
        return await _shelves(live.edition, asked.customer, asked.options("customer"))

    @route("GET", "related", list[schema.Listed])
    async def related(asked: Annotated[schema.Related, Query()]) -> Response:
        """What goes with a product, is bought afterwards, or could take its place."""
        return await _related(live.edition, asked.product, asked.options("product"))

    @route("GET", "search", list[schema.Listed])
    async def search(asked: Annotated[schema.Search, Query()]) -> Response:
        """The products that a shopper means, typos and all."""
        is_quick = asked.k <= FEW and len(asked.q) <= 2 * FEW
        return await _answer(live.edition, lambda shop: shop.search(asked.q, **asked.options("q")), is_quick)

    @route("POST", "cart", list[schema.Listed])
    async def cart(asked: schema.Cart) -> Response:
        """What would complete a cart."""
        return await _related(live.edition, asked.products, asked.options("products"))

    @route("POST", "visitor", list[schema.Recommended])
    async def visitor(asked: schema.Visitor) -> Response:
        """A shelf for someone whom the shop has not seen, from their baskets or a few ratings. Nothing is kept."""
        edition, options = live.edition, asked.options("customer", "history")
        if asked.ratings is not None and "shelf" not in asked.model_fields_set:
            options["shelf"] = "discover"
        if asked.history is not None or asked.ratings is None:
            options["history"] = [
                one if isinstance(one, list) else (_moment(edition.shop, one.time), one.products)
                for one in asked.history or ()
            ]
        return await _shelves(edition, None if asked.customer is None else [asked.customer], options)

    @route("POST", "batch", list[schema.Recommended])
    async def batch(asked: schema.Batch) -> Response:
        """The shelves of many customers, in the order given."""
        return await _shelves(live.edition, asked.customers, asked.options("customers"))

    @route("GET", "sample", list[schema.Listed])
    async def sample(asked: Annotated[schema.Sample, Query()]) -> Response:
        """Products for a new visitor to rate: well known, and unlike each other."""
        return await _answer(live.edition, lambda shop: shop.ratings.sample(asked.k, **asked.options("k")), False)

    @route("GET", "health", schema.Health)
    async def health() -> dict[str, Any]:
        """Which save is answering, and what it holds."""
        edition = live.edition
        state = {"generation": edition.manifest.generation, "warm": edition.is_warm, "problem": live.problem}
        return {"status": "ok", "version": __version__, "parts": edition.shop.parts} | state | edition.sizes


async def _answer(edition: Edition, question: Callable[[Shop], pl.DataFrame], is_quick: bool) -> Response:
    def rows() -> str:
        edition.warm_up() if is_quick else edition.complete()
        return question(edition.shop).write_json()

    edition.is_busy = True
    return Response(quietly(rows) if is_quick and edition.is_warm else await aside(rows), media_type="application/json")


async def _shelves(edition: Edition, customers: list[str] | None, options: dict[str, Any]) -> Response:
    n, k = len(customers or "1"), options["k"]
    if k is None and options["as_set"]:
        k = options["k"] = min(MAX_K, MAX_ROWS // n)
    if n * (k or USUAL_K) > MAX_ROWS:
        raise BasketryError(f"{n:,} customers × {k:,} is over the limit of {MAX_ROWS:,} rows: ask in several batches.")
    options["as_of"] = _moment(edition.shop, options["as_of"])
    lines = sum(1 + len(one if isinstance(one, list) else one[1]) for one in options.get("history", ()))
    is_quick = n == 1 and (k or USUAL_K) <= FEW and lines <= 10 * FEW
    is_quick = is_quick and options["as_of"] is None and options.get("ratings") is None
    return await _answer(edition, lambda shop: shop.recommend(customers, **options), is_quick)


async def _related(edition: Edition, products: list[str], options: dict[str, Any]) -> Response:
    is_quick = options["by"] == "cart" and options["segment"] is None and max(len(products), options["k"]) <= FEW
    is_quick = is_quick and min(edition.shop.data.product_ids.codes(products).tolist()) >= 0
    return await _answer(edition, lambda shop: shop.related(products, **options), is_quick)


def _moment(shop: Shop, text: str | None) -> datetime | float | None:
    """A time, and never text: the library would take that for a file or a database."""
    if text is None:
        return None
    clock = shop.data.clock
    time = clock.read(text)
    if abs(time) > FARTHEST:
        raise BasketryError(f"The time {text[:100]!r} is too far from the shop's sales: give a nearer one.")
    return EPOCH + timedelta(seconds=time) if clock.has_dates else float(text)
