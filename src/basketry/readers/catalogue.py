"""A catalogue without sales, which is all that search needs."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from basketry.data.audit import Audit
from basketry.data.build import build_dataset
from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.data.origin import Origin
from basketry.errors import BasketryError
from basketry.readers.cleaning.merchandise import mark_merchandise
from basketry.readers.cleaning.sides import Side, open_side, read_side
from basketry.readers.columns.roles import (
    DESCRIPTIONS,
    Roles,
    find_column,
    named_roles,
    no_such_column,
    recognise,
    unclear,
)
from basketry.readers.columns.table import Table
from basketry.readers.formats.opening import open_table
from basketry.readers.read import read
from basketry.readers.recall import Recall
from basketry.readers.settings import ReadSettings
from basketry.readers.source import READ_OPTIONS

OF_SALES = ("customer", "basket")
NO_SALES = "No column is known as the basket or the customer, so this is read as a catalogue without sales."


def read_catalogue_or_sales(source: Any, *, products: Any = None, customers: Any = None, **options: Any) -> Dataset:
    """A table that describes products, and has no basket or customer, is a catalogue. All else is read as sales."""
    settings = ReadSettings(**{name: value for name, value in options.items() if name in READ_OPTIONS})
    if products is None and customers is None and (table := open_catalogue(source, settings)):
        return read_catalogue(table, settings, Recall.of(source, settings, {}))
    return read(source, products=products, customers=customers, **options)


def open_catalogue(source: Any, settings: ReadSettings) -> Table | None:
    if settings.layout is None:
        with suppress(BasketryError):  # It may be sales in another layout, and if not, their reader says what is wrong.
            table = open_table(source, settings.encoding, sheet=settings.sheet, query=settings.query)
            return table if _is_catalogue(table, settings) else None
    return None


def _roles(table: Table, settings: ReadSettings, wanted: tuple[str, ...]) -> Roles:
    roles = named_roles(table, settings.columns, wanted)
    recognise(table, roles, [role for role in wanted if role not in settings.columns])
    return {role: names for role, names in roles.items() if names}


def _is_catalogue(table: Table, settings: ReadSettings) -> bool:
    if any(settings.columns.get(role) for role in OF_SALES) or _roles(table, settings, OF_SALES):
        return False
    return bool(settings.columns or find_column(table, "id") or _roles(table, settings, (*DESCRIPTIONS, "product")))


def read_catalogue(table: Table, settings: ReadSettings, said: Recall) -> Dataset:
    """A dataset with products and no purchases. Without a column of ids, a product's name is its id."""
    for role in ("product", *DESCRIPTIONS):
        if settings.columns.get(role) and role not in named_roles(table, settings.columns, [role]):
            raise no_such_column(table, settings.columns[role], f"--column {role}")
    side = _open(table, settings)
    sizes: list[int] = []

    def counted(names: Any) -> Any:
        for batch in table.batches(names):
            sizes.append(len(batch))
            yield batch

    notes = [NO_SALES]
    products = read_side(replace(side, table=replace(table, batches=counted)), settings, notes).sort("product")
    if "name" not in side.roles and not products["product"].str.contains(r"^\D+$| ").any():
        raise unclear(table, "name")
    dropped = {"no id, or one that is repeated": sum(sizes) - len(products)}
    played = {role: "+".join(names) for role, names in side.roles.items()}
    audit = Audit(table.name, len(products), {reason: rows for reason, rows in dropped.items() if rows}, played, notes)
    customers = pl.DataFrame(schema={"customer": pl.String})
    baskets = pl.DataFrame(schema={"basket": pl.String, "customer": pl.Int32, "time": pl.Int64})
    lines = pl.DataFrame(schema={"basket": pl.Int32, "product": pl.Int32, "quantity": pl.Float32})
    data = build_dataset(mark_merchandise(products, settings), customers, baskets, lines, Clock.NONE, audit)
    return replace(data, origin=Origin(asdict(replace(said, listed=list(played)))))


def _open(table: Table, settings: ReadSettings) -> Side:
    roles = _roles(table, settings, ("product", "name"))
    if "name" in roles and "product" not in roles and not find_column(table, "id"):
        settings = replace(
            settings, columns={**settings.columns, "product": roles["name"][0], "name": roles["name"][0]}
        )
    return open_side(table, "product", (), settings)
