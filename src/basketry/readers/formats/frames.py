"""Inputs whose columns have types: Parquet files, and polars or pandas frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from basketry.data.ids import spell
from basketry.errors import BasketryError
from basketry.readers.columns.table import InParquet, ParquetFile, Table, check_rows, tidy_header
from basketry.storage.files import is_unicode

FRAME = "the data frame"


def open_parquet(path: Path) -> Table:
    if not is_unicode(path.absolute()):  # Polars takes no such path.
        return open_polars(pl.scan_parquet(path.read_bytes()), path.name)
    frame = scan_parquet(place := str(path.absolute()))
    table = open_polars(frame, path.name)
    schema = tuple(zip(table.header, frame.collect_schema().dtypes(), strict=True))
    file = ParquetFile(place, schema, frame.select(pl.len()).collect().item())
    return replace(table, batches=InParquet(table.batches, (file,)))


def scan_parquet(path: str) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def open_polars(frame: pl.DataFrame | pl.LazyFrame, name: str = FRAME) -> Table:
    def unreadable(error: BaseException) -> BasketryError:
        return BasketryError(f"{name} cannot be read ({str(error).strip().splitlines()[0]}): export it again.")

    failures = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
    try:
        header = tidy_header(frame.collect_schema().names(), name)
        check_rows(frame.lazy().select(pl.len()).collect().item(), name, for_here=False)
    except failures as error:
        raise unreadable(error) from None

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        try:
            yield frame.lazy().select(pl.nth(header.index(one)).alias(one) for one in names).collect()
        except failures as error:
            raise unreadable(error) from None

    return Table(name, header, batches)


def open_pandas(frame: Any, name: str = FRAME) -> Table:
    """A named index counts as columns. Only the columns that are used are converted, and pyarrow is not needed."""
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    header = tidy_header(list(frame.columns), name)

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame({one: _from_pandas(frame.iloc[:, header.index(one)]) for one in names})

    return Table(name, header, batches)


def _from_pandas(column: Any) -> pl.Series:
    try:
        codes, distinct = column.factorize()
    except TypeError:
        return pl.Series(column.tolist(), dtype=pl.Object)  # Lists and the like, which `load` refuses by name.
    if distinct.dtype == "category":
        distinct = distinct.astype(distinct.categories.dtype)
    if distinct.dtype == object:
        distinct = distinct.infer_objects()
    if distinct.dtype.kind == "M" and hasattr(distinct, "tz"):
        values = pl.Series(distinct.tz_localize(None).to_numpy().astype("datetime64[us]"))
    elif distinct.dtype.kind in "iufbm":
        array = distinct.to_numpy()
        values = pl.Series(array.astype("timedelta64[us]") if array.dtype.kind == "m" else array)
    else:
        values = pl.Series([one if isinstance(one, str) else spell(one) for one in distinct.tolist()], dtype=pl.String)
    return values.gather(pl.Series(codes).replace(-1, None))
