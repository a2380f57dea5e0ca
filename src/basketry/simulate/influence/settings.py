"""The settings of the influence simulator. The command line builds its flags and help from them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from basketry.errors import BasketryError, require_choice, require_number, require_whole

Distribution = Literal["uniform", "zipf"]
VALUES = 3
MAX_FEATURES, MAX_CELLS = 1_000, 50_000_000


@dataclass
class InfluenceSettings:
    """Users and items that influence each other.

    Parameters
    ----------
    n_users
        How many users there are.
    user_features
        How many discrete features a user has, each with three values. In Python, also a list of numbers of values.
    n_items
        How many items there are.
    item_features
        How many continuous features an item has.
    bias
        The strength of influence: a chance is multiplied by 1 - bias + bias x similarity, or by 0 if that is negative.
    users_distribution
        How often users buy without influence: all alike, or the nth in proportion to 1/n.
    items_distribution
        The same for how often items are bought.
    tout
        Whether the next buyer tends to resemble the last one.
    gap
        The mean days between a user's purchases of something new.
    staples
        The share of items that are bought again and again, like nappies.
    rhythm
        The mean days between a staple's purchases.
    lifetime
        The mean days for which a user keeps buying a staple.
    series
        The share of items that are volumes of a series, which are bought in order.
    volumes
        How many volumes a series has.
    follow
        The chance that a user's next new purchase after a volume is simply the next volume.
    seed
        Fixes every random choice.
    """

    n_users: int = 1_000
    user_features: int | Sequence[int] = 6
    n_items: int = 500
    item_features: int = 10
    bias: float = 2.0
    users_distribution: Distribution = "zipf"
    items_distribution: Distribution = "zipf"
    _: KW_ONLY
    tout: bool = True
    gap: float = 7.0
    staples: float = 0.0
    rhythm: float = 14.0
    lifetime: float = 180.0
    series: float = 0.0
    volumes: int = 4
    follow: float = 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        require_whole("the number of users", self.n_users, 1, 10_000_000)
        require_whole("the number of items", self.n_items, 1, 5_000_000)
        require_whole("the number of item features", self.item_features, 0, MAX_FEATURES)
        if not isinstance(self.user_features, list | tuple):
            require_whole("the number of user features", self.user_features, 0, MAX_FEATURES)
        for count in self.user_values:
            require_whole("a user feature's number of values", count, 1, 1_000_000)
        if max(self.n_users * len(self.user_values), self.n_items * self.item_features) > MAX_CELLS:
            raise BasketryError(f"That is past the limit of {MAX_CELLS:,} feature values: ask for fewer features.")
        for name in (self.users_distribution, self.items_distribution):
            require_choice("distribution", name, Distribution)
        if self.tout not in (True, False):
            raise BasketryError(f"tout is {self.tout!r}: give True or False.")
        require_whole("volumes", self.volumes, 2, 10_000)
        require_whole("seed", self.seed, 0)
        spans = {"bias": (0, 1_000_000)} | dict.fromkeys(("gap", "rhythm", "lifetime"), (0.01, 36_500))
        for field, (low, high) in (spans | dict.fromkeys(("staples", "series", "follow"), (0, 1))).items():
            require_number(field, getattr(self, field), low, high)
        if self.staples + self.series > 1:
            raise BasketryError("No item is both a staple and in a series: give shares that add up to 1 at most.")

    @property
    def user_values(self) -> list[int]:
        """How many values each user feature has."""
        return list(self.user_features) if isinstance(self.user_features, Sequence) else [VALUES] * self.user_features
