"""The ranker's public face."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from basketry.compute.pool import Pool
from basketry.data.dataset import Dataset
from basketry.data.visits import Scored, Visits
from basketry.ranker.base import Ranking
from basketry.ranker.fitted import Fit
from basketry.ranker.settings import RankerSettings
from basketry.reorder.signals import Choice, Signals


@dataclass(kw_only=True)
class Ranker(RankerSettings, Ranking):
    """The chance that each product is in a customer's next basket.

    It learns from customers' latest baskets, each with the signals that stood before it. The candidates are all that
    the customer has bought, and best sellers that they have not. Call it with a dataset and visits to score them.

    The settings are those of `RankerSettings` and `RunSettings`.
    """

    def __post_init__(self) -> None:
        RankerSettings.__post_init__(self)
        Ranking.__post_init__(self)

    def _learn(self, signals: Signals, pool: Pool) -> Fit:
        from basketry.ranker.fitting import fit_ranker

        return fit_ranker(signals, self, pool, self.seed)

    def __call__(self, data: Dataset, visits: Visits) -> Scored:
        return self.score(data, visits, Choice())

    @property
    def threshold(self) -> float:
        """The chance from which offering a product again gave the best F-beta, on customers held out of training."""
        return self._fit.threshold

    @property
    def trials(self) -> pl.DataFrame:
        """The settings that `tune` tried, with their loss on held-out customers, best first."""
        return self._fit.trials
