"""What a fitted ranker holds, and how it turns rows of signals into chances."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from basketry.data.dataset import Dataset
from basketry.ranker.learner import Learner, calibrated
from basketry.reorder.names import NAMES, SIGNAL
from basketry.reorder.signals import Rows
from basketry.storage.bundle import Bundle

if TYPE_CHECKING:
    from basketry.ranker.forecasts import Forecasts

COUNTED = ["baskets", "recent_14_baskets", "sales_2_weeks"]
"""The signals of `decayed_frequency`."""
UNSOLD = 1e-6


@dataclass(frozen=True, eq=False)
class Inputs:
    """Which signals a ranker reads."""

    names: list[str]
    forecasts: Forecasts | None = None

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.array([NAMES.index(name) for name in self.names])

    def of(self, rows: Rows, data: Dataset) -> np.ndarray:
        signals = rows.signals.take(self._columns, axis=1)
        return np.hstack([signals, self.forecasts.signals(rows, data)]) if self.forecasts else signals


@dataclass(frozen=True, eq=False)
class Fit:
    inputs: Inputs
    learner: Learner | None
    lines: np.ndarray
    """See `basketry.ranker.learner.calibration`."""
    threshold: float
    importance: pl.DataFrame
    trials: pl.DataFrame
    note: str | None

    def chances(self, rows: Rows, data: Dataset) -> np.ndarray:
        """No label had a customer without baskets or a product without sales, so for those it counts instead."""
        signals = self.inputs.of(rows, data)
        log_odds = self.learner.log_odds(signals) if self.learner else decayed_frequency(signals)
        is_repeat, sales = rows.is_repeat, rows.market.best_sellers[rows.product]
        is_plain = (rows.signals[:, SIGNAL.baskets] == 0) | ((sales == 0) & ~is_repeat)
        return np.where(is_plain, np.maximum(sales, UNSOLD), calibrated(log_odds, is_repeat, self.lines))

    def to_bundle(self) -> Bundle:
        forecasts = self.inputs.forecasts
        bundle = {name: value for name, value in vars(self).items() if name not in ("inputs", "learner")}
        learner = self.learner and self.learner.to_bundle()
        return bundle | {
            "names": self.inputs.names,
            "learner": learner,
            "forecasts": forecasts and forecasts.to_bundle(),
        }

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Fit:
        bundle = dict(bundle)
        if forecasts := bundle.pop("forecasts"):
            from basketry.ranker.forecasts import Forecasts

            forecasts = Forecasts.from_bundle(forecasts)
        inputs, learner = Inputs(bundle.pop("names"), forecasts), bundle.pop("learner")
        return cls(inputs, learner and Learner.from_bundle(learner), **bundle)


def decayed_frequency(signals: np.ndarray) -> np.ndarray:
    """The log odds of a customer's own share of baskets, later ones weighing more, drawn toward the shop's share."""
    baskets, own, shop = np.maximum(signals, 0).T
    trust = baskets / (baskets + 2)
    chance = np.clip(trust * own + (1 - trust) * shop, UNSOLD, 0.99)
    return np.log(chance / (1 - chance))
