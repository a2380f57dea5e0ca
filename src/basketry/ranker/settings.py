"""The ranker's settings. The command line builds its flags and help from them."""

from dataclasses import dataclass
from typing import Literal, get_args

from basketry.errors import BasketryError

Effort = Literal["quick", "default", "thorough"]
Source = Literal["bprh", "ratings", "neural", "motivations"]


@dataclass(kw_only=True)
class EffortSettings:
    """How hard to try.

    Parameters
    ----------
    effort
        How long the ranker learns: quick is several times as fast as default, and thorough several times as slow.
    """

    effort: Effort = "default"

    def __post_init__(self) -> None:
        if self.effort not in get_args(Effort):
            raise BasketryError(f"There is no effort {self.effort!r}: choose quick, default or thorough.")


@dataclass(kw_only=True)
class DiscoverySettings(EffortSettings):
    """How to find products that are new to a customer.

    Parameters
    ----------
    discover_with
        A further model that puts products forward, and whose score the ranker gets. Repeat it for several.
    """

    discover_with: tuple[Source, ...] = ()

    def __post_init__(self) -> None:
        EffortSettings.__post_init__(self)
        names = [self.discover_with] if isinstance(self.discover_with, str) else self.discover_with
        self.discover_with = tuple(dict.fromkeys(names))
        if unknown := [name for name in names if name not in get_args(Source)]:
            raise BasketryError(
                f"There is no model {unknown[0]!r} to discover with: choose from {', '.join(get_args(Source))}."
            )


@dataclass(kw_only=True)
class RankerSettings(EffortSettings):
    """How to learn what each customer buys next.

    Parameters
    ----------
    beta
        The threshold for a set of products maximises F-beta with this beta. Above 1, recall counts more than precision.
    tune
        Minutes to spend on a search for better settings of the booster. The result then depends on the machine's speed.
    motivation_signal
        Give the ranker the motivation forecast too. It takes a second fit of the motivations, to the earlier sales.
    """

    beta: float = 2.0
    tune: float = 0.0
    motivation_signal: bool = False

    def __post_init__(self) -> None:
        EffortSettings.__post_init__(self)
        if not 0.01 <= self.beta <= 100:
            raise BasketryError(f"beta is {self.beta}: give a number from 0.01 to 100.")
        if not 0 <= self.tune <= 10_000:
            raise BasketryError(f"tune is {self.tune}: give a number of minutes from 0 to 10,000.")
