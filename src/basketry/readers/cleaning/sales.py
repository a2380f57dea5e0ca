"""Sales lines as coded arrays, on their way from a table to a dataset."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from basketry.data.clock import Clock
from basketry.data.ids import IdMap
from basketry.readers.columns.column import Column


@dataclass(eq=False)
class Ledger:
    """Which rows still count, and why the others do not."""

    live: np.ndarray
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cancelled: np.ndarray | None = None
    """Marks on the rows that were left out for their status."""

    def drop(self, reason: str, rows: np.ndarray) -> None:
        """Leave out the marked rows. A row is counted under the first reason that is found for it."""
        if count := int(np.count_nonzero(hit := rows & self.live)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.live ^= hit


@dataclass(eq=False, kw_only=True)
class Sales(Ledger):
    """One entry in each array for each row of the input. Codes are int32 positions among the ids, or `UNKNOWN`."""

    product: np.ndarray
    product_ids: pl.Series
    customer: np.ndarray
    customer_ids: pl.Series
    basket: np.ndarray
    basket_ids: pl.Series
    store: np.ndarray | None
    store_ids: pl.Series
    clock: Clock
    time: np.ndarray
    """int64, or `times.NO_TIME`."""
    quantity: np.ndarray
    """float32, below zero for a return."""
    amount: np.ndarray | None
    """float32, or NaN."""
    further: list[Column] = field(default_factory=list)
    """The other columns that reach the dataset."""
    event: np.ndarray | None = None
    """int8 above zero for a row that is kept as a view or the like, and so is not live: see `events.KEPT`."""
    split: pl.DataFrame = field(default_factory=pl.Schema({"basket": pl.String(), "receipt": pl.String()}).to_frame)
    """The baskets that were made by splitting an id, each with that id."""

    @property
    def kept(self) -> np.ndarray:
        """The live rows and the events."""
        return self.live if self.event is None else self.live | (self.event > 0)

    def spelled(self, rows: np.ndarray) -> pl.DataFrame:
        """The `basket`, `customer` and `product` of these rows, by their ids."""
        roles = "basket", "customer", "product"
        return pl.DataFrame(
            {role: IdMap(getattr(self, f"{role}_ids")).spellings(getattr(self, role)[rows]) for role in roles}
        )

    def tie_breaks(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Keys that order rows which are alike in all else, so that their place in the file never does."""
        return {
            f"tie {number}": column.text().rank("dense").fill_null(0).to_numpy()[column.codes[rows]]
            for number, column in enumerate(self.further)
        }
