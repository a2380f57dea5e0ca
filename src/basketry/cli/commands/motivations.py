"""`basketry motivations`: the reasons why people shop, and what the model says about them."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from basketry.cli.tables import Output
from basketry.errors import BasketryError, require_whole

Show = Literal[
    "summary",
    "products",
    "categories",
    "timeline",
    "effects",
    "coefficients",
    "correlations",
    "carry-over",
    "journey",
    "basket",
    "forecast",
    "forecast-products",
    "selection",
    "comparison",
    "stability",
]

TAKEN_BY = {
    "--customer": ("journey", "basket", "forecast", "forecast-products"),
    "--product": ("basket",),
    "--as-of": ("basket", "forecast", "forecast-products"),
}

_NO_COVARIATES = "This shop has no covariates: fit it again with dates, --trip-columns or --customers."
WHY_EMPTY = {
    "effects": _NO_COVARIATES,
    "coefficients": _NO_COVARIATES,
    "correlations": "This shop has no correlations: fit two or more motivations with --variant FULL or NO_VAR.",
    "carry-over": "This shop has no carry-over: fit it with --variant FULL, on customers who come back.",
    "selection": "This shop did not choose its number of motivations: fit it again with --motivations auto.",
}

FORMATS = {
    "share": ".1%",
    "probability": ".2%",
    "lift": ".1f",
    "purchases": ",.0f",
    **dict.fromkeys(("effect", "low", "high", "correlation"), "+.2f"),
    "coefficient": "+.3f",
    **dict.fromkeys(("held_out", "error", "gap", "gap_error"), ".4f"),
    **dict.fromkeys(("stability", "lowest"), ".2f"),
}


def motivations(
    dir: Path,
    /,
    *,
    show: Show = "summary",
    customer: list[str] | None = None,
    product: list[str] | None = None,
    as_of: Annotated[str | None, Parameter(metavar="DATE")] = None,
    k: Annotated[int, Parameter(name="-k")] = 10,
    output: Output | None = None,
) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    show
        Which table. Comparison and stability fit the model several times more, unless the fit did so already.
    customer
        Whose journey, basket or forecast. Repeat it to forecast for several; a forecast without it is for everyone.
    product
        The id of a product in the basket. Repeat it for each.
    as_of
        The date of the basket, or of the trip to forecast, such as 2025-12-20.
    k
        How many products or categories to list for each motivation or customer.
    """
    from basketry.shop.shop import load

    require_whole("-k", k, 1)
    _check_flags(show, customer or [], product or [], as_of)
    output = output or Output()
    output.check()
    model = load(dir).motivations
    tables = {
        "summary": model.summary,
        "products": lambda: model.typical_products(k),
        "categories": lambda: model.typical_categories(k),
        "timeline": model.timeline,
        "effects": model.effects,
        "coefficients": model.coefficients,
        "correlations": model.correlations,
        "carry-over": model.carry_over,
        "journey": lambda: model.journey(*customer or ()),
        "basket": lambda: model.of_basket(product or [], customer[0] if customer else None, as_of),
        "forecast": lambda: model.forecast(customer, as_of),
        "forecast-products": lambda: model.forecast_products(customer, as_of, k),
        "selection": model.selection,
        "comparison": model.comparison,
        "stability": model.stability,
    }
    table = tables[show]()
    if table.is_empty() and show in WHY_EMPTY:
        raise BasketryError(WHY_EMPTY[show])
    output.deliver(table, FORMATS | ({"purchases": ".1f"} if show in ("journey", "basket") else {}))


def _check_flags(show: str, customers: list[str], products: list[str], as_of: str | None) -> None:
    given = {"--customer": bool(customers), "--product": bool(products), "--as-of": as_of is not None}
    for flag, tables in TAKEN_BY.items():
        if given[flag] and show not in tables:
            raise BasketryError(f"{flag} has no effect on --show {show}: drop it, or use --show {'|'.join(tables)}.")
    if show == "journey" and not customers:
        raise BasketryError("A journey belongs to a customer: add --customer ID.")
    if show == "basket" and not products:
        raise BasketryError("The basket is empty: add --product ID for each product in it.")
    if show in ("journey", "basket") and len(customers) > 1:
        raise BasketryError(f"A {show} belongs to one customer: give --customer once.")
