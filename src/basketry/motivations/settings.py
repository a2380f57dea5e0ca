"""The motivation model's settings. The command line builds its flags and help from them."""

from dataclasses import dataclass
from math import isfinite
from typing import Literal

from basketry.errors import BasketryError, require_choice, require_number, require_whole

Variant = Literal["FULL", "NO_VAR", "LDA_X"]

MAX_MOTIVATIONS = 500


@dataclass(kw_only=True)
class MotivationSettings:
    """What to fit. A setting left at `None` is chosen to suit the size of the shop.

    Parameters
    ----------
    n_motivations
        How many motivations to find (M). By default 30, or fewer in a small shop. "auto" chooses by held-out
        likelihood, which takes a fit for each number tried.
    variant
        FULL lets each trip carry over into the next, NO_VAR does not, and LDA_X pools each customer's trips.
    diagnose
        Also compare the variants and refit from other seeds, for the report. This takes about eight more fits.
    min_baskets
        A product in fewer baskets is pooled with the rare products of its category, or set aside.
    count_quantities
        Count each unit as a purchase. By default a product counts once in a basket.
    use_anonymous
        Learn from baskets without a customer too. By default only where they hold most of the purchases.
    product_prior
        The Dirichlet prior on each motivation's products, in purchases of each. The published one is 1/J.
    sweeps
        Sweeps of the Gibbs sampler that finds the start.
    max_iterations
        Stop after this many iterations, converged or not.
    tolerance
        Converged means that the bound gains less than this, per purchase and iteration.
    """

    n_motivations: int | Literal["auto"] | None = None
    variant: Variant = "FULL"
    diagnose: bool = False
    min_baskets: int | None = None
    count_quantities: bool = False
    use_anonymous: bool = False
    product_prior: float = 0.3
    sweeps: int = 300
    max_iterations: int = 500
    tolerance: float = 2e-4

    def __post_init__(self) -> None:
        if self.n_motivations not in (None, "auto"):
            require_whole("the number of motivations", self.n_motivations, 1, MAX_MOTIVATIONS)
        if self.min_baskets is not None:
            require_whole("min_baskets", self.min_baskets, 1)
        require_whole("sweeps", self.sweeps, 1)
        require_whole("max_iterations", self.max_iterations, 1)
        require_choice("variant", self.variant, Variant)
        require_number("product_prior", self.product_prior, 1e-9, 1e3)
        if not (isfinite(self.tolerance) and self.tolerance >= 0):
            raise BasketryError(f"tolerance is {self.tolerance}: give a number of 0 or more.")
