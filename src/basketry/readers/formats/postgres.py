"""A PostgreSQL table or query, read with COPY in a transaction that can change nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.table import Table, listed, tidy_header
from basketry.storage.address import parse_address
from basketry.storage.postgres import quoted, transaction

if TYPE_CHECKING:
    from psycopg import Connection

BLOCK = 1 << 23
CASTS = {"bool": "::text", "money": "::numeric"}
TABLES = """
SELECT nspname, relname, pg_table_is_visible(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)' ORDER BY 1, 2
"""


def open_postgres(url: str, query: str | None = None) -> Table:
    """Every value comes as text, so that ids keep their digits. Only the columns that are used are sent."""
    address = parse_address(url)
    if sum(map(bool, (query, address.query, address.table))) > 1:
        raise BasketryError("More than one table or query is named: keep one of ?table=, ?query= and --query.")
    query = query or address.query
    with transaction(address, read_only=True) as connection:
        if query:
            name, source = "the query", "(" + re.sub(r";\s*(--[^\n']*)?$", "", query.strip()) + "\n)"
        else:
            name, source = _find(connection, address.table)
        # Asking for binary results makes the server refuse anything but a single statement.
        found = connection.execute(f"SELECT * FROM {source} AS q LIMIT 0".encode(), binary=True).description or []
        zone = connection.info.parameter_status("TimeZone")
    names = tidy_header([column.name for column in found], name)
    kinds = {one: column.type_display for one, column in zip(names, found, strict=True)}
    aliases = {one: f"c{number}" for number, one in enumerate(names)}
    lists = [one for one in names if kinds[one].endswith("[]")]
    notes = [f"Columns of {name} that hold lists are not read: {listed(lists)}."] if lists else []

    def batches(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        note = f"Times of {name} are read in the zone {zone}: PGTZ names another."
        if note not in notes and any(kinds[one].startswith("timestamptz") for one in wanted):
            notes.append(note)
        columns = ", ".join(aliases[one] + CASTS.get(kinds[one], "") for one in wanted)
        select = f"SELECT {columns} FROM {source} AS q({', '.join(aliases.values())})"
        top = ",".join(aliases[one] for one in wanted).encode() + b"\n"

        def frame(block: bytearray) -> pl.DataFrame:
            return pl.read_csv(top + block, infer_schema=False).rename({aliases[one]: one for one in wanted})

        with (
            transaction(address, read_only=True) as connection,
            connection.cursor().copy(f"COPY ({select}) TO STDOUT (FORMAT csv)".encode()) as rows,
        ):
            block = bytearray()
            for row in rows:
                block += row
                if len(block) > BLOCK:
                    yield frame(block)
                    block.clear()
        yield frame(block)

    return Table(name, [one for one in names if one not in lists], batches, notes=notes)


def _find(connection: Connection, wanted: str | None) -> tuple[str, str]:
    """A table's name for messages, and for SQL. Letter case matters only where two tables differ in nothing else."""
    tables, shown = {}, []
    for schema, table, visible in connection.execute(TABLES):
        shown.append(table if visible else f"{schema}.{table}")
        tables[shown[-1]] = tables[f"{schema}.{table}"] = quoted(schema, table)
    alike = [name for name in tables if name.lower() == (wanted or "").replace('"', "").lower()]
    if wanted in tables or len(alike) == 1:
        name = wanted if wanted in tables else alike[0]
        return f"the table {name}", tables[name]
    cause = f"The database has no table {wanted!r}" if wanted else "The URL names no table"
    choices = f"one of {listed(shown, 20)}" if shown else "a database that has tables"
    raise BasketryError(f"{cause}: end the URL with ?table=NAME, using {choices}, or add --query.")
