"""A return undoes its purchase: one in its own basket, or else the customer's latest before it."""

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.data.ids import UNKNOWN, IdMap
from basketry.readers.sales import Sales


def net_returns(sales: Sales) -> None:
    """Take returned units off their purchases, and drop the returns and the purchases of which nothing is left."""
    negative = sales.live & (sales.quantity < 0)
    returns = np.flatnonzero(negative)
    if not len(returns):
        return
    asked = sales.quantity[returns]
    _undo(sales, sales.basket, returns, by_time=False)
    _undo(sales, sales.customer, returns, by_time=sales.clock.has_order)

    unmatched = np.zeros(len(negative), dtype=bool)
    unmatched[returns] = sales.quantity[returns] == asked
    sales.drop("return with no purchase to undo", unmatched)
    sales.drop("return", negative)
    sales.drop("purchase that was returned", sales.quantity == 0)


def _undo(sales: Sales, owner: np.ndarray, returns: np.ndarray, *, by_time: bool) -> None:
    """Net each owner's returns of a product against their purchases of it, last in, first out.

    Follow the running total of units. A purchase lifts it through some levels, and keeps those that the total
    never falls below again; a return finds the units that stand above the lowest level so far.
    """
    rows = _candidates(sales, owner, returns[(owner[returns] != UNKNOWN) & (sales.quantity[returns] < 0)])
    units, total = pl.col("units"), pl.col("total")
    lines = pl.DataFrame(
        {
            "row": rows,
            "pair": owner[rows].astype(np.int64) << 32 | sales.product[rows],
            "time": sales.time[rows],
            "units": sales.quantity[rows].astype(np.float64),
            "amount": sales.amount[rows] if sales.amount is not None else np.zeros(len(rows)),
            "basket": IdMap(sales.basket_ids).spellings(sales.basket[rows]),
            "customer": IdMap(sales.customer_ids).spellings(sales.customer[rows]),
        }
    )
    for sign in (units < 0, units > 0):
        lines = lines.join(lines.filter(sign), on="pair", how="semi")
    if not len(lines):
        return
    if owner is sales.basket:
        # A credit note may bear the number of someone else's receipt.
        buyer = pl.col("customer").filter(units > 0).first().over("pair")
        lines = lines.filter((pl.col("customer") == buyer).fill_null(True))
    ties = sales.tie_breaks(lines["row"].to_numpy())
    lines = lines.with_columns(**ties, length=pl.col("basket").str.len_bytes(), returned=units < 0)
    order = ["time", "returned"] if by_time else ["returned", "time"]
    lines = lines.sort("pair", *order, "length", "basket", "customer", "units", "amount", *ties)
    lines = lines.with_columns(total=units.cum_sum().over("pair")).with_columns(
        later_low=total.cum_min(reverse=True).over("pair"),
        earlier_low=(total - units).cum_min().over("pair"),
    )
    kept = (pl.col("later_low") - total + units).clip(0, units.abs())
    unmet = (total - pl.col("earlier_low")).clip(upper_bound=0)
    left = pl.when(units > 0).then(kept).otherwise(unmet)
    # Weights such as 0.1 + 0.2 - 0.3 must come to nothing, and an untouched line must stay exactly as it was.
    noise = 1e-6 * (units.abs() + total.abs())
    left = pl.when((left - units).abs() < noise).then(units).when(left.abs() < noise).then(0.0).otherwise(left)
    lines = lines.select("row", left=left, amount=pl.col("amount") * left / units)
    sales.quantity[lines["row"].to_numpy()] = lines["left"].to_numpy()
    if sales.amount is not None:
        sales.amount[lines["row"].to_numpy()] = lines["amount"].to_numpy()


def _candidates(sales: Sales, owner: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """The live rows with the owner and the product of a return, and a few that only share their hash."""
    if not len(returns):
        return returns
    sieve = np.zeros(1 << min((32 * len(returns)).bit_length(), 26), dtype=bool)

    def slots(rows: slice | np.ndarray) -> np.ndarray:
        return (owner[rows].astype(np.int64) * 2_654_435_761 + sales.product[rows]) & (len(sieve) - 1)

    sieve[slots(returns)] = True
    tiles = [slice(low, low + (1 << 17)) for low in range(0, len(owner), 1 << 17)]
    with Pool() as pool:
        rows = np.concatenate(pool.map(lambda tile: np.flatnonzero(sieve.take(slots(tile))) + tile.start, tiles))
    return rows[sales.live[rows] & (owner[rows] != UNKNOWN) & (sales.quantity[rows] != 0)]
