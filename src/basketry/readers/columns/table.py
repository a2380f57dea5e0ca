"""A table as every kind of input offers it: a header, and rows in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from basketry.compute.memory import SHORTER, room, shortage
from basketry.errors import BasketryError

MAX_ROWS = 200_000_000
FEW_ROWS, BYTES_PER_ROW = 1_000_000, 50
"""What cleaning a row takes, beyond its codes."""
IN_FILES = "give a --cluster a folder of Parquet files"
MAX_COLUMNS = 2_000
MAX_CELL = 100_000
CELLS_PER_BATCH = 1 << 21


def _row_number(row: int) -> str:
    return f"row {row + 1:,}"


@dataclass(frozen=True)
class CodedRows:
    """Batches from a source that has coded them already: for each column, its distinct values and a code a row."""

    columns: dict[str, tuple[pl.Series, np.ndarray]]
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def __iter__(self) -> Iterator[pl.DataFrame]:
        step = CELLS_PER_BATCH // (len(self.columns) + 8)
        for low in range(0, max(self.n_rows, 1), step):
            yield pl.DataFrame({name: one[codes[low : low + step]] for name, (one, codes) in self.columns.items()})


@dataclass(frozen=True)
class ParquetFile:
    path: str
    schema: tuple[tuple[str, pl.DataType], ...]
    """Under the names of the table's header."""
    n_rows: int
    fixed: tuple[tuple[str, str], ...] = ()
    """Further columns, each with one value."""


@dataclass(frozen=True)
class InParquet:
    """The `batches` of a table that is these files' rows and nothing else, so that another process can read some."""

    batches: Callable[[Sequence[str]], Iterable[pl.DataFrame]]
    files: tuple[ParquetFile, ...]

    def __call__(self, names: Sequence[str]) -> Iterable[pl.DataFrame]:
        return self.batches(names)


@dataclass(frozen=True)
class Table:
    """An opened input. A new file format needs only to make one of these."""

    name: str
    """What messages call it: no folder, and no password."""
    header: list[str]
    """Distinct column names: see `tidy_header`."""
    batches: Callable[[Sequence[str]], Iterable[pl.DataFrame]]
    """The named columns of all rows, in at least one batch."""
    locate: Callable[[int], str] = _row_number
    """Where the user finds a row, counted from zero."""
    semicolons: bool = False
    """Whether it was saved as in countries where 1.234 may be above a thousand."""
    notes: list[str] = field(default_factory=list)
    """What was assumed in opening it; complete once the batches have been read."""
    parts: list[tuple[str, int]] = field(default_factory=list)
    """The name and number of rows of each file or sheet that it joins; complete once the batches have been read."""

    def listing(self) -> str:
        """The columns, for a message."""
        return listed(self.header, 40)


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a message."""
    shown = ", ".join(name[:60] for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def tidy_header(cells: Sequence[object], source: str) -> list[str]:
    """Column names without stray spaces, none of them empty and no two alike."""
    if len(cells) > MAX_COLUMNS:
        raise BasketryError(f"{source} has {len(cells):,} columns: keep at most {MAX_COLUMNS:,}.")
    header: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = " ".join(str(cell).replace("\ufeff", "").split()) or f"column {number}"
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            name = f"({name})"  # Polars would take it for a pattern.
        while name in header:
            name += f" ({number})"
        header[name] = None
    return list(header)


def check_rows(n_rows: int, source: str, *, for_here: bool = True) -> None:
    """Refuse more rows than the limit or, if this process is to hold them, than it has the memory for."""
    if for_here and FEW_ROWS < n_rows <= MAX_ROWS and (need := n_rows * BYTES_PER_ROW) > (free := room()):
        raise shortage(f"Reading {source}, with at least {n_rows:,} rows,", need, free, [SHORTER, IN_FILES])
    if n_rows > MAX_ROWS:
        raise BasketryError(f"{source} has more than {MAX_ROWS:,} rows: {SHORTER}, or {IN_FILES}.")
