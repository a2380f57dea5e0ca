"""The one way for a command to answer with a table: print it, or write it to `--out`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from basketry.cli.terminal import printable
from basketry.compute.progress import log
from basketry.errors import BasketryError
from basketry.storage.address import TO_READ, is_url
from basketry.storage.export import require_target, write_parts
from basketry.storage.postgres import require_table, write_postgres

if TYPE_CHECKING:
    import polars as pl

WRAPPED_ROWS = 500
"""Up to this many rows are fitted to a terminal's width. More, and any in a pipe, take one line each."""


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    out: str | None = None
    """Write the table to a .csv, .parquet, .json or .xlsx file, or to a postgresql:// URL, in place of printing it."""
    table: str | None = None
    """With a URL, the name of the table to write: NAME or SCHEMA.NAME."""
    replace: bool = False
    """With a URL, replace that table if it is there already."""

    def check(self) -> None:
        """Refuse a bad `--out` before the work starts."""
        if self.out is not None and is_url(self.out):
            require_table(self.out, self.table, replace=self.replace)
        elif self.table is not None or self.replace:
            raise BasketryError(f"--table and --replace are for writing to a database: add --out URL, or {TO_READ}.")
        elif self.out is not None:
            require_target(Path(self.out))

    def deliver(self, table: pl.DataFrame, formats: Mapping[str, str] | None = None) -> None:
        """Print or write the table. `formats` (column → format, such as `.1%`) apply to printing only."""
        self.deliver_parts([table], formats)

    def deliver_parts(self, parts: Iterable[pl.DataFrame], formats: Mapping[str, str] | None = None) -> None:
        """The same for a table that comes in parts, which a file takes one by one."""
        import polars as pl

        if self.out is None:
            print_table(pl.concat(parts), formats)
            return
        where, sizes = self.out, []

        def counted(part: pl.DataFrame) -> pl.DataFrame:
            sizes.append(len(part))
            return part

        parts = map(counted, parts)
        if is_url(self.out):
            where = "the table " + write_postgres(pl.concat(parts), self.out, self.table, replace=self.replace)
        else:
            write_parts(parts, Path(self.out))
        log.info(f"Wrote {sum(sizes):,} rows to {where}.")


def print_table(table: pl.DataFrame, formats: Mapping[str, str] | None = None) -> None:
    columns = [_cells(column, (formats or {}).get(column.name)) for column in table]
    numeric = [column.dtype.is_numeric() for column in table]
    (_print_wrapped if sys.stdout.isatty() and len(table) <= WRAPPED_ROWS else _print_plain)(columns, numeric)


def _cells(column: pl.Series, style: str | None) -> list[str]:
    """A column's heading and its values, as text."""
    style = style or (".4g" if column.dtype.is_float() else "")
    return [printable(column.name), *("" if value is None else printable(format(value, style)) for value in column)]


def _print_plain(columns: list[list[str]], numeric: list[bool]) -> None:
    layout = "  ".join(
        f"{{:{'>' if right else '<'}{max(map(len, cells))}}}" for cells, right in zip(columns, numeric, strict=True)
    )
    sys.stdout.writelines(layout.format(*row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _print_wrapped(columns: list[list[str]], numeric: list[bool]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for cells, right in zip(columns, numeric, strict=True):
        table.add_column(Text(cells[0]), justify="right" if right else "left", no_wrap=right, overflow="fold")
    for row in zip(*(cells[1:] for cells in columns), strict=True):
        table.add_row(*map(Text, row))
    Console().print(table)
