"""How to read a sales table. The command line builds its flags and help from these settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from basketry.errors import BasketryError, require_choice

ROLES = (
    "customer",
    "basket",
    "product",
    "time",
    "quantity",
    "price",
    "amount",
    "event",
    "rating",
    "name",
    "brand",
    "category",
    "department",
    "in_stock",
    "status",
    "store",
    "position",
)
EVENTS = ("view", "like", "cart", "buy", "rating", "return", "ignore")


@dataclass(kw_only=True)
class ReadSettings:
    """How to read the input. Most files need none of this.

    Parameters
    ----------
    columns
        Which column plays a role, where its name does not say so. An empty name means that none does, and
        `DATE+TIME` joins two columns.
    events
        What a log's own event names mean: view, like, cart, buy, rating, return or ignore.
    layout
        baskets for a text file with one basket on each line, or long for a plain table, where that is not found.
    trip_columns
        Further columns of the sales table to keep for each basket, such as the store.
    customer_columns
        Further columns of the sales table to keep for each customer, such as their e-mail address.
    date_format
        How dates are written, such as %d/%m/%Y, where the column itself does not settle it.
    time_zone
        The shop's zone, such as Europe/Berlin, for an export whose times are in UTC or carry an offset.
    decimal
        The decimal mark, where the numbers themselves do not settle it.
    encoding
        The encoding of a text file that is not UTF-8, UTF-16 or Western European, such as cp1250.
    sheet
        The sheet of a workbook that holds the sales, or * for all that do.
    query
        With a database URL, the SELECT that gives the sales.
    merchandise
        Ids of products to count as merchandise, although they look like postage or a fee.
    not_merchandise
        Ids of further products to keep off the shelves.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    events: Mapping[str, str] = field(default_factory=dict)
    layout: Literal["baskets", "long"] | None = None
    trip_columns: Sequence[str] = ()
    customer_columns: Sequence[str] = ()
    date_format: str | None = None
    time_zone: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    query: str | None = None
    merchandise: Sequence[str] = ()
    not_merchandise: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.columns or {}, Mapping):
            raise BasketryError(f"columns is {self.columns!r}: give a dict such as {{'customer': 'Member'}}.")
        self.columns = {str(role).strip().lower(): str(name or "") for role, name in (self.columns or {}).items()}
        for role in self.columns:
            require_choice("role", role, ROLES)
        if not isinstance(self.events or {}, Mapping):
            raise BasketryError(f"events is {self.events!r}: give a dict such as {{'pv': 'view'}}.")
        self.events = {str(name).strip(): str(kind).strip().lower() for name, kind in (self.events or {}).items()}
        for name, kind in self.events.items():
            if kind not in EVENTS:
                raise BasketryError(f"The event {name} cannot mean {kind!r}: choose from {', '.join(EVENTS)}.")
        if self.layout not in (None, "baskets", "long"):
            raise BasketryError(f"There is no layout {self.layout!r}: choose baskets or long, or leave it out.")
        if self.decimal not in (None, ".", ","):
            raise BasketryError(f"The decimal mark is {self.decimal!r}: give '.' or ','.")
        if self.date_format is not None and "%" not in str(self.date_format):
            raise BasketryError(f"The date format is {self.date_format!r}: write it like %d/%m/%Y or %m/%d/%y.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError):
            raise BasketryError(f"There is no encoding {self.encoding!r}: give one such as cp1250.") from None
        for name in ("trip_columns", "customer_columns", "merchandise", "not_merchandise"):
            value = getattr(self, name)
            setattr(self, name, (value,) if isinstance(value, str | int) else tuple(() if value is None else value))
