"""The ranker's settings. The command line builds its flags and help from them."""

from dataclasses import dataclass
from typing import Literal

from basketry.errors import require_choice, require_number

Effort = Literal["quick", "default", "thorough"]
LABELS = {"quick": 200_000, "default": 900_000, "thorough": 3_000_000}
"""About how many purchases the ranker learns from."""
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
        require_choice("effort", self.effort, Effort)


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
        for name in names:
            require_choice("model to discover with called", name, Source)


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
        require_number("beta", self.beta, 0.01, 100)
        require_number("tune", self.tune, 0, 10_000)
