"""Several files or sheets as one table. Columns are matched by name, whatever their order and letter case."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.column import code
from basketry.readers.columns.names import key
from basketry.readers.columns.table import CodedRows, InParquet, Table, listed


def columns_of(table: Table) -> dict[str, str]:
    """What each column is matched by → its name. Columns without a name match nothing."""
    counts = Counter(map(key, table.header))
    named = [name for name in table.header if not (name.startswith("column ") and name[7:].isdigit())]
    return {key(name) if counts[key(name)] == 1 and key(name) else name: name for name in named or table.header}


def is_alike(columns: dict[str, str], usual: dict[str, str]) -> bool:
    return 2 * len(columns.keys() & usual.keys()) > len(usual)


def usual_columns(tables: Sequence[Table]) -> dict[str, str]:
    """The commonest set of columns, and of those the widest."""
    layouts = [columns_of(table) for table in tables]
    counts = Counter(map(frozenset, layouts))
    return max(layouts, key=lambda layout: (counts[frozenset(layout)], len(layout)))


def join(tables: dict[str, Table], name: str, kind: str = "") -> Table:
    """One table of all the rows. A file may lack a column, as long as that column is not used."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    layouts = {label: columns_of(table) for label, table in tables.items()}
    usual = usual_columns(list(tables.values()))
    spellings = dict(usual)
    for label, layout in layouts.items():
        if not is_alike(layout, usual):
            raise BasketryError(
                f"In {name}, {kind}{label} has other columns ({tables[label].listing()}) than the rest "
                f"({listed(list(usual.values()), 40)}): move it away, or give it the same header."
            )
        spellings |= {one: spelling for one, spelling in layout.items() if one not in spellings}
    keys = {spelling: one for one, spelling in spellings.items()}
    notes: list[str] = []
    parts: list[tuple[str, int]] = []
    sizes: dict[str, int] = {}
    stored = [table.batches.files if isinstance(table.batches, InParquet) else () for table in tables.values()]
    files = tuple(file for some in stored for file in some) if all(stored) else ()
    alike = (lambda column: column) if len({frozenset(file.schema) for file in files}) == 1 else _as_text

    def batches(names: Sequence[str]) -> CodedRows:
        return code(pieces(names), names, name)

    def pieces(names: Sequence[str]) -> Iterator[pl.DataFrame | CodedRows]:
        for label, layout in layouts.items():
            if lacking := [one for one in names if keys[one] not in layout]:
                raise BasketryError(
                    f"In {name}, {kind}{label} has no column {lacking[0]}, only {tables[label].listing()}: "
                    "give it the same header as the rest, or move it away."
                )
        parts.clear()
        for label, table in tables.items():
            own = {one: layouts[label][keys[one]] for one in names}
            sizes[label], rows = 0, table.batches(list(own.values()))
            if isinstance(rows, CodedRows):
                sizes[label], coded = len(rows), {one: rows.columns[column] for one, column in own.items()}
                yield CodedRows({one: (alike(values), codes) for one, (values, codes) in coded.items()}, len(rows))
            for batch in () if isinstance(rows, CodedRows) else rows:
                sizes[label] += len(batch)
                yield pl.DataFrame({one: alike(batch[column]) for one, column in own.items()})
            parts.extend([(f"{part} of {label}", n) for part, n in table.parts] or [(kind + label, sizes[label])])
            notes.extend(note for note in table.notes if note not in notes)

    def locate(row: int) -> str:
        for label, size in sizes.items():
            if row < size:
                return f"{tables[label].locate(row)} of {kind}{label}"
            row -= size
        raise IndexError(row)

    rows = InParquet(batches, files) if files else batches
    return Table(name, list(keys), rows, locate, any(table.semicolons for table in tables.values()), notes, parts)


def _as_text(column: pl.Series) -> pl.Series:
    """The spelling that a text file would have, since one column may have another type in each file."""
    dtype = column.dtype
    if dtype == pl.String or dtype.is_nested():
        return column
    if dtype == pl.Datetime:
        return column.dt.replace_time_zone(None).dt.to_string("%Y-%m-%d %H:%M:%S")
    if dtype == pl.Duration:
        return (column.dt.total_nanoseconds() % (86_400 * 10**9)).cast(pl.Time).cast(pl.String)
    if not dtype.is_float():
        return column.cast(pl.String)
    column = column.fill_nan(None)
    text = column.cast(pl.String).str.strip_suffix(".0")
    # A float this large has lost digits. Written with an exponent, it is still a number, but no id.
    rounded = (column.is_finite() & (column.abs() >= 2.0 ** (24 if dtype == pl.Float32 else 53))).arg_true()
    return text.scatter(rounded, [f"{value:.15E}" for value in column.gather(rounded)]) if len(rounded) else text
