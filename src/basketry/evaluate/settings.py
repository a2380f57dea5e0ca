"""How to test. The command line builds its flags and help from these settings."""

from dataclasses import dataclass
from typing import Literal

from basketry.errors import BasketryError, require_choice, require_whole

Task = Literal["next-basket", "buy-again", "discover", "cart"]
SplitKind = Literal["time", "last", "folds", "given", "held-out"]

TAKEN_BY: dict[str, tuple[SplitKind, ...]] = {
    "test_column": ("given",),
    "test_baskets": ("given",),
    "cut": ("time",),
    "folds": ("folds",),
    "learn_before": ("last", "given"),
}
"""A setting → the splits that use it. Without `split`, the first setting given chooses the first of its splits."""


@dataclass(kw_only=True)
class EvaluationSettings:
    """How to test.

    Parameters
    ----------
    task
        What the verdict is about: the whole next basket, the products bought before, or those new to the customer.
        With cart, the test is to name a product that was taken out of a basket.
    k
        How many products a list holds.
    split
        Which purchases to hide. By default time where there are dates, last where there is only an order, and
        otherwise held-out.
    cut
        The date from which all sales are hidden. By default, about the last tenth of the baskets is.
    folds
        How many tests to run and pool; 5 by default.
    test_column
        NAME or NAME=VALUE: test the baskets for which this column holds the value, by default "test".
    test_baskets
        A table whose column "basket" holds the ids of the baskets to test.
    learn_before
        With the last or given baskets: learn only from sales before this date, and test only from it on.
    min_trips
        Test only customers with this many baskets, the test basket included; 2 by default, and 1 takes in new ones.
    max_tests
        Test at most this many baskets, picked at random.
    """

    task: Task = "next-basket"
    k: int = 10
    split: SplitKind | None = None
    cut: str | None = None
    folds: int | None = None
    test_column: str | None = None
    test_baskets: str | None = None
    learn_before: str | None = None
    min_trips: int | None = None
    max_tests: int = 50_000

    def __post_init__(self) -> None:
        require_choice("task", self.task, Task)
        if self.split is not None:
            require_choice("split", self.split, SplitKind)
        require_whole("k", self.k, 1, 1_000)
        require_whole("the most tests", self.max_tests, 1)
        if self.folds is not None:
            require_whole("folds", self.folds, 2, 20)
        if self.min_trips is not None:
            require_whole("the fewest trips", self.min_trips, 1)

        for name, splits in TAKEN_BY.items():
            if getattr(self, name) is not None:
                self.split = self.split or splits[0]
                if self.split not in splits:
                    flag = "--" + name.replace("_", "-")
                    raise BasketryError(f"{flag} has no effect on --split {self.split}: use one or the other.")
        if self.split == "given" and (self.test_column is None) == (self.test_baskets is None):
            raise BasketryError("A given split needs its tests named once: give --test-column or --test-baskets.")
        if self.min_trips is not None and self.split in ("given", "held-out"):
            raise BasketryError(f"--min-trips has no effect on --split {self.split}: use one or the other.")
