"""The simulators' settings. The command line builds its flags and help from them."""

from dataclasses import dataclass

from basketry.errors import BasketryError, require_whole

MAX_LINES = 200_000_000


@dataclass(kw_only=True)
class StoreSettings:
    """The size of a simulated store.

    Parameters
    ----------
    n_customers
        How many customers shop there.
    n_products
        How many products it sells.
    n_motivations
        How many true motivations there are.
    trips
        The mean number of trips that a customer makes.
    basket_size
        The mean number of purchases in a trip.
    days
        How many days the sales cover, from 2024-01-01.
    seed
        Fixes every random choice.
    """

    n_customers: int = 2_000
    n_products: int = 2_000
    n_motivations: int = 10
    trips: float = 15
    basket_size: float = 8
    days: int = 366
    seed: int = 0

    def __post_init__(self) -> None:
        require_whole("the number of customers", self.n_customers, 1)
        require_whole("the number of motivations", self.n_motivations, 1, 500)
        require_whole("the number of products", self.n_products, self.n_motivations, 5_000_000)
        require_whole("days", self.days, 1, 36_500)
        require_whole("seed", self.seed, 0)
        if not (1 <= self.trips <= 50_000 and 1 <= self.basket_size <= 10_000):
            raise BasketryError("Give from 1 to 50,000 trips, and a basket size from 1 to 10,000.")
        if self.n_customers * self.trips * max(self.basket_size, self.n_motivations / 10) > MAX_LINES:
            raise BasketryError(
                f"That store is past the limit of {MAX_LINES:,} lines: ask for fewer customers or trips."
            )
