"""An export of any shape, offered to the one pipeline as a long table."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from basketry.readers.columns.column import Column, load
from basketry.readers.columns.roles import SALES
from basketry.readers.columns.table import Table


@dataclass(frozen=True)
class Layout:
    """A long table, and what the shape of the export tells about it. The user's options come first."""

    table: Table
    columns: Mapping[str, str] = field(default_factory=dict)
    """Role → column, as in `ReadSettings`."""
    trips: Sequence[str] = ()
    products: Any = None
    customers: Any = None
    made: Mapping[str, Callable[[], Column]] = field(default_factory=dict)
    """Those of the table's columns that are worked out, not read."""
    notes: Sequence[str] = ()
    origin: np.ndarray | None = None
    """The export's row behind each row of the table, where one holds several products."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Reason → rows of such an export that gave the table nothing."""
    scratch: object = None
    """Keeps an unpacked archive on the disk while its tables are read."""

    def account(self, kept: np.ndarray, dropped: dict[str, int]) -> tuple[int, dict[str, int]]:
        """The export's rows that were kept, and those left out by reason, from the same of the table's rows."""
        if self.origin is None:
            return int(np.count_nonzero(kept)), dropped
        n_kept, n_rows = (int(np.count_nonzero(np.bincount(rows))) for rows in (self.origin[kept], self.origin))
        reasons = Counter(self.left_out) + Counter({" or ".join(dropped): n_rows - n_kept})
        return n_kept, dict(reasons)

    def load(self, names: Sequence[str]) -> dict[str, Column]:
        plain = [name for name in names if name not in self.made]
        made = {name: self.made[name]() for name in dict.fromkeys(names) if name in self.made}
        return made | (load(self.table, plain) if plain else {})


def only(**columns: str) -> dict[str, str]:
    """These roles of a sale, and no others whatever the remaining columns are called."""
    return dict.fromkeys(SALES, "") | columns


def widened(table: Table, names: Sequence[str]) -> Table:
    """The table with further columns in its header, which the layout makes."""
    return replace(table, header=list(dict.fromkeys([*table.header, *names])))


def in_memory(name: str, frame: pl.DataFrame, locate: Callable[[int], str] | None = None) -> Table:
    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield frame.select(frame[one] for one in names)

    table = Table(name, frame.columns, batches)
    return replace(table, locate=locate) if locate else table


def spread(column: Column, rows: np.ndarray) -> Column:
    """A column of another table, such as the orders, for each line. A line whose row is −1 has no value."""
    values, codes = column.values, column.codes
    if (rows < 0).any():
        values = values if values.has_nulls() else values.extend_constant(None, 1)
        codes = np.append(codes, values.is_null().arg_true()[0]).astype(codes.dtype)
    table = replace(column.table, locate=lambda line: column.table.locate(int(rows[line])))
    return Column(column.name, values, codes[rows], table)
