"""What an update must know of the exports behind a dataset, and what its purchases no longer show."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

_LINE: dict[str, Any] = {"customer": pl.String, "product": pl.String}
RECEIPTS = pl.Schema({"basket": pl.String, "receipt": pl.String, "store": pl.String, "time": pl.Int64})
RETURNS = pl.Schema({"receipt": pl.String, **_LINE, "time": pl.Int64, "quantity": pl.Float32})
LINES = pl.Schema({"basket": pl.String, **_LINE, "time": pl.Int64, "quantity": pl.Float32, "amount": pl.Float32})
CANCELLED = pl.Schema({"receipt": pl.String, **_LINE})
FIRST_DAYS = pl.Schema({"customer": pl.String, "start": pl.Int64})


@dataclass(frozen=True, eq=False)
class Origin:
    """Ids are spelled out, since the dataset may lack them. A relative time counts from the export's own day zero."""

    reading: dict[str, Any] = field(default_factory=dict)
    """How the exports were read: see `basketry.readers.recall`."""
    periods: list[list[int]] = field(default_factory=list)
    """The times of the first and the last row of each export."""
    receipts: pl.DataFrame = field(default_factory=RECEIPTS.to_frame)
    """The baskets that their id and their customer do not tell apart from those of other exports."""
    returns: pl.DataFrame = field(default_factory=RETURNS.to_frame)
    """Every row that is a return, with its quantity below zero."""
    returned: pl.DataFrame = field(default_factory=LINES.to_frame)
    """What those took off the purchases."""
    cancelled: pl.DataFrame = field(default_factory=CANCELLED.to_frame)
    """The lines of orders whose status says that they are no sale."""
    first_days: pl.DataFrame = field(default_factory=FIRST_DAYS.to_frame)
    """On a relative clock, the time that each customer's times count from."""
    following: pl.DataFrame = field(default_factory=LINES.to_frame)
    """Of an export that is read for an update: the rows that are later than their basket's first."""
    learnt: list[int] = field(default_factory=list)
    """After an update: how many purchases there were, and the time of the last, when the models last learnt."""

    @property
    def customers(self) -> pl.Series:
        """All who are named here."""
        tables = self.returns, self.returned, self.cancelled, self.first_days
        return pl.concat([table["customer"] for table in tables]).drop_nulls().unique()

    def without(self, customers: pl.Series, theirs: pl.Series, others: pl.Series) -> Origin:
        """Without the rows of some customers, given the ids of their baskets and of all other baskets."""
        is_theirs = pl.col("customer").is_in(customers.implode())
        on_their_receipt = is_theirs.fill_null(pl.col("receipt").is_in(theirs.implode())).fill_null(False)
        returned = self.returned.filter(~is_theirs.fill_null(False))
        return replace(
            self,
            receipts=self.receipts.filter(pl.col("basket").is_in(pl.concat([others, returned["basket"]]).implode())),
            returns=self.returns.filter(~on_their_receipt),
            returned=returned,
            cancelled=self.cancelled.filter(~on_their_receipt),
            first_days=self.first_days.filter(~is_theirs),
            following=self.following.filter(~is_theirs.fill_null(False)),
        )
