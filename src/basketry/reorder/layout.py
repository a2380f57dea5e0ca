"""The scratch tables of the compiled pass, column by column."""

from collections import namedtuple
from typing import Any


def columns(names: str, first: int = 0) -> Any:
    """Column numbers by name, in a form that kernels take as constants."""
    return namedtuple("Columns", names)(*range(first, first + len(names.split())))


WEIGHT = columns("b2 b4 b14 week month months stock small large weekday hour gap typical alike sequel")
"""Each basket has these weights. A product's sum of one, over the customer's sum, is a weighted share of baskets."""
N_WEIGHTS = 16

KEPT = columns(
    "count first last last_day first_day last_gap gap_squares running recent quantity quantities place price "
    "category_then twice pattern lines_then size_then typical_then mates_since longest_gap",
    N_WEIGHTS,
)
"""What is kept of each product that the customer has bought, after its sums of weights."""
WIDTH = 48

AISLE = columns("baskets lines last last_day share products first_day recent")
"""What is kept of each category."""
