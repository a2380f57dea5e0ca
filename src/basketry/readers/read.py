"""From an export of sales, and any side tables, to a dataset."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.pool import thread_limit
from basketry.compute.settings import RunSettings
from basketry.data.audit import Audit
from basketry.data.build import build_dataset
from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.data.events import no_events
from basketry.data.ids import UNKNOWN
from basketry.errors import BasketryError, require_known
from basketry.readers.cleaning.assemble import assemble
from basketry.readers.cleaning.baskets import form_baskets
from basketry.readers.cleaning.blanks import fill_orders, fill_skus, name_guests
from basketry.readers.cleaning.events import event_table, read_ratings, settle_events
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
from basketry.readers.layouts.wide import LISTED, holds_lists, open_listed
from basketry.readers.recall import Recall
from basketry.readers.settings import ReadSettings
from basketry.readers.source import READ_OPTIONS

RESERVED = ("basket", "customer", "time", "product", "quantity", "amount", "_row", "_receipt", "_store", "_contents")
NO_FAULT = {
    *("return", UNMATCHED, "purchase that was returned", "cancelled or refunded"),
    *("not a purchase", "empty row", "total", "repeated header", "quantity of zero", "in an earlier file too"),
}
"""A day's export may well hold nothing but rows that are left out for these reasons."""


def read(
    source: Any, *, products: Any = None, customers: Any = None, threads: int | None = None, **options: Any
) -> Dataset:
    """Read a sales export: a long table, an event log, or one of the layouts that shop systems write.

    Parameters
    ----------
    source
        A file (delimited text, Parquet, Excel or JSON Lines), a folder or zip archive of files, a PostgreSQL URL,
        or a polars or pandas frame.
    products, customers
        Tables of the same kinds, with a row for each product or customer.
    threads
        How many threads of its own to use; by default, one for each core. `POLARS_MAX_THREADS` limits those of polars.
    **options
        The fields of `ReadSettings`, such as `columns={"customer": "Member"}`, `trip_columns` and `date_format`.

    Returns
    -------
    Dataset
        Its `audit` says which column played which role, and what was left out and why.
    """
    with thread_limit(RunSettings(threads=threads).threads):
        return read_like(None, source, products, customers, read_settings(options))


def read_settings(options: dict[str, Any]) -> ReadSettings:
    require_known(options, READ_OPTIONS)
    return ReadSettings(**options)


def read_like(shop: Dataset | None, source: Any, products: Any, customers: Any, given: ReadSettings) -> Dataset:
    """Read a first export, or a shop's next one as its earlier ones were read. That one need hold no purchase."""
    sides = {"products": products, "customers": customers}
    said = Recall.of(source, given, sides)
    if shop:
        sides |= {name: Recall(**shop.origin.reading).side(name) for name, side in sides.items() if side is None}
    data = _read(shop, source, sides["products"], sides["customers"], given)
    return replace(data, origin=replace(data.origin, reading=asdict(Recall(**data.origin.reading).then(said))))


def _read(shop: Dataset | None, source: Any, products: Any, customers: Any, stated: ReadSettings) -> Dataset:
    earlier = Recall(**shop.origin.reading) if shop else None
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
    further = list(dict.fromkeys(trips + traits + guessed))

    columns = layout.load([name for names in roles.values() for name in names] + further)
    habits = dict(earlier.habits if earlier else {})
    columns = {name: replace(column, habits=habits) for name, column in columns.items()}
    if not (n_rows := len(next(iter(columns.values())).codes)) and not earlier:
        raise BasketryError(f"{table.name} has a header but no rows: export the sales again.")
    held_lists = earlier and n_rows and ["product", LISTED] in earlier.played and roles["product"][0] in earlier.unused
    if settings.layout is None and layout.origin is None and (held_lists or holds_lists(columns, roles)):
        listed = replace(open_listed(columns[roles["product"][0]]), products=layout.products, scratch=layout.scratch)
        return _read(shop, replace(listed, customers=layout.customers), products, customers, stated)
    # A column that is empty for now may have a role in a later export.
    empty = {name for name, column in columns.items() if is_missing(column.values.head(20).cast(pl.String)).all()}
    fill_skus(columns, roles, shop.products if shop else None)
    fill_orders(columns, roles, table.notes)
    name_guests(columns, roles, layout)
    sales = parse_lines(columns, roles, replace(settings, columns=chosen), keep=further)
    settle_events(sales)
    rating = read_ratings(columns[roles["rating"][0]], roles, sales, settings) if "rating" in roles else None
    position = _positions(columns[roles["position"][0]], sales, settings) if "position" in roles else None
    # Each step lets go of the arrays that the later ones do not need: the peak is what a large file must fit in.
    columns = {name: columns[name] for name in further + [roles[role][0] for role in DESCRIPTIONS if role in roles]}
    sales.further = list(columns.values())
    drop_overlap(sales, table)
    form_baskets(sales, habits)
    origin = net_and_record(sales, is_later=bool(earlier))
    if not sales.live.any() and not (earlier and sales.dropped.keys() <= NO_FAULT):
        counts = sales.dropped | ({} if sales.event is None else {"other events": np.count_nonzero(sales.event)})
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in counts.items())
        raise BasketryError(f"No row of {table.name} is a purchase ({reasons}): check the file and its --column flags.")
    is_guess = "name" in roles and "name" not in settings.columns
    if is_guess and is_customers_name(columns[roles["name"][0]], sales.product, sales.customer, sales.live):
        sales.notes.append(f"Column {roles.pop('name')[0]} names customers, not products, so it is not used.")

    people = read_traits(sales, [columns[name] for name in traits + guessed], guessed, settings.decimal)
    if taken := [name for name in guessed if name in people]:
        sales.notes.append(f"Columns that are kept for each customer: {', '.join(taken)}.")
    catalogue, people, baskets, lines = assemble(sales, columns, roles, sides, trips, people, settings)
    if position is not None:
        lines = lines.with_columns(position=position)
    audit = _audit(layout, roles, sides, sales, catalogue)
    described = sides["product"].roles if "product" in sides else {}
    found = Recall.found([name for name in table.header if name not in empty], roles, described, habits)
    clock, origin = sales.clock, replace(origin, reading=asdict(replace(found, traits=traits + taken)))
    has_events = sales.event is not None or rating is not None
    events = event_table(sales, rating, catalogue["product"], people["customer"]) if has_events else no_events()
    del layout, sales, columns, position, rating
    return replace(build_dataset(catalogue, people, baskets, lines, clock, audit), events=events, origin=origin)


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


def _audit(layout: Layout, roles: Roles, sides: dict[str, Side], sales: Sales, products: pl.DataFrame) -> Audit:
    notes = [*layout.table.notes, *layout.notes, *sales.notes]
    anonymous = int(np.count_nonzero(sales.live & (sales.customer == UNKNOWN)))
    if sales.event is not None:
        count = np.count_nonzero(sales.event)
        notes.append(f"Rows that are kept as views, likes, carts or ratings, and not as purchases: {count:,}.")
    if "customer" not in roles and "customer" not in layout.columns:
        notes.append("No column is known as the customer (--column customer=NAME), so every basket is anonymous.")
    elif anonymous and "customer" in roles:
        notes.append(f"Lines without a customer are kept in anonymous baskets: {anonymous:,}.")
    if "basket" not in roles:
        unit = {Clock.NONE: "all that a customer bought", Clock.ORDER: "what a customer bought at one time"}
        basket = unit.get(sales.clock, "a customer's day") if "customer" in roles else "one moment's lines"
        notes.append(f"No column is known as the basket (--column basket=NAME), so a basket is {basket}.")
    elif np.count_nonzero(sales.live) == len(sales.basket_ids) > 20 and {"customer", "time"} & roles.keys():
        basket = "a customer's day" if "customer" in roles else "one moment's lines"
        notes.append(f"Every basket has one line: if the ids number lines, --column basket= takes {basket}.")
    is_open = "time" not in layout.columns and sales.kept.any()
    if is_open and sales.clock is Clock.NONE:
        notes.append("No column is known as the time (--column time=NAME), so the order of baskets is unknown.")
    elif is_open and not sales.clock.has_dates:
        use = "the days between baskets" if sales.clock.has_gaps else "the order of baskets"
        notes.append(f"Column {roles['time'][0]} holds numbers, not dates, so it only gives {use}.")
    if len(other := products.filter(~pl.col("merchandise"))):
        label = pl.coalesce("name", "product") if "name" in other.columns else pl.col("product")
        names = other.select(label.unique(maintain_order=True)).to_series()
        shown = ", ".join(name[:40] for name in names[:8]) + (", …" if len(names) > 8 else "")
        notes.append(f"Products that are not merchandise (--merchandise ID overrules): {len(other):,} ({shown}).")

    played = {role: "+".join(names) for role, names in roles.items()}
    if "product" in sides:
        played |= {role: names[0] for role, names in sides["product"].roles.items() if role != "product"}
    kept, dropped = layout.account(sales.kept, sales.dropped)
    return Audit(layout.table.name, kept, dropped, played, notes)
