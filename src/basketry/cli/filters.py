"""The flags of every command that lists products."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter


@Parameter(name="*", group="Filters")
@dataclass(frozen=True, kw_only=True)
class Filtering:
    category: list[str] | None = None
    """List only this category or department. Repeat it for several."""
    exclude: list[str] | None = None
    """Never list the product with this id. Repeat it for several."""
    in_stock: Annotated[bool, Parameter(negative="--any-stock", show_default=False)] = True
    """List only products in stock, as by default; --any-stock lists the others too."""


@Parameter(name="*", group="Filters")
@dataclass(frozen=True, kw_only=True)
class Selling(Filtering):
    include_stopped: bool = False
    """Also list products that have stopped selling."""
