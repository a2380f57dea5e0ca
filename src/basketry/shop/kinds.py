"""The kinds of answer that a shop gives. The command line reads them without loading any model."""

from typing import Any, Literal, get_args

from basketry.errors import BasketryError

Shelf = Literal["next-basket", "buy-again", "discover"]
TailBy = Literal["share", "binary", "smooth"]
AsSet = Literal["threshold", "best"]
RelatedBy = Literal["cart", "lift", "llr", "next", "similar"]


def require_kind(noun: str, value: object, kinds: Any) -> None:
    if value not in get_args(kinds):
        raise BasketryError(f"There is no {noun} {value!r}: choose from {', '.join(get_args(kinds))}.")
