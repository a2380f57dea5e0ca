"""A return undoes its purchase: one in its own basket, or else the customer's latest before it."""

import numpy as np
import polars as pl

from basketry.data.ids import UNKNOWN
from basketry.readers.sales import Sales


def net_returns(sales: Sales) -> None:
    """Take returned units off their purchases, and drop the returns and the purchases of which nothing is left."""
    returns = sales.live & (sales.quantity < 0)
    if not returns.any():
        return
    before = sales.quantity
    sales.quantity = before.copy()
    _undo(sales, sales.basket, by_time=False)
    _undo(sales, sales.customer, by_time=sales.clock.has_order)

    changed = np.flatnonzero(sales.live & (sales.quantity != before))
    if sales.amount is not None:
        sales.amount[changed] *= sales.quantity[changed] / before[changed]
    sales.drop("return with no earlier purchase", returns & (sales.quantity == before))
    sales.drop("return", returns)
    sales.drop("purchase that was returned", sales.quantity == 0)


def _undo(sales: Sales, owner: np.ndarray, *, by_time: bool) -> None:
    """Net each owner's returns of a product against their purchases of it, last in, first out.

    Follow the running total of units. A purchase lifts it through some levels, and keeps those that the total
    never falls below again; a return finds the units that stand above the lowest level so far.
    """
    owned = sales.live & (owner != UNKNOWN)
    returns = np.flatnonzero(owned & (sales.quantity < 0))
    if not len(returns):
        return
    # A cheap sieve first: a few rows that only share a hash with a return do no harm.
    mask = (1 << min((64 * len(returns)).bit_length(), 26)) - 1
    slot = (owner.view(np.uint32) * np.uint32(2_654_435_761) + sales.product.view(np.uint32)) & np.uint32(mask)
    sieve = np.zeros(mask + 1, dtype=bool)
    sieve[slot[returns]] = True
    rows = np.flatnonzero(sieve[slot] & owned)

    units = pl.col("units")
    lines = pl.DataFrame(
        {
            "row": rows,
            "pair": owner[rows].astype(np.int64) << 32 | sales.product[rows],
            "time": sales.time[rows],
            "units": sales.quantity[rows],
            "amount": sales.amount[rows] if sales.amount is not None else np.zeros(len(rows)),
            "basket": sales.basket_ids.gather(pl.Series(sales.basket[rows]).replace(UNKNOWN, None)),
        }
    ).filter(pl.col("pair").is_in(pl.col("pair").filter(units < 0).implode()))
    order = [pl.col("time"), units < 0] if by_time else [units < 0, pl.col("time")]
    lines = lines.sort("pair", *order, pl.col("basket").str.len_bytes(), "basket", "units", "amount")

    total = pl.col("total")
    lines = lines.with_columns(total=units.cum_sum().over("pair")).with_columns(
        later_low=total.cum_min(reverse=True).over("pair"),
        earlier_low=(total - units).cum_min().over("pair"),
    )
    kept = (pl.col("later_low") - total + units).clip(0, units.abs())
    unmet = (total - pl.col("earlier_low")).clip(upper_bound=0)
    left = pl.when(units > 0).then(kept).otherwise(unmet)
    # Weights such as 0.1 + 0.2 - 0.3 must come to nothing, and an untouched line must stay exactly as it was.
    left = pl.when((left - units).abs() < 1e-7).then(units).when(left.abs() < 1e-7).then(0.0).otherwise(left)
    sales.quantity[lines["row"].to_numpy()] = lines.select(left).to_series().to_numpy()
