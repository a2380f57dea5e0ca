"""`basketry recommend`: customers' shelves."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from basketry.cli.filters import Selling
from basketry.cli.tables import Output
from basketry.errors import BasketryError
from basketry.shop.kinds import AsSet, Shelf, TailBy


def recommend(
    dir: Path,
    /,
    *,
    shelf: Shelf = "next-basket",
    customer: list[str] | None = None,
    k: Annotated[int | None, Parameter(name="-k")] = None,
    as_of: Annotated[str | None, Parameter(metavar="DATE|FILE")] = None,
    history: Annotated[str | None, Parameter(metavar="FILE")] = None,
    viewed: Annotated[list[str] | None, Parameter(metavar="ID")] = None,
    carted: Annotated[list[str] | None, Parameter(metavar="ID")] = None,
    rate: Annotated[list[str] | None, Parameter(metavar="PRODUCT=RATING")] = None,
    date_format: str | None = None,
    as_set: AsSet | None = None,
    long_tail: float | None = None,
    tail_by: TailBy = "share",
    unsold: int = 0,
    threads: int | None = None,
    cluster: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    filtering: Selling | None = None,
    output: Output | None = None,
) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    shelf
        buy-again ranks what a customer has bought, discover what they never have, and next-basket both.
    customer
        Whose shelf. Repeat it for several. By default, everyone's.
    k
        How many products for each customer: 10 by default, and no limit for a set.
    as_of
        When the visit is, such as 2025-12-20; or a table with the columns customer and time. Only earlier sales count.
    history
        A sales export with baskets that the shop does not have, of its own customers or of new ones.
    viewed
        A product that the one customer, or a visitor, has just looked at. Repeat it for each.
    carted
        The same for their cart. Both need a shop that was fitted on such events.
    rate
        On discover, in place of a customer: a new visitor's rating of a product id. Repeat it for each.
    date_format
        How the two files write dates, such as %d/%m/%Y, where the files cannot tell.
    as_set
        On buy-again, keep the products whose chance reaches the shop's threshold, or each customer's best set.
    long_tail
        On discover, from 0 to 1: how much to favour products outside the best sellers that make 80% of purchases.
    tail_by
        What that number is: the share of each list, or the weight of binary or smooth xQuAD.
    unsold
        On discover, keep this many places for products that have never sold.
    threads
        How many CPU threads to use. By default, all that are available.
    cluster
        The address of a Dask scheduler, whose workers then share the customers.
    """
    from basketry.shop.shop import load

    output = output or Output()
    output.check()
    load(dir).recommend(
        customer,
        shelf=shelf,
        k=k,
        as_of=as_of,
        history=history,
        viewed=viewed,
        carted=carted,
        ratings=None if rate is None else dict(map(_rating, rate)),
        date_format=date_format,
        as_set=as_set,
        long_tail=long_tail,
        tail_by=tail_by,
        unsold=unsold,
        threads=threads,
        cluster=cluster,
        stream=lambda parts: output.deliver_parts(parts, {"score": ".3f"}),
        **vars(filtering or Selling()),
    )


def _rating(text: str) -> tuple[str, float]:
    product, _, rating = text.rpartition("=")
    try:
        return product, float(rating)
    except ValueError:
        raise BasketryError(f"--rate {text} has no rating: give a product's id, = and a number.") from None
