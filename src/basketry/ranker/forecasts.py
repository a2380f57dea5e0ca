"""The motivation forecast as a signal, from a model that has seen none of the ranker's labels."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.shard import Shard
from basketry.errors import BasketryError
from basketry.motivations.design import View
from basketry.motivations.fitted import Fit
from basketry.motivations.fitting import fit_motivations
from basketry.motivations.forecast import Forecaster, Visits
from basketry.motivations.settings import MotivationSettings
from basketry.ranker.examples import Masks, depths_of
from basketry.reorder.names import ABSENT
from basketry.reorder.signals import Rows
from basketry.storage.bundle import Bundle

LATE_SHARE, LATE_BASKETS = 0.4, 2
"""Labels come from this latest share of baskets or, without a calendar, from each customer's last few."""
LONGEST = 30
"""The forecast reads this many of a customer's latest baskets."""


class Forecasts:
    NAMES = ("forecast", "forecast_lift")

    def __init__(self, fit: Fit) -> None:
        self.fit, self.forecaster = fit, Forecaster(fit)
        self._view: View | None = None

    @classmethod
    def before_labels(cls, data: Dataset, threads: int, seed: int) -> tuple[Forecasts, Masks]:
        """Motivations of the earlier baskets, and marks on the later ones."""
        if data.clock.has_dates:
            cut = np.quantile(np.concatenate([shard.time for shard in data.shards]), 1 - LATE_SHARE)
            late = {shard: shard.time >= cut for shard in data.shards}
        else:
            late = {shard: (depth := depths_of(shard)) * (depth <= LATE_BASKETS) > 0 for shard in data.shards}
        early = data.select(lambda shard: shard.with_baskets(~late[shard]))
        if not early.n_baskets:
            raise BasketryError("The sales span too little time for a motivation signal: leave that setting out.")
        with Pool(threads) as pool:
            return cls(fit_motivations(early, MotivationSettings(), pool, seed)), list(late.values())

    @cached_property
    def _products(self) -> tuple[pl.Series, np.ndarray, np.ndarray]:
        """The modelled products' ids, each one's chance in each motivation, and its chance in an average trip."""
        rows, phi = self.forecaster.products
        shares = self.fit.counts.sum(axis=0) / self.fit.counts.sum()
        return self.fit.design.vocabulary.products["product"].gather(rows), phi.T.copy(), shares @ phi

    def signals(self, rows: Rows, data: Dataset) -> np.ndarray:
        """For each row, the chance that one purchase of the visit is of the product, and that over the usual one."""
        ids, phi, usual = self._products
        if (view := self._view) is None or view.data is not data:
            view = self._view = self.fit.design.view(data)
        place = np.full(len(data.products) + 1, -1)
        place[data.product_ids.codes(ids)] = np.arange(len(ids))
        place, shares = place[rows.product], self._shares(rows, view)[ragged.owners(rows.start)]
        chance = np.einsum("ij,ij->i", shares, phi[place])
        signals = np.column_stack([chance, chance / usual[place]]).astype(np.float32)
        signals[(place < 0) | np.isnan(chance)] = ABSENT
        return signals

    def _shares(self, rows: Rows, view: View) -> np.ndarray:
        """Each visit's known baskets become a customer of their own, so that the forecast filters and never smooths."""
        queries, shard = rows.queries, rows.queries.shard
        shares = np.full((len(queries.end), self.forecaster.m), np.nan, dtype=np.float32)
        modelled = ragged.starts_of(view.item[shard.product] >= 0)[shard.basket_start]
        first = np.maximum(queries.first, queries.end - LONGEST)
        for exact in True, False:
            if len(some := np.flatnonzero((modelled[queries.end] > modelled[first]) & (queries.exact == exact))):
                start = ragged.starts_of((queries.end - first)[some])
                baskets = np.repeat(first[some] - start[:-1], np.diff(start)) + np.arange(start[-1])
                basket_start, lines = ragged.take(shard.basket_start, baskets)
                customer = shard.customer[np.searchsorted(shard.customer_start, first[some], side="right") - 1]
                columns = (column[lines] for column in shard.line_columns.values())
                own = Shard(customer, start, shard.time[baskets], shard.baskets[baskets], basket_start, *columns)
                kept, trips = view.of(own)
                last = kept.time[kept.customer_start[1:] - 1]
                shares[some] = self.forecaster.after(trips, last, Visits(queries.time[some], exact))
        return shares

    def to_bundle(self) -> Bundle:
        return self.fit.to_bundle()

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Forecasts:
        return cls(Fit.from_bundle(bundle))
