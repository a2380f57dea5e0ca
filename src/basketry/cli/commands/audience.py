"""`basketry audience`: the customers most likely to buy something."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from basketry.campaigns.settings import Buyers
from basketry.cli.commands.campaign import Mail, Terms


def audience(
    dir: Path,
    /,
    *product: str,
    category: list[str] | None = None,
    buyers: Buyers = "both",
    k: Annotated[int | None, Parameter(name="-k")] = None,
    terms: Terms | None = None,
    mail: Mail | None = None,
) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    product
        One product or several, each by its id or its name; or a category.
    category
        A category or a department. Repeat it for several.
    buyers
        Only those who have bought one of these before (existing), only those who have not (new), or both.
    k
        How many customers to mail: by default a tenth of all. The control group comes on top.
    """
    from basketry.shop.shop import load

    (mail := mail or Mail()).check()
    mail.send(load(dir).audience(product, k, category=category, buyers=buyers, **vars(terms or Terms())))
