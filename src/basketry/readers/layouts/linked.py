"""A folder with a table of sales and the tables that go with it: Complete Journey, H&M, MovieLens, Olist and more."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from basketry.errors import BasketryError
from basketry.readers.columns.coder import encode
from basketry.readers.columns.column import Column, load
from basketry.readers.columns.names import key
from basketry.readers.columns.roles import Roles, find_column, recognise
from basketry.readers.columns.table import Table
from basketry.readers.formats.opening import open_table
from basketry.readers.layouts.folder import Folder
from basketry.readers.layouts.joins import looked_up, rows_in
from basketry.readers.layouts.journey import with_names
from basketry.readers.layouts.layout import Layout, spread, widened
from basketry.readers.layouts.shopify import open_shopify
from basketry.readers.settings import ReadSettings

LINES = "orderitems orderdetails orderlines lineitems orderproducts"
SALES = f"{LINES} transactions transactiondata transactionstrain sales purchases orders events ratings"
PRODUCTS = "products product articles items catalog catalogue movies"
CUSTOMERS = "customers demographics hhdemographic households users"
PERSON = "customer_unique_id"


def open_related(folder: Folder, settings: ReadSettings) -> Layout | None:
    if (path := folder.find(SALES)) is None or len(folder.entries) == 1:
        return None
    table = open_table(path, settings.encoding, sheet=settings.sheet)
    orders = folder.find("orders") if folder.find(LINES) else None
    products, customers = folder.find(PRODUCTS), folder.find(CUSTOMERS)
    others = [one for one in folder.entries if one not in (path, orders, products, customers)]
    others = [one for one in others if one.stem != path.stem]  # The same table in another format.
    if any(_has_more_of(table, one, settings) for one in others):
        return None
    people = open_table(customers, settings.encoding) if customers else None
    layout = open_shopify(table, settings) or Layout(table)
    if orders:
        layout = _with_orders(table, open_table(orders, settings.encoding), people)
    if PERSON in layout.made:
        people = None  # Olist's table of customers has a row for each order, and nothing but an address.
    layout.table.notes.extend(folder.unread(path, orders, products, customers))
    return replace(
        layout,
        table=replace(layout.table, name=folder.name),
        products=with_names(open_table(products, settings.encoding)) if products else None,
        customers=people,
    )


def _has_more_of(table: Table, path: Path, settings: ReadSettings) -> bool:
    """Whether another file may hold more of the same rows, such as another month's."""
    try:
        header = set(map(key, open_table(path, settings.encoding).header))
    except BasketryError:
        return False
    own = set(map(key, table.header))
    return len(header & own) > 0.75 * len(own)


def _with_orders(lines: Table, orders: Table, people: Table | None) -> Layout:
    """The lines, with the columns of their orders beside them."""
    roles: Roles = {}
    recognise(lines, roles, ["basket"])
    link = roles["basket"][0] if roles else ""
    if not link or not (target := find_column(orders, link) or find_column(orders, "id")):
        raise BasketryError(f"{lines.name} and {orders.name} share no order id: give both a column order_id.")

    def column(table: Table, title: str) -> Column:
        return load(table, [title])[title]

    @cache
    def rows() -> np.ndarray:
        found = rows_in(column(lines, link), column(orders, target))
        if len(found) and found.max() < 0:
            raise BasketryError(f"No order of {lines.name} is in {orders.name}: export both again, for one period.")
        return found

    def of_order(title: str) -> Column:
        return spread(column(orders, title), rows())

    made: dict[str, Callable[[], Column]]
    made = {one: partial(of_order, one) for one in orders.header if one != target and not find_column(lines, one)}
    if people and {"customer_id", PERSON} <= {*people.header} and "customer_id" in made:

        def person() -> Column:
            ids = looked_up(column(orders, "customer_id"), column(people, "customer_id"), column(people, PERSON))
            return spread(Column(PERSON, *encode(ids), orders), rows())

        made[PERSON] = person
    return Layout(widened(lines, list(made)), made=made)
