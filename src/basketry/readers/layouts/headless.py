"""A text table without a header, as MovieLens and many logs are. The user numbers its columns from 1."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.names import is_known
from basketry.readers.columns.table import Table, tidy_header
from basketry.readers.formats.textfile import TextFile
from basketry.readers.settings import ReadSettings

NUMBER = re.compile(r"[0-9][-0-9.,:/ T]*")


def open_headless(path: Path, table: Table, settings: ReadSettings) -> Table | None:
    """The table with the row that was taken for its header put back, or None if that row is a header."""
    has_colons = len(table.header) == 1 and "::" in table.header[0]
    cells = table.header[0].split("::") if has_colons else table.header
    counts = any(cells == [str(number + start) for number in range(len(cells))] for start in (0, 1))
    if counts or not any(map(NUMBER.fullmatch, cells)) or sum(map(is_known, cells)) > 1:
        return None
    if (first := cells if has_colons else _first_row(path, table, settings.encoding)) is None:
        return None
    header = [str(number) for number in range(1, len(first) + 1)]
    named = {part.strip() for name in settings.columns.values() for part in name.split("+")} - {""}
    if named and named <= {*table.header} and not all(map(str.isdecimal, named)):
        return None
    if not named & {*header}:
        if any(map(is_known, cells)) or named:
            return None
        shown = ", ".join(f"{number} is {cell[:30]!r}" for number, cell in zip(header[:12], first, strict=False))
        raise BasketryError(
            f"{table.name} has no header: number its columns, as in --column customer=1 --column product=2 "
            f"({shown}), or add --layout baskets if each line is a basket."
        )

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame({name: [first[int(name) - 1]] for name in names})
        if not has_colons:
            own = [table.header[int(name) - 1] for name in names]
            yield from (batch.rename(dict(zip(own, names, strict=True))) for batch in table.batches(own))
            return
        done = 0
        for batch in table.batches(table.header):
            parts = batch.to_series().str.strip_chars().replace("", None).str.split("::")
            if len(broken := (parts.list.len() != len(header)).arg_true()):
                where = table.locate(done + broken[0]).capitalize()
                raise BasketryError(f"{where} of {table.name} does not have {len(header)} cells: mend or remove it.")
            done += len(batch)
            yield pl.DataFrame({name: parts.list.get(int(name) - 1) for name in names})

    return replace(table, header=header, batches=batches, locate=lambda row: table.locate(row - 1) if row else "row 1")


def _first_row(path: Path, table: Table, encoding: str | None) -> list[str] | None:
    """The cells of the first line as they stand there, if that line was taken for the header."""
    try:
        line = next((line for line in TextFile(path, encoding).lines() if line.strip()), "")
        rows = [next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in ",;\t|"]
        return next((row for row in rows if tidy_header(row, table.name) == table.header), None)
    except (BasketryError, csv.Error):
        return None  # It is no text.
