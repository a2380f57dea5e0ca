"""What a part may need of the data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from basketry.data.dataset import Dataset


@dataclass(frozen=True)
class Need:
    is_met: Callable[[Dataset], bool]
    lack: str
    """What is wrong with data that does not meet it, and the flag that may help."""


CUSTOMERS = Need(lambda data: data.n_customers > 0, "no purchase has a customer (--column customer=NAME)")
ORDER = Need(lambda data: data.clock.has_order, "the order of baskets is unknown (--column time=NAME)")
DATES = Need(lambda data: data.clock.has_dates, "the data has no dates")
REPEAT_VISITS = Need(lambda data: data.n_baskets > sum(map(len, data.shoppers)), "no customer has two baskets")
COMPANY = Need(
    lambda data: data.n_purchases > sum(map(len, data.shoppers)),
    "no basket or customer has two purchases (--column basket=NAME, --column customer=NAME)",
)
