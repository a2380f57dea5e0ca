"""The purchases of a group of customers, as flat arrays that kernels can walk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.storage.bundle import Packed


@dataclass(frozen=True, eq=False)
class Shard:
    """Customers, each with a run of baskets in time order, each with a run of lines in product order.

    No customer or basket is empty, and a product stands once in a basket. An anonymous basket belongs to a
    customer of its own, whose code is `UNKNOWN`; those come last.
    """

    customer: np.ndarray
    """int32 for each customer: the code."""
    customer_start: np.ndarray
    """int64: where each customer's baskets start."""
    time: np.ndarray
    """int64 for each basket, in the dataset's clock."""
    baskets: pl.DataFrame
    """A row for each basket: its id in `basket`, then the trip columns that the user named."""
    basket_start: np.ndarray
    """int64: where each basket's lines start."""
    product: np.ndarray
    """int32 for each line: the code."""
    quantity: np.ndarray
    """float32 for each line, above zero, net of returns."""
    amount: np.ndarray
    """float32 for each line: the money spent, or NaN where the data does not say."""
    position: np.ndarray | None = None
    """float32 for each line, if the data has it: the product's place in the order of filling the cart, or NaN."""

    @property
    def n_baskets(self) -> int:
        return len(self.time)

    @property
    def line_columns(self) -> dict[str, np.ndarray]:
        """The arrays with an entry for each line, in the order of the fields."""
        columns = {"product": self.product, "quantity": self.quantity, "amount": self.amount}
        return columns if self.position is None else columns | {"position": self.position}

    def periods(self, has_dates: bool) -> np.ndarray:
        """Each basket's day or, without a calendar, its place from its customer's last, which is −1."""
        if has_dates:
            return self.time // DAY
        return np.arange(self.n_baskets) - self.customer_start[1:].repeat(np.diff(self.customer_start))

    def with_lines(self, kept: np.ndarray) -> Shard:
        """The marked lines, without the baskets and customers that this leaves empty."""
        if kept.all():
            return self
        basket_start, baskets = ragged.keep(self.basket_start, kept)
        customer_start, customers = ragged.keep(self.customer_start, baskets)
        return Shard(
            self.customer[customers],
            customer_start,
            self.time[baskets],
            self.baskets.filter(baskets),
            basket_start,
            *(column[kept] for column in self.line_columns.values()),
        )

    def with_baskets(self, kept: np.ndarray) -> Shard:
        """The marked baskets, without the customers that this leaves empty."""
        return self.with_lines(np.repeat(kept, np.diff(self.basket_start)))

    def with_customers(self, kept: np.ndarray) -> Shard:
        """The marked customers."""
        return self.with_baskets(np.repeat(kept, np.diff(self.customer_start)))

    def at(self, positions: np.ndarray) -> Shard:
        """The customers at these positions, which rise. The cost is theirs, not the shard's."""
        if len(positions) == len(self.customer):
            return self
        customer_start, baskets = ragged.take(self.customer_start, positions)
        basket_start, lines = ragged.take(self.basket_start, baskets)
        table = self.baskets.slice(baskets[0], len(baskets)) if len(positions) == 1 else self.baskets[baskets]
        columns = (column[lines] for column in self.line_columns.values())
        return Shard(self.customer[positions], customer_start, self.time[baskets], table, basket_start, *columns)

    def packed(self) -> Packed:
        tables = {
            "customers": pl.DataFrame({"customer": self.customer, "baskets": np.diff(self.customer_start)}),
            "visits": pl.DataFrame({"time": self.time, "lines": np.diff(self.basket_start)}),
            "baskets": self.baskets,
            "lines": pl.DataFrame(self.line_columns),
        }
        return Packed.of(tables)

    @classmethod
    def unpacked(cls, packed: Packed) -> Shard:
        bundle = packed.tables()

        # Numba compiles a kernel again for read-only arrays, which is what polars lends by default.
        def column(table: str, name: str) -> np.ndarray:
            return bundle[table][name].to_numpy(writable=True)

        return cls(
            column("customers", "customer"),
            ragged.starts_of(column("customers", "baskets")),
            column("visits", "time"),
            bundle["baskets"],
            ragged.starts_of(column("visits", "lines")),
            column("lines", "product"),
            column("lines", "quantity"),
            column("lines", "amount"),
            column("lines", "position") if "position" in bundle["lines"].columns else None,
        )


class SavedShards(Sequence[Shard]):
    """Each is unpacked when it is first used, since a question about one customer needs only one."""

    def __init__(self, packed: list[Packed]) -> None:
        self.packed, self._ready = packed, dict[int, Shard]()

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(chosen := range(len(self))[place], range):
            return tuple(self[number] for number in chosen)
        return self._ready.get(chosen) or self._ready.setdefault(chosen, Shard.unpacked(self.packed[chosen]))
