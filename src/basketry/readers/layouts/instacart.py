"""Instacart's six files: orders with gaps in place of dates, their lines in two parts, and a catalogue."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from basketry.data.clock import DAY, HOUR
from basketry.errors import BasketryError
from basketry.readers.columns.coder import encode
from basketry.readers.columns.column import Column
from basketry.readers.columns.numbers import parse_numbers
from basketry.readers.columns.roles import find_column
from basketry.readers.columns.spelling import code_ids, parse_ids
from basketry.readers.columns.table import Table, check_rows
from basketry.readers.formats.opening import open_table
from basketry.readers.layouts.folder import Folder
from basketry.readers.layouts.joins import looked_up, required, rows_in
from basketry.readers.layouts.layout import Layout, in_memory, only, spread
from basketry.readers.settings import ReadSettings

TIME = "days since first order"
TRIPS = ("weekday", "time of day")
LIMITS = {"order_number": 1e9, "order_dow": 7, "order_hour_of_day": 23, "days_since_prior_order": 1e4}
NOTES = (
    "Instacart gives no dates: time counts from a customer's first order, and a gap of 30 days may have been longer.",
    "Instacart does not say which weekday is day 0.",
)


def open_instacart(folder: Folder, settings: ReadSettings) -> Layout | None:
    parts = [path for name, path in sorted(folder.files.items()) if name.startswith("orderproducts")]
    path = folder.find("orders")
    if not parts:
        return None
    if path is None:
        raise BasketryError(f"{folder.name} has {parts[0].name} but no orders.csv: put Instacart's orders beside it.")
    table = open_table(path, settings.encoding)
    if not find_column(table, "days_since_prior_order"):
        return None
    orders = required(table, f"order_id user_id {' '.join(LIMITS)}")
    lines = _stacked([open_table(part, settings.encoding) for part in parts], folder.name)
    rows = rows_in(lines["order_id"], orders["order_id"])

    notes = list(NOTES)
    if empty := parse_ids(orders["order_id"]).count() - np.count_nonzero(np.bincount(rows + 1)[1:]):
        notes.append(f"Orders without lines, such as the test orders, are no baskets: {empty:,}.")
    if lost := np.count_nonzero(rows < 0):
        notes.append(f"Lines whose order is not in {table.name} have no time: {lost:,}.")
    of_orders = {"user_id": orders["user_id"], **_calendar(orders, settings, notes)}
    made = {name: partial(lines.__getitem__, name) for name in lines}
    made |= {name: partial(spread, column, rows) for name, column in of_orders.items()}
    catalogue = [folder.find(name) for name in ("products", "aisles", "departments")]
    position = "add_to_cart_order" if "add_to_cart_order" in lines else ""
    return Layout(
        replace(lines["order_id"].table, header=list(made)),
        only(customer="user_id", basket="order_id", product="product_id", time=TIME, position=position),
        TRIPS,
        _catalogue(catalogue, settings),
        made=made,
        notes=notes + folder.unread(path, *parts, *catalogue),
    )


def _stacked(tables: Sequence[Table], name: str) -> dict[str, Column]:
    """The prior and the train lines as one table."""
    has_position = all(find_column(table, "add_to_cart_order") for table in tables)
    parts = [required(table, "order_id product_id" + " add_to_cart_order" * has_position) for table in tables]
    starts = np.cumsum([0, *(len(part["order_id"].codes) for part in parts)])
    check_rows(int(starts[-1]), name)

    def locate(row: int) -> str:
        at = int(np.searchsorted(starts, row, "right")) - 1
        return f"{tables[at].locate(row - int(starts[at]))} of {tables[at].name}"

    whole = replace(tables[0], name=name, locate=locate)

    def stack(title: str) -> Column:
        columns = [part[title] for part in parts]
        values, codes = encode(pl.concat([parse_ids(column) for column in columns]))
        offsets = np.cumsum([0, *(len(column.values) for column in columns)])
        rows = [codes[offset:][column.codes] for offset, column in zip(offsets, columns, strict=False)]
        return Column(title, values, np.concatenate(rows), whole)

    return {title: stack(title) for title in parts[0]}


def _calendar(orders: dict[str, Column], settings: ReadSettings, notes: list[str]) -> dict[str, Column]:
    """Each order's time in days, and its weekday and time of day as labels."""
    numbers = parse_numbers([orders[name] for name in LIMITS], settings.decimal)
    for (name, limit), values in zip(LIMITS.items(), numbers, strict=True):
        orders[name].refuse(~values.is_between(0, limit), f"which is not from 0 to {limit:,.0f}: mend it")
    cells = [values.gather(orders[name].codes) for name, values in zip(LIMITS, numbers, strict=True)]
    frame = pl.DataFrame(dict(zip(("number", "weekday", "hour", "gap"), cells, strict=True)))
    frame = frame.with_columns(user=code_ids([orders["user_id"]])[1]).with_row_index("row")
    frame = frame.sort("user", "number", "gap", "hour").with_columns(step=pl.int_range(pl.len()).over("user"))

    table, step, hour = orders["order_id"].table, pl.col("step"), pl.col("hour")
    faulty = frame.filter(pl.col("user") >= 0, pl.col("number").is_null() | (pl.col("gap").is_null() & (step > 0)))
    if len(faulty):
        raise BasketryError(
            f"The order on {table.locate(min(faulty['row']))} of {table.name} lacks its order_number or "
            "days_since_prior_order: fill it in."
        )
    if skips := frame.select((pl.col("number").diff().over("user") > 1).sum()).item():
        notes.append(f"Gaps that are too short, since {table.name} lacks the orders before them: {skips:,}.")
    seconds = pl.when(step > 0).then("gap").otherwise(0).cum_sum() * DAY + hour.fill_null(0) * HOUR
    # The hours of one day's orders may contradict their numbers: each then follows the last by a second.
    seconds = ((seconds - step).cum_max() + step).over("user")
    part_of_day = (hour >= 12).cast(pl.Int8) + (hour >= 17).cast(pl.Int8)
    frame = frame.with_columns(
        (seconds / DAY).alias(TIME),
        pl.format("day {}", pl.col("weekday").cast(pl.Int8)).alias(TRIPS[0]),
        part_of_day.replace_strict({0: "morning", 1: "afternoon", 2: "evening"}).alias(TRIPS[1]),
    ).sort("row")
    return {name: Column(name, *encode(frame[name]), table) for name in (TIME, *TRIPS)}


def _catalogue(paths: list[Path | None], settings: ReadSettings) -> Table | None:
    """The products, with the names of their aisles and departments in place of the numbers."""
    if paths[0] is None:
        return None
    table = open_table(paths[0], settings.encoding)
    columns = required(table, "product_id product_name aisle_id department_id")
    frame = {name: columns[name].values.gather(columns[name].codes) for name in ("product_id", "product_name")}
    for shelf, path in zip(("aisle", "department"), paths[1:], strict=True):
        key = columns[f"{shelf}_id"]
        if path is None:
            frame[shelf] = f"{shelf} " + parse_ids(key).gather(key.codes)
        else:
            names = looked_up(key, *required(open_table(path, settings.encoding), f"{shelf}_id {shelf}").values())
            frame[shelf] = names.replace("missing", None)
    return in_memory(table.name, pl.DataFrame(frame), table.locate)
