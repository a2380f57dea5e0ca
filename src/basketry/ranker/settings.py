"""The ranker's settings. The command line builds its flags and help from them."""

from dataclasses import dataclass
from typing import Literal, get_args

from basketry.errors import BasketryError

Effort = Literal["quick", "default", "thorough"]


@dataclass(kw_only=True)
class RankerSettings:
    """How to learn what each customer buys next.

    Parameters
    ----------
    effort
        How long the ranker learns: quick is several times as fast as default, and thorough several times as slow.
    beta
        The threshold for a set of products maximises F-beta with this beta. Above 1, recall counts more than precision.
    tune
        Minutes to spend on a search for better settings of the booster. The result then depends on the machine's speed.
    motivation_signal
        Give the ranker the motivation forecast too. It takes a second fit of the motivations, to the earlier sales.
    """

    effort: Effort = "default"
    beta: float = 2.0
    tune: float = 0.0
    motivation_signal: bool = False

    def __post_init__(self) -> None:
        if self.effort not in get_args(Effort):
            raise BasketryError(f"There is no effort {self.effort!r}: choose quick, default or thorough.")
        if not 0.01 <= self.beta <= 100:
            raise BasketryError(f"beta is {self.beta}: give a number from 0.01 to 100.")
        if not 0 <= self.tune <= 10_000:
            raise BasketryError(f"tune is {self.tune}: give a number of minutes from 0 to 10,000.")
