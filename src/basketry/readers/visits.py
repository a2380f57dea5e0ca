"""A table of customers and the times of their coming visits."""

from typing import Any

import numpy as np
import polars as pl

from basketry.data.clock import Clock
from basketry.errors import BasketryError
from basketry.readers.columns.column import Column, is_missing, load
from basketry.readers.columns.roles import Roles, recognise
from basketry.readers.columns.spelling import code_ids
from basketry.readers.columns.times import NO_TIME, row_times
from basketry.readers.formats.opening import open_table


def read_visits(source: Any, clock: Clock, date_format: str | None = None) -> tuple[pl.Series, np.ndarray]:
    """The customers in the table's order, and each one's time in the shop's clock."""
    table, roles = open_table(source, frame_name="the table of visits"), Roles()
    recognise(table, roles, ["customer", "time"])
    if not (roles.get("customer") and roles.get("time")):
        raise BasketryError(f"{table.name} has the columns {table.listing()}: name two of them customer and time.")
    columns = load(table, [*roles["customer"], *roles["time"]])
    ids, customer = code_ids([columns[name] for name in roles["customer"]])
    stamps = [columns[name] for name in roles["time"]]
    if clock.has_dates:
        found, time = row_times(stamps, date_format, [])
        if not found.has_dates and (time != NO_TIME).any():
            raise BasketryError(f"Column {stamps[0].name} of {table.name} holds no dates: write them as 2025-03-14.")
    else:
        time = _counted(stamps[0], clock)
    if len(halves := np.flatnonzero((customer < 0) != (time == NO_TIME))):
        lacking = "customer" if customer[halves[0]] < 0 else "time"
        raise BasketryError(f"{table.name} has no {lacking} on {table.locate(int(halves[0]))}: fill it in.")
    visits = pl.DataFrame({"customer": customer, "time": time}).filter(customer >= 0).unique(maintain_order=True)
    if visits.is_empty():
        raise BasketryError(f"{table.name} lists no visit: give a row for each customer.")
    customers = ids.gather(visits["customer"])
    if len(twice := customers.filter(customers.is_duplicated())):
        raise BasketryError(f"{table.name} gives the customer {twice[0]!r} two times: keep one.")
    return customers, visits["time"].to_numpy(writable=True)


def _counted(column: Column, clock: Clock) -> np.ndarray:
    text = column.text().str.replace(",", ".", literal=True)
    times = [NO_TIME if missing else clock.read(value) for value, missing in zip(text, is_missing(text), strict=True)]
    return column.rows(pl.Series(times, dtype=pl.Int64))
