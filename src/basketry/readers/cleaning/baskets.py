"""Which lines make a basket, and whose and when it is."""

import numpy as np
import polars as pl

from basketry.compute.gather import find, gather, occurring, without_repeats
from basketry.data.clock import DAY, HOUR, Clock
from basketry.data.ids import UNKNOWN
from basketry.readers.cleaning.sales import Sales
from basketry.readers.columns.column import one_of_each
from basketry.readers.columns.times import NO_TIME


def form_baskets(sales: Sales, habits: dict[str, str]) -> None:
    """Give every live purchase a basket that has one customer, or none. The `habits` are those of a `Column`."""
    _share_within_baskets(sales)
    if sales.clock.has_order:
        sales.drop("no time", sales.time == NO_TIME)
    _split_reused_ids(sales)
    _group_loose_lines(sales, habits)


def basket_table(sales: Sales) -> pl.DataFrame:
    """A row for each id. A basket's time is that of its first live line."""
    ids = sales.basket_ids
    basket, customer, time = without_repeats(sales.live, sales.basket, sales.customer, sales.time)
    owner = np.full(len(ids), UNKNOWN, dtype=np.int32)
    owner[basket] = customer
    start = _lowest(basket, time, len(ids))
    table = pl.DataFrame({"basket": ids, "customer": owner, "time": start})
    if sales.clock is not Clock.RELATIVE:
        return table
    first = pl.when(pl.col("customer") == UNKNOWN).then("time").otherwise(pl.col("time").min().over("customer"))
    return table.with_columns(pl.col("time") - first // DAY * DAY)


def _lowest(group: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    lowest = np.full(size, np.iinfo(values.dtype).max, dtype=values.dtype)
    np.minimum.at(lowest, group, values)
    return lowest


def _share_within_baskets(sales: Sales) -> None:
    """Some exports write an order's customer and time on its first line only."""
    size = len(sales.basket_ids)
    labelled = sales.live & (sales.basket != UNKNOWN)
    undated = labelled & (sales.time == NO_TIME)
    if undated.any():
        sales.time[undated] = _lowest(sales.basket[labelled], sales.time[labelled], size)[sales.basket[undated]]
    nameless = labelled & (sales.customer == UNKNOWN)
    if not nameless.any() or not len(sales.customer_ids):
        return
    wanting = np.append(occurring(sales.basket, size, nameless), False)
    named = find(lambda tile: wanting.take(sales.basket[tile]) & labelled[tile] & ~nameless[tile], len(labelled))
    if len(named):
        owner, shared = one_of_each(sales.basket[named], sales.customer[named], size)
        start = _lowest(sales.basket[named], sales.time[named], size)
        rows = np.flatnonzero(nameless)
        basket = sales.basket[rows]
        # A receipt number that comes round again on another day, or in another store, is someone else's.
        same = ~shared[basket] & (np.abs(sales.time[rows] - start[basket]) < DAY // 24)
        if sales.store is not None:
            same &= ~one_of_each(sales.basket, sales.store, size, labelled & (sales.store != UNKNOWN))[1][basket]
        sales.customer[rows[same]] = owner[basket[same]]


def _split_reused_ids(sales: Sales) -> None:
    """Receipt numbers may start again each day, in each store or for each customer."""
    size = len(sales.basket_ids)
    labelled = sales.live & (sales.basket != UNKNOWN)
    bought = labelled & (sales.quantity > 0)
    basket, customer, time = without_repeats(bought, sales.basket, sales.customer, sales.time)
    owner, reused = one_of_each(basket, customer, size)
    # One customer's order may be delivered over several days, unless the ids are shown to be reused.
    doubtful = np.ones(size, dtype=bool) if reused.any() else owner == UNKNOWN
    if not (checked := gather(doubtful, basket)).any():
        return
    basket, time = basket[checked], time[checked]
    if sales.clock.has_gaps:
        reused[basket[time - _lowest(basket, time, size)[basket] >= DAY // 2]] = True
    if sales.store is not None:
        reused |= doubtful & one_of_each(sales.basket, sales.store, size, bought & (sales.store != UNKNOWN))[1]
    if not reused.any():
        return
    rows = np.flatnonzero(reused[sales.basket] & labelled)
    keys = {"basket": sales.basket[rows], "customer": sales.customer[rows]}
    if sales.store is not None:
        keys["store"] = sales.store[rows]
    if sales.clock.has_gaps:
        keys["day"] = sales.time[rows] // DAY
    _add_baskets(sales, rows, keys)
    sales.notes.append(
        f"Basket ids that recur for another customer, day or store were split into a basket for each: {reused.sum():,}."
    )


def _group_loose_lines(sales: Sales, habits: dict[str, str]) -> None:
    """Without a basket id, a basket is a customer's day. Without a customer either, it is one moment at the till."""
    loose = sales.live & (sales.basket == UNKNOWN) & (sales.quantity > 0)
    if not loose.any():
        return
    rows = np.flatnonzero(loose & (sales.customer != UNKNOWN))
    keys = {"customer": sales.customer[rows]}
    if sales.clock.has_order:
        keys |= {"day": sales.time[rows] // DAY} if sales.clock.has_gaps else {"step": sales.time[rows]}
    _add_baskets(sales, rows, keys)

    rows = np.flatnonzero(loose & (sales.customer == UNKNOWN))
    time = sales.time[rows]
    if len(rows) and sales.clock.has_dates:
        habits.setdefault("loose_lines", "by moment" if (sales.time[sales.live] % HOUR).any() else "apart")
    if habits.get("loose_lines") == "by moment" and (time % DAY).any():
        _add_baskets(sales, rows, {"moment": time} | ({} if sales.store is None else {"store": sales.store[rows]}))
    elif len(rows):
        # Nothing ties these lines together. They are numbered by what they hold, not by where they stand.
        rank = sales.product_ids.rank("ordinal").to_numpy()[sales.product[rows]]
        amount = time if sales.amount is None else sales.amount[rows]
        rows = rows[np.lexsort((*sales.tie_breaks(rows).values(), amount, sales.quantity[rows], rank, time))]
        _add_baskets(sales, rows, {"line": np.arange(1, len(rows) + 1)})


def _add_baskets(sales: Sales, rows: np.ndarray, keys: dict[str, np.ndarray]) -> None:
    """Put rows with equal keys into a new basket, whose id spells those keys."""
    if not len(rows):
        return
    lines = pl.DataFrame(keys)
    runs = lines.select(pl.struct(pl.all()).rle_id()).to_series().to_numpy()
    heads = lines[np.flatnonzero(np.diff(runs.astype(np.int32), prepend=-1))]
    distinct = heads.unique().with_row_index("code")
    codes = heads.join(distinct, on=list(keys), how="left", maintain_order="left")["code"].to_numpy()
    sales.basket[rows] = codes[runs] + len(sales.basket_ids)

    def spelled(name: str) -> pl.Series:
        key = distinct[name]
        if name in ("basket", "customer", "store"):
            return getattr(sales, f"{name}_ids").gather(key.replace(UNKNOWN, None)).fill_null("")
        if name == "day" and sales.clock.has_dates:
            return key.cast(pl.Date).cast(pl.String)
        if name == "moment":
            return pl.from_epoch(key, "s").dt.to_string("%Y-%m-%dT%H:%M:%S")
        return f"{name} " + key.cast(pl.String)

    ids = pl.select(pl.concat_str([pl.lit(spelled(name)) for name in keys], separator="/")).to_series()
    if "basket" in keys:
        sales.split = pl.DataFrame({"basket": ids, "receipt": spelled("basket")})
    sales.basket_ids = pl.concat([sales.basket_ids, ids.rename(sales.basket_ids.name)])
