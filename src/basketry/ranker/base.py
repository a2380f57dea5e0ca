"""What the ranker's two uses share: a fit, the signals that it reads, and scoring visits."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import asdict, dataclass, replace
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.settings import RunSettings
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.visits import Scored, Visits
from basketry.errors import require_fitted
from basketry.ranker.fitted import Fit
from basketry.reorder.signals import Choice, Rows, Signals
from basketry.storage.bundle import Bundle

_in_use: WeakValueDictionary[int, Signals] = WeakValueDictionary()


def signals_of(data: Dataset) -> Signals:
    """The parts of a shop share one, so that its sales are counted and held once."""
    return _in_use.setdefault(id(data), Signals(data))


@dataclass(kw_only=True)
class Ranking(RunSettings):
    def __post_init__(self) -> None:
        RunSettings.__post_init__(self)
        self._fitted: Fit | None = None
        self._signals: Signals | None = None
        self._open: Callable[[], Signals]

    def update(self, data: Dataset) -> Self:
        """A new model with the same weights, which reads these sales. This one stays as it is.

        The products' codes extend those of the fit. The customers' need not, since one may have been forgotten.
        """
        model, inputs, signals = copy(self), self._fit.inputs, signals_of(data)
        with Pool(self.threads) as pool:
            signals.ledgers(pool)
        # A forecast keeps its view of the dataset that it last read, so each model has its own.
        model._fitted = replace(self._fit, inputs=replace(inputs, forecasts=copy(inputs.forecasts)))
        model._signals = signals
        vars(model).pop("_open", None)
        return model

    @property
    def _fit(self) -> Fit:
        return require_fitted(self._fitted)

    @property
    def signals(self) -> Signals:
        """Those of the data that it was fitted to."""
        if self._signals is None and self._fit:
            self._signals = self._open()
        assert self._signals
        return self._signals

    @property
    def learnt(self) -> bool:
        """False where the shop was too small to learn from, so that it ranks by a fixed rule."""
        return self._fit.learner is not None

    @property
    def note(self) -> str | None:
        """What a user should know about this fit."""
        return self._fit.note

    def importance(self) -> pl.DataFrame:
        """Each signal's share of the loss that shuffling signals adds, on customers held out of training."""
        return self._fit.importance

    def scores(self, rows: Rows, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's chance, and its score for a list of the whole next basket."""
        return self._fit.scores(rows, data)

    def score(self, data: Dataset, visits: Visits, choice: Choice) -> Scored:
        """Score some candidates for visits. The dataset has the id maps of the fit, and may hold later sales."""
        signals = self.signals if data is self.signals.data else Signals(data)

        def score(rows: Rows) -> tuple[np.ndarray, ...]:
            chance, leaned = self.scores(rows, data)
            return rows.queries.number, np.diff(rows.start), rows.product.copy(), leaned, rows.is_repeat, chance

        with Pool(self.threads) as pool:
            parts = signals.each(pool, signals.locate(visits), choice, score) or [score(signals.no_rows(choice))]
        number, sizes, *columns = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        scored = Scored(ragged.starts_of(sizes), *columns)
        return scored.select(*ragged.take(scored.start, np.argsort(number)))

    def to_bundle(self) -> Bundle:
        settings = asdict(self) | {"threads": None}
        return {"settings": settings, "fit": self._fit.to_bundle(), "market": self.signals.present.products}

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Self:
        model = cls(**bundle["settings"])
        model._fitted = Fit.from_bundle(bundle["fit"])
        model._open = lambda: Signals(part("data"), bundle["market"])
        return model
