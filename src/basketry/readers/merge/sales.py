"""A shop's sales and a new export, as one dataset.

Both are taken back to what was bought before any return. Of a product in a basket that both have, the larger quantity
counts, but rows from after the end of the earlier exports always add to it. Then all returns are netted again, each
one once.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from basketry.data.audit import Audit
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.ids import IdMap
from basketry.data.origin import Origin
from basketry.readers.cleaning.returns import UNMATCHED
from basketry.readers.layouts.wide import ROW
from basketry.readers.merge.book import OWN, Book, coded, extended, stacked
from basketry.readers.merge.checks import require_alike, require_going_on
from basketry.readers.merge.matching import NEW, high_water, match, unseen
from basketry.readers.merge.tables import in_type_of, merge_customers, merge_products
from basketry.readers.merge.undoing import cancellations, netted, uncancelled
from basketry.readers.recall import Recall

PAIR = ["basket", "product"]
RETURN = ["receipt", "customer", "product", "quantity"]
EVENT = ["customer", "product", "event", "rating"]
ADDED = ", added to "


@dataclass(frozen=True)
class Merged:
    data: Dataset
    seen: int
    """How many of the export's baskets the shop had already."""
    baskets: int
    returns: int
    events: int
    cancelled: int
    """How many baskets, returns, events and cancelled lines are new."""
    has_news: bool


def merge(old: Dataset, new: Dataset) -> Merged:
    """The id maps are those of `old`, grown at their end."""
    require_alike(old, new)
    clock, source = old.clock if old.n_baskets else new.clock, new.audit.source or "newer sales"
    periods = [data.origin.periods or [list(data.span)] * bool(data.n_baskets) for data in (old, new)]
    ends = [max((last for _, last in own), default=None) for own in periods]
    is_latest = ends[0] is None or ends[1] is None or ends[1] >= ends[0]
    mark = high_water(periods[0], ends[1] or 0, clock)

    products, customers = merge_products(old, new, is_latest), merge_customers(old, new, is_latest)
    undone = [table["product"] for data in (old, new) for table in (data.origin.returned, data.origin.returns)]
    ids = IdMap(extended(products, pl.concat(undone))["product"])
    ours, theirs = Book.of(old, ids), Book.of(new, ids)
    reading = Recall(**old.origin.reading).then(Recall(**new.origin.reading))
    by_rows = ["basket", ROW] in reading.played and (clock.has_order or old.n_customers > 0)
    row, is_copy = match(ours.identified(by_rows), theirs.identified(by_rows), clock)
    if clock.has_order and not clock.has_dates:
        require_going_on(ours.baskets, theirs.baskets, row, is_copy, source)
    baskets, place = _baskets(ours.baskets, theirs.baskets, row)
    overlaps = (row != NEW) & (theirs.baskets["time"].to_numpy() <= mark)
    late = coded(theirs.baskets, new.origin.following.filter(pl.col("time") > mark), ids)
    added = _added(ours.lines, theirs.lines, late, place, overlaps)

    is_later = is_latest and ends[1] not in (None, ends[0])
    cancelled = cancellations(old.origin, new.origin, theirs, ids, is_later)
    kept, added = (uncancelled(baskets, lines, cancelled, ids) for lines in (ours.lines, added))
    further = unseen(old.origin.returns, new.origin.returns, RETURN, clock, mark)
    returns = pl.concat([old.origin.returns, further]).sort(pl.all())
    lines, returned = netted(baskets, stacked(kept, added), returns, ids, clock)
    fresh = unseen(ours.events, theirs.events, EVENT, clock, mark)
    events = pl.concat([_not_rated_again(ours.events, theirs.events, fresh), fresh])

    origin = Origin(asdict(reading), _joined(periods), returns=returns, returned=returned, cancelled=cancelled)
    shell = Dataset(products, customers, (), clock, _audit(old.audit, new.audit, source), origin=origin)
    data = Book(baskets, lines, events).to_dataset(shell, ids)

    counts = len(further), len(fresh), len(ours.lines) - len(kept)
    tables = (data.products, old.products), (data.customers, old.customers), (cancelled, old.origin.cancelled)
    has_news = bool(len(added) or any(counts)) or not all(now.equals(before) for now, before in tables)
    n_baskets = int((lines["basket"].unique() >= len(ours.baskets)).sum())
    return Merged(data, int(np.count_nonzero(row != NEW)), n_baskets, *counts, has_news)


def _audit(old: Audit, new: Audit, source: str) -> Audit:
    """That of the new export, whose returns may now have found their purchases."""
    dropped = Counter(new.dropped)
    dropped["return"] += dropped.pop(UNMATCHED, 0)
    notes = [f"The rows counted here are those of the latest export, {source}.", *new.notes]
    first = old.source.rpartition(ADDED)[2] or "earlier sales"
    return replace(new, source=source + ADDED + first, dropped=dict(+dropped), notes=notes)


def _not_rated_again(old: pl.DataFrame, new: pl.DataFrame, fresh: pl.DataFrame) -> pl.DataFrame:
    """The old events, but for a rating in whose place and time the export has another."""
    if fresh.is_empty():
        return old
    stale = old.join(fresh.filter(event="rating"), on=["customer", "product", "time", "event"], how="semi")
    return old.join(stale.join(new, on=old.columns, how="anti"), on=old.columns, how="anti")


def _joined(periods: list[list[list[int]]]) -> list[list[int]]:
    joined: list[list[int]] = []
    for first, last in sorted(period for own in periods for period in own):
        if joined and first <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], last)
        else:
            joined.append([first, last])
    return joined


def _baskets(old: pl.DataFrame, new: pl.DataFrame, row: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
    """All the baskets, with distinct ids, and the row that each of the new export's has among them."""
    is_new, place = row == NEW, row.astype(np.int32)
    place[is_new] = len(old) + np.arange(is_new.sum())
    new = new.with_columns(
        in_type_of(new[name], old.get_column(name, default=None)) for name in new.columns if name not in OWN
    )
    added = new.filter(is_new)
    if len(clashing := added["basket"].is_in(old["basket"].implode()).arg_true()):
        ids = added["basket"][clashing] + "/" + pl.Series(place[is_new][clashing] + 1).cast(pl.String)
        taken = pl.concat([old["basket"], added["basket"]]).implode()
        while (is_taken := ids.is_in(taken)).any():
            ids = (ids + "+").zip_with(is_taken, ids)
        added = added.with_columns(added["basket"].clone().scatter(clashing, ids))
    baskets = pl.concat([old, added], how="diagonal_relaxed").with_columns(_row=pl.int_range(pl.len(), dtype=pl.Int32))

    again = new.with_columns(_row=place).filter(~is_new).group_by("_row").agg(pl.min("customer", "time"))
    both = baskets.select("_row", "customer", "time").join(again, on="_row", how="left", maintain_order="left")
    is_earlier = pl.col("time_right").is_between(pl.col("time") // DAY * DAY, pl.col("time") - 60, closed="right")
    both = both.select(
        pl.coalesce("customer", "customer_right"), time=pl.when(is_earlier).then("time_right").otherwise("time")
    )
    return baskets.with_columns(both), place


def _added(
    old: pl.DataFrame, new: pl.DataFrame, late: pl.DataFrame, place: np.ndarray, overlaps: np.ndarray
) -> pl.DataFrame:
    """The export's lines under their new rows. Of a basket that overlaps: what it holds beyond the shop's, and at
    least its `late` lines."""

    def summed(lines: pl.DataFrame) -> pl.DataFrame:
        others = (pl.col(name).min() for name in lines.columns if name == "position")
        return lines.group_by(PAIR).agg(pl.sum("quantity", "amount"), *others)

    is_shared = overlaps[new["basket"].to_numpy()]
    new, late = (lines.with_columns(basket=place[lines["basket"].to_numpy()]) for lines in (new, late))
    had = summed(old.filter(pl.col("basket").is_in(pl.Series(place[overlaps]).implode())))
    both = summed(new.filter(is_shared)).join(had, on=PAIR, how="left", suffix="_had")
    both = both.join(summed(late), on=PAIR, how="left", suffix="_late")
    beyond = {name: pl.col(name) - pl.col(f"{name}_had").fill_null(0) for name in ("quantity", "amount")}
    is_late = pl.col("quantity_late") > beyond["quantity"]
    more = both.with_columns(
        pl.when(is_late).then(f"{name}_late").otherwise(own).alias(name) for name, own in beyond.items()
    )
    more = more.filter(pl.col("quantity") > 1e-4 * pl.col("quantity_had").fill_null(0))
    return pl.concat([new.filter(~is_shared), more.select(new.columns).sort(PAIR)])
