"""The ULSDPB package's input: y.csv, x.csv and w.csv, which hold only numbers, checked against its rules."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.errors import BasketryError
from basketry.readers.columns.table import MAX_COLUMNS, check_rows
from basketry.readers.formats.textfile import TextFile

IDS = "customer_id", "basket_id", "product_id"
NUMBER = r"(?i:[-+−]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf)|na|n/a|null)"
"""A number, or the mark of a missing one: a line of these is no header."""
HEAD_LINES = 20


@dataclass(frozen=True, eq=False)
class Grid:
    """A file's numbers, all finite."""

    path: Path
    values: np.ndarray
    lines: np.ndarray
    """The line of the file that each row stands on."""

    def refuse(self, wrong: np.ndarray, fault: Callable[[int], str]) -> None:
        """Name the line of the first row that is marked wrong, as a whole or in any column."""
        if wrong.any():
            row = int(np.unravel_index(wrong.argmax(), wrong.shape)[0])
            raise BasketryError(f"Line {self.lines[row]:,} of {self.path.name} {fault(row)}.")

    def refuse_values(self, wrong: np.ndarray, fault: str) -> None:
        """Name the line and column of the first value that is marked wrong."""

        def describe(row: int) -> str:
            column = wrong[row].argmax()
            return f"has {self.values[row, column]:.12g} in column {column + 1}, {fault}"

        self.refuse(wrong, describe)

    def require_rows(self, n_rows: int, what: str) -> None:
        need = f"y.csv has {n_rows:,} {what}s: give one line for each {what}, in the order of their ids"
        self.refuse(np.arange(len(self.values)) >= n_rows, lambda _: f"is past the end, as {need}")
        if len(self.values) < n_rows:
            end = self.lines.max(initial=0)
            raise BasketryError(f"{self.path.name} ends at line {end:,} after {len(self.values):,} rows, but {need}.")


@dataclass(frozen=True, eq=False)
class Purchases:
    """y.csv. Its ids are positions, and a repeated line is another purchase."""

    customer_start: np.ndarray
    """int64: where each customer's baskets start."""
    basket_start: np.ndarray
    """int64: where each basket's purchases start."""
    product: np.ndarray
    """int32 for each purchase."""

    @property
    def n_customers(self) -> int:
        return len(self.customer_start) - 1

    @property
    def n_baskets(self) -> int:
        return len(self.basket_start) - 1

    @property
    def n_products(self) -> int:
        return int(self.product.max()) + 1

    def rows(self) -> np.ndarray:
        """The lines of y.csv."""
        basket = ragged.owners(self.basket_start)
        return np.column_stack([ragged.owners(self.customer_start)[basket], basket, self.product])


def read_purchases(folder: Path) -> Purchases:
    """Read and check the folder's y.csv."""
    path = _find(folder, "y.csv")
    if path is None:
        raise BasketryError(f"There is no {folder / 'y.csv'}: put it there, or run this from the folder above it.")
    grid = read_grid(path)
    y = grid.values
    if not len(y):
        raise BasketryError(f"{path.name} holds no purchases: give a line of {', '.join(IDS)} for each.")
    grid.refuse(np.array([y.shape[1] != 3]), lambda _: f"has {_numbers(y.shape[1])}: give {', '.join(IDS)}")
    grid.refuse_values((y < 0) | (y != np.floor(y)), "which is no id: number from 0 in whole numbers")

    steps = np.diff(y[:, :2], axis=0, prepend=-1)
    sort = "sort the lines by customer_id and then by basket_id, and number each customer's baskets in a row"
    _refuse_step(grid, steps < 0, "has {name} {id} after {previous}: " + sort)
    _refuse_step(grid, steps > 1, "has {name} {id}, which skips {due}: number from 0 without gaps")
    grid.refuse(
        steps[:, 0] > steps[:, 1],
        lambda row: f"gives basket_id {y[row, 1]:.0f} to a second customer: give each basket an id of its own",
    )
    product = np.minimum(y[:, 2], len(y)).astype(np.int32)
    if not (sales := np.bincount(product)).all():
        gap = sales.argmin()
        grid.refuse(
            product > gap,
            lambda row: f"has product_id {y[row, 2]:.0f}, but no line has product_id {gap}: number from 0 without gaps",
        )
    firsts = np.flatnonzero(steps[:, 1])
    return Purchases(np.append(np.flatnonzero(steps[firsts, 0]), len(firsts)), np.append(firsts, len(y)), product)


def _refuse_step(grid: Grid, wrong: np.ndarray, fault: str) -> None:
    def describe(row: int) -> str:
        column = wrong[row].argmax()
        previous = int(grid.values[row - 1, column]) if row else -1
        return fault.format(name=IDS[column], id=int(grid.values[row, column]), previous=previous, due=previous + 1)

    grid.refuse(wrong, describe)


def read_covariates(folder: Path, purchases: Purchases) -> tuple[Grid, Grid]:
    """Read and check x.csv and w.csv. One that is missing or empty gives rows without columns."""

    def read(name: str, n_rows: int, what: str) -> Grid:
        path = _find(folder, name)
        if path is None or not (grid := read_grid(path)).values.size:
            return Grid(folder / name, np.zeros((n_rows, 0)), np.zeros(n_rows, dtype=np.int64))
        grid.require_rows(n_rows, what)
        return grid

    return read("x.csv", purchases.n_baskets, "basket"), read("w.csv", purchases.n_customers, "customer")


def _find(folder: Path, name: str) -> Path | None:
    """The file, in any letter case."""
    return max((path for path in folder.glob("?.*") if path.name.lower() == name), default=None)


def read_grid(path: Path) -> Grid:
    """Read a file of numbers. Empty lines, # comments, and a title or header above the numbers are passed over."""
    text = b"".join(TextFile(path).blocks())
    n_lines, width = text.count(b"\n"), text.count(b",", 0, text.find(b"\n")) + 1
    check_rows(n_lines, path.name)
    if text and width <= MAX_COLUMNS and b'"' not in text:
        with suppress(pl.exceptions.PolarsError):
            schema = {str(column): pl.Float64 for column in range(width)}
            values = pl.read_csv(text, has_header=False, schema=schema).to_numpy(order="c")
            if len(values) == n_lines and np.isfinite(values).all():
                return Grid(path, values, np.arange(1, n_lines + 1))
    return _read_loosely(path, pl.Series(text.decode(errors="replace").splitlines(), dtype=pl.String))


def _read_loosely(path: Path, lines: pl.Series) -> Grid:
    """The way for every file that is not plain: it reads other spellings, and finds the line of a fault."""
    lines = lines.str.strip_chars(" \ufeff\xa0")
    filled = (lines.str.contains(r'[^\s,;|"]') & ~lines.str.contains(r"^#+(\s|$)")).to_numpy()
    lines, numbers = lines.filter(filled), np.flatnonzero(filled) + 1
    head = lines.head(HEAD_LINES).to_list()
    plain = next((line for line in head if not re.search(r"[^\s,;|\"]", re.sub(NUMBER, "", line))), "")
    separator = next((mark for mark in ";|\t," if mark in plain.strip()), " " if " " in plain else ",")
    if separator == " ":
        lines = lines.str.replace_all(" +", " ")
    elif separator == ",":  # A comma within quotes is part of a number.
        lines = lines.str.replace_all(r'"([-+]?[\d.]*),([\d.eE+-]+)"', "$1\0$2")
    cells = lines.str.split(separator).list.eval(pl.element().str.replace_all("\0", ",").str.strip_chars(' \t"\xa0'))

    rows = cells.head(HEAD_LINES).to_list()
    top = next((at for at, row in enumerate(rows) if row and _starts_numbers(row, head[at] == plain)), len(rows))
    if top == len(cells):
        return Grid(path, np.zeros((0, 0)), numbers[:0])
    # pandas and R write row numbers under an empty name.
    header = rows[top - 1] if top and len(rows[top - 1]) == len(cells[top]) else []
    skip = int(len(header) > 1 and header[0] in ("", "Unnamed: 0"))
    named = sum(map(bool, header[skip:]))
    return _parse(Grid(path, np.empty(0), numbers[top:]), cells[top:].list.slice(skip), separator, named)


def _starts_numbers(row: list[str], is_plain: bool) -> bool:
    """A line with any number among its cells is a row, if a faulty one. pandas's header ",0,1,2" is not."""
    if is_plain:
        return row[0] != "" or row[1:] != [str(column) for column in range(len(row) - 1)]
    return any(re.fullmatch(NUMBER, cell) for cell in row)


def _parse(place: Grid, cells: pl.Series, separator: str, named: int) -> Grid:
    """The rows' numbers, in at least the `named` columns of a header."""
    last_filled = cells.list.eval((pl.element() != "") * (pl.int_range(pl.len()) + 1)).list.max().to_numpy()
    lengths = cells.list.len().to_numpy()
    # Separators at the end of every line are padding; at the end of some, they leave a value out.
    width = max(int(np.median(np.minimum(lengths, last_filled.max())[:1_001]).round()), named, 1)
    place.refuse(
        (lengths < width) | (last_filled > width),
        lambda row: f"has {_numbers(last_filled[row])} where most lines have {width:,}: mend or remove that line",
    )
    if width > MAX_COLUMNS:
        raise BasketryError(f"{place.path.name} has {width:,} columns: keep at most {MAX_COLUMNS:,}.")
    flat = cells.list.head(width).explode()

    def refuse(wrong: np.ndarray, fault: str) -> None:
        def describe(row: int) -> str:
            at = int(wrong.argmax())
            return f"has {repr(flat[at][:40]) if flat[at] else 'nothing'} in column {at % width + 1}, {fault}"

        place.refuse(wrong.reshape(-1, width), describe)

    commas, points = (flat.str.contains(mark, literal=True).to_numpy() for mark in ",.")
    grouped = flat.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$").to_numpy()
    doubt = "whose mark may set off decimals or thousands: write numbers like 1234.5, with commas between them"
    if commas.any() and points.any():
        refuse(commas if commas.sum() < points.sum() else points, doubt)
    elif not ((commas | points) & ~grouped).any():
        refuse(commas | (points & (separator == ";")), doubt)
    plain = flat.str.normalize("NFKC").str.replace_many({",": ".", "−": "-"})
    values = plain.cast(pl.Float64, strict=False).to_numpy()
    refuse(~np.isfinite(values), "where a number must stand: write one like -1234.5")
    return Grid(place.path, values.reshape(-1, width), place.lines)


def _numbers(count: int) -> str:
    return f"{count:,} number{'' if count == 1 else 's'}"
