"""The tables that answer questions about customers: journeys, baskets and forecasts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.history import shard_of_history
from basketry.data.ids import as_ids
from basketry.errors import BasketryError
from basketry.motivations.fitted import Fit
from basketry.motivations.forecast import Forecaster
from basketry.motivations.shoppers import Shoppers

SCORES_AT_ONCE = 4_000_000
Profile = Mapping[str, Any] | None


class Answers:
    def __init__(self, fit: Fit, data: Dataset, threads: int | None) -> None:
        self.data, self.threads, self.names = data, threads, pl.Series("name", fit.names)
        self.forecaster = Forecaster(fit)
        self.shoppers = Shoppers(self.forecaster, fit.design.view(data))

    def journey(self, customer: object, history: Sequence[Any] | None, profile: Profile) -> pl.DataFrame:
        if customer is None and history is None:
            raise BasketryError("A journey is of one customer: give an id, or a history.")
        shard, trips = self.shoppers.trips(*self.shoppers.one(customer, history, profile))
        if not shard.n_baskets:
            raise BasketryError("None of the products in these baskets is modelled: they are unknown, rare or fees.")
        shares, purchases = self.forecaster.read(trips)
        trip = np.arange(shard.n_baskets).repeat(len(self.names))
        when = {
            "trip": trip + 1,
            "basket": shard.baskets["basket"].gather(trip),
            "time": self.data.clock.show(shard.time)[trip],
        }
        return pl.DataFrame(when | self._by_motivation(shares) | {"purchases": purchases.ravel().astype(np.float64)})

    def of_basket(self, products: Sequence[object], customer: object, at: object) -> pl.DataFrame:
        ids = as_ids(products)
        codes = self.data.product_ids.codes(ids)
        if not (self.shoppers.view.item[codes[codes >= 0]] >= 0).any():
            raise BasketryError(f"No product of {', '.join(ids[:5]) or 'the basket'} is modelled: check the ids.")
        earlier, w = self.shoppers.one(customer, None if customer is None or at is None else [], None)
        if at is not None:
            earlier = earlier.with_baskets(earlier.time < self.data.clock.read(at))
        shard = shard_of_history(self.data, [(at, ids)], earlier if earlier.n_baskets else None)
        shares, purchases = self.forecaster.read(self.shoppers.trips(shard, w)[1])
        return pl.DataFrame(self._by_motivation(shares[-1:]) | {"purchases": purchases[-1].astype(np.float64)})

    def forecast(self, customers: object, at: object, history: Sequence[Any] | None, profile: Profile) -> pl.DataFrame:
        ids, shares = self._shares(customers, at, history, profile)
        return pl.DataFrame(
            {"customer": ids.gather(np.arange(len(ids)).repeat(len(self.names)))} | self._by_motivation(shares)
        )

    def forecast_products(
        self, customers: object, at: object, history: Sequence[Any] | None, profile: Profile, k: int
    ) -> pl.DataFrame:
        ids, shares = self._shares(customers, at, history, profile)
        rows, phi = self.forecaster.products
        chunk = max(SCORES_AT_ONCE // len(rows), 1)
        chosen, chances = [np.zeros(0, np.int64)], [np.zeros(0)]
        for low in range(0, len(ids), chunk):
            scores = shares[low : low + chunk].astype(np.float32) @ phi
            positions = top_k(scores.ravel(), np.arange(len(scores) + 1) * len(rows), k)[1]
            chosen.append(rows[positions % len(rows)])
            chances.append(scores.ravel()[positions])
        start = np.arange(len(ids) + 1) * min(k, len(rows))
        customer, products = ragged.owners(start), self.forecaster.design.vocabulary.products
        picked = np.concatenate(chosen)
        return pl.DataFrame(
            {
                "customer": ids.gather(customer),
                "rank": np.arange(len(customer)) - start[customer] + 1,
                "product": products["product"].gather(picked),
                "name": products["name"].gather(picked),
                "probability": np.concatenate(chances),
            }
        )

    def _shares(
        self, customers: object, at: object, history: Sequence[Any] | None, profile: Profile
    ) -> tuple[pl.Series, np.ndarray]:
        ids = None if customers is None else as_ids(customers)
        if history is not None or profile:
            if ids is not None and len(ids) != 1:
                raise BasketryError("A history or a profile is of one customer: name one, or none.")
            shard, w = self.shoppers.one(ids and ids[0], history or [], profile)
            return pl.Series(ids or [None], dtype=pl.String), self.shoppers.forecast_one(shard, w, at)
        spelled = self.data.customer_ids.ids if ids is None else pl.Series(ids, dtype=pl.String)
        codes = np.arange(len(spelled)) if ids is None else self.data.customer_ids.codes(ids)
        visits = self.shoppers.visits(at, len(codes))
        if len(codes) < 100:
            return spelled, self.shoppers.forecast(codes, visits)
        with Pool(self.threads) as pool:
            return spelled, self.shoppers.forecast(codes, visits, pool.map)

    def _by_motivation(self, shares: np.ndarray) -> dict[str, Any]:
        number = np.tile(np.arange(len(self.names)), len(shares))
        return {"motivation": number + 1, "name": self.names.gather(number), "share": shares.ravel().astype(np.float64)}
