"""Delimited text. Kernels scan the blocks that are plainly regular; the `csv` module takes over at the first other."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.names import is_known
from basketry.readers.columns.table import MAX_CELL, Table, tidy_header
from basketry.readers.formats.scan import cells_of, scan
from basketry.readers.formats.textfile import FIRST_BLOCK, TextFile

SEPARATORS = ",;\t|"
HEAD_LINES = 200
NUMBER = re.compile(r"[-\d\s.,:/]+")
SMALL = 1
"""A file of so many blocks, of which the first is small, is not worth loading the kernels for."""
FOOTER = re.compile(r"\W*(grand |sub)?(totals?|sum|summe)\b", re.IGNORECASE)


def open_delimited(path: Path, encoding: str | None = None) -> Table:
    """Find the separator and the header, below any title. Every cell is read as text."""
    file = TextFile(path, encoding)
    head = list(islice(file.lines(), HEAD_LINES))
    if sum(line.count("\0") for line in head[:3]) > 1:
        raise BasketryError(f"{path.name} is neither text nor Parquet: save it as CSV or Parquet.")
    separator, skip, cells = find_header(head, path.name)
    text = _Delimited(file, separator, skip, tidy_header(cells, path.name), named=encoding is not None, notes=[])
    return Table(path.name, text.header, text.batches, text.locate, separator == ";", text.notes)


def find_header(head: list[str], name: str) -> tuple[str, int, list[str]]:
    """The separator, the number of lines up to the end of the header, and its cells."""
    choices, is_name = [], cache(is_known)
    for separator in SEPARATORS:
        rows = _head_rows(head, separator)
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        for end, cells in rows if widths else rows[:1]:
            filled = list(filter(str.strip, cells))
            known = 0 if len(filled) < 2 or any(map(NUMBER.fullmatch, filled)) else sum(map(is_name, filled[:100]))
            full = len(cells) >= width - 1 and len(filled) > max(min(width, 20) / 2, width > 1)
            # A title may be padded to the table's width, so familiar names count for more than shape.
            rank = (known if known > 1 else 0, full, widths[width], width, -end)
            choices.append((rank, separator, end, cells))
    if not choices:
        raise BasketryError(f"{name} has no header in its first {HEAD_LINES} lines: give a table with column names.")
    return max(choices, key=lambda choice: choice[0])[1:]


def _head_rows(head: list[str], separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append((reader.line_num, cells))
    except csv.Error:
        pass  # The rows so far decide; reading the file will name the broken one.
    return rows


@dataclass(frozen=True)
class _Delimited:
    file: TextFile
    separator: str
    skip: int
    header: list[str]
    named: bool
    notes: list[str]

    def batches(self, names: Sequence[str]) -> Iterable[pl.DataFrame]:
        places = {name: self.header.index(name) for name in names}
        size = self.file.path.stat().st_size
        is_small = size <= 2 * FIRST_BLOCK and not any(islice(self.file.blocks(), SMALL, None))
        blocks = iter([None]) if is_small else cells_of(self._blocks(), self.separator, len(self.header))
        coded, is_whole = scan(blocks, places, self.file.path.name, size)
        if not is_whole:
            return chain(coded, self._remaining(places, coded.n_rows))
        self._note_encoding()
        return coded

    def _remaining(self, places: dict[str, int], done: int) -> Iterator[pl.DataFrame]:
        rows, schema = islice(self._rows(), done, None), dict.fromkeys(places, pl.String)
        while batch := [cells for _, cells in islice(rows, 2_000_000 // (len(self.header) + 30))]:
            yield pl.DataFrame({name: [row[at] or None for row in batch] for name, at in places.items()}, schema)
        self._note_encoding()

    def _note_encoding(self) -> None:
        if self.file.encoding == "cp1252" and not self.named:
            self.notes.append(f"{self.file.path.name} was read as Western European text: --encoding names another.")

    def locate(self, row: int) -> str:
        return f"line {next(islice(self._rows(), row, None))[0]:,}"

    def _blocks(self) -> Iterator[bytes]:
        """The text below the header."""
        skip = self.skip
        for block in self.file.blocks():
            if skip:
                lines = block.splitlines(keepends=True)
                block, skip = b"".join(lines[skip:]), max(skip - len(lines), 0)
            if self.file.encoding is not None and not _is_utf8(block):
                for _ in self.file.lines():
                    pass  # It stops at the line that is at fault, and names it.
            yield block

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Every row with its line. A footer comes as an empty row; any other row of the wrong width is refused."""
        width, footer = len(self.header), None
        for line, cells in self._records():
            if len(cells) != width:
                filled = [cell for cell in cells if cell.strip()]
                if len(cells) > width and not "".join(cells[width:]).strip():
                    cells = cells[:width]
                elif filled:
                    problem = self._broken(
                        line, f"has {len(cells):,} cell{'s' * (len(cells) > 1)} where the header has {width:,}"
                    )
                    is_remark = len(filled) == 1 and re.search(r"[^\W\d] | [^\W\d]|^#", filled[0].strip())
                    if len(cells) > width or not (is_remark or FOOTER.match(filled[0])):
                        raise problem
                    footer, cells = footer or problem, []
            if footer and "".join(cells).strip():
                raise footer
            yield line, cells if len(cells) == width else [""] * width

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in islice(self.file.lines(), self.skip, None):
                taken.append(line)
                yield line
            taken.append("")  # Only a quote that is still open makes the reader ask for this.

        line = self.skip + 1
        try:
            for cells in csv.reader(lines(), delimiter=self.separator, skipinitialspace=True):
                # Stray quotes are forgiven within a line, but they must not swallow the rows below.
                if len(taken) > 1:
                    tight = [re.sub(r'(?<=") +', "", one) for one in taken]
                    list(csv.reader(tight, delimiter=self.separator, skipinitialspace=True, strict=True))
                yield line, cells
                line += len(taken)
                taken.clear()
        except csv.Error:
            raise self._broken(line, f"has an unclosed quote or a cell of over {MAX_CELL:,} characters") from None

    def _broken(self, line: int, fault: str) -> BasketryError:
        return BasketryError(f"Line {line:,} of {self.file.path.name} {fault}: mend or remove that line.")


def _is_utf8(block: bytes) -> bool:
    try:
        pl.Series([block]).cast(pl.String)
    except pl.exceptions.ComputeError:
        return False
    return True
