"""The report's page: its sections in order, with every style and script inlined."""

from __future__ import annotations

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.resources import files
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from basketry import __version__
from basketry.report import wording

if TYPE_CHECKING:
    from basketry.shop.shop import Shop

CHAPTERS = {
    "At a glance": ("glance",),
    "Motivations": ("ranking", "calendar", "drivers", "links", "journeys", "motivations"),
    "Segments": ("segments",),
    "Together": ("rules",),
    "Predictions": ("predictions", "discovery"),
    "Checks": ("checks", "about"),
}
"""The navigation, and the sections under each of its entries; "overview" stands above them all.

A section is a module in `sections/`, with a `TITLE` and a `context(shop)` that is None when there is nothing to show,
and a template of the same name. A chapter opens with links to those of its sections whose title is not None."""


def render(shop: Shop) -> str:
    """The whole report, as one HTML page that asks no host for anything."""
    has_sales = shop.data.n_baskets > 0
    chapters = {
        title: sections
        for title, names in CHAPTERS.items()
        if has_sales and (sections := [section for name in names if (section := render_section(name, shop))])
    }
    scripts = [_text("plotly", "package_data/plotly.min.js"), _text("basketry.report", "static/report.js")]
    return (
        templates()
        .get_template("page.html")
        .render(
            source=shop.data.audit.source,
            opening=render_section("overview" if has_sales else "catalogue", shop),
            chapters=chapters,
            style=Markup(_text("basketry.report", "static/report.css")),
            scripts=[Markup(script) for script in scripts],
            script_hashes=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
            version=__version__,
        )
    )


def render_section(name: str, shop: Shop, *, served: bool = False) -> dict[str, str] | None:
    """One section's `name`, `title` and `html`, or None if this shop has nothing for it.

    If it is `served`, it may link to the web app's pages.
    """
    module = import_module(f"basketry.report.sections.{name}")
    context = module.context(shop)
    if context is None:
        return None
    html = templates().get_template(f"sections/{name}.html").render(context, served=served)
    return {"name": name, "title": module.TITLE, "html": Markup(html)}


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("basketry.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= wording.FILTERS
    return environment


def _text(package: str, path: str) -> str:
    return files(package).joinpath(path).read_text(encoding="utf-8")
