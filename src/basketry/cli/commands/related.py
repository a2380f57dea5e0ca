"""`basketry related`: what goes with a product or a cart."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from basketry.cli.filters import Selling
from basketry.cli.tables import Output
from basketry.shop.kinds import RelatedBy


def related(
    dir: Path,
    /,
    *product: str,
    by: RelatedBy = "cart",
    k: Annotated[int, Parameter(name="-k")] = 10,
    customer: str | None = None,
    segment: str | None = None,
    filtering: Selling | None = None,
    output: Output | None = None,
) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    product
        One product or a cart of several, each by its id or its name.
    by
        cart completes the cart; lift and llr rank what shares a basket with it; next, what is bought afterwards;
        similar, what could take its place.
    k
        How many products to list.
    customer
        With cart: whose cart it is.
    segment
        Answer for these customers alone: a segment's name or number, or COLUMN=VALUE.
    """
    from basketry.shop.shop import load

    output = output or Output()
    output.check()
    options = vars(filtering or Selling())
    output.deliver(load(dir).related(product, by, k, customer=customer, segment=segment, **options))
