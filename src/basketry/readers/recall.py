"""Reading a shop's next export as its earlier ones were read, so that it needs no flags.

A night's few rows cannot show which number is the day, or whether a price is a line's total. So what was settled
before stands, wherever the new export has the same columns. A password is never kept.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from basketry.compute.progress import log
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.readers.columns.roles import DESCRIPTIONS, SALES, Roles, find_column, named_roles
from basketry.readers.columns.table import Table
from basketry.readers.layouts.layout import Layout
from basketry.readers.settings import ReadSettings
from basketry.storage.address import hide, is_url
from basketry.storage.files import expanded

OF_A_KIND = ("layout", "sheet", "query")
"""Options that only suit the kind of input that they were given for."""
IDENTIFYING = ("customer", "basket", "time")
SIGNIFYING = {"quantity": "returns", "event": "views"}


@dataclass(frozen=True)
class Recall:
    """All plain values, as `Origin.reading` holds them."""

    options: dict[str, Any] = field(default_factory=dict)
    """The `ReadSettings` that the user gave, but for those in `kinds` and `habits`."""
    kinds: dict[str, dict[str, str]] = field(default_factory=dict)
    habits: dict[str, str] = field(default_factory=dict)
    """See `Column.habits`."""
    sides: dict[str, str] = field(default_factory=dict)
    """Where the tables of `products` and `customers` lie."""
    played: list[list[str]] = field(default_factory=list)
    """Roles, each followed by the columns that have played it; the latest last."""
    unused: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)
    """What a product table said of the products, and not the rows of the sales."""
    traits: list[str] = field(default_factory=list)
    """The columns of the sales that described the customers."""

    @classmethod
    def of(cls, source: Any, given: ReadSettings, sides: Mapping[str, Any]) -> Recall:
        """What the user said."""
        options = {name: value for name, value in asdict(given).items() if value}
        own = {name: str(options.pop(name)) for name in OF_A_KIND if name in options}
        own = {name: value for name, value in own.items() if hide(value) == value}
        habits: dict[str, str] = {name: options.pop(name) for name in ("date_format", "decimal") if name in options}
        lists = {name: list(map(str, value)) for name, value in options.items() if isinstance(value, tuple)}
        places = {name: _place(side) for name, side in sides.items() if side is not None}
        return cls(options | lists, {_kind(source): own} if own else {}, habits, places)

    @classmethod
    def found(cls, header: list[str], roles: Roles, listed: Roles, habits: dict[str, str]) -> Recall:
        """What the export showed."""
        played, used = (
            [[role, *names] for role, names in roles.items()],
            {one for some in roles.values() for one in some},
        )
        return cls(habits=habits, played=played, unused=sorted({*header} - used), listed=list(listed))

    def then(self, later: Recall) -> Recall:
        """Both together. Where they differ, the later one stands."""
        options = self.options | later.options
        for name in {"columns", "events"} & options.keys():
            options[name] = self.options.get(name, {}) | later.options.get(name, {})
        for name, opposite in ("merchandise", "not_merchandise"), ("not_merchandise", "merchandise"):
            earlier = {*self.options.get(name, ())} - {*later.options.get(opposite, ())}
            options[name] = sorted(earlier | {*later.options.get(name, ())})
        used = {name for _, *names in later.played for name in names}
        named = later.options.get("columns", {})  # A column that has had a role loses it only by the user's word.
        used |= {name for role, *names in self.played if role not in named for name in names} - {*self.unused}
        return Recall(
            {name: value for name, value in options.items() if value},
            self.kinds | {kind: self.kinds.get(kind, {}) | own for kind, own in later.kinds.items()},
            self.habits | later.habits,
            self.sides | later.sides,
            [one for one in self.played if one not in later.played] + later.played,
            sorted({*self.unused, *later.unused} - used),
            sorted({*self.listed, *later.listed}),
            sorted({*self.traits, *later.traits}),
        )

    def settings(self, source: Any, given: ReadSettings) -> ReadSettings:
        """The options to open a source with. What is merchandise is settled later, on the whole catalogue."""
        options: dict[str, Any] = self.options | self.kinds.get(_kind(source), {})
        if self.played and given.time_zone not in (None, options.get("time_zone")):
            raise BasketryError("Another --time-zone would set the new times against the shop's: fit it again instead.")
        if "query" in options and re.search(r"[?&;](table|query)=", str(source)):
            del options["query"]
        if "encoding" in options and _is_utf8(source):
            del options["encoding"]
        options |= {name: value for name, value in asdict(given).items() if value}
        for name in "columns", "events":
            options[name] = self.options.get(name, {}) | getattr(given, name)
        return replace(ReadSettings(**options), merchandise=(), not_merchandise=())

    def side(self, name: str) -> str | None:
        """The table that was given last time, if it is still there."""
        if (place := self.sides.get(name)) is None:
            return None
        if is_url(place) or any(map(os.path.exists, (place, place.rpartition("#")[0]))):
            log.info(f"Reading the {name} again from {place}.")
            return place
        why = f"There is no {place} any more" if place else f"The table of {name} is not remembered"
        log.info(f"{why}, so what it said stays as it is: give --{name} to take in changes.")
        return None

    def suited(self, layout: Layout, settings: ReadSettings, given: ReadSettings, has_products: bool) -> ReadSettings:
        """Without the remembered columns that this export lacks, and with the roles that its columns had before."""
        table, found = layout.table, named_roles(layout.table, settings.columns, (*SALES, *DESCRIPTIONS))
        elsewhere = {*self.listed} & {*DESCRIPTIONS} if has_products else set()
        elsewhere |= {"product"} if layout.origin is not None else set()
        columns = {role: name for role, name in settings.columns.items() if role in {*found, *elsewhere}}
        columns |= given.columns
        named = {name for names in named_roles(table, given.columns, SALES).values() for name in names}
        for role, *names in reversed(self.played):
            is_open = role in SALES and not columns.get(role) and role not in {*layout.columns, *given.columns}
            if is_open and {*names} <= {*table.header} - named - {*self.unused}:
                columns[role] = "+".join(names)
        if had := {role for role, *_ in self.played}:
            columns = {role: "" for role in IDENTIFYING if role not in had} | columns
        trips = [name for name in settings.trip_columns if name in given.trip_columns or find_column(table, name)]
        traits = [*given.customer_columns, *(name for name in self.traits if find_column(table, name))]
        return replace(settings, columns=columns, trip_columns=trips, customer_columns=traits)

    def confirmed(self, table: Table, roles: Roles, chosen: Mapping[str, str]) -> Roles:
        """Without the roles guessed for columns that had none before, such as a `name` that is the customer's."""
        guessed = roles.keys() - {"product"} - {role for role, name in chosen.items() if name}
        roles = {role: names for role, names in roles.items() if role not in guessed or {*names} - {*self.unused}}
        for role in {role for role, *_ in self.played} & SIGNIFYING.keys() - roles.keys() - chosen.keys():
            raise BasketryError(
                f"No column of {table.name} is known as the {role}, as one was before, so {SIGNIFYING[role]} would "
                f"count as purchases: add --column {role}=NAME, or --column {role}= if there is none."
            )
        return roles


def unused_columns(data: Dataset) -> list[str]:
    """The columns of the sales that held something, and left no trace in the dataset."""
    recall = Recall(**data.origin.reading)
    kept = {*recall.traits, *(data.shards[0].baskets.columns if data.shards else ())}
    return [name for name in recall.unused if name not in kept]


def _kind(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return "frame"
    if is_url(source):
        return "database"
    text = os.path.expanduser(source)  # noqa: PTH111
    is_folder = os.path.isdir(text) or text.lower().endswith(".zip")  # noqa: PTH112
    return "folder" if is_folder else "workbook" if re.search(r"(?i)\.(xls\w?|ods)(#|$)", text) else "file"


def _place(side: Any) -> str:
    """Empty for a frame, and for a URL with a password."""
    if _kind(side) == "frame":
        return ""
    if is_url(side):
        return "" if hide(str(side)) != str(side) or "***" in str(side) else str(side)
    return os.path.abspath(os.path.expanduser(side))  # noqa: PTH100, PTH111


def _is_utf8(source: Any) -> bool:
    """Whether a file plainly is UTF-8: other encodings hardly ever pass for it."""
    with suppress(OSError, ValueError, TypeError):
        if (path := expanded(source)).is_file():
            with path.open("rb") as file:
                return not (file.read(1 << 22) + file.readline(1 << 16)).decode().isascii()
    return False
