"""Exports that cannot be set against a shop's sales: they would count twice, or under the wrong ids."""

import numpy as np
import polars as pl

from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.readers.merge.matching import NEW

CLOCKS = {
    Clock.CALENDAR: "dates",
    Clock.RELATIVE: "numbers of days",
    Clock.ORDER: "numbers that put baskets in order",
    Clock.NONE: "no times",
}
ENOUGH = 20
"""So many ids, and none of them known, are no coincidence."""
SALES_EACH = 3
AGAIN = "or start over with basketry fit"


def require_alike(old: Dataset, new: Dataset) -> None:
    source = new.audit.source or "the new sales"
    if old.n_baskets and (new.n_baskets or new.origin.periods):
        for role in ("customer", "basket") if old.audit.columns and new.audit.columns else ():
            if _has(old, role) and not _has(new, role):
                raise BasketryError(
                    f"The shop's sales have a {role} column and {source} has none, so the two cannot be matched: "
                    f"add --column {role}=NAME, {AGAIN}."
                )
            if _has(new, role) and not _has(old, role):
                raise BasketryError(
                    f"The shop's sales have no {role} column and {source} has one, so the two cannot be matched: "
                    f"leave it out with --column {role}=, {AGAIN}."
                )
        if new.clock is not old.clock:
            raise BasketryError(
                f"The shop's sales have {CLOCKS[old.clock]} and {source} has {CLOCKS[new.clock]}: "
                f"export them alike, add --column time=NAME, {AGAIN}."
            )
    for role, ours, theirs in zip(("product", "customer", "basket"), _ids(old), _ids(new), strict=True):
        _require_zeros(role, ours, theirs, source)
        _require_zeros(role, theirs, ours, source)
    ours, theirs = old.products["product"], new.products["product"]
    sells_again = old.n_purchases > SALES_EACH * old.n_products  # A dealer in antiques has new products every day.
    if sells_again and len(theirs) >= ENOUGH and not theirs.is_in(ours.implode()).any():
        raise BasketryError(
            f"The shop has none of the products of {source}, such as {theirs[0][:40]!r} (its own are like "
            f"{ours[0][:40]!r}): check the file, add --column product=NAME, {AGAIN}."
        )


def _has(data: Dataset, role: str) -> bool:
    played = {one for one, *_ in data.origin.reading.get("played", ())}
    return role in data.audit.columns or role in played


def _ids(data: Dataset) -> tuple[pl.Series, ...]:
    return data.products["product"], data.customers["customer"], pl.concat([s.baskets["basket"] for s in data.shards])


def _require_zeros(role: str, padded: pl.Series, bare: pl.Series, source: str) -> None:
    """Refuse ids that are the other side's without their leading zeros, as a spreadsheet saves them."""
    led = padded.filter(padded.str.starts_with("0")).to_frame("id").filter(pl.col("id").str.contains("^0+[1-9][0-9]*$"))
    if led.is_empty() or bare.str.contains("^0[0-9]").any():
        return
    short = pl.col("id").str.strip_chars_start("0")
    lost = led.filter(short.is_in(bare.implode()), ~short.is_in(padded.implode()))["id"]
    if len(lost) >= min(3, len(led), len(bare)) > 0:
        # A customer's id would stay in the log of a nightly job.
        example = f", such as {lost[0]!r}," if role == "product" else ""
        raise BasketryError(
            f"Some {role} ids{example} have leading zeros in only one of the shop and {source}: "
            "export both with that column as text."
        )


def require_going_on(old: pl.DataFrame, new: pl.DataFrame, row: np.ndarray, is_copy: np.ndarray, source: str) -> None:
    """Without a calendar, refuse times that start again: most returning customers' other baskets are no later."""
    last = old.drop_nulls("customer").group_by("customer").agg(last=pl.max("time"))
    others = new.select("customer", "time", is_new=row == NEW).filter(~is_copy).join(last, on="customer")
    # A basket that the last export cut in two is its customer's last, and few are cut.
    is_cut = ~pl.col("is_new") & (pl.col("time") >= pl.col("last"))
    early = others.group_by("customer").agg((pl.col("time") <= pl.col("last")).any(), cut=is_cut.all())
    suspect = early.filter("time")
    if 2 * len(suspect) > len(early) and (not suspect["cut"].all() or len(suspect) > max(is_copy.sum(), ENOUGH)):
        raise BasketryError(
            f"The times in {source} start again, so its baskets cannot be placed after the shop's: "
            "export each customer's baskets from their first on, or keep counting from the same start."
        )
