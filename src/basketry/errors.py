"""The exceptions for a user's mistake."""

from numbers import Integral
from typing import TypeVar

Learnt = TypeVar("Learnt")


class BasketryError(ValueError):
    """A mistake that the user can mend. The message is one sentence with the cause and the cure."""


class UnknownProduct(BasketryError):
    """An id or a name that no product of the shop has."""


def require_fitted(learnt: Learnt | None) -> Learnt:
    if learnt is None:
        raise BasketryError("This model has not been fitted: call fit(data) first.")
    return learnt


def require_whole(name: str, value: object, low: int, high: int | None = None) -> None:
    """Refuse a setting that is not a whole number from `low` to `high`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or int(value) < low or (high is not None and int(value) > high):  # type: ignore[call-overload]
        span = f"of {low:,} or more" if high is None else f"from {low:,} to {high:,}"
        raise BasketryError(f"{name} is {value!r}: give a whole number {span}.")
