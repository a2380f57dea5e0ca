"""From the coded columns of a long table to sales lines: ids, times, quantities and money."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from basketry.data.clock import Clock
from basketry.data.ids import UNKNOWN
from basketry.readers.column import Column
from basketry.readers.events import set_events_aside
from basketry.readers.measures import MEASURES, measure
from basketry.readers.roles import Roles
from basketry.readers.sales import Ledger, Sales
from basketry.readers.settings import ReadSettings
from basketry.readers.spelling import code_ids
from basketry.readers.times import NO_TIME, row_times

TOTAL = r"(?i)^\W*(grand |sub ?)?(totals?|sum|summe|gesamt)\W*$"


def parse_lines(columns: dict[str, Column], roles: Roles, settings: ReadSettings, keep: Sequence[str] = ()) -> Sales:
    """Parse every role's values, and drop the rows that are no sale. Corrects `roles` to what was used.

    To hold the peak of memory down, the columns of ids and measures leave `columns` once parsed, unless in `keep`.
    """
    waiting = dict(roles)
    n_rows = len(next(iter(columns.values())).codes)
    ledger = Ledger(np.ones(n_rows, dtype=bool))
    _drop_furniture(columns, roles, ledger)

    def playing(role: str) -> list[Column]:
        return [columns[name].used_by(ledger.live) for name in roles[role]]

    def release(*parsed: str) -> None:
        names = {name for role in parsed for name in waiting.pop(role, ())}
        for name in names.difference(keep, *waiting.values()):
            del columns[name]

    def ids(role: str) -> tuple[pl.Series, np.ndarray]:
        if role not in roles:
            return pl.Series("value", dtype=pl.String), np.full(n_rows, UNKNOWN, dtype=np.int32)
        spellings, codes = code_ids(playing(role), may_be_missing=role != "product")
        release(role)
        # Later steps write to the codes, which a column with two roles would share.
        return spellings, codes.copy() if role in ("customer", "basket") else codes

    product_ids, product = ids("product")
    ledger.drop("no product", product == UNKNOWN)
    customer_ids, customer = ids("customer")
    basket_ids, basket = ids("basket")
    store_ids, store = ids("store") if "store" in roles else (pl.Series(dtype=pl.String), None)
    event = set_events_aside(columns, roles, ledger, settings) if "event" in roles else None
    quantity, amount = measure(columns, roles, product, basket, ledger, settings)
    release(*MEASURES)
    if event is not None:
        ledger.live |= event > 0  # Until their times are parsed: see `settle_events`.
    if "time" in roles:
        clock, time = row_times(playing("time"), settings.date_format, ledger.notes)
        if (time == NO_TIME).all():
            del roles["time"]
    if "time" not in roles:
        clock, time = Clock.NONE, np.zeros(n_rows, dtype=np.int64)
    return Sales(
        ledger.live,
        ledger.dropped,
        ledger.notes,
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
