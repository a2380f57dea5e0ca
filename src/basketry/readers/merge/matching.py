"""Which baskets of a new export the shop has already, whole or in part.

An id alone does not tell: receipt numbers may start again each day, in each store or in each file.
"""

import numpy as np
import polars as pl

from basketry.data.clock import DAY, HOUR, Clock

NEW = -1
KEY = ["_receipt", "customer", "_store"]


def match(old: pl.DataFrame, new: pl.DataFrame, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """For each new basket: the row of the old one that it is, or `NEW`; and whether the two hold the same products."""
    old, new = (table.select(*KEY, "_contents", "_row", "time") for table in (old, new))
    is_reused = old["_receipt"].is_duplicated().any() or new["_receipt"].is_duplicated().any()
    old = old.filter(pl.col("_receipt").is_in(new["_receipt"].implode()))
    if old.is_empty():
        return np.full(len(new), NEW), np.zeros(len(new), dtype=bool)
    is_reused = is_reused or _are_others(old, new)
    if not all(table["_store"].count() for table in (old, new)):
        old, new = (table.with_columns(_store=pl.lit("")) for table in (old, new))
    old, new = (table.with_columns(pl.col("customer", "_store").fill_null("")).sort("time") for table in (old, new))

    def nearest(by: list[str], allowed: pl.Expr) -> np.ndarray:
        theirs = old.select(*by, "time", row="_row", then="time", owner="customer")
        pairs = new.join_asof(theirs, on="time", by=by, strategy="nearest", check_sortedness=False).sort("_row")
        return pairs.select(pl.when(allowed).then(pl.col("row").cast(pl.Int64)).fill_null(NEW)).to_series().to_numpy()

    apart, is_known = (pl.col("time") - pl.col("then")).abs(), pl.col("customer") != ""
    same_day = pl.col("time") // DAY == pl.col("then") // DAY
    near = same_day | (apart < DAY // 2) if clock.has_gaps else pl.lit(True)
    # One customer's order may be delivered over several days, unless the ids are shown to be reused.
    allowed = near if is_reused else near | is_known
    copy, namesake = nearest([*KEY, "_contents"], allowed), nearest(KEY, allowed)

    anonymous = new.sort("_row")["customer"].to_numpy() == ""
    doubtful = anonymous & (copy == NEW) & (namesake != NEW)
    # An export's end cuts few baskets. Where most that share a number differ, they are from another till or file.
    are_others = doubtful.sum() > max(np.count_nonzero(anonymous & (copy != NEW)), 1)
    if are_others or (is_reused and not clock.has_gaps):
        namesake = np.where(anonymous, NEW, namesake)
    if are_others and not clock.has_gaps:
        copy = np.where(anonymous, NEW, copy)
    found = [copy, namesake]
    was_known = pl.col("owner") != ""
    if clock.has_dates:  # The customer's id has changed.
        found.append(nearest(["_receipt", "_contents"], (apart < 60) & (is_known | was_known)))
    if clock.has_dates and not is_reused:  # Some exports name the customer on an order's first line alone.
        found.append(nearest(["_receipt"], (apart < HOUR) & (is_known != was_known)))
    row = copy
    for rows in found:
        row = np.where(row == NEW, rows, row)
    return row, copy != NEW


def _are_others(old: pl.DataFrame, new: pl.DataFrame) -> bool:
    """Whether an id that stands once in each names two baskets that plainly differ."""
    pairs = new.join(old, on="_receipt")
    one, other = pl.col("customer"), pl.col("customer_right")
    is_later = (pl.col("time") - pl.col("time_right")).abs() >= DAY // 2
    differ = (one != other) & (pl.col("_contents") != pl.col("_contents_right"))
    return not pairs.filter(differ.fill_null(False) | (is_later & (one != other).fill_null(True))).is_empty()


def unseen(old: pl.DataFrame, new: pl.DataFrame, key: list[str], clock: Clock, mark: int) -> pl.DataFrame:
    """The new rows beyond as many as the old ones have of their kind on their day, and all those after `mark`."""
    day = pl.col("time") // (DAY if clock.has_gaps else 1)

    def numbered(table: pl.DataFrame) -> pl.DataFrame:
        return table.sort("time").with_columns(_day=day).with_columns(_nth=pl.int_range(pl.len()).over(*key, "_day"))

    if old.is_empty() or new.is_empty():
        return new
    old, rows = old.filter(day >= new.select(day.min()).item()), numbered(new)
    early = rows.filter(pl.col("time") <= mark)
    early = early.join(numbered(old), on=[*key, "_day", "_nth"], how="anti", nulls_equal=True, maintain_order="left")
    return pl.concat([early, rows.filter(pl.col("time") > mark)]).select(new.columns)


def high_water(periods: list[list[int]], end: int, clock: Clock) -> int:
    """A time such that no earlier export held a row between it and `end`.

    A spreadsheet saves times without their seconds, and some exports have bare dates.
    """
    step = 60 if clock.has_gaps else 1
    ends = [last for first, last in periods if first // step * step <= end]
    if not ends:
        return -(2**62)
    step = DAY if clock.has_gaps and max(ends) % DAY == 0 else step
    return max(ends) // step * step + step - 1
