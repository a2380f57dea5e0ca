"""Taking note of what the dataset will not show, so that a later export can be set against this one."""

from typing import Any

import numpy as np
import polars as pl

from basketry.compute.gather import find, in_tiles
from basketry.data.clock import DAY, Clock
from basketry.data.ids import UNKNOWN, IdMap
from basketry.data.origin import CANCELLED, LINES, RECEIPTS, RETURNS, Origin
from basketry.readers.cleaning.events import first_times
from basketry.readers.cleaning.returns import net_returns
from basketry.readers.cleaning.sales import Sales
from basketry.readers.columns.times import NO_TIME


def net_and_record(sales: Sales, is_later: bool) -> Origin:
    """Net the returns, and keep what is needed to do that again over more sales."""
    kept, receipts = sales.kept, _receipts(sales)

    def ends(tile: slice) -> list[int]:
        times = sales.time[tile][kept[tile]]
        return [int(times.min()), int(times.max())] if len(times) else []

    times = [time for some in in_tiles(ends, len(kept)) for time in some]
    rows = find(lambda tile: sales.live[tile] & (sales.quantity[tile] < 0), len(kept))
    returns = _on_receipts(sales, rows).with_columns(time=sales.time[rows], quantity=sales.quantity[rows])
    tables: dict[str, Any] = {
        "receipts": receipts,
        "returns": returns.select(RETURNS.names()),
        "cancelled": _cancelled(sales),
    }
    periods = [[min(times), max(times)]] if times else []
    if is_later:
        tables["following"] = _following(sales)
    tables["returned"] = net_returns(sales)
    if sales.clock is Clock.RELATIVE:
        first = first_times(sales)[:-1]
        starts = pl.DataFrame({"customer": sales.customer_ids, "start": first // DAY * DAY})
        tables["first_days"] = starts.filter(first != NO_TIME).sort("customer")
    return Origin({}, periods, **tables)


def _following(sales: Sales) -> pl.DataFrame:
    rows = np.flatnonzero(sales.live & (sales.quantity > 0))
    start = np.full(len(sales.basket_ids), NO_TIME)
    np.minimum.at(start, sales.basket[rows], sales.time[rows])
    rows = rows[sales.time[rows] > start[sales.basket[rows]]]
    amount = np.full(len(rows), np.nan) if sales.amount is None else sales.amount[rows]
    return (
        sales.spelled(rows)
        .with_columns(time=sales.time[rows], quantity=sales.quantity[rows], amount=amount)
        .cast(LINES)
    )


def _on_receipts(sales: Sales, rows: np.ndarray) -> pl.DataFrame:
    receipt = pl.col("basket").replace(sales.split["basket"], sales.split["receipt"])
    return sales.spelled(rows).with_columns(receipt=receipt)


def _receipts(sales: Sales) -> pl.DataFrame:
    """The baskets that were split, and the anonymous ones if the dataset would lose their store or their day."""
    table = sales.split
    if sales.store is not None or sales.clock is Clock.RELATIVE:
        rows = np.flatnonzero(sales.live & (sales.customer == UNKNOWN) & (sales.basket != UNKNOWN))
        store = np.full(len(rows), UNKNOWN) if sales.store is None else sales.store[rows]
        lines = pl.DataFrame({"code": sales.basket[rows], "time": sales.time[rows]})
        baskets = lines.with_columns(store=IdMap(sales.store_ids).spellings(store)).group_by("code").min()
        baskets = baskets.with_columns(basket=sales.basket_ids.gather(baskets["code"]))
        table = table.join(baskets, on="basket", how="full", coalesce=True)
    table = pl.concat([RECEIPTS.to_frame(), table], how="diagonal").select(RECEIPTS.names())
    return table.with_columns(pl.col("receipt").fill_null(pl.col("basket"))).sort("basket")


def _cancelled(sales: Sales) -> pl.DataFrame:
    """A line that was voided at the till and rung up again is not among them."""
    if sales.cancelled is None or not len(rows := np.flatnonzero(sales.cancelled & (sales.basket != UNKNOWN))):
        return CANCELLED.to_frame()
    lines = _on_receipts(sales, rows).with_columns(pl.col("customer").fill_null(pl.max("customer").over("receipt")))
    near = np.flatnonzero(sales.live & np.isin(sales.product, sales.product[rows], kind="table"))
    lines = lines.join(_on_receipts(sales, near), on=["receipt", "product"], how="anti")
    return lines.select(CANCELLED.names()).unique().sort(pl.all())
