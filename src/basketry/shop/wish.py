"""What a caller wants of a shelf, checked."""

from __future__ import annotations

from dataclasses import dataclass

from basketry.compute.settings import RunSettings
from basketry.data.lists import MAX_K, Filters
from basketry.errors import BasketryError, require_choice, require_number, require_whole
from basketry.shop.kinds import AsSet, Shelf, TailBy

USUAL_K = 10


@dataclass(frozen=True)
class Wish:
    """See `Shop.recommend`."""

    shelf: Shelf
    k: int | None
    as_set: AsSet | None
    long_tail: float | None
    tail_by: TailBy
    unsold: int
    filters: Filters
    selling: bool
    threads: int | None

    def __post_init__(self) -> None:
        require_choice("shelf", self.shelf, Shelf)
        require_choice("way to balance the tail", self.tail_by, TailBy)
        require_whole("unsold", self.unsold, 0, MAX_K)
        RunSettings(threads=self.threads)
        if self.k is not None:
            require_whole("k", self.k, 1, MAX_K)
        if self.as_set is not None:
            require_choice("set", self.as_set, AsSet)
            if self.shelf != "buy-again":
                raise BasketryError("A set is of products that the customer has bought: add --shelf buy-again.")
        if self.long_tail is not None:
            require_number("long_tail", self.long_tail, 0, 1)
        if self.long_tail is None and self.tail_by != "share":
            raise BasketryError("--tail-by has no effect without --long-tail: add that, with a number from 0 to 1.")
        if (self.long_tail is not None or self.unsold) and self.shelf != "discover":
            raise BasketryError("--long-tail and --unsold are for products new to the customer: add --shelf discover.")
