"""Event logs and ratings. Purchases go the way of all sales; views, likes, carts and ratings are kept beside them."""

import shlex
from dataclasses import replace

import numpy as np
import polars as pl

from basketry.data.clock import DAY, Clock
from basketry.data.events import EVENT, in_order
from basketry.data.ids import UNKNOWN, IdMap
from basketry.errors import BasketryError
from basketry.readers.cleaning.sales import Ledger, Sales
from basketry.readers.columns.column import Column, is_missing, one_of_each
from basketry.readers.columns.names import PERHAPS_EVENT, key
from basketry.readers.columns.numbers import parse_numbers
from basketry.readers.columns.roles import Roles
from basketry.readers.columns.times import NO_TIME
from basketry.readers.settings import ReadSettings

NAMES = {
    "view": "view views viewed pv click clicks clicked pageview productview productviewed viewitem viewproduct "
    "viewcontent itemview detail detailview detailpageview productdetail productclick productclicked selectitem browse",
    "like": "like likes liked fav favs favorite favourite favorited collect wish wishlist addtowishlist wanted "
    "productaddedtowishlist addtofavorites addtofavourites bookmark save saved",
    "cart": "cart carts addtocart addedtocart addcart cartadd atc addtobasket addtobag productadded productaddedtocart",
    "rating": "rating rate rated review reviewed",
    "buy": "buy bought purchase purchases purchased transaction order orders ordered sale sales sold payment paid "
    "ordercompleted purchasecomplete checkoutcompleted conversion alipay",
    "return": "return returns refund cancellation creditnote salesreturn",
    "void": "void voided cancelled canceled refunded returned failed declined",
    "ignore": "removefromcart cartremove productremoved removefromwishlist unlike search impression viewitemlist "
    "viewcart begincheckout checkoutstarted addpaymentinfo addshippinginfo share sessionstart firstvisit scroll login",
}
KNOWN = {name: kind for kind, names in NAMES.items() for name in names.split()}
KEPT = {kind: number for number, kind in enumerate(EVENT.categories, 1)}
MAX_NAMES = 1_000


def set_events_aside(
    columns: dict[str, Column], roles: Roles, ledger: Ledger, settings: ReadSettings
) -> np.ndarray | None:
    """Take the rows that are views and the like out of the live ones: each row's number in `KEPT`, or 0."""
    name = roles["event"][0]
    column = columns[name].used_by(ledger.live)
    text = column.text().str.strip_suffix(".0")
    spellings = text.filter(~is_missing(text)).unique().sort().head(MAX_NAMES + 1).to_list()
    meanings = KNOWN | {key(one) or one: kind for one, kind in settings.events.items()}
    kinds = {one: meanings.get(key(one) or one) for one in spellings}
    is_sales = {"quantity", "amount", "count"} & roles.keys() and "event" not in settings.columns
    is_vague = key(name) in PERHAPS_EVENT.split() and "event" not in settings.columns and not settings.events
    if is_vague and not {"buy", "return"} & {*kinds.values()} and 2 * [*kinds.values()].count(None) >= len(kinds):
        del roles["event"]
        return None
    if not spellings or (is_sales and not any(kinds.values()) and not settings.events):
        if spellings:
            ledger.notes.append(f"Column {name} names no event such as view or buy, so it is not used.")
        del roles["event"]
        return None
    if len(spellings) > MAX_NAMES:
        raise BasketryError(f"Column {name} has over {MAX_NAMES:,} kinds of event: name another with --column event=.")
    if unknown := [one for one, kind in kinds.items() if kind is None]:
        shown = ", ".join(repr(one[:40]) for one in unknown[:10]) + (", …" if len(unknown) > 10 else "")
        raise BasketryError(
            f"Column {name} of {column.table.name} has events that are not known ({shown}): say for each whether it is "
            f"a view, like, cart or buy, or one to ignore, as in --event {shlex.quote(unknown[0][:40] + '=view')}, "
            "or add --column event= if every row is a sale."
        )
    kind = text.replace_strict(kinds, default="", return_dtype=pl.String).fill_null("")
    if KEPT.keys() & {*kinds.values()}:  # Where only returns and the like are marked, the rest are sales.
        ledger.drop("no event", column.rows(kind == ""))
    ledger.drop("not a purchase", column.rows(kind == "ignore"))
    columns[name] = replace(column, values=kind)
    event = column.rows(kind.replace_strict(KEPT, default=0, return_dtype=pl.Int8)) * ledger.live
    ledger.live &= event == 0
    return event if event.any() else None


def settle_events(sales: Sales) -> None:
    """Once their times are parsed, events leave the live rows again. One without a time is dropped."""
    if sales.event is not None:
        sales.drop("no time", (sales.event > 0) & (sales.time == NO_TIME))
        sales.event *= sales.live
        sales.live &= sales.event == 0


def read_ratings(column: Column, roles: Roles, sales: Sales, settings: ReadSettings) -> np.ndarray | None:
    """Each row's rating or NaN. None if a column that only has the name holds no customers' ratings."""
    column = column.used_by(sales.kept)
    is_guess = "rating" not in settings.columns
    text = column.text().filter(~is_missing(column.text()))
    are_words = 2 * text.str.contains(r"^[0-9.,]+$").sum() <= len(text)
    if (is_guess and are_words) or not (values := parse_numbers([column], settings.decimal)[0]).count():
        del roles["rating"]
        return None
    rating = column.rows(values.cast(pl.Float32))
    if not {"basket", "quantity", "price", "amount", "event"} & roles.keys():
        sales.notes.append("The table holds ratings alone, so a product that was rated counts as bought.")
    elif is_guess and _describes_products(rating, sales):
        sales.notes.append(f"Column {roles.pop('rating')[0]} has one value for each product, so it is not used.")
        return None
    return rating


def _describes_products(rating: np.ndarray, sales: Sales) -> bool:
    """Whether the column is a product's average, which every buyer's line repeats."""
    rows = sales.kept & ~np.isnan(rating)
    product, size = sales.product[rows], len(sales.product_ids)
    several = np.bincount(product, minlength=size) > 1
    return several.sum() >= 5 and not one_of_each(product, rating[rows], size)[1].any()


def event_table(sales: Sales, rating: np.ndarray | None, products: pl.Series, customers: pl.Series) -> pl.DataFrame:
    """The events and ratings under the final codes. A row that is a purchase or a view may carry a rating too."""
    event = np.zeros(len(sales.live), dtype=np.int8) if sales.event is None else sales.event
    rated = np.zeros(len(event), dtype=bool) if rating is None else sales.kept & ~np.isnan(rating)
    plain, stars = np.flatnonzero((event > 0) & ~(rated & (event == KEPT["rating"]))), np.flatnonzero(rated)
    rows = np.append(plain, stars)
    kinds = np.append(event[plain], np.full(len(stars), KEPT["rating"], dtype=np.int8))
    customer, time = sales.customer[rows], sales.time[rows]
    if sales.clock is Clock.RELATIVE:
        time = time - np.where(customer == UNKNOWN, time, first_times(sales)[customer]) // DAY * DAY
    events = {
        "customer": np.append(IdMap(customers).codes(sales.customer_ids), UNKNOWN)[customer],
        "product": IdMap(products).codes(sales.product_ids)[sales.product[rows]],
        "time": time,
        "event": pl.Series(list(KEPT), dtype=EVENT).gather(kinds - 1),
        "rating": np.append(np.full(len(plain), np.nan), [] if rating is None else rating[stars]),
    }
    return in_order(pl.DataFrame(events, nan_to_null=True))


def first_times(sales: Sales) -> np.ndarray:
    """The time of each customer's first purchase or, if they made none, of their first event."""
    first = np.full((2, len(sales.customer_ids) + 1), NO_TIME)
    for lowest, rows in zip(first, (sales.live, sales.kept), strict=True):
        np.minimum.at(lowest, sales.customer[rows], sales.time[rows])
    return np.where(first[0] == NO_TIME, first[1], first[0])
