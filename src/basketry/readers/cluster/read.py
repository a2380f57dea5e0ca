"""On the client: plan the reading, check that the portions were read alike, and join their id maps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.cluster.connection import Cluster
from basketry.compute.cluster.groups import Groups
from basketry.compute.held import total
from basketry.compute.progress import log
from basketry.data.build import completed, shard_count
from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.data.ids import IdMap
from basketry.data.origin import Origin
from basketry.errors import BasketryError
from basketry.readers.account import audit_of
from basketry.readers.cleaning.blanks import EMAILS
from basketry.readers.cleaning.merchandise import mark_merchandise
from basketry.readers.cleaning.sides import with_side
from basketry.readers.cluster import portions
from basketry.readers.cluster.portions import RECURRING, Entangled, Rows, Summary
from basketry.readers.columns.column import winners
from basketry.readers.columns.names import key
from basketry.readers.columns.table import MAX_ROWS, InParquet, ParquetFile, Table
from basketry.readers.recall import Recall
from basketry.readers.settings import ReadSettings
from basketry.readers.stages import Opened, open_sales
from basketry.storage.address import is_url
from basketry.storage.files import expanded

FEWEST_ROWS, MOST_ROWS = 20_000, 4_000_000
"""In a portion: enough to show how dates and prices are written, and no more than a small worker can clean."""


def read_on_cluster(
    address: str, source: Any, products: Any, customers: Any, given: ReadSettings, read: Callable[..., Dataset]
) -> Dataset:
    """The dataset that `read` gives, with its shards on the workers if the source is Parquet files."""
    cluster, path = Cluster(address), expanded(source) if isinstance(source, str | Path) else None
    is_parquet = path and (path.suffix.lower() in (".parquet", ".pq") or (path.is_dir() and any(path.rglob("*.p*q*"))))
    if not path or not is_parquet:
        return read(source, products, customers, given)
    opened = open_sales(None, source, products, customers, given)
    files = rows.files if isinstance(rows := opened.layout.table.batches, InParquet) else ()
    try:
        data = _in_portions(cluster, opened, files)
    except Entangled as cause:
        if sum(file.n_rows for file in files) > MAX_ROWS:
            raise BasketryError(
                f"The workers cannot share the reading of {path.name}, since {cause}: mend that."
            ) from None
        log.info(f"One worker reads all of {path.name}, since {cause}.")
        return _by_one_worker(cluster, partial(read, *map(_anywhere, (source, products, customers)), given))
    said = Recall.of(source, given, {"products": products, "customers": customers})
    return replace(data, origin=replace(data.origin, reading=asdict(Recall(**data.origin.reading).then(said))))


def _anywhere(source: Any) -> Any:
    """A worker has a current folder and a home of its own."""
    return expanded(source).absolute() if isinstance(source, str | Path) and not is_url(source) else source


def _by_one_worker(cluster: Cluster, read: Callable[[], Dataset]) -> Dataset:
    whole = Groups.dealt(cluster, [read]).keep(lambda read: read())
    [(data, n_shards)] = whole.start(lambda data: (replace(data, shards=()), len(data.shards)))()
    size = max(n_shards // cluster.n_groups(), 1)
    runs = whole.shuffled(lambda data, n: [data.shards[k * size :][:size] for k in range(n)], n_shards // size)
    return replace(data, shards=runs.keep(itemgetter(0)).flattened(size))


def _in_portions(cluster: Cluster, opened: Opened, files: tuple[ParquetFile, ...]) -> Dataset:
    layout, n_rows = opened.layout, sum(file.n_rows for file in files)
    _require_one_table(opened, files)
    n = max(min(cluster.n_groups(), n_rows // FEWEST_ROWS), -(-n_rows // MOST_ROWS), 1)
    names = list(dict.fromkeys([*opened.names, *(name for name in layout.table.header if key(name) in EMAILS)]))
    header = Table(layout.table.name, layout.table.header, lambda _: ())
    bare = replace(opened, layout=replace(layout, table=header, products=None, customers=None), sides={})

    dealt = Groups.dealt(cluster, _stretches(files, -(-n_rows // n))).shuffled(portions.deal, n, names, opened.roles)
    cleaned: Groups[Any] = dealt.keep(portions.cleaned, bare, [Path(file.path).name for file in files])
    del dealt
    summaries: list[Any] = cleaned.start(lambda one: one if isinstance(one, str) else one[-1])()
    if faults := [one for one in summaries if isinstance(one, str)]:
        raise Entangled(faults[0])
    _require_alike(summaries, dict(files[0].schema))
    if any(cleaned.shuffled(portions.deal_ids, n).start(portions.recur)()):
        raise Entangled(RECURRING)

    account, roles = total(one.account for one in summaries), summaries[0].roles
    products, customers = _listed(opened, summaries, account.notes)
    codes = (
        _codes(products["product"], [one.products for one in summaries]),
        _codes(customers["customer"], [one.customers["customer"] for one in summaries]),
    )
    n_shards = shard_count(account.purchases)
    n_runs = min(max(cluster.n_groups(), n_shards // 8), n_shards)
    runs = cleaned.zipped([cleaned, *codes]).shuffled(portions.deal_baskets, n_runs, n_shards)
    shards = runs.keep(portions.shards_of, n_shards // n_runs).flattened(n_shards // n_runs)

    filled = [name for name in layout.table.header if any(name in one.filled for one in summaries)]
    habits = {name: habit for one in summaries for name, habit in one.habits.items()}
    found = opened.found(roles, filled, habits, summaries[0].customers.columns)
    origin = replace(_joined([one.origin for one in summaries]), reading=asdict(found))
    audit = audit_of(layout, roles, opened.sides, account, products)
    return Dataset(completed(products), customers, shards, account.clock, audit, origin=origin)


def _require_one_table(opened: Opened, files: tuple[ParquetFile, ...]) -> None:
    layout = opened.layout
    if not any(file.n_rows for file in files) or layout.made or layout.origin is not None or layout.scratch:
        raise Entangled("it is not one table in Parquet files")
    if len({(frozenset(file.schema), frozenset(dict(file.fixed))) for file in files}) > 1:
        raise Entangled("the files differ in their columns or types")
    if {"event", "rating"} & opened.roles.keys():
        raise Entangled("it holds events or ratings")


def _stretches(files: tuple[ParquetFile, ...], size: int) -> list[list[Rows]]:
    """All the rows in their order, so many to a task."""
    tasks: dict[int, list[Rows]] = {}
    before = 0
    for number, file in enumerate(files):
        start = 0
        while start < file.n_rows:
            task, taken = divmod(before + start, size)
            length = min(size - taken, file.n_rows - start)
            tasks.setdefault(task, []).append(Rows(number, file, start, length))
            start += length
        before += file.n_rows
    return list(tasks.values())


def _require_alike(summaries: list[Summary], types: dict[str, pl.DataType]) -> None:
    """Reading decides some things by the values. Portions that all decide alike decide as the whole would."""
    first, habits = summaries[0], {pair for one in summaries for pair in one.habits.items()}
    decisions = attrgetter("roles", "schema", "customers.schema", "account.clock", "account.notes")
    is_ranked = first.account.clock is Clock.ORDER and not types.get(first.roles["time"][0], pl.String).is_integer()
    if is_ranked or len(dict(habits)) < len(habits) or any(decisions(one) != decisions(first) for one in summaries):
        raise Entangled("only all the rows together show what its columns mean")
    if portions.recur([one.customers["customer"] for one in summaries]):
        raise Entangled("a customer's id is spelt in several ways")


def _listed(opened: Opened, summaries: list[Summary], notes: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables of products and of customers."""
    products = pl.concat([one.products for one in summaries]).unique().to_frame()
    for role in summaries[0].votes:
        best = winners(pl.concat([one.votes[role] for one in summaries]))
        products = products.join(best.select(pl.col("value").alias(role), product="group"), "product", "left")
    products, customers = (
        with_side(table, opened.sides[role], opened.settings, notes) if role in opened.sides else table.sort(role)
        for role, table in (
            ("product", products),
            ("customer", pl.concat([one.customers for one in summaries])),
        )
    )
    return mark_merchandise(products, opened.settings), customers


def _codes(ids: pl.Series, portions: list[pl.Series]) -> list[np.ndarray]:
    return np.split(IdMap(ids).codes(pl.concat(portions)), np.cumsum([len(some) for some in portions[:-1]]))


def _joined(origins: list[Origin]) -> Origin:
    times = [time for one in origins for period in one.periods for time in period]
    names = [name for name, value in vars(origins[0]).items() if isinstance(value, pl.DataFrame)]
    tables: dict[str, Any] = {name: pl.concat([getattr(one, name) for one in origins]).sort(pl.all()) for name in names}
    return Origin(periods=[[min(times), max(times)]], **tables)
