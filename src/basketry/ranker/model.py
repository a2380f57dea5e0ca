"""The ranker's public face."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import polars as pl

from basketry.compute.pool import Pool
from basketry.data.dataset import Dataset, require_dataset
from basketry.data.visits import Scored, Visits
from basketry.ranker.base import Ranking, signals_of
from basketry.ranker.settings import RankerSettings
from basketry.reorder.signals import Choice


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

    def fit(self, data: Dataset) -> Self:
        """Learn afresh from a dataset, as `basketry.read` gives it."""
        require_dataset(data)
        from basketry.ranker.fitting import fit_ranker

        signals = signals_of(data)
        with Pool(self.threads) as pool:
            self._fitted, self._signals = fit_ranker(signals, self, pool, self.seed), signals
        return self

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
