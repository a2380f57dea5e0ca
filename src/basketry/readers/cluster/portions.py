"""On the workers: rows are dealt into portions of whole customers, which are cleaned, and then cut into shards."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from basketry.data.build import cut, homes
from basketry.data.ids import UNKNOWN
from basketry.data.origin import Origin
from basketry.data.shard import Shard
from basketry.errors import BasketryError
from basketry.readers.account import Account
from basketry.readers.cleaning.assemble import assemble
from basketry.readers.cleaning.blanks import OPTIONAL
from basketry.readers.cleaning.sides import describe
from basketry.readers.columns.column import Column, votes
from basketry.readers.columns.names import key
from basketry.readers.columns.roles import DESCRIPTIONS, Roles
from basketry.readers.columns.table import ParquetFile
from basketry.readers.formats.frames import scan_parquet
from basketry.readers.layouts.layout import in_memory
from basketry.readers.layouts.wide import holds_lists
from basketry.readers.stages import Opened, clean

FILE = "\0file"


class Entangled(BasketryError):
    """How some rows are read depends on rows of other customers. The message is a clause."""


class Rows(NamedTuple):
    """A stretch of the file of this number."""

    number: int
    file: ParquetFile
    start: int
    length: int


class Tables(NamedTuple):
    """As `build_dataset` takes them."""

    baskets: pl.DataFrame
    lines: pl.DataFrame


@dataclass(frozen=True)
class Summary:
    """All that the client learns of a portion."""

    account: Account
    roles: Roles
    habits: dict[str, str]
    schema: pl.Schema
    filled: list[str]
    origin: Origin
    products: pl.Series
    customers: pl.DataFrame
    votes: dict[str, pl.DataFrame]
    """For each role that describes products."""


def deal(stretches: list[Rows], n: int, names: list[str], roles: Roles) -> list[pl.DataFrame]:
    """The rows of each of n portions. Their customer decides or, without one, their basket."""

    def load(rows: Rows) -> pl.LazyFrame:
        own, fixed = [name for name, _ in rows.file.schema], dict(rows.file.fixed)
        columns = ((pl.lit(fixed[name]) if name in fixed else pl.nth(own.index(name))).alias(name) for name in names)
        number = pl.lit(rows.number, pl.UInt32).alias(FILE)
        return scan_parquet(rows.file.path).slice(rows.start, rows.length).select(*columns, number)

    try:
        frame = pl.concat(map(load, stretches)).collect()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise BasketryError(
            f"A worker cannot read the files ({str(error).strip().splitlines()[0]}): "
            "put them where every worker finds them under the same path."
        ) from None
    keys = [
        pl.when(pl.all_horizontal(pl.col(roles[role]).is_not_null())).then(pl.struct(roles[role]).hash())
        for role in ("customer", "basket")
        if role in roles
    ]
    portion = frame.with_columns(pl.coalesce(*keys, pl.lit(0, pl.UInt64)).alias(FILE) % n)[FILE]
    found = frame.with_columns(portion.alias("\0")).partition_by("\0", as_dict=True, include_key=False)
    return [found.get((number,), frame.clear()) for number in range(n)]


def cleaned(pieces: list[pl.DataFrame], opened: Opened, files: list[str]) -> tuple[Tables, pl.Series, Summary] | str:
    """A portion's tables under its own codes, its baskets' ids and its summary; or why it cannot be read alone."""
    try:
        return _cleaned(pl.concat(pieces), opened, files)
    except Entangled as error:
        return str(error)
    except BasketryError as error:
        return f"of this fault in some of the rows: {str(error).rstrip('.')}"


def _cleaned(frame: pl.DataFrame, opened: Opened, files: list[str]) -> tuple[Tables, pl.Series, Summary]:
    sizes = np.bincount(frame[FILE].to_numpy(), minlength=len(files)).tolist()
    table = in_memory(opened.layout.table.name, frame)
    table = replace(table, header=opened.layout.table.header, parts=list(zip(files, sizes, strict=True)))
    opened = replace(opened, layout=replace(opened.layout, table=table), roles=dict(opened.roles))
    columns, roles = opened.layout.load(opened.names), opened.roles
    _require_plain_ids(columns, roles)
    done = clean(opened, columns, None)
    sales, kept = done.sales, done.sales.kept
    if len(sales.split):
        raise Entangled(RECURRING)
    if "in an earlier file too" in sales.dropped:
        raise Entangled("the files overlap")
    counted = {}
    for role in (role for role in DESCRIPTIONS if role in roles):
        column = done.columns[roles[role][0]].used_by(kept)
        found = votes(sales.product[kept], describe(role, column), column.codes[kept])
        counted[role] = found.with_columns(group=sales.product_ids.gather(found["group"]))
    plain: Roles = {role: names for role, names in roles.items() if role not in DESCRIPTIONS}
    products, people, baskets, lines = assemble(
        sales, done.columns, plain, {}, opened.trips, done.people, opened.settings, True
    )
    if done.position is not None:
        lines = lines.with_columns(position=done.position)
    sales.notes[:0] = table.notes
    learnt = Account.of(opened.layout, sales), roles, done.habits, baskets.schema, done.filled, done.origin
    return Tables(baskets, lines), sales.basket_ids, Summary(*learnt, products["product"], people, counted)


RECURRING = "basket ids recur for other customers (--column basket=STORE+DAY+RECEIPT joins columns into one id)"


def _require_plain_ids(columns: dict[str, Column], roles: Roles) -> None:
    """Blanks are filled from other rows, and whether 7.0 is 7, or NA is nobody, depends on all the other ids."""
    if holds_lists(columns, roles):
        raise Entangled("a row lists several products")
    for role in "product", "customer", "basket", "store":
        for column in (columns[name] for name in roles.get(role, ())):
            is_filled = role == "basket" or (role == "product" and key(column.name).endswith(OPTIONAL))
            if (
                is_filled
                and (column.values.dtype == pl.String or column.values.has_nulls())
                and column.text().has_nulls()
            ):
                raise Entangled(f"column {column.name} has blanks")
            if column.values.dtype == pl.String and column.text().str.contains(r"^(NA|-?[0-9]+[.,]0+)$").any():
                raise Entangled(f"column {column.name} has ids such as 7.0 or NA, as text")


def deal_ids(portion: tuple[Tables, pl.Series, Summary], n: int) -> list[pl.Series]:
    lot = portion[1].hash() % n
    return [portion[1].filter(lot == number) for number in range(n)]


def recur(ids: list[pl.Series]) -> bool:
    return (every := pl.concat(ids)).n_unique() < len(every)


def deal_baskets(
    coded: tuple[tuple[Tables, pl.Series, Summary], np.ndarray, np.ndarray], n: int, n_shards: int
) -> list[tuple[Tables, np.ndarray]]:
    """For each of n runs of shards, its baskets under the whole dataset's codes, and their places in the run."""
    ((baskets, lines), _, summary), product_code, customer_code = coded
    run, place = np.divmod(homes(baskets, lines, summary.customers["customer"], n_shards), n_shards // n)
    baskets = baskets.with_columns(customer=np.append(customer_code, np.int32(UNKNOWN))[baskets["customer"].to_numpy()])
    lines = lines.filter(pl.col("basket") != UNKNOWN)
    basket = lines["basket"].to_numpy()
    row = np.empty(len(baskets), dtype=np.int32)
    for number in range(n):
        row[run == number] = np.arange(np.count_nonzero(run == number))
    lines = lines.with_columns(basket=row[basket], product=product_code[lines["product"].to_numpy()], run=run[basket])
    found, none = lines.partition_by("run", as_dict=True, include_key=False), lines.drop("run").clear()
    return [(Tables(baskets.filter(run == k), found.get((k,), none)), place[run == k]) for k in range(n)]


def shards_of(pieces: list[tuple[Tables, np.ndarray]], n_shards: int) -> tuple[Shard, ...]:
    tables, places = zip(*pieces, strict=True)
    offsets = np.cumsum([0, *map(len, places)]).tolist()
    lines = (one.lines.with_columns(pl.col("basket") + offset) for one, offset in zip(tables, offsets, strict=False))
    return cut(
        pl.concat([one.baskets for one in tables], rechunk=True), pl.concat(lines), np.concatenate(places), n_shards
    )
