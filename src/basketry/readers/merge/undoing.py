"""Cancellations and returns, which may come in another export than their sale."""

import numpy as np
import polars as pl

from basketry.data.clock import DAY, Clock
from basketry.data.ids import UNKNOWN, IdMap
from basketry.data.origin import LINES, Origin
from basketry.readers.cleaning.returns import net_returns
from basketry.readers.cleaning.sales import Sales
from basketry.readers.merge.book import Book, pairs_of


def cancellations(old: Origin, new: Origin, book: Book, ids: IdMap, is_later: bool) -> pl.DataFrame:
    """A cancellation stands until a later export shows the line as sold: a failed payment may be made good."""
    standing = old.cancelled
    if is_later and len(standing):
        sold = book.baskets.select(receipt="_receipt")[book.lines["basket"]]
        sold = sold.with_columns(product=ids.spellings(book.lines["product"].to_numpy()))
        standing = standing.join(sold, on=["receipt", "product"], how="anti")
    return pl.concat([standing, new.cancelled]).unique().sort(pl.all())


def uncancelled(baskets: pl.DataFrame, lines: pl.DataFrame, cancelled: pl.DataFrame, ids: IdMap) -> pl.DataFrame:
    """The lines that stand. Where receipt numbers recur, it takes the customer to tell."""
    if cancelled.is_empty():
        return lines
    receipts = baskets.select(receipt="_receipt", owner="customer", basket="_row")
    void = cancelled.with_columns(product=ids.codes(cancelled["product"])).join(receipts, on="receipt")
    is_sure = not void.is_empty() and not receipts["receipt"].is_duplicated().any()
    void = void.filter((pl.col("customer") == pl.col("owner")).fill_null(is_sure))
    return lines.filter(~pairs_of(lines).is_in(pairs_of(void).implode()))


def netted(
    baskets: pl.DataFrame, lines: pl.DataFrame, returns: pl.DataFrame, ids: IdMap, clock: Clock
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """What is left of the lines, and what the returns took off them."""
    if returns.is_empty():
        return lines, LINES.to_frame()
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
