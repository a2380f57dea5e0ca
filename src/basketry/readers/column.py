"""A column is coded to integers once; all cleaning and parsing then works on its distinct values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from basketry.errors import BasketryError
from basketry.readers.table import MAX_CELL, Table, check_rows

MISSING = ["", "null", "\\n", "n/a", "#n/a", "nan", "<na>", "nat", "(null)", "(blank)", "-", "–", "—"]
"""How programs and people write "no value", in lower case. `NA` and `NONE` may also be ids or names."""


@dataclass(frozen=True, eq=False)
class Column:
    """Row r holds `values[codes[r]]`. The order of `values` is arbitrary."""

    name: str
    values: pl.Series
    codes: np.ndarray
    table: Table

    def rows(self, per_value: pl.Series | np.ndarray) -> np.ndarray:
        """Spread something known of each value over the rows."""
        return (per_value.to_numpy() if isinstance(per_value, pl.Series) else per_value)[self.codes]

    def text(self) -> pl.Series:
        """The values as text without stray spaces; empty ones are null."""
        return self.values.cast(pl.String).str.strip_chars().replace("", None)

    def used_by(self, live: np.ndarray) -> Column:
        """The column with null for values that only other rows hold, such as a footer's."""
        if live.all():
            return self
        used = np.zeros(len(self.values), dtype=bool)
        used[self.codes[live]] = True
        return replace(self, values=pl.select(pl.when(pl.Series(used)).then(self.values)).to_series())

    def example(self, marked: pl.Series) -> str:
        """The first of the marked values, and where it stands."""
        row = int(np.argmax(self.rows(marked.fill_null(False))))
        return f"{str(self.values[int(self.codes[row])])[:60]!r} on {self.table.locate(row)}"

    def refuse(self, marked: pl.Series, complaint: str) -> None:
        """Stop at the first of the marked values, if there is one."""
        if marked.any():
            raise BasketryError(f"Column {self.name} of {self.table.name} has {self.example(marked)}, {complaint}.")


def is_missing(text: pl.Series) -> pl.Series:
    """Which values of a column that holds no ids mean "no value"."""
    return text.str.to_lowercase().is_in([*MISSING, "na", "none"]).fill_null(True)


def load(table: Table, names: Sequence[str]) -> dict[str, Column]:
    """Read and code the named columns, a batch at a time, so that their text is never in memory all at once."""
    coders = {name: _Coder() for name in names}
    n_rows = 0
    for batch in table.batches(list(coders)):
        n_rows += len(batch)
        check_rows(n_rows, table.name)
        for name, coder in coders.items():
            if batch[name].dtype.is_nested() or batch[name].dtype == pl.Object:
                raise BasketryError(f"Column {name} of {table.name} holds lists or objects: give one value a row.")
            coder.add(batch[name])
    columns = {name: Column(name, *coders.pop(name).finish(), table) for name in list(coders)}
    for column in columns.values():
        if column.values.dtype == pl.String:
            column.refuse(column.values.str.len_chars() > MAX_CELL, f"with over {MAX_CELL:,} characters: shorten it")
    return columns


def encode(series: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct values and each row's position among them. Missing text becomes the empty string."""
    coder = _Coder()
    coder.add(series)
    return coder.finish()


def by_distinct(series: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a costly function once to each distinct value."""
    values, codes = encode(series)
    return parse(values).gather(codes)


def commonest(group: np.ndarray, n_groups: int, values: pl.Series, codes: np.ndarray) -> pl.Series:
    """Each group's commonest value that is not null, and the smallest of those that tie."""
    some = np.full(n_groups, len(values), dtype=codes.dtype)
    some[group] = codes
    result = values.extend_constant(None, 1).gather(some)
    mixed = np.zeros(n_groups, dtype=bool)
    mixed[group[some[group] != codes]] = True
    if not mixed.any():
        return result
    rows = mixed[group]
    counts = pl.DataFrame({"group": group[rows], "code": codes[rows]}).group_by("group", "code").len()
    best = (
        counts.with_columns(value=values.gather(counts["code"]))
        .group_by("group", "value")
        .agg(pl.col("len").sum())
        .sort("group", pl.col("value").is_null(), "len", "value", descending=[False, False, True, False])
        .unique("group", keep="first")
    )
    position = np.arange(n_groups)
    position[best["group"].to_numpy()] = n_groups + np.arange(len(best))
    return pl.concat([result, best["value"]]).gather(position)


class _Coder:
    """Codes a column that arrives in parts."""

    def __init__(self) -> None:
        self.categories = pl.Categories.random()
        self.parts: list[pl.Series] = []
        self.runs: list[np.ndarray | None] = []

    def add(self, part: pl.Series) -> None:
        if isinstance(part.dtype, pl.Categorical | pl.Enum | pl.Null | pl.Binary):
            part = part.cast(pl.String)
        if part.dtype == pl.String:
            part = part.fill_null("")
        elif part.dtype.is_float():
            part = part.fill_nan(None)
        # The lines of a basket repeat its id, customer and time: comparing neighbours is cheaper than hashing.
        runs = None
        if len(part) > 1 and _changes(part[:1_000]).mean() < 0.5:
            starts = np.append(0, np.flatnonzero(_changes(part)) + 1)
            part, runs = part.gather(starts), np.diff(starts, append=len(part))
        self.parts.append(part.cast(pl.Categorical(self.categories)) if part.dtype == pl.String else part)
        self.runs.append(runs)

    def finish(self) -> tuple[pl.Series, np.ndarray]:
        if isinstance(self.parts[0].dtype, pl.Categorical):
            values = self.categories.to_series()
            parts = [part.to_physical() for part in self.parts]
        else:
            values = pl.concat(self.parts).unique()
            known, places = values.to_physical(), pl.int_range(len(values), dtype=pl.UInt32, eager=True)
            parts = [part.to_physical().replace_strict(known, places).cast(pl.UInt32) for part in self.parts]
        codes = [
            part.to_numpy() if runs is None else np.repeat(part.to_numpy(), runs)
            for part, runs in zip(parts, self.runs, strict=True)
        ]
        return values.rename("value"), np.concatenate(codes).view(np.int32)


def _changes(part: pl.Series) -> np.ndarray:
    return part[1:].ne_missing(part[:-1]).to_numpy()
