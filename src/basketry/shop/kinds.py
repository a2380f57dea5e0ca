"""The kinds of answer that a shop gives. The command line reads them without loading any model."""

from typing import Literal

Shelf = Literal["next-basket", "buy-again", "discover"]
TailBy = Literal["share", "binary", "smooth"]
AsSet = Literal["threshold", "best"]
RelatedBy = Literal["cart", "lift", "llr", "next", "similar"]
