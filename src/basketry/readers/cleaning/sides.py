"""The product table and the customer table: what the sales say of each id, and what a side table adds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from basketry.data.ids import UNKNOWN, IdMap
from basketry.errors import BasketryError
from basketry.readers.cleaning.lines import TOTAL
from basketry.readers.columns.column import MISSING, Column, commonest, is_missing, load
from basketry.readers.columns.names import key
from basketry.readers.columns.numbers import typed
from basketry.readers.columns.roles import DESCRIPTIONS, Roles, find_column, named_roles, recognise, unclear
from basketry.readers.columns.spelling import code_ids
from basketry.readers.columns.table import Table
from basketry.readers.formats.opening import open_table
from basketry.readers.settings import ReadSettings

TRUE = ["true", "t", "yes", "y", "x", "ja", "instock", "available", "lowstock"]
FALSE = ["false", "f", "no", "n", "nein", "outofstock", "soldout", "unavailable", "notavailable", "discontinued"]
FEW = 20


@dataclass(frozen=True)
class Side:
    """A table with a row for each product or each customer."""

    role: str
    table: Table
    roles: Roles
    is_proven: bool = False
    """Whether its ids have matched the shop's before. A night's few sales may all be of others."""


def open_side(source: Any, role: str, in_sales: tuple[str, ...], settings: ReadSettings) -> Side:
    """Find the id: the column that the user named, or that the sales use, or whose name says so."""
    table = open_table(source, settings.encoding, f"the {role} table", role=role)
    wanted = DESCRIPTIONS if role == "product" else ()
    roles = named_roles(table, settings.columns, (role, *wanted))
    if not roles.get(role):
        roles.pop(role, None)
        if in_sales and None not in (same := [find_column(table, name) for name in in_sales]):
            roles[role] = tuple(name for name in same if name)
        recognise(table, roles, [role])
        # A bare "id" is surer than an e-mail address, a name or a SKU, unless the sales use that very column.
        bare = find_column(table, "id")
        sure = ("id",) if in_sales and key(in_sales[0]).endswith("id") else ("id", "sku", "code")
        if bare and (role not in roles or (None in same and not key(roles[role][0]).endswith(sure))):
            roles[role] = (bare,)
    if role not in roles:
        raise unclear(table, role)
    recognise(table, roles, [one for one in wanted if one not in settings.columns])
    if role == "product" and (stated := find_column(table, "merchandise")):
        roles["merchandise"] = (stated,)
    return Side(role, table, {one: names for one, names in roles.items() if names})


def describe(role: str, column: Column) -> pl.Series:
    """The values of a column that describes products."""
    if role in ("in_stock", "merchandise"):
        return _flags(column)
    text = column.text().str.replace_all(r"\s+", " ").str.normalize("NFC")
    if column.values.dtype.is_float():
        text = text.str.strip_suffix(".0")
    return text.set(text.str.to_lowercase().is_in([*MISSING, "na"]).fill_null(False), None)


def read_side(side: Side, settings: ReadSettings, notes: list[str]) -> pl.DataFrame:
    """One row for each id. Where rows of one id disagree, the commonest value is taken."""
    columns = load(side.table, side.table.header)
    notes.extend(side.table.notes)
    ids, codes = code_ids([columns[name] for name in side.roles[side.role]], may_be_missing=side.role == "customer")
    kept = ~ids.str.contains(TOTAL)
    rows = np.append(kept.to_numpy(), False)[codes]
    if not rows.any():
        raise BasketryError(f"{side.table.name} has no {side.role} ids: fill it, or leave it out.")
    if repeats := int(rows.sum()) - int(kept.sum()):
        notes.append(f"Rows of {side.table.name} that repeat an id were merged by the commonest value: {repeats:,}.")

    def per_id(name: str, parse: Callable[[Column], pl.Series]) -> pl.Series:
        return commonest(codes[rows], len(ids), parse(columns[name].used_by(rows)), columns[name].codes[rows])

    result = {side.role: ids}
    for role, (name, *_) in side.roles.items():
        if role != side.role:
            result[role] = per_id(name, partial(describe, role))
    taken = {name for names in side.roles.values() for name in names}
    reserved = {side.role, *((*DESCRIPTIONS, "merchandise") if side.role == "product" else ())}
    for name in side.table.header:
        if name not in taken:
            values = per_id(name, partial(typed, decimal=settings.decimal))
            if values.count() or not name.startswith("column "):
                result[f"{name} (other)" if name in reserved else name] = values
    return pl.DataFrame(result).filter(kept)


def with_side(sold: pl.DataFrame, side: Side, settings: ReadSettings, notes: list[str]) -> pl.DataFrame:
    """Every id of the sales or of the side table, sorted. Where both describe one, the side table wins."""
    role, name, listed = side.role, side.table.name, read_side(side, settings, notes)
    unlisted = sold[role].filter(IdMap(listed[role]).codes(sold[role]) == UNKNOWN)
    if len(unlisted) == len(sold) > 0 and not (side.is_proven and len(sold) < FEW):
        raise BasketryError(
            f"No {role} of the sales, such as {unlisted.min()!r}, is in column {'+'.join(side.roles[role])} of {name}, "
            f"which has ids such as {listed[role].min()!r}: spell the ids alike, and give both columns one name."
        )
    if len(unlisted):
        # Notes reach the report, which names no customer.
        example = f", such as {unlisted.min()!s}" if role == "product" else ""
        notes.append(f"{len(unlisted):,} of {len(sold):,} {role}s are not in {name}{example}.")
    both = [column for column in sold.columns[1:] if column in listed.columns]
    joined = listed.join(sold, on=role, how="full", coalesce=True, suffix="\0")
    joined = joined.with_columns(pl.coalesce(one, f"{one}\0") for one in both).drop(f"{one}\0" for one in both)
    return joined.sort(role)


def is_customers_name(column: Column, product: np.ndarray, customer: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a column called just "name" follows the customer, not the product."""
    if key(column.name) != "name":
        return False
    lines = pl.DataFrame({"name": column.codes[rows], "product": product[rows], "customer": customer[rows]})
    lines = lines.filter(pl.col("customer") != UNKNOWN)

    def names_per(role: str) -> float:
        return lines.n_unique([role, "name"]) / max(lines[role].n_unique(), 1)

    return names_per("product") >= 1.5 and names_per("customer") <= 1.1


def _flags(column: Column) -> pl.Series:
    """Yes or no, from words or from a count in stock."""
    text = column.text()
    word = text.str.to_lowercase().str.replace_all(r"[\s_-]", "")
    count = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)
    flags = word.replace_strict(dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False), default=None)
    flags = flags.cast(pl.Boolean).fill_null(count > 0)
    if key(column.name) in ("instock", "merchandise"):
        column.refuse(flags.is_null() & ~is_missing(text), "which is neither yes nor no: write yes, no or a count")
    return flags
