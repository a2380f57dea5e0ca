"""How much was bought and for how much money. Where a column's name may mislead, its values decide."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from basketry.data.ids import UNKNOWN
from basketry.readers.column import Column
from basketry.readers.names import NAMES, key
from basketry.readers.numbers import parse_numbers
from basketry.readers.roles import Roles, recognise
from basketry.readers.sales import Ledger
from basketry.readers.settings import ReadSettings
from basketry.readers.table import Table

CANCELLED = r"^(order )?(cancell?ed|void(ed)?|refunded|returned|failed|declined|rejected|storniert)$"
RETURN = r"^(sales? )?(return|refund|credit( note| memo)?|cancell?ation|storno|retoure?)$"
BROWSING = (
    r"^(pv|fav|favou?rite|like|wishlist|click|search|(page|product )?view( item)?|((add|remove) ?(to|from) ?)?cart)$"
)
YES = r"^(1|1 0|true|t|yes|y|x)$"


def spare_amount(table: Table, roles: Roles, chosen: Mapping[str, str]) -> None:
    """Where AMOUNT may be a count, look for a second column that could be the money."""
    if "quantity" not in roles and not {"quantity", "amount"} & chosen.keys() and "amount" in roles:
        if key(roles["amount"][0]) == "amount":
            roles["count"] = roles.pop("amount")
            recognise(table, roles, ["amount"])


def measure(
    columns: dict[str, Column], roles: Roles, product: np.ndarray, basket: np.ndarray, ledger: Ledger, how: ReadSettings
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's quantity, below zero for a return, and its money. Corrects `roles` to what was used."""
    present = [role for role in ("quantity", "count", "price", "amount") if role in roles]
    used = [columns[roles[role][0]].used_by(ledger.live) for role in present]
    parsed = dict(zip((column.name for column in used), parse_numbers(used, how.decimal), strict=True))

    def rows(role: str) -> np.ndarray:
        return columns[roles[role][0]].rows(parsed[roles[role][0]].cast(pl.Float32))

    for role in present:
        if not parsed[roles[role][0]].count():
            del roles[role]
    if "count" in roles:
        name = roles.pop("count")[0]
        if _is_count(parsed[name], columns[name], roles, rows, ledger.live):
            roles["quantity"] = (name,)
            ledger.notes.append(f"{name} holds whole numbers beside a column of money, so it is the quantity.")
        else:
            roles["amount"] = (name,)
    quantity = rows("quantity") if "quantity" in roles else np.ones(len(product), dtype=np.float32)

    if "amount" in roles and "amount" not in how.columns and _is_order_total(rows("amount"), basket, ledger.live):
        ledger.notes.append(f"{roles.pop('amount')[0]} repeats one total on each line of a basket, so it is not used.")
    if "amount" in roles:
        roles.pop("price", None)
    elif {"price", "quantity"} <= roles.keys() and "price" not in how.columns:
        name = roles["price"][0]
        if key(name) not in NAMES["price"][0] and _is_line_total(rows("price"), quantity, product, ledger.live):
            roles["amount"] = roles.pop("price")
            ledger.notes.append(f"{name} grows with the quantity, so it is the line's total, not the price of one.")
    amount = rows("amount") if "amount" in roles else rows("price") * quantity if "price" in roles else None

    returned = _apply_status(columns, roles, quantity, ledger)
    if amount is not None:
        returned |= amount < 0
    quantity[returned] = -np.abs(quantity[returned])
    ledger.drop("no quantity", np.isnan(quantity))
    ledger.drop("quantity of zero", quantity == 0)
    return quantity, amount


def _apply_status(columns: dict[str, Column], roles: Roles, quantity: np.ndarray, ledger: Ledger) -> np.ndarray:
    """Drop the rows that say they are no sale, and mark those that say they are a return."""
    returned = np.zeros(len(quantity), dtype=bool)
    for role in ("status", "event"):
        if role not in roles:
            continue
        column = columns[roles[role][0]]
        text = column.text().fill_null("").str.to_lowercase().str.replace_all(r"[\W_]+", " ").str.strip_chars()
        text = text.str.strip_prefix("wc ")
        if flag := next(
            (word for word in ("returned", "refunded", "return", "refund") if word in key(column.name)), ""
        ):
            text = text.str.replace(YES, flag)
        elif any(word in key(column.name) for word in ("cancel", "void")):
            text = text.str.replace(YES, "cancelled")
        ledger.drop("cancelled or refunded", column.rows(text.str.contains(CANCELLED)) & (quantity > 0))
        ledger.drop("not a purchase", column.rows(text.str.contains(BROWSING)))
        returned |= column.rows(text.str.contains(RETURN))
    return returned


def _is_count(values: pl.Series, column: Column, roles: Roles, rows: object, live: np.ndarray) -> bool:
    """Whether AMOUNT counts units: it is whole, and for the most part smaller than the money beside it."""
    money = next((role for role in ("amount", "price") if role in roles), None)
    if money is None or (values != values.floor()).any():
        return False
    count, other = np.abs(column.rows(values)[live]), np.abs(rows(money)[live])  # type: ignore[operator]
    # A total in a currency without cents is a multiple of the price.
    is_multiple = (other > 0) & (count >= other) & (count % np.where(other > 0, other, 1) == 0)
    return bool(is_multiple.mean() < 0.9 and np.nanmedian(count) <= 24)


def _is_order_total(amount: np.ndarray, basket: np.ndarray, live: np.ndarray) -> bool:
    """Whether the money differs between baskets but hardly ever within one."""
    rows = live & (basket != UNKNOWN) & ~np.isnan(amount)
    amount, basket = amount[rows], basket[rows]
    several = np.bincount(basket) > 1
    if several.sum() < 5:
        return False
    some = np.zeros(len(several))
    some[basket] = amount
    varies = np.zeros(len(several), dtype=bool)
    varies[basket[some[basket] != amount]] = True
    return bool(varies[several].mean() < 0.02 and np.ptp(some[several & ~varies]) > 0)


def _is_line_total(price: np.ndarray, quantity: np.ndarray, product: np.ndarray, live: np.ndarray) -> bool:
    """Whether lines of several units show about that many times what one unit of the product shows."""
    priced = live & (price > 0)
    single, several = priced & (quantity == 1), priced & (quantity >= 2)
    size = int(product.max()) + 1
    lines = np.bincount(product[single], minlength=size)
    usual = np.bincount(product[single], price[single], size) / np.maximum(lines, 1)
    several &= lines[product] > 0
    ratio = price[several] / usual[product[several]] / quantity[several]
    return len(ratio) >= 3 and bool(((ratio > 0.7) & (ratio < 1.4)).mean() > 0.75)
