"""From an export of sales, and any side tables, to a dataset."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

from basketry.compute.pool import thread_limit
from basketry.compute.settings import RunSettings
from basketry.data.build import build_dataset
from basketry.data.dataset import Dataset
from basketry.data.events import no_events
from basketry.errors import BasketryError, require_known
from basketry.readers.account import Account, audit_of
from basketry.readers.cleaning.assemble import assemble
from basketry.readers.cleaning.events import event_table
from basketry.readers.layouts.wide import LISTED, holds_lists, open_listed
from basketry.readers.recall import Recall
from basketry.readers.settings import ReadSettings
from basketry.readers.source import READ_OPTIONS
from basketry.readers.stages import clean, open_sales


def read(
    source: Any,
    *,
    products: Any = None,
    customers: Any = None,
    threads: int | None = None,
    cluster: str | None = None,
    **options: Any,
) -> Dataset:
    """Read a sales export: a long table, an event log, or one of the layouts that shop systems write.

    Parameters
    ----------
    source
        A file (delimited text, Parquet, Excel or JSON Lines), a folder or zip archive of files, a PostgreSQL URL,
        or a polars or pandas frame.
    products, customers
        Tables of the same kinds, with a row for each product or customer.
    threads
        How many threads of its own to use; by default, one for each core. `POLARS_MAX_THREADS` limits those of polars.
    cluster
        The address of a Dask scheduler. Its workers read Parquet files, and hold the purchases for as long as it runs.
    **options
        The fields of `ReadSettings`, such as `columns={"customer": "Member"}`, `trip_columns` and `date_format`.

    Returns
    -------
    Dataset
        Its `audit` says which column played which role, and what was left out and why.
    """
    with thread_limit(RunSettings(threads=threads).threads):
        if cluster is None:
            return read_like(None, source, products, customers, read_settings(options))
        from basketry.readers.cluster.read import read_on_cluster

        return read_on_cluster(cluster, source, products, customers, read_settings(options), partial(read_like, None))


def read_settings(options: dict[str, Any]) -> ReadSettings:
    require_known(options, READ_OPTIONS)
    return ReadSettings(**options)


def read_like(shop: Dataset | None, source: Any, products: Any, customers: Any, given: ReadSettings) -> Dataset:
    """Read a first export, or a shop's next one as its earlier ones were read. That one need hold no purchase."""
    sides = {"products": products, "customers": customers}
    said = Recall.of(source, given, sides)
    if shop:
        sides |= {name: Recall(**shop.origin.reading).side(name) for name, side in sides.items() if side is None}
    data = _read(shop, source, sides["products"], sides["customers"], given)
    return replace(data, origin=replace(data.origin, reading=asdict(Recall(**data.origin.reading).then(said))))


def _read(shop: Dataset | None, source: Any, products: Any, customers: Any, stated: ReadSettings) -> Dataset:
    earlier = Recall(**shop.origin.reading) if shop else None
    opened = open_sales(earlier, source, products, customers, stated)
    layout, roles, sides, settings = opened.layout, opened.roles, opened.sides, opened.settings
    columns = layout.load(opened.names)
    if not (n_rows := len(next(iter(columns.values())).codes)) and not earlier:
        raise BasketryError(f"{layout.table.name} has a header but no rows: export the sales again.")
    held_lists = earlier and n_rows and ["product", LISTED] in earlier.played and roles["product"][0] in earlier.unused
    if settings.layout is None and layout.origin is None and (held_lists or holds_lists(columns, roles)):
        listed = replace(open_listed(columns[roles["product"][0]]), products=layout.products, scratch=layout.scratch)
        return _read(shop, replace(listed, customers=layout.customers), products, customers, stated)

    cleaned = clean(opened, columns, shop)
    sales, rating = cleaned.sales, cleaned.rating
    catalogue, people, baskets, lines = assemble(
        sales, cleaned.columns, roles, sides, opened.trips, cleaned.people, settings
    )
    if cleaned.position is not None:
        lines = lines.with_columns(position=cleaned.position)
    audit = audit_of(layout, roles, sides, Account.of(layout, sales), catalogue)
    clock, found = sales.clock, opened.found(roles, cleaned.filled, cleaned.habits, cleaned.people.columns)
    origin = replace(cleaned.origin, reading=asdict(found))
    has_events = sales.event is not None or rating is not None
    events = event_table(sales, rating, catalogue["product"], people["customer"]) if has_events else no_events()
    del opened, layout, cleaned, sales, rating
    return replace(build_dataset(catalogue, people, baskets, lines, clock, audit), events=events, origin=origin)
