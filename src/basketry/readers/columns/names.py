"""What exports call their columns. Letter case, accents, spaces and punctuation never matter."""

import re
import unicodedata

ID = "id key uuid"
NUMBER = "no number num nr nbr code cd ref reference nummer"
LABEL = "name title description desc label"
TRIMMINGS = re.compile(r"(?i)(?<=\w)\s*[(\[][^()\[\]]*[)\]]$|:(token|float)(_seq)?$|^(order|invoice)[ _]lines?/")
"""A unit in brackets, a type after a colon, and the path to an order's lines."""
PLAIN = re.compile(r"[A-Za-z0-9 _]{1,200}")


def words(name: str) -> list[str]:
    """`InvoiceNo`, `invoice_no` and `Invoice #` are all ["invoice", "no"]."""
    name = TRIMMINGS.sub("", name[:200]).replace("#", " no ")
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower())


def key(name: str) -> str:
    if PLAIN.fullmatch(name):  # Most cells at the head of a file are, and all of them are tried as names.
        return name.lower().replace(" ", "").replace("_", "")
    return "".join(words(name))


def _each(stems: str, endings: str = "") -> set[str]:
    return {stem + ending for stem in stems.split() for ending in endings.split() or [""]}


def _ids(*families: str) -> list[set[str]]:
    """Within a family, `order_id` comes before `order_number`."""
    return [tier for stems in families for tier in (_each(stems, ID) | _each("id", stems), _each(stems, NUMBER))]


def _in_turn(names: str) -> list[set[str]]:
    return [{name} for name in names.split()]


CUSTOMER = "customer cust client cliente shopper buyer kunde kunden"
MEMBER = "household hh hshd member membership loyalty loyaltycard lyltycard"
ORDER = "order invoice receipt bill ticket salesorder bestell rechnungs beleg bon commande facture pedido factura"
SALE = "transaction trans txn trx tx sale sales purchase cart checkout trip visit"
PRODUCT = "product prod produit producto produkt"
ITEM = "item article artikel articulo goods"
EVENT = "order invoice transaction trans txn trx purchase sale sales receipt bill basket event visit shop"
PERHAPS_EVENT = "interaction interactiontype eventaction useraction activity activitytype feedbacktype type kind"
"""These name the event only if their values do."""
MOMENT = "datetime timestamp date dt dat ts purchasetimestamp"

NAMES: dict[str, list[set[str]]] = {
    "customer": [
        {"customeruniqueid"},
        *_ids(CUSTOMER),
        {"customer"},
        *_ids(MEMBER, "user visitor account reviewer userpseudo anonymous"),
        _each(f"{CUSTOMER} {MEMBER} user uid"),
        _each("buyerusername username"),
        _each("customer client buyer user billing", "email") | _each("email emailaddress"),
        _each("customer client member buyer user", "name"),
    ],
    "basket": [
        *_ids("basket"),
        {"basket"},
        *_ids(ORDER),
        _each(ORDER) - {"ticket"} | _each("ordername incrementid"),
        *_ids(SALE),
        _each("transaction trans txn tid cart trip"),
        *_ids("session"),
        {"session"},
    ],
    "product": [
        *_ids(PRODUCT),
        _each("sku stockcode") | _each("sku", f"{ID} {NUMBER}") | _each("product item lineitem variant", "sku"),
        *_ids(ITEM, "variant"),
        *_in_turn("product upc ean gtin barcode plu asin isbn"),
        *_ids("movie book game listing"),
        _each(f"{PRODUCT} {ITEM}"),
        {"aid"},
    ],
    "time": [
        {"time"},
        _each("datetime timestamp date datum fecha"),
        _each(EVENT, MOMENT) | _each("dateof", EVENT) | _each("bestell rechnungs beleg", "datum"),
        _each("ordered purchased placed sold", "at on"),
        _each("created", "at on date") | _each("datecreated ts tdat dt"),
        _each("paid processed", "at on"),
        _each(EVENT, "time"),
        *_in_turn("unixreviewtime reviewtime reviewdate ratedat"),
    ],
    "quantity": [
        {"quantity"},
        _each("qty quantite cantidad menge anzahl quantidade aantal"),
        _each("quantity qty units", "sold ordered purchased") | _each(f"{EVENT} item product lineitem", "qty quantity"),
        _each("units pieces pcs"),
        _each("netquantity netitemssold itemssold"),
    ],
    "price": [
        _each("unit each", "price") | _each("price", "each perunit peritem unit") | {"preciounitario"},
        {"itemprice"},
        {"price"},
        _each("itemcost soldfor")
        | _each("sale sales selling product lineitem net", "price")
        | _each("einzelpreis preis prix precio prixunitaire"),
    ],
    "amount": [
        {"amount"},
        _each("line item row", "total amount value") | _each("extended", "price amount"),
        _each("sale sales net", "value amount") | _each("netsales revenue spend umsatz"),
        _each("sales gesamtpreis betrag montant importe"),
        _each("total tot", "price amount sales value spent") | {"total"},
    ],
    "name": [
        _each(f"{PRODUCT} {ITEM} lineitem sku", "name title"),
        {"name"},
        _each(f"{PRODUCT} {ITEM} sku", "description desc detail label bezeichnung"),
        *_in_turn("title description desc bezeichnung beschreibung designation descripcion product item article"),
    ],
    "brand": [{"brand"}, _each("brand", LABEL), *_in_turn("productbrand marke marque manufacturer vendor brandid")],
    "category": [
        {"category"},
        _each("product item", "category categoryname") | _each("category", LABEL),
        *_in_turn("aisle aislename commoditydesc subcategory producttype productgroup productline productclass"),
        *_in_turn("producttypename productgroupname"),
        *_in_turn("productsubclass subclass kategorie warengruppe categorie categoria categorycode categoryid aisleid"),
        *_in_turn("genre genres"),
    ],
    "department": [{"department"}, _each("department dept", LABEL), *_in_turn("dept abteilung departmentid deptid")],
    "in_stock": _in_turn("instock isinstock available isavailable stockstatus availability stock stockquantity"),
    "status": _in_turn(
        "status orderstatus transactionstatus financialstatus transactiontype saletype documenttype ordertype "
        "isreturn return isrefund iscancelled iscanceled cancelled canceled voided returned isreturned refunded"
    ),
    "event": _in_turn(
        f"event eventtype eventname behavior behaviour behaviortype behaviourtype action actiontype {PERHAPS_EVENT}"
    ),
    "rating": _in_turn("rating userrating starrating stars bookrating overall reviewscore"),
    "store": [*_ids("store branch shop outlet"), *_in_turn("store storename branch shop outlet filiale")],
    "position": _in_turn("addtocartorder cartorder cartposition"),
}
"""For each role, its names from the surest to the least sure. Two columns that are equally sure need a flag."""

TIME_OF_DAY = _each("time timeofday hour uhrzeit zeit heure hora") | _each(EVENT, "time hour")
SESSIONS = _each("session sessionid usersession sessionkey")
COUNTERS = ["day", "dayno", "daynumber", "ordernumber", "visitnumber", "tripnumber", "sequence", "week", "weekno"]
NOT_THE_SALE = _each(
    "birth dob ship shipped shipping delivery delivered due expiry expiration update updated modified signup "
    "registration registered join joined first last export exported load loaded return returned refund cancelled "
    "launch release start end since customer member product estimated review"
)
"""Words that mark a date as something other than the moment of the sale."""

_KNOWN = set().union(*(tier for tiers in NAMES.values() for tier in tiers)) - {"type", "kind", "aid"}


def is_known(name: str) -> bool:
    return key(name) in _KNOWN


def is_identifier(name: str) -> bool:
    """Whether a column's numbers are labels, which must not be added up or averaged."""
    labels = _each(f"{ID} {NUMBER} zip zipcode postcode postalcode plz phone telephone mobile sku upc ean gtin barcode")
    parts = words(name)
    return bool(parts) and (parts[-1] in labels or key(name) in _each(f"{CUSTOMER} {MEMBER} store user", ID))
