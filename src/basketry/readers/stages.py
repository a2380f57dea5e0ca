"""The first two stages of reading: which column is what, and then which rows are sales."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from basketry.data.dataset import Dataset
from basketry.data.origin import Origin
from basketry.errors import BasketryError
from basketry.readers.cleaning.baskets import form_baskets
from basketry.readers.cleaning.blanks import fill_orders, fill_skus, name_guests
from basketry.readers.cleaning.events import read_ratings, settle_events
from basketry.readers.cleaning.lines import parse_lines
from basketry.readers.cleaning.measures import spare_amount
from basketry.readers.cleaning.origin import net_and_record
from basketry.readers.cleaning.overlap import drop_overlap
from basketry.readers.cleaning.returns import UNMATCHED
from basketry.readers.cleaning.sales import Sales
from basketry.readers.cleaning.sides import Side, is_customers_name, open_side
from basketry.readers.cleaning.traits import likely_traits, named_traits, read_traits
from basketry.readers.columns.column import Column, is_missing
from basketry.readers.columns.numbers import parse_numbers
from basketry.readers.columns.roles import DESCRIPTIONS, Roles, find_column, no_such_column, sales_roles, unclear
from basketry.readers.columns.table import Table
from basketry.readers.layouts.find import open_layout
from basketry.readers.layouts.layout import Layout
from basketry.readers.recall import Recall
from basketry.readers.settings import ReadSettings

RESERVED = ("basket", "customer", "time", "product", "quantity", "amount", "_row", "_receipt", "_store", "_contents")
NO_FAULT = {
    *("return", UNMATCHED, "purchase that was returned", "cancelled or refunded"),
    *("not a purchase", "empty row", "total", "repeated header", "quantity of zero", "in an earlier file too"),
}
"""A day's export may well hold nothing but rows that are left out for these reasons."""


@dataclass(frozen=True)
class Opened:
    """An export of which only the header has been read."""

    layout: Layout
    settings: ReadSettings
    chosen: dict[str, str]
    """Role → the column that the layout or the user names."""
    roles: Roles
    """Cleaning corrects them to what was used."""
    sides: dict[str, Side]
    trips: list[str]
    traits: list[str]
    guessed: list[str]
    """Columns that may describe the customer, beside the `traits` that the user says do."""

    @property
    def further(self) -> list[str]:
        return list(dict.fromkeys(self.trips + self.traits + self.guessed))

    @property
    def names(self) -> list[str]:
        """The columns to read."""
        return list(dict.fromkeys([*(name for names in self.roles.values() for name in names), *self.further]))

    def found(self, roles: Roles, filled: list[str], habits: dict[str, str], of_customers: list[str]) -> Recall:
        """What the shop's next export is to be read by."""
        found = Recall.found(filled, roles, self.sides["product"].roles if "product" in self.sides else {}, habits)
        return replace(found, traits=self.traits + [name for name in self.guessed if name in of_customers])


@dataclass(frozen=True)
class Cleaned:
    sales: Sales
    columns: dict[str, Column]
    """Those of trips, and those that describe products."""
    people: pl.DataFrame
    """A row for each of the sales' customer codes."""
    origin: Origin
    rating: np.ndarray | None
    position: np.ndarray | None
    habits: dict[str, str]
    filled: list[str]
    """The header, without the columns that are empty for now, and so may have a role in a later export."""


def open_sales(earlier: Recall | None, source: Any, products: Any, customers: Any, stated: ReadSettings) -> Opened:
    settings = earlier.settings(source, stated) if earlier else stated
    layout = open_layout(source, settings, (products, customers))
    if earlier:
        settings = earlier.suited(layout, settings, stated, products is not None or layout.products is not None)
    table, chosen = layout.table, {**layout.columns, **settings.columns}
    if layout.origin is not None:
        chosen["product"] = layout.columns["product"]
    roles = sales_roles(table, chosen)
    if stated.events and "event" not in roles:
        raise unclear(table, "event")
    spare_amount(table, roles, chosen)
    roles = earlier.confirmed(table, roles, chosen) if earlier else roles
    given = {"product": (products, layout.products), "customer": (customers, layout.customers)}
    sources = {role: found if own is None and role in roles else own for role, (own, found) in given.items()}
    sides = _open_sides(table, roles, sources, settings)
    sides = {role: replace(side, is_proven=bool(earlier)) for role, side in sides.items()}
    trips = _trip_columns(table, [*layout.trips, *settings.trip_columns])
    traits = named_traits(table, roles, settings.customer_columns)
    guessed = [] if earlier or "customer" in sides else likely_traits(table, roles, trips + traits)
    return Opened(layout, settings, chosen, roles, sides, trips, traits, guessed)


def clean(opened: Opened, columns: dict[str, Column], shop: Dataset | None) -> Cleaned:
    """Of a first export, or of this shop's next. It empties `columns`, whose arrays then go as soon as they can."""
    layout, table, settings, roles = opened.layout, opened.layout.table, opened.settings, opened.roles
    habits = dict(Recall(**shop.origin.reading).habits if shop else {})
    columns |= {name: replace(column, habits=habits) for name, column in columns.items()}
    empty = {name for name, column in columns.items() if is_missing(column.values.head(20).cast(pl.String)).all()}
    fill_skus(columns, roles, shop.products if shop else None)
    fill_orders(columns, roles, table.notes)
    name_guests(columns, roles, layout)
    sales = parse_lines(columns, roles, replace(settings, columns=opened.chosen), keep=opened.further)
    settle_events(sales)
    rating = read_ratings(columns[roles["rating"][0]], roles, sales, settings) if "rating" in roles else None
    position = _positions(columns[roles["position"][0]], sales, settings) if "position" in roles else None
    # Each step lets go of the arrays that the later ones do not need: the peak is what a large file must fit in.
    left = {name: columns[name] for name in opened.further + [roles[role][0] for role in DESCRIPTIONS if role in roles]}
    columns.clear()
    sales.further = list(left.values())
    drop_overlap(sales, table)
    form_baskets(sales, habits)
    origin = net_and_record(sales, is_later=bool(shop))
    if not sales.live.any() and not (shop and sales.dropped.keys() <= NO_FAULT):
        counts = sales.dropped | ({} if sales.event is None else {"other events": np.count_nonzero(sales.event)})
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in counts.items())
        raise BasketryError(f"No row of {table.name} is a purchase ({reasons}): check the file and its --column flags.")
    is_guess = "name" in roles and "name" not in settings.columns
    if is_guess and is_customers_name(left[roles["name"][0]], sales.product, sales.customer, sales.live):
        sales.notes.append(f"Column {roles.pop('name')[0]} names customers, not products, so it is not used.")
    people = read_traits(
        sales, [left[name] for name in opened.traits + opened.guessed], opened.guessed, settings.decimal
    )
    if taken := [name for name in opened.guessed if name in people]:
        sales.notes.append(f"Columns that are kept for each customer: {', '.join(taken)}.")
    filled = [name for name in table.header if name not in empty]
    return Cleaned(sales, left, people, origin, rating, position, habits, filled)


def _positions(column: Column, sales: Sales, settings: ReadSettings) -> np.ndarray:
    return column.rows(parse_numbers([column.used_by(sales.live)], settings.decimal)[0].cast(pl.Float32))


def _open_sides(table: Table, roles: Roles, sources: dict[str, Any], settings: ReadSettings) -> dict[str, Side]:
    sides = {}
    for role, source in sources.items():
        if source is not None:
            if role not in roles:
                raise BasketryError(
                    f"{table.name} has no {role} column to match the {role} table with: "
                    f"add --column {role}=NAME, with one of {table.listing()}."
                )
            sides[role] = open_side(source, role, roles[role], settings)
    listed = sides["product"].roles if "product" in sides else {}
    for role in DESCRIPTIONS:
        if settings.columns.get(role) and role not in roles and role not in listed:
            where = sides["product"].table if listed else table
            raise no_such_column(where, settings.columns[role], f"--column {role}")
    return sides


def _trip_columns(table: Table, names: list[str]) -> list[str]:
    trips = []
    for name in names:
        if (found := find_column(table, str(name))) is None:
            raise no_such_column(table, name, "a trip column")
        if found in RESERVED:
            raise BasketryError(f"A trip column cannot be called {found!r}: rename it, or leave it out.")
        trips.append(found)
    return list(dict.fromkeys(trips))
