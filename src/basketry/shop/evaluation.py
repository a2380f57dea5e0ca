"""`basketry.evaluate`: Basketry's own models, or yours, tested beside the baselines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any

from basketry.compute.device import on_device
from basketry.compute.settings import DeviceName, DeviceSettings, RunSettings
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError, require_known
from basketry.evaluate.carts import CartEvaluation
from basketry.evaluate.evaluation import Evaluation
from basketry.evaluate.settings import EvaluationSettings
from basketry.evaluate.splitting import make_splits
from basketry.evaluate.trial import Fit, run_trial
from basketry.ranker.settings import DiscoverySettings, RankerSettings
from basketry.readers.source import READ_OPTIONS, as_dataset, read_options
from basketry.shop.parts import PARTS, names_of, settings_for
from basketry.shop.related.evaluation import evaluate_carts


def _part(name: str, settings: Mapping[str, Any]) -> Fit:
    return lambda data: PARTS[name].new(settings).fit(data)


def _ranker(settings: Mapping[str, Any]) -> Fit:
    """As a shop fills its shelves."""
    from basketry.ranker.discovery import NextBasket

    reorder: Any = _part("reorder", settings)
    discovery: Any = _part("discovery", settings)
    return lambda data: NextBasket(reorder(data), discovery(data))


def _factors(name: str, settings: Mapping[str, Any]) -> Fit:
    kind = resolve_name(f"basketry.discovery.{name.lower()}.model:{name}")
    return kind(depth=settings.get("k", EvaluationSettings.k), **settings_for(RunSettings, settings)).fit


MODELS: dict[str, Callable[[Mapping[str, Any]], Fit]] = {
    "ranker": _ranker,
    "reorder": partial(_part, "reorder"),
    "discovery": partial(_part, "discovery"),
    "bprh": partial(_factors, "BPRH"),
    "ratings": partial(_factors, "Ratings"),
    "neural": partial(_factors, "Neural"),
}
"""Name → a function from all the settings to the model's fitting function."""


def evaluate(
    data: Any,
    models: str | Iterable[str] | Mapping[str, Fit | str] = "ranker",
    *,
    seed: int = 0,
    threads: int | None = None,
    device: DeviceName | None = None,
    **settings: Any,
) -> Evaluation | CartEvaluation:
    """Hide some purchases, fit on the rest, and see who predicts them best: the models, or plain counting.

    Parameters
    ----------
    data
        A dataset, or anything that `basketry.read` takes.
    models
        Names of Basketry's models, or a dict from labels to such names or to your own fitting functions. A fitting
        function takes a dataset and returns a `basketry.data.visits.Scorer`.
    seed, threads
        A seed gives the same result on any number of threads.
    device
        With "cuda", an NVIDIA GPU fits motivations and BPRH, and ranks the products of factor models.
    settings
        The fields of `EvaluationSettings`, such as `split` and `k`; the ranker's; and the options of `basketry.read`.
    """
    require_known(settings, [*names_of(EvaluationSettings, RankerSettings, DiscoverySettings), *READ_OPTIONS])
    run = settings_for(RunSettings, vars(DeviceSettings(seed=seed, threads=threads, device=device)))
    test = EvaluationSettings(**settings_for(EvaluationSettings, settings))
    options = read_options(settings)
    if test.task == "cart":
        return evaluate_carts(partial(_dataset, data, options, test, threads), _labelled(models), test, settings | run)
    beta = RankerSettings(**settings_for(RankerSettings, settings)).beta
    fits = {str(label): _fit(model, settings | run) for label, model in _labelled(models).items()}
    data = _dataset(data, options, test, threads)
    with on_device(device):
        return run_trial(make_splits(data, test, seed), fits, test, beta=beta, **run)


def _labelled(models: Any) -> Mapping[Any, Any]:
    if isinstance(models, Mapping):
        return models
    listed = [models] if isinstance(models, str) or not isinstance(models, Iterable) else list(models)
    labelled = {model if isinstance(model, str) else getattr(model, "__name__", "model"): model for model in listed}
    if len(labelled) < len(listed):
        raise BasketryError("Two of the models have the same name: pass a dict from labels to models.")
    return labelled


def _fit(model: Any, settings: Mapping[str, Any]) -> Fit:
    if callable(model) and hasattr(model, "fit"):
        raise BasketryError("A model that is tested must be fitted anew: pass its fit method, not the model.")
    if callable(model):
        return model
    if not isinstance(model, str) or model not in MODELS:
        raise BasketryError(f"There is no model {model!r}: choose {', '.join(MODELS)}, or pass a fitting function.")
    return MODELS[model](settings)


def _dataset(data: Any, options: dict[str, Any], test: EvaluationSettings, threads: int | None) -> Dataset:
    if test.test_column is not None and not isinstance(data, Dataset):
        kept = options.get("trip_columns") or ()
        options["trip_columns"] = [
            *([kept] if isinstance(kept, str) else kept),
            test.test_column.partition("=")[0].strip(),
        ]
    return as_dataset(data, options, threads=threads)
