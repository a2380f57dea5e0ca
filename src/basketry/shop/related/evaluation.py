"""`basketry.evaluate(task="cart")`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from basketry.compute.settings import RunSettings
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.evaluate.carts import CartEvaluation, cart_tests, run_cart_trial
from basketry.evaluate.settings import EvaluationSettings
from basketry.ranker.settings import RankerSettings
from basketry.shop.parts import settings_for
from basketry.shop.related.model import Affinity


def evaluate_carts(
    read: Callable[[], Dataset], models: Mapping[Any, Any], test: EvaluationSettings, settings: Mapping[str, Any]
) -> CartEvaluation:
    """A model is "ranker", or a function from a dataset to a `Completer`."""
    if unused := settings_for(RankerSettings, settings):
        changed = [name for name, value in unused.items() if value != getattr(RankerSettings(), name)] or list(unused)
        raise BasketryError(f"--{changed[0].replace('_', '-')} has no effect on --task cart: leave it out.")
    run, fits = settings_for(RunSettings, settings), {}
    for label, model in models.items():
        if model != "ranker" and (not callable(model) or hasattr(model, "fit")):
            raise BasketryError(f"{label!r} cannot complete carts: choose ranker, or pass a fitting function.")
        fits[str(label)] = model if callable(model) else lambda data: Affinity(**run).fit(data).complete
    tests, notes = cart_tests(read(), test, run["seed"])
    return run_cart_trial(tests, fits, test.k, notes, run["threads"])
