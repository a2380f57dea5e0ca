"""A return undoes its purchase: one in its own basket, or else the customer's latest before it."""

import numpy as np
import polars as pl

from basketry.compute.gather import find
from basketry.data import ragged
from basketry.data.ids import UNKNOWN, IdMap
from basketry.data.origin import LINES
from basketry.readers.cleaning.sales import Sales

UNMATCHED = "return with no purchase to undo"


def net_returns(sales: Sales) -> pl.DataFrame:
    """Take returned units off their purchases, and drop the returns and the purchases of which nothing is left.

    The result is what was taken off.
    """
    negative = sales.live & (sales.quantity < 0)
    returns = np.flatnonzero(negative)
    if not len(returns):
        return LINES.to_frame()
    asked = sales.quantity[returns]
    taken = [
        _undo(sales, sales.basket, returns, by_time=False),
        _undo(sales, sales.customer, returns, by_time=sales.clock.has_order),
    ]

    unmatched = np.zeros(len(negative), dtype=bool)
    unmatched[returns] = sales.quantity[returns] == asked
    sales.drop(UNMATCHED, unmatched)
    sales.drop("return", negative)
    sales.drop("purchase that was returned", sales.quantity == 0)
    return pl.concat(taken).sort(pl.all())


def _undo(sales: Sales, owner: np.ndarray, returns: np.ndarray, *, by_time: bool) -> pl.DataFrame:
    """Net each owner's returns of a product against their purchases of it, last in, first out.

    Follow the running total of units. A purchase lifts it through some levels, and keeps those that the total
    never falls below again; a return finds the units that stand above the lowest level so far.
    """
    rows = _candidates(sales, owner, returns[(owner[returns] != UNKNOWN) & (sales.quantity[returns] < 0)])
    if not len(rows):
        return LINES.to_frame()
    units, total = pl.col("units"), pl.col("total")
    lines = pl.DataFrame(
        {
            "row": rows,
            "pair": _pairs(sales, owner, rows),
            "time": sales.time[rows],
            "units": sales.quantity[rows].astype(np.float64),
            "amount": sales.amount[rows] if sales.amount is not None else np.zeros(len(rows)),
            "basket": IdMap(sales.basket_ids).spellings(sales.basket[rows]),
            "customer": IdMap(sales.customer_ids).spellings(sales.customer[rows]),
        }
    )
    if owner is sales.basket:
        # A credit note may bear the number of someone else's receipt.
        buyer = pl.col("customer").filter(units > 0).first().over("pair")
        lines = lines.filter((pl.col("customer") == buyer).fill_null(True))
    ties = sales.tie_breaks(lines["row"].to_numpy())
    lines = lines.with_columns(**ties, length=pl.col("basket").str.len_bytes(), returned=units < 0)
    order = ["time", "returned"] if by_time else ["returned", "time"]
    lines = lines.sort("pair", *order, "length", "basket", "customer", "units", "amount", *ties)
    rank, change = ragged.ranks(lines["pair"].to_numpy()), lines["units"].to_numpy()
    totals = _running(np.add, change, rank)
    lines = lines.with_columns(
        total=totals,
        later_low=_running(np.minimum, totals[::-1], ragged.ranks(lines["pair"].to_numpy()[::-1]))[::-1],
        earlier_low=_running(np.minimum, totals - change, rank),
    )
    kept = (pl.col("later_low") - total + units).clip(0, units.abs())
    unmet = (total - pl.col("earlier_low")).clip(upper_bound=0)
    left = pl.when(units > 0).then(kept).otherwise(unmet)
    # Weights such as 0.1 + 0.2 - 0.3 must come to nothing, and an untouched line must stay exactly as it was.
    noise = 1e-6 * (units.abs() + total.abs())
    left = pl.when((left - units).abs() < noise).then(units).when(left.abs() < noise).then(0.0).otherwise(left)
    lines = lines.with_columns(left=left)
    taken = lines.filter(units > 0, pl.col("left") < units).with_columns(quantity=units - pl.col("left"))
    money = pl.col("amount") * pl.col("quantity") / units if sales.amount is not None else pl.lit(np.nan)
    taken = taken.with_columns(amount=money, product=sales.product_ids.gather(sales.product[taken["row"].to_numpy()]))
    lines = lines.select("row", "left", amount=pl.col("amount") * pl.col("left") / units)
    sales.quantity[lines["row"].to_numpy()] = lines["left"].to_numpy()
    if sales.amount is not None:
        sales.amount[lines["row"].to_numpy()] = lines["amount"].to_numpy()
    return taken.select(LINES.names()).cast(LINES)


def _running(combine: np.ufunc, values: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """`combine.accumulate` within each run, whose elements are ranked from zero. Each pass doubles the reach."""
    values, reach, rows = values.copy(), 1, np.flatnonzero(rank)
    while len(rows):
        values[rows] = combine(values[rows - reach], values[rows])
        reach *= 2
        rows = rows[rank[rows] >= reach]
    return values


def _pairs(sales: Sales, owner: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return owner[rows].astype(np.int64) << 32 | sales.product[rows]


def _candidates(sales: Sales, owner: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """The returns that share their owner and product with live purchases, and those purchases."""
    if not len(returns):
        return returns
    sieve = np.zeros(1 << min((32 * len(returns)).bit_length(), 26), dtype=bool)

    def slots(rows: slice | np.ndarray) -> np.ndarray:
        return (owner[rows] * np.int32(1_640_531_527) + sales.product[rows]) & (len(sieve) - 1)

    sieve[slots(returns)] = True
    bought = find(lambda tile: sieve.take(slots(tile)) & sales.live[tile] & (sales.quantity[tile] > 0), len(owner))
    offered, asked = (pl.Series(_pairs(sales, owner, rows)) for rows in (bought, returns))
    matches = offered.is_in(asked.implode())
    return np.append(bought[matches.to_numpy()], returns[asked.is_in(offered.filter(matches).implode()).to_numpy()])
