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


def each(stems: str, endings: str = "") -> set[str]:
    return {stem + ending for stem in stems.split() for ending in endings.split() or [""]}


def _ids(*families: str) -> list[set[str]]:
    """Within a family, `order_id` comes before `order_number`."""
    return [tier for stems in families for tier in (each(stems, ID) | each("id", stems), each(stems, NUMBER))]


def in_turn(names: str) -> list[set[str]]:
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
        each(f"{CUSTOMER} {MEMBER} user uid"),
        each("buyerusername username"),
        each("customer client buyer user billing", "email") | each("email emailaddress"),
        each("customer client member buyer user", "name"),
    ],
    "basket": [
        *_ids("basket"),
        {"basket"},
        *_ids(ORDER),
        each(ORDER) - {"ticket"} | each("ordername incrementid"),
        *_ids(SALE),
        each("transaction trans txn tid cart trip"),
        *_ids("session"),
        {"session"},
    ],
    "product": [
        *_ids(PRODUCT),
        each("sku stockcode") | each("sku", f"{ID} {NUMBER}") | each("product item lineitem variant", "sku"),
        *_ids(ITEM, "variant"),
        *in_turn("product upc ean gtin barcode plu asin isbn"),
        *_ids("movie book game listing"),
        each(f"{PRODUCT} {ITEM}"),
        {"aid"},
    ],
    "time": [
        {"time"},
        each("datetime timestamp date datum fecha"),
        each(EVENT, MOMENT) | each("dateof", EVENT) | each("bestell rechnungs beleg", "datum"),
        each("ordered purchased placed sold", "at on"),
        each("created", "at on date") | each("datecreated ts tdat dt"),
        each("paid processed", "at on"),
        each(EVENT, "time"),
        *in_turn("unixreviewtime reviewtime reviewdate ratedat"),
    ],
    "quantity": [
        {"quantity"},
        each("qty quantite cantidad menge anzahl quantidade aantal"),
        each("quantity qty units", "sold ordered purchased") | each(f"{EVENT} item product lineitem", "qty quantity"),
        each("units pieces pcs"),
        each("netquantity netitemssold itemssold"),
    ],
    "price": [
        each("unit each", "price") | each("price", "each perunit peritem unit") | {"preciounitario"},
        {"itemprice"},
        {"price"},
        each("itemcost soldfor")
        | each("sale sales selling product lineitem net", "price")
        | each("einzelpreis preis prix precio prixunitaire"),
    ],
    "amount": [
        {"amount"},
        each("line item row", "total amount value") | each("extended", "price amount"),
        each("sale sales net", "value amount") | each("netsales revenue spend umsatz"),
        each("sales gesamtpreis betrag montant importe"),
        each("total tot", "price amount sales value spent") | {"total"},
    ],
    "name": [
        each(f"{PRODUCT} {ITEM} lineitem sku", "name title"),
        {"name"},
        each(f"{PRODUCT} {ITEM} sku", "description desc detail label bezeichnung"),
        *in_turn("title description desc bezeichnung beschreibung designation descripcion product item article"),
    ],
    "brand": [{"brand"}, each("brand", LABEL), *in_turn("productbrand marke marque manufacturer vendor brandid")],
    "category": [
        {"category"},
        each("product item", "category categoryname") | each("category", LABEL),
        *in_turn("aisle aislename commoditydesc subcategory producttype productgroup productline productclass"),
        *in_turn("producttypename productgroupname"),
        *in_turn("productsubclass subclass kategorie warengruppe categorie categoria categorycode categoryid aisleid"),
        *in_turn("genre genres"),
    ],
    "department": [{"department"}, each("department dept", LABEL), *in_turn("dept abteilung departmentid deptid")],
    "in_stock": in_turn("instock isinstock available isavailable stockstatus availability stock stockquantity"),
    "status": in_turn(
        "status orderstatus transactionstatus financialstatus transactiontype saletype documenttype ordertype "
        "isreturn return isrefund iscancelled iscanceled cancelled canceled voided returned isreturned refunded"
    ),
    "event": in_turn(
        f"event eventtype eventname behavior behaviour behaviortype behaviourtype action actiontype {PERHAPS_EVENT}"
    ),
    "rating": in_turn("rating userrating starrating stars bookrating overall reviewscore"),
    "store": [*_ids("store branch shop outlet"), *in_turn("store storename branch shop outlet filiale")],
    "position": in_turn("addtocartorder cartorder cartposition"),
}
"""For each role, its names from the surest to the least sure. Two columns that are equally sure need a flag."""

TIME_OF_DAY = each("time timeofday hour uhrzeit zeit heure hora") | each(EVENT, "time hour")
SESSIONS = each("session sessionid usersession sessionkey")
COUNTERS = ["day", "dayno", "daynumber", "ordernumber", "visitnumber", "tripnumber", "sequence", "week", "weekno"]
NOT_THE_SALE = each(
    "birth dob ship shipped shipping delivery delivered due expiry expiration update updated modified signup "
    "registration registered join joined first last export exported load loaded return returned refund cancelled "
    "launch release start end since customer member product estimated review"
)
"""Words that mark a date as something other than the moment of the sale."""

_KNOWN = set().union(*(tier for tiers in NAMES.values() for tier in tiers)) - {"type", "kind", "aid"}


def is_known(name: str) -> bool:
    return key(name) in _KNOWN


_TRAITS = each("age income", "group band range bracket") | each(
    "age gender sex income generation education occupation maritalstatus householdsize familysize children kids"
)
_STANDINGS = each("customer member membership loyalty", "type tier level class group segment")


def is_trait(name: str) -> bool:
    """Whether a column's name says that it describes the customer, without identifying them."""
    return key(name) in _STANDINGS or re.sub("^(customer|member|user|buyer)", "", key(name)) in _TRAITS


def is_identifier(name: str) -> bool:
    """Whether a column's numbers are labels, which must not be added up or averaged."""
    labels = each(f"{ID} {NUMBER} zip zipcode postcode postalcode plz phone telephone mobile sku upc ean gtin barcode")
    parts = words(name)
    return bool(parts) and (parts[-1] in labels or key(name) in each(f"{CUSTOMER} {MEMBER} store user", ID))
