"""Reaching PostgreSQL, and writing a result there: all of it or nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from basketry.errors import BasketryError
from basketry.storage.address import Address, hide, malformed, parse_address

if TYPE_CHECKING:
    import polars as pl
    from psycopg import Connection

CONNECT_SECONDS = 5
LOCK_SECONDS = 30
NAME_BYTES = 63
BATCH = 100_000


@contextmanager
def transaction(address: Address, *, read_only: bool) -> Iterator[Connection]:
    """One transaction on a connection of its own. Whatever the server refuses becomes a `BasketryError`."""
    try:
        import psycopg
    except ImportError:
        raise BasketryError('PostgreSQL needs an extra: run pip install "basketry[postgres]".') from None

    try:
        given = psycopg.conninfo.conninfo_to_dict(address.url)
    except (psycopg.Error, UnicodeError):
        raise malformed() from None
    defaults = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS), "application_name": "basketry"}
    options: dict[str, Any] = defaults | given | {"client_encoding": "UTF8"}
    try:
        connection = psycopg.connect(**options)
    except (psycopg.Error, UnicodeError) as error:
        raise BasketryError(
            f"PostgreSQL cannot be reached ({_cause(error)}): check that it runs, and the URL's host, port, "
            "database, user and password."
        ) from None
    try:
        with connection:
            connection.read_only = read_only
            connection.execute(f"SET LOCAL DateStyle = ISO; SET LOCAL lock_timeout = '{LOCK_SECONDS}s'".encode())
            yield connection
    except psycopg.Error as error:
        cure = "check the table or query, and your right to read it" if read_only else "mend that, and write again"
        raise BasketryError(f"PostgreSQL stopped, and nothing was changed ({_cause(error)}): {cure}.") from None


def _cause(error: Exception) -> str:
    first = getattr(getattr(error, "diag", None), "message_primary", None) or str(error).strip().partition("\n")[0]
    return hide(" ".join(first.removeprefix("connection failed: ").split())[:300])


def quoted(*names: str) -> str:
    """A name, or a schema and a name, as SQL that can mean nothing else."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def require_table(url: str, name: str | None = None, *, replace: bool = False) -> None:
    """Refuse a table that `write_postgres` could not write, before any work is done."""
    address = parse_address(url)
    target, shown = _target(address, name)
    with transaction(address, read_only=False) as connection, connection.transaction(force_rollback=True):
        if not _existing(connection, target, shown, replace):
            connection.execute(f"CREATE TABLE {target} ()".encode())


def write_postgres(table: pl.DataFrame, url: str, name: str | None = None, *, replace: bool = False) -> str:
    """Write a frame as the table `name` or `schema.name`, and return that name.

    A table that is there already is refused, unless `replace`. If it has the same columns it is then refilled, so
    that its grants, indexes and views stay; if not, it is made anew.
    """
    address = parse_address(url)
    target, shown = _target(address, name)
    columns = [(_checked(column), _type(dtype)) for column, dtype in table.schema.items()]
    with transaction(address, read_only=False) as connection:
        earlier = _existing(connection, target, shown, replace)
        if earlier == columns:
            connection.execute(f"TRUNCATE {target}".encode())
        else:
            if earlier:
                connection.execute(f"DROP TABLE {target}".encode())
            layout = ", ".join(f"{quoted(column)} {kind}" for column, kind in columns)
            connection.execute(f"CREATE TABLE {target} ({layout})".encode())
        with connection.cursor().copy(f"COPY {target} FROM STDIN (FORMAT csv)".encode()) as copy:
            for batch in table.iter_slices(BATCH):
                copy.write(_flat(batch).write_csv(include_header=False, quote_style="non_numeric"))
    return shown


def _target(address: Address, name: str | None) -> tuple[str, str]:
    if not (name := name or address.table):
        raise BasketryError("A database needs a table to write to: add --table NAME.")
    parts = [_checked(part) for part in name.split(".", 1)]
    return quoted(*parts), name


def _checked(name: str) -> str:
    if not 0 < len(name.encode(errors="replace")) <= NAME_BYTES or not name.isprintable():
        raise BasketryError(f"PostgreSQL cannot hold the name {name!r}: give one of 1 to {NAME_BYTES} bytes of text.")
    return name


def _existing(connection: Connection, target: str, shown: str, replace: bool) -> list[tuple[str, str]]:
    """The names and types of the table's columns, or none if there is no such table."""
    columns = connection.execute(
        "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
        "WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        [target],
    ).fetchall()
    if columns and not replace:
        raise BasketryError(f"The table {shown} is there already: add --replace, or give another name with --table.")
    return columns


def _type(dtype: pl.DataType) -> str:
    """The type as PostgreSQL itself spells it."""
    import polars as pl

    if isinstance(dtype, pl.Datetime):
        return f"timestamp {'with' if dtype.time_zone else 'without'} time zone"
    if dtype in (pl.UInt64, pl.Int128, pl.Decimal):
        return "numeric"
    if dtype.is_numeric():
        return "bigint" if dtype.is_integer() else "double precision"
    others = {pl.Boolean: "boolean", pl.Date: "date", pl.Time: "time without time zone", pl.Duration: "interval"}
    return "jsonb" if dtype.is_nested() else others.get(dtype.base_type(), "text")


def _flat(batch: pl.DataFrame) -> pl.DataFrame:
    """Text in place of the values that CSV has no spelling for."""
    import polars as pl

    def flat(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested():
            text = column.rename("v").to_frame().to_struct(column.name).struct.json_encode()
            return text.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
        return column.dt.total_microseconds().cast(pl.String) + " us" if column.dtype == pl.Duration else column

    return pl.DataFrame([flat(column) for column in batch])
