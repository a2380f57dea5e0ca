"""One sheet of a workbook as a table. Cells are read as the user sees them; what Excel did to them is refused."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.table import Table, tidy_header
from basketry.readers.formats.delimited import HEAD_LINES, find_header
from basketry.readers.formats.xlsx import Looks

MOMENT = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?$"
DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) ([0-9:.]+)$"
"""A cell that holds only a time of day comes with this date."""
TYPED_DATE = r"^\s*([0-9]{1,2})[-/.]([0-9]{1,2})[-/.][0-9]{2}"


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pl.DataFrame
    """All as text, from the sheet's first row."""
    places: list[int]
    """Where each of those columns stands on the sheet."""
    looks: Looks
    is_number: Callable[[int], pl.Series]
    """Which cells of a column are stored as numbers. It reads the sheet again."""

    def table(self) -> Table | None:
        """None if no header is near the top."""
        head = self.cells.head(HEAD_LINES).fill_null("").rows()
        if not any(cell.strip() for row in head for cell in row):
            return None
        lines = ["\t".join(re.sub(r'[\s,;|"]', " ", cell[:200]) for cell in row) + "\n" for row in head]
        skip = find_header(lines, self.name)[1]
        header = tidy_header(head[skip - 1], self.name)
        end = self._end(skip)

        def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
            yield pl.DataFrame({name: self._column(header.index(name), name, skip, end) for name in names})

        return Table(self.name, header, batches, lambda row: f"row {skip + row + 1:,}")

    def _end(self, skip: int) -> int:
        """The row after the last one with data. A remark below the table is a lone cell of several words."""
        filled = self.cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        rows = np.flatnonzero(filled[skip:]) + skip
        end = len(rows)
        while end and self.cells.width > 2 and filled[rows[end - 1]] == 1 and not self.looks.merged:
            if " " not in "".join(filter(None, self.cells.row(int(rows[end - 1])))).strip():
                break
            end -= 1
        return int(rows[end - 1]) + 1 if end else skip

    def _column(self, at: int, name: str, skip: int, end: int) -> pl.Series:
        text = self._show_rounding(self.cells.to_series(at), at)
        text = _as_shown(text, self.looks, self.places[at]).slice(skip, end - skip)
        is_moment = text.str.contains(MOMENT)
        if not is_moment.any():
            return text
        if text.str.contains(DAY_ZERO).any():
            return text.str.replace(DAY_ZERO, "$2")
        if is_moment.all():
            moments = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
            return moments.dt.round("1s") if moments.count() == text.count() else text
        self._refuse_swapped(text, is_moment, name, skip)
        return text

    def _show_rounding(self, text: pl.Series, at: int) -> pl.Series:
        """Write numbers that have lost digits as Excel shows them, 4.71E+12, which no id may be.

        Excel keeps 15 digits of a number. A trip through CSV leaves 6 digits of every number that had 12 or more.
        """
        is_long = text.str.contains(r"^[1-9][0-9]{11,}$").fill_null(False)
        long = text.filter(is_long)
        if long.is_empty():
            return text
        lost = is_long if long.str.contains(r"^[0-9]{6}0+$").all() else is_long & (text.str.len_bytes() > 15)
        if not lost.any():
            return text
        digits = text.str.slice(1, 16).str.strip_chars_end("0")
        exponent = (text.str.len_bytes().cast(pl.Int64) - 1).cast(pl.String)
        shown = (text.str.head(1) + "." + digits).str.strip_suffix(".") + "E+" + exponent
        return shown.zip_with((lost & self.is_number(at)).fill_null(False), text)

    def _refuse_swapped(self, text: pl.Series, is_moment: pl.Series, name: str, skip: int) -> None:
        """Excel reads 02/01/2024 in its own order, and leaves as text only the dates that do not fit that order."""
        is_typed = text.str.contains(TYPED_DATE).fill_null(False)
        parts = text.filter(is_typed).str.extract_groups(TYPED_DATE).struct.unnest().cast(pl.Int64)
        days = text.filter(is_moment).str.slice(8, 2)
        if len(parts) and (parts.max_horizontal() > 12).all() and (days <= "12").all():
            row = int(is_typed.arg_true()[0])
            raise BasketryError(
                f"Column {name} of {self.name} has the text {text[row][:60]!r} on row {skip + row + 1:,} among date "
                "cells, whose day and month Excel has probably swapped: give the file that it was opened from."
            )


def _as_shown(text: pl.Series, looks: Looks, place: int) -> pl.Series:
    """With the leading zeros of its format, and a merged cell's value in each of its rows."""
    if padded := [cell for cell in looks.padded.get(place, ()) if 0 <= cell[0] < len(text)]:
        rows, digits = np.array(padded).T
        widths = np.zeros(len(text), dtype=np.uint64)
        widths[rows] = digits
        text = text.str.zfill(pl.Series(widths))
    if merged := looks.merged.get(place):
        source = np.arange(len(text))
        for top, bottom in merged:
            source[top : bottom + 1] = top
        text = text.gather(source)
    return text
