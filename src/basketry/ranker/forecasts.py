"""The motivation forecast as a signal, from a model that has seen none of the ranker's labels."""

from __future__ import annotations

import numpy as np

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
from basketry.reorder.names import ABSENT
from basketry.reorder.signals import Queries, Rows
from basketry.storage.bundle import Bundle

LONGEST = 30
"""The forecast reads this many of a customer's latest baskets."""


class Forecasts:
    NAMES = ("forecast", "forecast_lift")

    def __init__(self, fit: Fit) -> None:
        self.fit, self.forecaster = fit, Forecaster(fit)
        self._usual = fit.counts.sum(axis=0) / fit.counts.sum()
        self._view: tuple[View, np.ndarray] | None = None

    @classmethod
    def of(cls, data: Dataset, threads: int, seed: int) -> Forecasts:
        if not data.n_baskets or not data.clock.has_order:
            raise BasketryError("A motivation forecast needs earlier and later baskets: leave that setting out.")
        with Pool(threads) as pool:
            return cls(fit_motivations(data, MotivationSettings(), pool, seed))

    def _seen(self, data: Dataset) -> tuple[View, np.ndarray]:
        if self._view is None or self._view[0].data is not data:
            rows, phi = self.forecaster.products
            codes = data.product_ids.codes(self.fit.design.vocabulary.products["product"].gather(rows))
            chances = np.zeros((len(data.products) + 1, len(phi)), np.float32)
            chances[codes] = phi.T
            self._view = self.fit.design.view(data), chances[:-1]
        return self._view

    def products(self, data: Dataset) -> np.ndarray:
        """Each product's chance in each motivation."""
        return self._seen(data)[1]

    def signals(self, rows: Rows, data: Dataset) -> np.ndarray:
        """For each row, the chance that one purchase of the visit is of the product, and that over the usual one."""
        phi, shares = self.products(data)[rows.product], self.vectors(rows.queries, data)[ragged.owners(rows.start)]
        chance, usual = np.einsum("ij,ij->i", shares, phi), np.einsum("ij,j->i", phi, self._usual)
        signals = np.column_stack([chance, chance / np.maximum(usual, 1e-30)]).astype(np.float32)
        signals[~(chance > 0)] = ABSENT
        return signals

    def vectors(self, queries: Queries, data: Dataset) -> np.ndarray:
        """Each visit's shares, or NaN. Its known baskets become a customer of their own, so nothing is smoothed."""
        shard, view = queries.shard, self._seen(data)[0]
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
