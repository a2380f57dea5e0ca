"""`basketry segments`: the kinds of customer, and who is of which."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from basketry.cli.options import Computing, Reading, flags
from basketry.cli.tables import Output
from basketry.compute.progress import log
from basketry.errors import BasketryError, require_whole
from basketry.segments.settings import SegmentSettings

if TYPE_CHECKING:
    import polars as pl

    from basketry.segments.model import Segments
    from basketry.shop.shop import Shop

Show = Literal["summary", "categories", "products", "motivations", "selection", "map"]

WHY_EMPTY = {
    "categories": "This shop has no categories: use --show products, or fit it again with --products FILE.",
    "motivations": "These segments were fitted without motivations: fit again with motivations among the parts.",
    "selection": "The recipe counts tries nothing out: fit again without --segment-recipe.",
    "map": "Too few customers differ for a map: use --members.",
}
FORMATS = {
    **dict.fromkeys(("share", "customer_share", "order_share", "product_share", "spend_share", "overdue_share"), ".1%"),
    **dict.fromkeys(("orders_per_customer", "products_per_customer", "usual_gap", "lift"), ",.1f"),
    **dict.fromkeys(("spend", "spend_per_customer", "stability"), ",.2f"),
}
ON_SCREEN = {
    "segment": "segment",
    "name": "name",
    "customer_share": "customers",
    "order_share": "orders",
    "product_share": "products",
    "spend_share": "spend",
}
"""A terminal has room for this much of the summary."""


@flags("Trying other segments", 2)
@dataclass(kw_only=True)
class Trying(SegmentSettings):
    pass


def segments(
    dir: Path,
    /,
    *,
    members: bool = False,
    show: Show = "summary",
    k: Annotated[int, Parameter(name="-k")] = 10,
    product: list[str] | None = None,
    place: Annotated[str | None, Parameter(metavar="FILE")] = None,
    reading: Reading | None = None,
    trying: Trying | None = None,
    computing: Computing | None = None,
    output: Output | None = None,
) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    members
        List each customer's segment, recency, orders and spend, and whether they are overdue.
    show
        Which table of the segments.
    k
        How many categories, products or motivations to list for each segment.
    product
        Place a new basket: the id of a product in it. Repeat it for each.
    place
        Place the customers of this sales export.
    """
    from basketry.shop.shop import load

    require_whole("-k", k, 1)
    asked = {"--members": members, "--show": show != "summary", "--product": product, "--place": place is not None}
    if len(given := [flag for flag, value in asked.items() if value]) > 1:
        raise BasketryError(f"{given[0]} and {given[1]} ask for different tables: give one of them.")
    if reading and place is None:
        raise BasketryError("The reading flags are for another export: add --place FILE, or leave them out.")
    output = output or Output()
    output.check()
    model, formats = _model(load(dir), trying, computing), FORMATS
    if product:
        table = model.place(product).select("segment", "segment_name")
    elif place is not None:
        table = model.place(reading.read(place) if reading else place)
    else:
        table = model.members() if members else _table(model, show, k)
    if output.out is None:
        table = table.select(column.name for column in table if column.null_count() < len(table))
        if not given and sys.stdout.isatty():
            table = table.select(name for name in ON_SCREEN if name in table).rename(ON_SCREEN, strict=False)
            formats = dict.fromkeys(list(ON_SCREEN.values())[2:], ".1%")
            log.info("For more, add --show categories, --show products or --out FILE.")
    output.deliver(table, formats)


def _model(shop: Shop, trying: Trying | None, computing: Computing | None) -> Segments:
    """The shop's own segments, or others, which are not saved."""
    if trying is None:
        return shop.segments
    from basketry.segments.model import Segments

    model = Segments(**vars(trying), **vars(computing or Computing()))
    model.fit(shop.data, shop.motivations if "motivations" in shop.parts else None)
    for note in filter(None, [model.note, "These segments are not saved: to keep them, give fit the same flags."]):
        log.info(note)
    return model


def _table(model: Segments, show: Show, k: int) -> pl.DataFrame:
    table = getattr(model, f"typical_{show}")(k) if hasattr(model, f"typical_{show}") else getattr(model, show)()
    if table.is_empty() and show in WHY_EMPTY:
        raise BasketryError(WHY_EMPTY[show])
    return table
