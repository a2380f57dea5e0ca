"""A column is coded to integers once; all cleaning and parsing then works on its distinct values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from basketry.compute.gather import gather, in_tiles, occurring
from basketry.compute.pool import Pool
from basketry.errors import BasketryError
from basketry.readers.columns.coder import Coder, encode
from basketry.readers.columns.table import MAX_CELL, CodedRows, InParquet, Table, check_rows

MISSING = ["", "null", "\\n", "n/a", "#n/a", "nan", "<na>", "nat", "(null)", "(blank)", "-", "–", "—"]
"""How programs and people write "no value", in lower case. `NA` and `NONE` may also be ids or names."""


@dataclass(frozen=True, eq=False)
class Column:
    """Row r holds `values[codes[r]]`. The order of `values` is arbitrary."""

    name: str
    values: pl.Series
    codes: np.ndarray
    table: Table
    habits: dict[str, str] = field(default_factory=dict)
    """How the shop's exports write dates and numbers. Values that settle it say so here, and others follow it."""

    def rows(self, per_value: pl.Series) -> np.ndarray:
        """Spread something known of each value over the rows."""
        return gather(per_value.to_numpy(), self.codes)

    def text(self) -> pl.Series:
        """The values as text without stray spaces; empty ones are null."""
        return self._text

    @cached_property
    def _text(self) -> pl.Series:
        values = self.values.dt.to_string() if self.values.dtype == pl.Duration else self.values
        values = values.cast(pl.String)
        if not in_parts(values, lambda part: part.str.contains(r"^$|^\s|\s$")).any():
            return values
        return values.str.strip_chars().replace("", None)

    def used_by(self, live: np.ndarray) -> Column:
        """The column with null for values that only other rows hold, such as a footer's."""
        if live.all():
            return self
        used = occurring(self.codes, len(self.values), live)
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
    names = list(dict.fromkeys(names))
    if isinstance(table.batches, InParquet):
        check_rows(sum(file.n_rows for file in table.batches.files), table.name)
    batches = table.batches(names)
    coded = batches if isinstance(batches, CodedRows) else code(batches, names, table.name)
    columns = {name: Column(name, *coded.columns[name], table) for name in names}
    for column in columns.values():
        if column.values.dtype == pl.String and (column.values.str.len_bytes() > MAX_CELL).any():
            column.refuse(column.values.str.len_chars() > MAX_CELL, f"with over {MAX_CELL:,} characters: shorten it")
    return columns


def code(batches: Iterable[pl.DataFrame | CodedRows], names: Sequence[str], source: str) -> CodedRows:
    """All the batches as one. Of a batch that is coded already, only the distinct values are coded again."""
    coders = {name: Coder() for name in names}
    stretches: dict[str, list[tuple[int, np.ndarray | None]]] = {name: [] for name in names}
    n_rows = 0

    def add(name: str, batch: pl.DataFrame | CodedRows) -> None:
        values, codes = batch.columns[name] if isinstance(batch, CodedRows) else (batch[name], None)
        if values.dtype.is_nested() or values.dtype == pl.Object:
            raise BasketryError(f"Column {name} of {source} holds lists or objects: give one value a row.")
        coders[name].add(values)
        stretches[name].append((len(values), codes))

    def finish(name: str) -> tuple[pl.Series, np.ndarray]:
        (values, codes), own = coders.pop(name).finish(), stretches.pop(name)
        if all(old is None for _, old in own):
            return values, codes
        parts = np.split(codes, np.cumsum([size for size, _ in own[:-1]], dtype=np.int64))
        return values, np.concatenate(
            [new if old is None else new[old] for new, (_, old) in zip(parts, own, strict=True)]
        )

    with Pool(calls_blas=False) as pool:
        for batch in batches:
            check_rows(n_rows := n_rows + len(batch), source)
            pool.map(add, coders, batch)
        return CodedRows(dict(zip(list(coders), pool.map(finish, list(coders)), strict=True)), n_rows)


def in_parts(series: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a function of single values on all threads. Polars would use one."""
    return pl.concat(in_tiles(lambda tile: parse(series[tile]), len(series)), rechunk=True)


def by_distinct(series: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a costly function once to each distinct value."""
    values, codes = encode(series)
    return parse(values).gather(codes)


def one_of_each(
    group: np.ndarray, values: np.ndarray, n_groups: int, kept: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Any one value of each group's kept rows, or -1 if it has none, and whether the group has other values too."""
    some = np.full(n_groups, -1, dtype=values.dtype)
    varies = np.zeros(n_groups, dtype=bool)

    def differing(tile: slice) -> np.ndarray:
        differs = some.take(group[tile], mode="clip") != values[tile]
        return np.flatnonzero(differs if kept is None else differs & kept[tile]) + tile.start

    def choose(tile: slice) -> None:
        rows = differing(tile)
        some[group[rows]] = values[rows]

    if n_groups:
        in_tiles(choose, len(group))
        in_tiles(lambda tile: varies.put(group[differing(tile)], True), len(group))
    return some, varies


def commonest(
    group: np.ndarray, n_groups: int, values: pl.Series, codes: np.ndarray, kept: np.ndarray | None = None
) -> pl.Series:
    """Each group's commonest value that is not null, and the smallest of those that tie."""
    some, mixed = one_of_each(group, codes, n_groups, kept)
    result = values.extend_constant(None, 1).gather(some)
    if not mixed.any():
        return result
    rows = gather(mixed, group) if kept is None else gather(mixed, group) & kept
    best = winners(votes(group[rows], values, codes[rows]))
    position = np.arange(n_groups)
    position[best["group"].to_numpy()] = n_groups + np.arange(len(best))
    return pl.concat([result, best["value"]]).gather(position)


def votes(group: np.ndarray, values: pl.Series, codes: np.ndarray) -> pl.DataFrame:
    """In how many rows, `len`, each `group` has each `value`."""
    counts = pl.DataFrame({"group": group, "code": codes}).group_by("group", "code").len()
    return counts.select("group", "len", value=values.gather(counts["code"]))


def winners(counted: pl.DataFrame) -> pl.DataFrame:
    """Of `votes`: each group's value, by the rule of `commonest`."""
    return (
        counted.group_by("group", "value")
        .agg(pl.col("len").sum())
        .sort("group", pl.col("value").is_null(), "len", "value", descending=[False, False, True, False])
        .unique("group", keep="first")
    )
