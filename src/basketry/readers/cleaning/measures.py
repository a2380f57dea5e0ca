"""How much was bought and for how much money. Where a column's name may mislead, its values decide."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from basketry.data.ids import UNKNOWN
from basketry.readers.cleaning.sales import Ledger
from basketry.readers.columns.column import Column, one_of_each
from basketry.readers.columns.names import NAMES, key
from basketry.readers.columns.numbers import parse_numbers
from basketry.readers.columns.roles import Roles, recognise
from basketry.readers.columns.table import Table
from basketry.readers.settings import ReadSettings

MEASURES = ("quantity", "count", "price", "amount")
CANCELLED = r"^(order )?(cancell?ed|void(ed)?|refunded|returned|failed|declined|rejected|storniert)$"
RETURN = r"^(sales? )?(return|refund|credit (note|memo)|cancell?ation|storno|retoure?)$"
BROWSING = (
    r"^(pv|fav|favou?rite|like|wishlist|click|search|(page |product )?view( item)?|(add ?to ?|remove from )?cart)$"
)
YES = r"^(1|1 0|true|t|yes|y|x)$"
FLAGS = {"returned": "returned", "refunded": "refunded", "cancel": "void", "void": "void", "re": "return"}
"""What a yes means, by how the name of its column starts."""


def spare_amount(table: Table, roles: Roles, chosen: Mapping[str, str]) -> None:
    """Where AMOUNT may be a count, set it aside as `count`, and look for another column that could be the money."""
    is_open = "quantity" not in roles and not {"quantity", "amount"} & chosen.keys()
    if is_open and "amount" in roles and key(roles["amount"][0]) == "amount":
        roles["count"] = roles.pop("amount")
        recognise(table, roles, ["amount"])


def measure(
    columns: dict[str, Column], roles: Roles, product: np.ndarray, basket: np.ndarray, ledger: Ledger, how: ReadSettings
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's quantity, below zero for a return, and its money. Corrects `roles` to what was used."""
    names = [roles[role][0] for role in MEASURES if role in roles]
    used = [columns[name].used_by(ledger.live) for name in names]
    parsed = dict(zip(names, parse_numbers(used, how.decimal), strict=True))
    for role in MEASURES:
        if role in roles and not parsed[roles[role][0]].count():
            del roles[role]

    def rows(role: str) -> np.ndarray:
        return columns[roles[role][0]].rows(parsed[roles[role][0]].cast(pl.Float32))

    if "count" in roles:
        money = next((role for role in ("amount", "price") if role in roles), None)
        if money and _is_count(rows("count")[ledger.live], rows(money)[ledger.live]):
            ledger.notes.append(f"{roles['count'][0]} has whole numbers beside a column of money: it is the quantity.")
            roles["quantity"] = roles.pop("count")
        else:
            roles["amount"] = roles.pop("count")
    quantity = rows("quantity") if "quantity" in roles else np.ones(len(product), dtype=np.float32)

    if "amount" in roles and "amount" not in how.columns and _is_order_total(rows("amount"), basket, ledger.live):
        ledger.notes.append(f"{roles.pop('amount')[0]} repeats one total on each line of a basket: it is not used.")
    if "amount" in roles:
        roles.pop("price", None)
    elif {"price", "quantity"} <= roles.keys() and "price" not in how.columns:
        name = roles["price"][0]
        if key(name) not in NAMES["price"][0] and _is_line_total(rows("price"), quantity, product, ledger.live):
            roles["amount"] = roles.pop("price")
            ledger.notes.append(f"{name} grows with the quantity: it is the line's total, not the price of one.")
    amount = rows("amount") if "amount" in roles else None
    if "price" in roles:
        amount = rows("price")
        amount *= quantity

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
        name = key(column.name).removeprefix("is")
        text = text.str.replace(YES, next((word for start, word in FLAGS.items() if name.startswith(start)), ""))
        if (void := column.rows(text.str.contains(CANCELLED)) & (quantity > 0) & ledger.live).any():
            ledger.cancelled = void if ledger.cancelled is None else void | ledger.cancelled
            ledger.drop("cancelled or refunded", void)
        ledger.drop("not a purchase", column.rows(text.str.contains(BROWSING)))
        returned |= column.rows(text.str.contains(RETURN))
    return returned


def _is_count(count: np.ndarray, money: np.ndarray) -> bool:
    """Whether AMOUNT counts units: it is whole and mostly small, and no multiple of the price as a total would be."""
    filled = ~np.isnan(count)
    count, money = np.abs(count[filled]), np.abs(money[filled])
    is_multiple = (money > 0) & (count >= money) & (count % np.where(money > 0, money, 1) == 0)
    return bool((count % 1 == 0).all() and is_multiple.mean() < 0.9 and np.median(count) <= 24)


def _is_order_total(amount: np.ndarray, basket: np.ndarray, live: np.ndarray) -> bool:
    """Whether the money differs between baskets but hardly ever within one."""
    rows = live & (basket != UNKNOWN) & ~np.isnan(amount)
    several = np.bincount(basket[rows]) > 1
    if several.sum() < 5:
        return False
    some, varies = one_of_each(basket, amount, len(several), rows)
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
