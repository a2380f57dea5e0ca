"""What a fitted ranker holds, and how it turns rows of signals into chances."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from basketry.data.dataset import Dataset
from basketry.ranker.leaning import leaned
from basketry.ranker.learner import Learner, calibrated
from basketry.ranker.network import Network
from basketry.reorder.names import GROUP_OF, NAMES, SIGNAL
from basketry.reorder.signals import Rows
from basketry.storage.bundle import Bundle

if TYPE_CHECKING:
    from basketry.ranker.forecasts import Forecasts

COUNTED = ["baskets", "recent_14_baskets", "sales_2_weeks"]
"""The signals of the rule for a small shop."""
UNSOLD = 1e-6


@dataclass(frozen=True, eq=False)
class Inputs:
    """Which signals a ranker reads: some of the walk's, then the forecast's or a proposer's."""

    names: list[str]
    forecasts: Forecasts | None = None
    proposed: list[str] = field(default_factory=list)

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.array([NAMES.index(name) for name in self.names])

    @property
    def groups(self) -> dict[str, str]:
        """Each column's name → its group."""
        further = dict.fromkeys(self.forecasts.NAMES if self.forecasts else (), "motivation")
        return {name: GROUP_OF[name] for name in self.names} | further | dict.fromkeys(self.proposed, "discovery")

    def of(self, rows: Rows, data: Dataset) -> np.ndarray:
        signals = rows.signals.take(self._columns, axis=1)
        if rows.further is not None:
            return np.hstack([signals, rows.further[:, 1:]])
        return np.hstack([signals, self.forecasts.signals(rows, data)]) if self.forecasts else signals

    def rule(self, signals: np.ndarray) -> np.ndarray:
        """Log odds without learning: a proposal's merit; or else the customer's own share of baskets, later ones
        weighing more, drawn toward the shop's share."""
        if self.proposed:
            return signals[:, len(self.names) + self.proposed.index("merit")] / 2 - 5
        baskets, own, shop = np.maximum(signals, 0).T
        trust = baskets / (baskets + 2)
        chance = np.clip(trust * own + (1 - trust) * shop, UNSOLD, 0.99)
        return np.log(chance / (1 - chance))

    def is_blank(self, rows: Rows, signals: np.ndarray) -> np.ndarray:
        """Rows of a kind that no label had: nothing is known of the customer, or of the product."""
        if self.proposed:
            at = len(self.names) + self.proposed.index("n_viewed")
            return rows.signals[:, SIGNAL.baskets] + signals[:, at] + signals[:, at + 1] == 0
        return (rows.signals[:, SIGNAL.baskets] == 0) | (rows.signals[:, SIGNAL.popularity] == 0) & ~rows.is_repeat


@dataclass(frozen=True, eq=False)
class Fit:
    inputs: Inputs
    learner: Learner | None
    leaning: Network | None
    lines: np.ndarray
    """See `basketry.ranker.learner.calibration`."""
    threshold: float
    importance: pl.DataFrame
    trials: pl.DataFrame
    note: str | None

    def scores(self, rows: Rows, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Each row's chance, and that leaned toward small baskets. A blank row gets its share of the shop's baskets."""
        signals, is_repeat = self.inputs.of(rows, data), rows.is_repeat
        if self.learner and self.leaning:
            log_odds, worth = self.learner.log_odds_with(signals, self.leaning)
            chance = calibrated(log_odds, is_repeat, self.lines)
            score = leaned(chance, worth, rows.signals[:, SIGNAL.basket_size])
        else:
            chance = score = calibrated(self.inputs.rule(signals), is_repeat, self.lines)
        is_plain, plain = (
            self.inputs.is_blank(rows, signals),
            np.maximum(rows.market.best_sellers[rows.product], UNSOLD),
        )
        return np.where(is_plain, plain, chance), np.where(is_plain, plain, score)

    def to_bundle(self) -> Bundle:
        models = {"learner": self.learner, "leaning": self.leaning, "forecasts": self.inputs.forecasts}
        bundle = vars(self) | {name: model and model.to_bundle() for name, model in models.items()}
        return bundle | {"inputs": [self.inputs.names, self.inputs.proposed]}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Fit:
        bundle = dict(bundle)
        if forecasts := bundle.pop("forecasts"):
            from basketry.ranker.forecasts import Forecasts

            forecasts = Forecasts.from_bundle(forecasts)
        if bundle["learner"]:
            bundle |= {
                "learner": Learner.from_bundle(bundle["learner"]),
                "leaning": Network.from_bundle(bundle["leaning"]),
            }
        names, proposed = bundle.pop("inputs")
        return cls(Inputs(names, forecasts, proposed), **bundle)
