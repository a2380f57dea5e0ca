"""From regular blocks of delimited text straight to coded columns. Only a column's distinct values become strings."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from basketry.compute.native import call
from basketry.compute.pool import Pool
from basketry.readers.columns.coder import HashTable, with_room
from basketry.readers.columns.table import MAX_ROWS, CodedRows, check_rows
from basketry.readers.formats.textfile import MAX_LINE

KERNELS = "basketry.readers.formats.scan_kernels"
BLANK_ROWS = 1_000
"""A block has room for the cells of at least so many."""


class Cells(NamedTuple):
    text: np.ndarray
    ends: np.ndarray
    width: int
    n_rows: int


def cells_of(blocks: Iterable[bytes], separator: str, width: int) -> Iterator[Cells | None]:
    """The cells of each block's whole rows, and last None if something is not well formed."""
    rest = b""
    for block in blocks:
        block = rest + block
        text, tail = np.frombuffer(block, dtype=np.uint8), block[len(block) // 64 * 64 :].ljust(64)
        ends = np.empty(len(text) + BLANK_ROWS * width, dtype=np.int32)
        source = text, len(text), np.frombuffer(tail, dtype=np.uint8)
        n_rows = call(f"{KERNELS}:find_cells", *source, ord(separator), width, ends, len(ends))
        rest = block if n_rows < 0 else block[ends[n_rows * width] + 1 :]
        if n_rows < 0 or len(rest) > MAX_LINE:
            break
        if n_rows:
            yield Cells(text, ends, width, n_rows)
    if rest:
        yield None


def scan(
    blocks: Iterator[Cells | None], places: Mapping[str, int], source: str, n_bytes: int
) -> tuple[CodedRows, bool]:
    """The columns at these places, up to the first block that is not regular, and whether there was none such."""
    columns = [_Column(place) for place in places.values()]
    n_rows = 0
    with Pool(calls_blas=False) as pool:
        cells, coming = next(blocks, False), pool.start(next, blocks, False)
        while isinstance(cells, Cells):
            check_rows(n_rows + cells.n_rows, source)
            expected = min(n_bytes * cells.n_rows // len(cells.text), MAX_ROWS)
            adding = [pool.start(column.add, cells, n_rows, expected) for column in columns]
            n_rows += cells.n_rows
            # Reading two blocks ahead leaves no thread idle while the slowest column ends.
            cells, coming = coming(), pool.start(next, blocks, False)
            for added in adding:
                added()
        finished = pool.map(_Column.finish, columns, n_rows)
    return CodedRows(dict(zip(places, finished, strict=True)), n_rows), cells is False


class _Column:
    def __init__(self, place: int) -> None:
        self._place = place
        self._known = HashTable()
        self._known.append(np.zeros(1, dtype=np.uint64))
        self._codes = np.empty(0, dtype=np.int32)
        self._fresh: list[bytes] = []

    def add(self, cells: Cells, done: int, expected: int) -> None:
        known, (text, ends, width, n_rows) = self._known, cells
        known.reserve(n_rows)
        self._codes = with_room(self._codes, done, done + n_rows, expected)
        fresh, size = np.empty(len(text), dtype=np.uint8), np.array([known.size], dtype=np.int64)
        table = known.slots, len(known.slots).bit_length() - 1, known.hashes, size
        column, tile = (text, len(text), ends[self._place :], width, n_rows), np.empty(n_rows, dtype=np.uint64)
        if used := call(f"{KERNELS}:code_cells", *column, *table, tile, self._codes[done:], fresh):
            self._fresh.append(fresh[1:used].tobytes())
        known.size = known.placed = int(size[0])

    def finish(self, n_rows: int) -> tuple[pl.Series, np.ndarray]:
        values = pl.Series("value", self._fresh, dtype=pl.Binary).cast(pl.String).str.split("\0").explode()
        return values.set(values == "", None), self._codes[:n_rows]
