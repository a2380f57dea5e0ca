"""A campaign's two spreadsheets: the offers, and the people who must not be contacted."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.progress import log
from basketry.data.clock import DAY
from basketry.errors import BasketryError
from basketry.readers.cleaning.lines import TOTAL
from basketry.readers.columns.column import Column, is_missing, load
from basketry.readers.columns.names import ID, NUMBER, each, in_turn, key
from basketry.readers.columns.numbers import parse_numbers, typed
from basketry.readers.columns.roles import Roles, find_column, named_roles, no_such_column, recognise
from basketry.readers.columns.spelling import parse_ids
from basketry.readers.columns.table import Table
from basketry.readers.columns.times import parse_times
from basketry.readers.formats.opening import open_table

OFFER = "offer coupon voucher promotion promo deal gutschein angebot"
TERMS = {
    "offer": [each(OFFER, f"{ID} {NUMBER} upc"), each(OFFER), each(OFFER, "name title")],
    "start": [
        each("start starts begin begins from validfrom beginn von gultigab firstday")
        | each("start starts begin from", "date day at on")
        | each(f"{OFFER} date sale", "start from startdate")
    ],
    "end": [
        each("end ends until to validto validuntil validthrough expires expiry expiration ende bis gultigbis lastday")
        | each("end ends to expiry expires expiration", "date day at on")
        | each(f"{OFFER} date sale", "end to enddate")
    ],
    "days": [each("days duration durationdays validdays")],
    "stock": in_turn("stock couponstock limit copies cap max maximum maxcoupons quantity qty available supply anzahl"),
    "cost": in_turn(
        "cost costperredemption redemptioncost couponcost value facevalue couponvalue discount discountamount "
        "discountvalue amountoff saving savings amount rabatt wert"
    ),
}
COVERS = ("product", "name", "category", "department")
ROLES = (*TERMS, *COVERS)
CONTACTS = {"email": "mail", "phone": "phone|mobile|telefon|^tel$|^cell$"}


@dataclass(frozen=True, eq=False)
class OfferSheet:
    name: str
    offers: pl.DataFrame
    """A row for each: `offer`; `start` and `end` as day numbers, `days`, `stock` and `cost`, any of them null."""
    others: pl.DataFrame
    """The same rows, with the sheet's other columns."""
    covers: pl.DataFrame
    """Rows of `number`, which is a row of `offers`, a `text`, and whether that `is_group`: a category or department."""


def read_offers(
    source: Any,
    *,
    coupons: bool = False,
    budget: bool = False,
    columns: Mapping[str, str] | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> OfferSheet:
    """Rows with one offer id make one offer. Only `coupons` have a stock and a cost, and a `budget` needs the cost."""
    if decimal not in (None, ".", ","):
        raise BasketryError(f"decimal is {decimal!r}: give . or ,")
    table = open_table(source, encoding, "the table of offers")
    roles = _roles(table, columns or {}, coupons)
    loaded = load(table, table.header)
    cells = pl.DataFrame({str(k): one.text().gather(one.codes) for k, one in enumerate(loaded.values())})
    is_footer = pl.coalesce(pl.all()).str.contains(TOTAL)
    live = cells.select((~is_footer).fill_null(False)).to_series().to_numpy()
    if not live.any():
        raise BasketryError(f"{table.name} lists no offer: give a row for each, below the column names.")
    loaded = {name: one.used_by(live) for name, one in loaded.items()}
    found = {role: loaded[names[0]] for role, names in roles.items()}

    values = {role: _ids(found[role]) for role in ("offer", *COVERS) if role in found}
    values |= _days(found, date_format) | _amounts(found, decimal, budget)
    rows = pl.DataFrame({role: one.gather(found[role].codes) for role, one in values.items()})
    rows = rows.with_columns(pl.lit(None, pl.String if role in ("offer", *COVERS) else pl.Float64).alias(role)
                             for role in ROLES if role not in values)  # fmt: skip
    rows = rows.with_columns(text=pl.coalesce(COVERS), is_group=pl.coalesce("product", "name").is_null())
    rows = rows.with_row_index("row").filter(live)
    if len(blank := rows.filter(pl.col("text").is_null())):
        raise BasketryError(f"{table.name} has no product or category on {table.locate(blank['row'][0])}: fill it in.")
    if "offer" in found and len(blank := rows.filter(pl.col("offer").is_null())):
        where = table.locate(blank["row"][0])
        raise BasketryError(f"Column {found['offer'].name} of {table.name} is empty on {where}: name the row's offer.")
    if len(early := rows.filter(pl.col("end") < pl.col("start"))):
        raise BasketryError(
            f"The offer on {table.locate(early['row'][0])} of {table.name} ends before it starts: mend it."
        )

    # One coupon spelled in two ways would get its stock twice. Product ids may differ by letter case alone.
    alike = pl.col("offer").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|\.$", "")
    rows = rows.with_columns(offer=pl.coalesce(pl.col("offer").first().over(alike), "text"))
    if budget and len(free := rows.filter(pl.col("cost").count().over("offer") == 0)):
        raise BasketryError(
            f"A budget needs the cost of the offer on {table.locate(free['row'][0])} of {table.name}: give what one "
            "redemption costs, in a column named cost."
        )
    terms = [role for role in TERMS if role != "offer"]
    for role in terms:
        if len(other := rows.filter(pl.col(role) != pl.col(role).drop_nulls().first().over("offer"))):
            raise BasketryError(
                f"The offer {other['offer'][0][:60]!r} has another {role} on {table.locate(other['row'][0])} of "
                f"{table.name} than before: keep one, or tell the two apart in a column named offer."
            )
    offers = rows.group_by("offer", maintain_order=True).agg(pl.col("row", *terms).drop_nulls().first())
    covers = rows.select("text", "is_group", number=pl.col("row").min().over("offer").rank("dense") - 1)
    used = {found[role].name for role in values if role != "cost"}
    others = {
        name: typed(one, decimal).gather(one.codes)[offers["row"]] for name, one in loaded.items() if name not in used
    }
    if "cost" in values:
        others[found["cost"].name] = offers["cost"]
    filled = pl.DataFrame({name: one for name, one in others.items() if one.count()})
    return OfferSheet(table.name, offers.drop("row"), filled, covers.unique(maintain_order=True))


def _roles(table: Table, columns: Mapping[str, str], coupons: bool) -> Roles:
    roles = named_roles(table, columns, ROLES)
    for role, name in columns.items():
        if role not in ROLES:
            raise BasketryError(f"Offers have no role {role!r}: choose from {', '.join(ROLES)}.")
        if role not in roles:
            raise no_such_column(table, name, f"--column {role}")
    for role, tiers in TERMS.items():
        free = [name for name in table.header if (name,) not in roles.values()]
        if named := [name for tier in tiers for name in free if key(name) in tier]:
            roles.setdefault(role, (named[0],))
    recognise(table, roles, ["product", "category", "department"])
    if not any(roles.get(role) for role in COVERS):
        recognise(table, roles, ["name"])
    if not any(roles.get(role) for role in COVERS):
        if not (plural := find_column(table, "products") or find_column(table, "id")):
            raise BasketryError(
                f"No column of {table.name} is known as the product or the category: add --column product=NAME or "
                f"--column category=NAME, with one of {table.listing()}."
            )
        roles["product"] = (plural,)
    return {role: names for role, names in roles.items() if names and (coupons or role not in ("stock", "cost"))}


def _ids(column: Column) -> pl.Series:
    ids = parse_ids(column)
    return ids.set(is_missing(ids) & ~ids.str.to_lowercase().is_in(["na", "none"]).fill_null(False), None)


def _days(found: dict[str, Column], date_format: str | None) -> dict[str, pl.Series]:
    """The starts and the ends are read as one column, so that either can show which number is the day."""
    dated = {role: found[role] for role in ("start", "end") if role in found}
    if not dated:
        return {}
    first, *rest = dated.values()
    size, locate = len(first.codes), first.table.locate
    both = Column(
        " or ".join(one.name for one in dated.values()),
        pl.concat(one.text() for one in dated.values()),
        np.concatenate([first.codes.astype(int), *(one.codes.astype(int) + len(first.values) for one in rest)]),
        replace(first.table, locate=lambda row: locate(row % size)),
    )
    is_number = both.values.str.contains(r"^[0-9]{1,5}(\.[0-9]+)?$").all()  # A spreadsheet's serial.
    clock, times = parse_times(replace(both, name=f"{both.name} date") if is_number else both, date_format)
    both.refuse(times.is_not_null() & (not clock.has_dates), "which is not a date: write it as 2025-03-14")
    return dict(
        zip(dated, ((times // DAY).cast(pl.Float64).slice(low) for low in (0, len(first.values))), strict=False)
    )


def _amounts(found: dict[str, Column], decimal: str | None, budget: bool) -> dict[str, pl.Series]:
    """A cost that is no sum of money, such as 20% or "2 for 1", matters only to a budget."""
    columns = {role: found[role] for role in ("days", "stock", "cost") if role in found}
    if "stock" in columns:
        stock = columns["stock"].text()
        endless = stock.str.contains(r"(?i)^(unlimited|no limit|any|all|inf|∞)$").fill_null(False)
        columns["stock"] = replace(columns["stock"], values=stock.set(endless, None))
    if "cost" in columns:
        text = columns["cost"].text().str.replace(r"(?i)\s*off$", "")
        columns["cost"] = replace(
            columns["cost"], values=text if found["cost"].values.dtype == pl.String else found["cost"].values
        )
        odd = text.str.contains("%") | ("%" in found["cost"].name) & text.is_not_null()
        if budget:
            found["cost"].refuse(odd, "but a budget needs money: add a column named cost, for one redemption")
        elif odd.any() or typed(columns["cost"], decimal).dtype == pl.String:
            del columns["cost"]
    numbers = dict(zip(columns, parse_numbers(list(columns.values()), decimal), strict=True))
    for role, least in ("days", 1), ("stock", 0):
        if role in numbers:
            wrong = (numbers[role] < least) | (numbers[role] != numbers[role].floor())
            found[role].refuse(wrong, f"which is not a whole number of {least} or more: mend it")
    return numbers | ({"cost": numbers["cost"].abs()} if "cost" in numbers else {})


def read_do_not_contact(source: Any, customers: pl.DataFrame, encoding: str | None = None) -> np.ndarray:
    """A mark on each customer that the list names by id, e-mail address or telephone number.

    In doubt a customer is left out: letter case, spaces and leading zeros do not count, and neither does a header.
    """
    if isinstance(source, list | tuple | set | pl.Series):
        source = pl.DataFrame({"customer": [str(one) for one in source]}, {"customer": pl.String})
    table = open_table(source, encoding, "the do-not-contact list")
    columns = load(table, table.header)
    # Without a header, the first line is an entry too.
    cells = {name: pl.concat([pl.Series([name]), parse_ids(one).gather(one.codes)]) for name, one in columns.items()}
    filled = [name for name, one in cells.items() if one.count() > 1] or table.header
    marks, found = np.zeros(len(customers), dtype=bool), np.zeros(len(cells[filled[0]]), dtype=bool)
    for name in filled:
        heads_ids = len(filled) == 1 or key(name) == "id" or _is_customer(table, name)
        kinds = _contact_kinds(name) | ({"email"} if cells[name].str.contains("@").any() else set())
        pairs = [(one, kind) for one in customers[:, 1:] for kind in kinds & _contact_kinds(one.name)]
        for own, kind in (customers["customer"], "id"), *pairs:
            ours, theirs = _plain(own, kind), _plain(cells[name], kind)
            matches = theirs.is_in(ours.drop_nulls().implode()).fill_null(False).to_numpy()
            if heads_ids or kinds or matches[0]:
                marks |= ours.is_in(theirs.drop_nulls().implode()).fill_null(False).to_numpy()
                found |= matches
    entries = pl.DataFrame([one.rename(str(k)) for k, one in enumerate(cells.values())]).select(pl.coalesce(pl.all()))
    found[0] |= not re.search("[0-9@]", filled[0])
    unknown = entries.to_series().filter(~found).drop_nulls()
    if len(unknown) and not marks.any():
        raise BasketryError(
            f"No entry of {table.name}, such as {unknown[-1][:60]!r}, names a customer of this shop: give a column "
            f"named customer with ids such as {customers['customer'][0]!r}, or addresses that --customers had."
        )
    rest = f" Entries that name nobody here: {len(unknown):,}, such as {unknown[-1][:60]!r}." if len(unknown) else ""
    log.info(f"Customers on the do-not-contact list: {marks.sum():,}.{rest}")
    return marks


def _contact_kinds(name: str) -> set[str]:
    return {kind for kind, pattern in CONTACTS.items() if re.search(pattern, key(name))}


def _is_customer(table: Table, name: str) -> bool:
    roles: Roles = {}
    recognise(replace(table, header=[name]), roles, ["customer"])
    return bool(roles)


def _plain(values: pl.Series, kind: str) -> pl.Series:
    text = values.cast(pl.String).str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s", "")
    text = text.str.strip_chars(",;'\"").str.replace(r"^0*([0-9]+?)(?:[.,]0+)?$", "$1")
    if kind == "phone":  # With or without the country's prefix.
        return text.str.replace_all(r"\D", "").str.extract(r"([0-9]{6,9})$")
    return text.str.extract(r"([^<>:,;]+@[^<>,;]+)") if kind == "email" else text
