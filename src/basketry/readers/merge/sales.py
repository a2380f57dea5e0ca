"""A shop's sales and a new export, as one dataset.

Both are taken back to what was bought before any return. Of a product in a basket that both have, the larger quantity
counts, but rows from after the end of the earlier exports always add to it. Then all returns are netted again, each
one once.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from basketry.data.build import build_dataset
from basketry.data.clock import DAY, Clock
from basketry.data.dataset import Dataset
from basketry.data.events import in_order
from basketry.data.ids import UNKNOWN, IdMap
from basketry.data.origin import FIRST_DAYS, RECEIPTS, RETURNS, Origin
from basketry.readers.merge.book import OWN, Book, coded, start_of
from basketry.readers.merge.checks import require_alike, require_going_on
from basketry.readers.merge.matching import NEW, high_water, match, unseen
from basketry.readers.merge.tables import in_type_of, merge_customers, merge_products
from basketry.readers.recall import Recall
from basketry.readers.returns import net_returns
from basketry.readers.sales import Sales

PAIR = ["basket", "product"]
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

    products, customers = merge_products(old, new, is_latest), merge_customers(old.customers, new.customers)
    undone = pl.concat(
        [table["product"] for data in (old, new) for table in (data.origin.returned, data.origin.returns)]
    )
    ids = IdMap(_extended(products, undone)["product"])
    ours, theirs = Book.of(old, ids), Book.of(new, ids)
    row, is_copy = match(ours.baskets, theirs.baskets, clock)
    if clock.has_order and not clock.has_dates:
        require_going_on(ours.baskets, theirs.baskets, row, is_copy, source)
    baskets, place = _baskets(ours.baskets, theirs.baskets, row)
    overlaps = (row != NEW) & (theirs.baskets["time"].to_numpy() <= mark)
    late = coded(theirs.baskets, new.origin.following.filter(pl.col("time") > mark), ids)
    added = _added(ours.lines, theirs.lines, late, place, overlaps)
    cancelled = _cancelled(old.origin, new.origin, theirs, ids, is_later=is_latest and ends[1] not in (None, ends[0]))
    is_void = _is_void(baskets, ours.lines, cancelled, ids)
    added = added.filter(~_is_void(baskets, added, cancelled, ids))
    lines = pl.concat([ours.lines.filter(~is_void), added], how="diagonal").with_columns(
        pl.col(pl.Float32).fill_null(np.nan)
    )
    if old.n_baskets:
        lines = lines.select(ours.lines.columns)

    further = unseen(
        old.origin.returns, new.origin.returns, ["receipt", "customer", "product", "quantity"], clock, mark
    )
    returns = pl.concat([old.origin.returns, further]).sort(RETURNS.names())
    lines, returned = _netted(baskets, lines, returns, ids, clock)
    fresh = unseen(ours.events, theirs.events, ["customer", "product", "event", "rating"], clock, mark)
    rerated = fresh.filter(event="rating").drop_nulls("customer")
    stale = ours.events.join(rerated, on=["customer", "product", "time", "event"], how="semi")
    stale = stale.join(theirs.events, on=stale.columns, how="anti")
    events = pl.concat([ours.events.join(stale, on=stale.columns, how="anti"), fresh])

    reading = Recall(**old.origin.reading).then(Recall(**new.origin.reading))
    origin = Origin(
        asdict(reading), _joined(periods[0] + periods[1]), RECEIPTS.to_frame(), returns, returned, cancelled
    )
    audit = replace(new.audit, source=source + ADDED + (old.audit.source.rpartition(ADDED)[2] or "earlier sales"))
    data = _built(
        replace(new, products=products, customers=customers, clock=clock, audit=audit, origin=origin),
        ids,
        Book(baskets, lines, events),
    )
    counts = len(further), len(fresh), int(is_void.sum())
    is_same = data.products.equals(old.products) and data.customers.equals(old.customers)
    has_news = bool(len(added) or any(counts)) or not is_same or not cancelled.equals(old.origin.cancelled)
    return Merged(
        data,
        int(np.count_nonzero(row != NEW)),
        int((lines["basket"].unique() >= len(ours.baskets)).sum()),
        *counts,
        has_news,
    )


def _extended(table: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """With a row at the end for each id that it lacks."""
    key, ids = table.columns[0], IdMap.of(ids).ids
    return pl.concat([table, ids.filter(IdMap(table[key]).codes(ids) == UNKNOWN).to_frame(key)], how="diagonal")


def _joined(periods: list[list[int]]) -> list[list[int]]:
    joined: list[list[int]] = []
    for first, last in sorted(periods):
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


def _cancelled(old: Origin, new: Origin, book: Book, ids: IdMap, is_later: bool) -> pl.DataFrame:
    """A cancellation stands until a later export shows the line as sold: a failed payment may be made good."""
    standing = old.cancelled
    if is_later and len(standing):
        sold = pl.DataFrame(
            {
                "receipt": book.baskets["_receipt"].gather(book.lines["basket"]),
                "product": ids.spellings(book.lines["product"].to_numpy()),
            }
        )
        standing = standing.join(sold, on=["receipt", "product"], how="anti")
    return pl.concat([standing, new.cancelled]).unique().sort(pl.all())


def _is_void(baskets: pl.DataFrame, lines: pl.DataFrame, cancelled: pl.DataFrame, ids: IdMap) -> pl.Series:
    """Which lines were cancelled. Where receipt numbers recur, it takes the customer to tell."""
    pairs = cancelled.with_columns(product=ids.codes(cancelled["product"])).join(
        baskets.select("_receipt", "customer", "_row"), left_on="receipt", right_on="_receipt"
    )
    is_theirs = (pl.col("customer") == pl.col("customer_right")).fill_null(
        len(pairs) > 0 and not baskets["_receipt"].is_duplicated().any()
    )
    void = pairs.filter(is_theirs).select(pl.col("_row").cast(pl.Int64) * 2**32 + pl.col("product")).to_series()
    return (lines["basket"].cast(pl.Int64) * 2**32 + lines["product"]).is_in(void.implode())


def _netted(
    baskets: pl.DataFrame, lines: pl.DataFrame, returns: pl.DataFrame, ids: IdMap, clock: Clock
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """What is left of the lines, and what the returns took off them."""
    if returns.is_empty():
        return lines, Origin().returned
    named = baskets.filter(pl.col("_receipt").is_in(returns["receipt"].implode()))
    named = named.select("customer", receipt="_receipt", day=pl.col("time") // DAY, row="_row")
    rows = returns.with_columns(day=pl.col("time") // DAY)
    for by in ["receipt"], ["receipt", "customer", "day"]:
        distinct = named.unique(by, keep="none").select(*by, "row")
        rows = rows.join(distinct, on=by, how="left", nulls_equal=True, maintain_order="left")
    own = rows.select(pl.coalesce("row", "row_right", UNKNOWN).cast(pl.Int32)).to_series().to_numpy()
    people, basket = IdMap.of(pl.concat([baskets["customer"], returns["customer"]])), lines["basket"].to_numpy()
    sales = Sales(
        np.ones(len(lines) + len(returns), dtype=bool),
        product=np.append(lines["product"].to_numpy(), ids.codes(returns["product"])),
        product_ids=ids.ids,
        customer=np.append(people.codes(baskets["customer"])[basket], people.codes(returns["customer"])),
        customer_ids=people.ids,
        basket=np.append(basket, own),
        basket_ids=baskets["basket"],
        store=None,
        store_ids=pl.Series(dtype=pl.String),
        clock=clock,
        time=np.append(baskets["time"].to_numpy()[basket], returns["time"].to_numpy()),
        quantity=np.append(lines["quantity"].to_numpy(), returns["quantity"].to_numpy()),
        amount=np.append(lines["amount"].to_numpy(), np.zeros(len(returns), np.float32)),
    )
    returned, n = net_returns(sales), len(lines)
    assert sales.amount is not None
    return lines.with_columns(quantity=sales.quantity[:n], amount=sales.amount[:n]).filter(sales.live[:n]), returned


def _built(shell: Dataset, ids: IdMap, book: Book) -> Dataset:
    """The shell, which has all but its purchases, events and receipts, with those of the book."""
    baskets, lines, events, origin = book.baskets, book.lines, book.events, shell.origin
    is_sold = np.bincount(lines["basket"].to_numpy(), minlength=len(baskets)) > 0
    sold = np.bincount(lines["product"].to_numpy(), minlength=len(ids)) > 0
    products = _extended(shell.products, ids.ids.filter(sold))
    customers = _extended(shell.customers, baskets["customer"].filter(is_sold))
    code, people = IdMap(products["product"]).codes(ids.ids), IdMap(customers["customer"])

    is_noted = (pl.col("_receipt") != pl.col("basket")) | pl.col("_store").is_not_null()
    is_noted |= pl.col("customer").is_null() & (shell.clock is Clock.RELATIVE)
    receipts = baskets.filter(is_noted).select("basket", receipt="_receipt", store="_store", time="time")
    origin = replace(origin, receipts=receipts.sort("basket"))
    if shell.clock is Clock.RELATIVE:
        tables = (table.drop_nulls("customer").group_by("customer") for table in (baskets.filter(is_sold), events))
        firsts = pl.concat(table.agg(start=pl.min("time") // DAY * DAY) for table in tables)
        origin = replace(origin, first_days=firsts.unique("customer", keep="first").sort("customer").cast(FIRST_DAYS))
        time = (
            pl.when(pl.col("customer").is_null())
            .then(pl.col("time") % DAY)
            .otherwise(pl.col("time") - start_of(origin.first_days))
        )
        baskets, events = baskets.with_columns(time=time), events.with_columns(time=time)
    baskets = baskets.drop(OWN[3:]).with_columns(customer=people.codes(baskets["customer"]))
    lines = lines.with_columns(product=code[lines["product"].to_numpy()])
    data = build_dataset(products, customers, baskets, lines, shell.clock, shell.audit)
    return replace(data, events=in_order(events.with_columns(customer=people.codes(events["customer"]))), origin=origin)
