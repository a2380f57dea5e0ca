"""The settings of itemsets and rules. The command line builds its flags and help from them."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from basketry.compute.settings import RunSettings
from basketry.errors import BasketryError, require_choice, require_whole

Level = Literal["product", "category", "department"]


@dataclass(kw_only=True)
class ItemsetSettings(RunSettings):
    """Which itemsets to find.

    Parameters
    ----------
    min_support
        The least share of baskets that hold all the items: 0.01 is 1%.
    max_length
        The most items in an itemset, or on both sides of a rule together. By default, no limit.
    level
        What an item is. A basket holds a category if it holds any product of it.
    segment
        Count only the baskets of these customers: the name or number of a shop's segment, or COLUMN=VALUE.
    only_merchandise
        Leave out postage, bags, fuel and the like, and the baskets that hold nothing else.
    seed
        It has no effect, since nothing here is random.
    """

    min_support: float = 0.01
    max_length: int | None = None
    level: Level = "product"
    segment: str | None = None
    only_merchandise: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_share("support", self.min_support, zero=False)
        if self.max_length is not None:
            require_whole("the longest itemset", self.max_length, 1)
        require_choice("level", self.level, Level)


@dataclass(kw_only=True)
class RuleSettings(ItemsetSettings):
    """Which rules to find.

    Parameters
    ----------
    min_confidence
        Of the baskets with a rule's antecedent, the least share that hold its consequent too.
    max_consequents
        The most items in a rule's consequent.
    """

    min_confidence: float = 0.5
    max_consequents: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_share("confidence", self.min_confidence, zero=True)
        require_whole("the longest consequent", self.max_consequents, 1)


def _require_share(name: str, value: float, zero: bool) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not (0 < value <= 1 or (zero and value == 0)):
        span = "from 0 to 1" if zero else "above 0 and up to 1"
        raise BasketryError(f"The least {name} is {value!r}: give a share {span}, such as 0.05 for 5%.")
