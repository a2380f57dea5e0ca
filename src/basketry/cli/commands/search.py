"""`basketry search`: the products that a shopper means."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from basketry.cli.filters import Filtering
from basketry.cli.tables import Output
from basketry.compute.progress import log
from basketry.errors import BasketryError


def search(
    dir: Path,
    /,
    *query: str,
    k: Annotated[int, Parameter(name="-k")] = 10,
    customer: str | None = None,
    prefix: bool = False,
    filtering: Filtering | None = None,
    output: Output | None = None,
) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    query
        What a shopper would type, or a product's id or barcode.
    k
        At most how many products to list.
    customer
        Whose search it is: what they have bought rises.
    prefix
        The last word may be unfinished, as in search as you type.
    """
    from basketry.shop.shop import load

    if not query:
        raise BasketryError("A value for QUERY is missing; see basketry search --help.")
    output = output or Output()
    output.check()
    found = load(dir).search(" ".join(query), k, customer=customer, prefix=prefix, **vars(filtering or Filtering()))
    if found.is_empty():
        log.info("No product matches.")
    output.deliver(found)
