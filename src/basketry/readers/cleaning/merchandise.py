"""Postage, fees, fuel, bags, adjustments and placeholders are on receipts, but they are not merchandise.

A name is judged whole: "POSTAGE" is a charge, while "POSTAGE STAMP NOTEBOOK" has words that no charge has.
"""

import polars as pl

from basketry.data.ids import spell
from basketry.errors import BasketryError
from basketry.readers.settings import ReadSettings

CHARGES = (
    "postage|shipping|carriage|freight|delivery|handling|p p|fees?|charges?|surcharges?|commission|gratuity|tip|"
    "tax|vat|levy|deposits?|discounts?|coupons?|vouchers?|rebate|refund|rounding|adjust|adjustments?|bad debt|"
    "donation|cashback|gift (?:card|certificate|voucher)s?|fuel|gasoline|petrol|diesel|unleaded|"
    "(?:carrier|shopping|checkout) bags?|(?:misc|miscellaneous) (?:sales?|items?)|test (?:product|item)|"
    "versand|versandkosten|porto|pfand|rabatt|gutschein|tragetasche|frais de port|livraison|gastos de envio"
)
QUALIFIERS = (
    "and|of|for|on|by|a|is|this|standard|express|next|same|day|free|flat|rate|local|home|international|uk|eu|us|"
    "extra|additional|manual|bank|card|credit|service|sales|order|store|mfg|misc|items?|trans|cost|costs|price|"
    "bottle|bottles|crv|packing|packaging|reg|regular|premium|plus|super|loyalty|staff|promo|code|charity|"
    "electronic|e|p|c"
)
WHOLE_NAMES = (
    "manual|manual entry|samples|post|misc|miscellaneous|open (?:item|department)|custom amount|"
    "(?:p |c )?(?:(?:small|large|plastic|paper|single use) )*bag"
    "(?: (?:charge|fee|levy|tax|deposit|for life))?(?: p| c)?"
)
ENDINGS = "postage|fees?|surcharge|commission|gift voucher"
PLACEHOLDERS = "none|null|nan|n a|unknown|undefined|no item|test|placeholder|total|subtotal|grand total"
GROUPS = "fuel|gasoline|petrol|postage|shipping|freight|fees|coupons?|deposits"


def mark_merchandise(products: pl.DataFrame, settings: ReadSettings) -> pl.DataFrame:
    """Add the column `merchandise`. The user's settings come first, then a column of that name, then the names."""
    known = set(products["product"]) if settings.merchandise or settings.not_merchandise else set()
    yes, no = ([spell(one).strip() for one in ids] for ids in (settings.merchandise, settings.not_merchandise))
    for one in yes + no:
        if one not in known:
            raise BasketryError(f"There is no product {one!r} to count or not as merchandise: check its id.")
        if one in yes and one in no:
            raise BasketryError(f"Product {one!r} is named as merchandise and as not merchandise: choose one.")

    product = pl.col("product")
    name = pl.col("name") if "name" in products.columns else pl.lit(None, pl.String)
    # An id stands in for a missing name, unless it is a code such as TIP-204.
    is_code = product.str.contains("[0-9]") & ~product.str.contains(" ")
    label = _plain(pl.coalesce(pl.when(name != product).then(name), pl.when(~is_code).then(product)))
    labelled = products.with_columns(_label=label)
    found = (
        _only(pl.col("_label"), CHARGES)
        | pl.col("_label").str.contains(f"^(?:{WHOLE_NAMES})$")
        | (
            pl.col("_label").str.contains(rf"^(?:\w+ ){{1,2}}(?:{ENDINGS})$")
            & ~pl.col("_label").str.contains(r"\b(?:free|with|incl?|including|no|plus|vintage|la)\b")
        )
        # Many products called "Unknown" are real products whose names are missing.
        | (pl.col("_label").str.contains(f"^(?:{PLACEHOLDERS})$") & (pl.len().over("_label") <= 3))
    ).fill_null(False)
    if not labelled["_label"].count():
        found = pl.lit(False)  # Compiling the patterns takes longer than reading a small file.
    for group in {"category", "department"} & set(products.columns):
        found |= _only(_plain(pl.col(group)), GROUPS).fill_null(False)
    stated = pl.col("merchandise") if "merchandise" in products.columns else pl.lit(None, pl.Boolean)
    verdict = (stated.fill_null(~found) | product.is_in(yes)) & ~product.is_in(no)
    return labelled.with_columns(merchandise=verdict).drop("_label")


def _plain(text: pl.Expr) -> pl.Expr:
    """Lower-case words, without numbers or punctuation."""
    return text.str.to_lowercase().str.replace_all(r"[^\p{L}]+", " ").str.strip_chars()


def _only(text: pl.Expr, nouns: str) -> pl.Expr:
    """Whether the text has one of the nouns, and beside them nothing but qualifiers."""
    return text.str.contains(f"^(?:(?:{QUALIFIERS}) )*(?:{nouns})(?: (?:{nouns}|{QUALIFIERS}))*$")
