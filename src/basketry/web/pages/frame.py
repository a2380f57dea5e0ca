"""What all pages share: the templates, the navigation, and lists of products."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlencode

import polars as pl
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup, escape

from basketry import __version__
from basketry.errors import BasketryError
from basketry.report import page as report
from basketry.report.wording import calm, counted
from basketry.shop.shop import Shop
from basketry.web.edition import Edition

NAVIGATION = {
    "Dashboard": "./",
    "Customers": "customers",
    "Products": "products",
    "Shopper": "shopper",
    "Campaigns": "campaigns",
    "API": "docs",
}
"""Every address is relative, and every page lies at the top: so a proxy may put them under any path."""
CARDS = 'href="#motivation-', 'href="motivations#motivation-'
HUES = 8
PER_PAGE = 25
MOST_AISLES = 2_000
CAPITALS = re.compile(r"\b[A-Z]{2}[^a-z;]*[A-Z]\b")


@cache
def templates() -> Environment:
    environment = report.templates().overlay(
        loader=ChoiceLoader([PackageLoader("basketry.web"), PackageLoader("basketry.report")])
    )
    shared = {"link": link, "navigation": NAVIGATION, "version": __version__}
    environment.globals = environment.globals | shared
    environment.filters = environment.filters | {"flagged": flagged}
    return environment


def flagged(message: str) -> Markup:
    """A message, with the flags that it names set as code."""
    return Markup(re.sub(r"--[a-z][a-z-]+( \w+=\w+)?", r"<code>\g<0></code>", str(escape(message))))


def link(page: str, /, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return f"{page}?{query}" if query else page


def render(request: Request, name: str, context: dict[str, Any], status: int = 200) -> HTMLResponse:
    state = request.app.state
    frame = {"top": "", "problem": state.live.problem, "signed_in": bool(state.settings.token)}
    html = templates().get_template(f"{name}.html").render(frame | context)
    # The report is one page, and here its cards of motivations have their own. Users' quotes are always escaped.
    html = html if name == "dashboard" and context["tab"] == "motivations" else html.replace(*CARDS)
    return HTMLResponse(html, status)


def refusal_page(request: Request, status: int, why: str) -> HTMLResponse:
    """It shows nothing of the shop, since whoever asks may be a stranger."""
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    context = {"top": "../" * (path.count("/") - 1), "problem": None, "signed_in": False, "status": status, "why": why}
    context |= {"next": path.lstrip("/") + f"?{query}" * bool(query), "wrong_token": False}
    return render(request, "sign_in" if status == 401 else "refusal", context, status)


@dataclass(frozen=True)
class Listing:
    """Products to show, or why there are none."""

    rows: list[dict[str, Any]]
    problem: str | None = None


def listing(shop: Shop, question: Callable[[], pl.DataFrame]) -> Listing:
    """A list that cannot be had leaves the rest of its page standing."""
    try:
        return Listing(described(shop, question()))
    except BasketryError as error:
        return Listing([], str(error))


def described(shop: Shop, table: pl.DataFrame) -> list[dict[str, Any]]:
    """The rows of a table with a column `product`, and what the catalogue says of each. Namesakes show their ids."""
    data, rows = shop.data, table.to_dicts()
    codes = data.product_ids.codes([row["product"] for row in rows])
    catalogue = data.products[codes]
    names = Counter(catalogue["name"])
    for row, code, known in zip(rows, codes, catalogue.to_dicts(), strict=True):
        name, aisle = known["name"], known["category"] or known["department"]
        reason, baskets = row.get("reason") or "", int(data.baskets_per_product[code])
        standing = filter(None, (aisle and calm(aisle), baskets and f"in {counted(baskets, 'basket')}"))
        row |= {
            "name": calm(name) + f" ({row['product']})" * (names[name] > 1),
            "own_name": name,
            "reason": CAPITALS.sub(lambda words: calm(words[0]), reason)
            if name.isupper() or (aisle or "").isupper()
            else reason,
            "aisle": aisle,
            "in_stock": known["in_stock"],
            "baskets": baskets,
            "standing": " · ".join(map(str, standing)) or f"id {row['product']}",
            "is_tail": bool(data.long_tail[code]),
            "initial": next((letter for letter in name if letter.isalnum()), "?").upper()[0],
            "hue": zlib.crc32((aisle or name).encode()) % HUES,
        }
    return rows


def aisles(edition: Edition) -> dict[str, list[str]]:
    """What a list can be narrowed to."""
    return edition.kept(_aisles)


def _aisles(shop: Shop) -> dict[str, list[str]]:
    goods = shop.data.products.filter("merchandise")
    levels = {"Departments": goods["department"], "Categories": goods["category"]}
    largest = {
        title: level.drop_nulls().sort().value_counts(sort=True)[:MOST_AISLES, 0] for title, level in levels.items()
    }
    return {title: sorted(names, key=str.casefold) for title, names in largest.items() if len(names) > 1}


def whole(text: str | None, usual: int, most: int) -> int:
    """A number from an address, which anyone may have edited."""
    return min(int(text), most) if text and re.fullmatch(r"[0-9]{1,9}", text) else usual


def paged(n: int, page: str | None, size: int = PER_PAGE) -> dict[str, int]:
    last = max(-(-n // size), 1)
    number = max(whole(page, 1, last), 1)
    return {"number": number, "last": last, "total": n, "start": (number - 1) * size, "stop": min(number * size, n)}
