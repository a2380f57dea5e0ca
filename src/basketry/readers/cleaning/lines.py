"""From the coded columns of a long table to sales lines: ids, times, quantities and money."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from basketry.compute.gather import side_by_side
from basketry.data.clock import Clock
from basketry.data.ids import UNKNOWN
from basketry.readers.cleaning.events import set_events_aside
from basketry.readers.cleaning.measures import MEASURES, measure
from basketry.readers.cleaning.sales import Ledger, Sales
from basketry.readers.columns.column import Column
from basketry.readers.columns.roles import Roles
from basketry.readers.columns.spelling import code_ids
from basketry.readers.columns.times import NO_TIME, row_times
from basketry.readers.settings import ReadSettings

TOTAL = r"(?i)^\W*(grand |sub ?)?(totals?|sum|summe|gesamt)\W*$"

Ids = tuple[pl.Series, np.ndarray]


def parse_lines(columns: dict[str, Column], roles: Roles, settings: ReadSettings, keep: Sequence[str] = ()) -> Sales:
    """Parse every role's values, and drop the rows that are no sale. Corrects `roles` to what was used.

    To hold the peak of memory down, the columns of ids and measures leave `columns` once parsed, unless in `keep`.
    """
    waiting = dict(roles)
    n_rows = len(next(iter(columns.values())).codes)
    ledger = Ledger(np.ones(n_rows, dtype=bool))
    _drop_furniture(columns, roles, ledger)

    def release(*parsed: str) -> None:
        names = {name for role in parsed for name in waiting.pop(role, ())}
        for name in names.difference(keep, *waiting.values()):
            del columns[name]

    def ids(role: str) -> Callable[[], Ids]:
        """Begin to code them. A fault is raised only when they are asked for."""
        if role not in roles:
            return lambda: (pl.Series("value", dtype=pl.String), np.full(n_rows, UNKNOWN, dtype=np.int32))
        parts = [columns[name] for name in roles[role]]
        release(role)
        return pool.start(_code, role, parts, ledger.live.copy())

    with side_by_side(n_rows) as pool:
        product_ids, product = ids("product")()
        ledger.drop("no product", product == UNKNOWN)
        customers, baskets = ids("customer"), ids("basket")
        early = ledger.live.copy()
        dates = partial(_times, [columns[name] for name in roles.get("time", ())], settings)
        times = pool.start(dates, early) if "time" in roles else None
        stores = ids("store") if "store" in roles else lambda: (pl.Series(dtype=pl.String), None)
        (customer_ids, customer), (basket_ids, basket), (store_ids, store) = customers(), baskets(), stores()
        del customers, baskets, stores
        event = set_events_aside(columns, roles, ledger, settings) if "event" in roles else None
        quantity, amount = measure(columns, roles, product, basket, ledger, settings)
        release(*MEASURES)
        if event is not None:
            ledger.live |= event > 0  # Until their times are parsed: see `settle_events`.
        if times:
            # A row that is left out has no say in how dates are read, so then they are read again.
            clock, time, notes = times() if (ledger.live == early).all() else dates(ledger.live)
            ledger.notes += notes
            if (time == NO_TIME).all():
                del roles["time"]
    if "time" not in roles:
        clock, time = Clock.NONE, np.zeros(n_rows, dtype=np.int64)
    return Sales(
        ledger.live,
        ledger.dropped,
        ledger.notes,
        ledger.cancelled,
        product=product,
        product_ids=product_ids,
        customer=customer,
        customer_ids=customer_ids,
        basket=basket,
        basket_ids=basket_ids,
        store=store,
        store_ids=store_ids,
        clock=clock,
        time=time,
        quantity=quantity,
        amount=amount,
        event=event,
    )


def _code(role: str, parts: list[Column], live: np.ndarray) -> Ids:
    spellings, codes = code_ids([part.used_by(live) for part in parts], may_be_missing=role != "product")
    # Later steps write to the codes, which a column with two roles would share.
    return spellings, codes.copy() if role in ("customer", "basket") else codes


def _times(parts: list[Column], settings: ReadSettings, live: np.ndarray) -> tuple[Clock, np.ndarray, list[str]]:
    notes: list[str] = []
    return *row_times([part.used_by(live) for part in parts], settings.date_format, notes, settings.time_zone), notes


def _drop_furniture(columns: dict[str, Column], roles: Roles, ledger: Ledger) -> None:
    """Empty rows, totals, and the headers of files that were pasted together."""
    product = columns[roles["product"][0]]
    keys = [columns[name] for role in ("product", "customer", "basket", "time") for name in roles.get(role, ())]
    text = product.text()
    if text.has_nulls():
        rows = np.flatnonzero(product.rows(text.is_null()))
        for column in columns.values():
            cells = column.values.gather(column.codes[rows]).cast(pl.String).str.strip_chars()
            rows = rows[(cells.fill_null("") == "").to_numpy()]
        ledger.drop("empty row", np.bincount(rows, minlength=len(ledger.live)) > 0)
    if _is_header(product).any():
        ledger.drop("repeated header", np.all([column.rows(_is_header(column)) for column in keys[:2]], axis=0))
    if (total := text.str.contains(TOTAL).fill_null(False)).any():
        bare = np.all([column.rows(column.text().is_null()) for column in keys[1:]], axis=0)
        ledger.drop("total", product.rows(total) & bare)


def _is_header(column: Column) -> pl.Series:
    return (column.text().str.strip_chars('\ufeff"').str.to_lowercase() == column.name.lower()).fill_null(False)
