"""Which column plays which role."""

import re
import shlex
from collections.abc import Mapping, Sequence

from basketry.errors import BasketryError
from basketry.readers.columns.names import COUNTERS, NAMES, NOT_THE_SALE, SESSIONS, TIME_OF_DAY, key, words
from basketry.readers.columns.table import Table

Roles = dict[str, tuple[str, ...]]
"""Role → its column, or the columns that together play it."""

DESCRIPTIONS = ("name", "brand", "category", "department", "in_stock")
ESSENTIAL = ("customer", "basket", "product", "time", "quantity")
SALES = (*ESSENTIAL, "price", "amount", "status", "event", "rating", "store", "position")
JOINABLE = ("customer", "basket", "product", "time", "store")
SECOND = re.compile(r"(?i)shipping|recipient|merchant|external")
"""Of two columns that suit a role equally, such as a billing and a shipping e-mail, the one that gives way."""


def find_column(table: Table, name: str) -> str | None:
    """The column that a user means, in whatever letter case they typed it."""
    if name in table.header:
        return name
    alike = [column for column in table.header if key(column) == key(name) != ""]
    return alike[0] if len(alike) == 1 else None


def named_roles(table: Table, columns: Mapping[str, str], roles: Sequence[str]) -> Roles:
    """Those of the user's choices that this table can meet. A role switched off has no columns."""
    chosen: Roles = {}
    for role in roles:
        if (name := columns.get(role)) is None:
            continue
        joined = role in JOINABLE and name not in table.header
        found = [find_column(table, part.strip()) for part in (name.split("+") if joined else [name]) if name]
        if None not in found:
            chosen[role] = tuple(column for column in found if column)
    return chosen


def no_such_column(table: Table, name: str, option: str) -> BasketryError:
    return BasketryError(f"{table.name} has no column {name!r} for {option}: choose from {table.listing()}.")


def sales_roles(table: Table, columns: Mapping[str, str]) -> Roles:
    """The roles in a table of sales: the user's choices, then what the names say."""
    roles = named_roles(table, columns, SALES + DESCRIPTIONS)
    for role in SALES:
        if role in columns and role not in roles:
            raise no_such_column(table, columns[role], f"--column {role}")
    if roles.get("price"):
        roles.setdefault("amount", ())
    recognise(table, roles, [role for role in SALES + DESCRIPTIONS if role not in columns])
    if "product" not in roles and "name" in roles:
        roles["product"] = roles["name"]
    sessions = tuple(name for name in table.header if key(name) in SESSIONS)
    if roles.get("event") and "customer" not in roles and sessions:
        roles["customer"] = sessions[:1]  # Nothing else ties a view to the purchase that followed it.
    if not roles and not columns:
        raise BasketryError(
            f"No column of {table.name} is known as the product: add --column product=NAME, with one of "
            f"{table.listing()}; or --layout baskets if each line is a basket."
        )
    if not roles.get("product"):
        raise unclear(table, "product")
    if not roles.get("customer") and not roles.get("basket") and not (roles.get("time") and "basket" in columns):
        raise BasketryError(
            f"No column of {table.name} is known as the basket or the customer: add --column basket=NAME or "
            f"--column customer=NAME, with one of {table.listing()}; or, for a catalogue, use --only search."
        )
    return {role: names for role, names in roles.items() if names}


def recognise(table: Table, roles: Roles, wanted: Sequence[str]) -> None:
    """Give each wanted role that is still open the free column whose name suits it best."""
    keys = {column: key(column) for column in table.header}
    for role in wanted:
        if role in roles:
            continue
        taken = {name for names in roles.values() for name in names}
        free = {column: name for column, name in keys.items() if column not in taken}
        found = _time(table, free) if role == "time" else _best(table, role, free)
        if found:
            roles[role] = found


def unclear(table: Table, role: str) -> BasketryError:
    return BasketryError(
        f"No column of {table.name} is known as the {role}: add --column {role}=NAME, with one of {table.listing()}."
    )


def _best(table: Table, role: str, free: dict[str, str]) -> tuple[str, ...]:
    for tier in NAMES[role]:
        if found := [column for column, name in free.items() if name in tier]:
            return _only(table, role, found)
    if role in ("customer", "basket", "product", "quantity"):
        # A prefix, as in dim_customer_id or "Sales.Quantity", is forgiven before the surest names.
        sure = set().union(*NAMES[role][:5]) - {"customer", "basket", "units", "pieces", "pcs"}
        for_other = {"stock", "parent", "original", "return", "returned", "refund", "refunded", "total", "min", "max"}
        found = [
            column
            for column in free
            if not for_other & set(parts := words(column)[:8])
            and any("".join(parts[start:]) in sure for start in range(1, len(parts)))
        ]
        return _only(table, role, found)
    return ()


def _only(table: Table, role: str, found: list[str]) -> tuple[str, ...]:
    found = [column for column in found if not SECOND.search(column)] or found
    if len(found) > 1 and role in ESSENTIAL:
        flags = " or ".join("--column " + shlex.quote(f"{role}={column}") for column in found[:4])
        raise BasketryError(f"More than one column of {table.name} could be the {role}: add {flags}.")
    return tuple(sorted(found)[:1])


def _time(table: Table, free: dict[str, str]) -> tuple[str, ...]:
    """A date, with its time of day where that has a column of its own; or a count of days or visits."""
    clocks = sorted((column for column, name in free.items() if name in TIME_OF_DAY), key=lambda c: "hour" in free[c])
    dates = {column: name for column, name in free.items() if column not in clocks}
    for tier in NAMES["time"]:
        if found := [column for column, name in dates.items() if name in tier]:
            exact = [column for column in found if free[column].endswith(("datetime", "timestamp"))]
            return _only(table, "time", exact) or (*_only(table, "time", found), *clocks[:1])
    by_name = {name: column for column, name in free.items()}
    if {"year", "month", "day"} <= by_name.keys():
        return (by_name["year"], by_name["month"], by_name["day"], *clocks[:1])
    dated = {"date", "datetime", "timestamp", "datum", "fecha"}
    if found := [column for column in dates if dated & (parts := set(words(column))) and not NOT_THE_SALE & parts]:
        return (*_only(table, "time", found), *clocks[:1])
    if "day" in by_name:
        return (by_name["day"], *clocks[:1])
    whole = [column for column in clocks if free[column].endswith("time")]
    return tuple(whole + [by_name[name] for name in COUNTERS if name in by_name])[:1]
