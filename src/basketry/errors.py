"""The exceptions for a user's mistake, and the checks of settings that raise them."""

from collections.abc import Collection, Iterable
from math import inf
from numbers import Integral, Real
from typing import Any, TypeVar, get_args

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


def require_number(name: str, value: object, low: float, high: float = inf) -> None:
    """Refuse a setting that is not a number from `low` to `high`."""
    if not isinstance(value, Real) or isinstance(value, bool) or not low <= float(value) <= high:
        span = f"of {low:,.10g} or more" if high == inf else f"from {low:,.10g} to {high:,.10g}"
        raise BasketryError(f"{name} is {value!r}: give a number {span}.")


def require_choice(noun: str, value: object, choices: Any) -> None:
    """Refuse a value that is not among the choices: a `Literal`, or a collection of texts."""
    if value not in (choices := get_args(choices) or tuple(choices)):
        raise BasketryError(f"There is no {noun} {value!r}: choose from {', '.join(choices)}.")


def require_known(given: Iterable[str], known: Collection[str]) -> None:
    """Refuse the name of a setting that would be ignored."""
    if unknown := sorted(set(given) - set(known)):
        from difflib import get_close_matches

        close = get_close_matches(unknown[0], known, 1)
        cure = f"use {close[0]}" if close else f"choose from {', '.join(dict.fromkeys(known))}"
        raise BasketryError(f"There is no setting {unknown[0]!r}: {cure}.")
