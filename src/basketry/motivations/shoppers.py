"""Whose trips a question is about: customers of a dataset, or a history that the caller passes in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.history import shard_of_history
from basketry.data.ids import UNKNOWN, spell
from basketry.data.shard import Shard
from basketry.errors import BasketryError
from basketry.motivations.covariates import raw_column
from basketry.motivations.design import View
from basketry.motivations.forecast import Forecaster, Visits
from basketry.motivations.trips import Trips


class Shoppers:
    """Answers for the customers of one dataset, and for histories written in its product ids."""

    def __init__(self, forecaster: Forecaster, view: View) -> None:
        self.forecaster, self.view, self.data = forecaster, view, view.data

    def one(
        self, customer: object, history: Sequence[Any] | None, profile: Mapping[str, Any] | None
    ) -> tuple[Shard, np.ndarray]:
        """The baskets of a customer, a history, or the one followed by the other, and the row of w."""
        code = UNKNOWN if customer is None else self.data.customer_ids.codes([customer])[0]
        own = next(self.data.of_customers(np.array([code])), None)
        if customer is not None and own is None and history is None:
            raise BasketryError(
                f"The customer {spell(customer)!r} has no purchases here: check the id, or pass a history."
            )
        shard = own if history is None and own else shard_of_history(self.data, history or [], own)
        return shard, self._profile(profile) if profile or code == UNKNOWN else self.view.w[[code]]

    def trips(self, shard: Shard, w: np.ndarray) -> tuple[Shard, Trips]:
        kept, trips = self.view.of(shard)
        return kept, replace(trips, w=w[: trips.n_customers])

    def forecast_one(self, shard: Shard, w: np.ndarray, at: object) -> np.ndarray:
        """1 × M: the shares of the next trip after these baskets."""
        visits = self.visits(at, 1)
        if visits.exact:
            shard = shard.with_baskets(shard.time < visits.time[0])
        kept, trips = self.trips(shard, w)
        return (
            self.forecaster.after(trips, kept.time[-1:], visits) if kept.n_baskets else self.forecaster.first(w, visits)
        )

    def visits(self, at: object, n: int) -> Visits:
        time = self.data.span[1] // DAY * DAY if at is None else self.data.clock.read(at)
        return Visits(np.full(n, time), exact=at is not None)

    def forecast(self, codes: np.ndarray, visits: Visits, each: Any = map) -> np.ndarray:
        """Customers × M, each from the trips before their visit. `each` maps a function over the shards."""
        wanted, first = np.unique(codes, return_index=True)
        times = np.zeros(len(self.data.customers), dtype=np.int64)
        times[wanted[wanted >= 0]] = visits.time[first[wanted >= 0]]

        def of_shard(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
            if visits.exact:
                shard = shard.with_baskets(shard.time < times[shard.customer][ragged.owners(shard.customer_start)])
            kept, trips = self.view.of(shard)
            if not kept.n_baskets:
                return kept.customer, np.zeros((0, self.forecaster.m))
            own = Visits(times[kept.customer], visits.exact)
            return kept.customer, self.forecaster.after(trips, kept.time[kept.customer_start[1:] - 1], own)

        shares = np.full((len(wanted), self.forecaster.m), np.nan)
        for customers, rows in each(of_shard, list(self.data.of_customers(wanted))):
            shares[np.searchsorted(wanted, customers)] = rows
        if len(new := np.flatnonzero(np.isnan(shares[:, 0]))):
            w = self.view.w[wanted[new]] * (wanted[new, None] >= 0)
            shares[new] = self.forecaster.first(w, Visits(visits.time[first[new]], visits.exact))
        return shares[np.searchsorted(wanted, codes)]

    def _profile(self, profile: Mapping[str, Any] | None) -> np.ndarray:
        encoding = self.forecaster.design.customer_encoding
        kinds = {one.name: pl.Float64 if one.limits else pl.String for one in encoding.covariates}
        if not isinstance(profile, Mapping | None):
            raise BasketryError(f"profile is a {type(profile).__name__}: give a dict of customer covariates.")
        columns = {}
        for name, value in (profile or {}).items():
            if name not in kinds:
                raise BasketryError(f"{name!r} is not among the customer covariates: use {', '.join(kinds) or 'none'}.")
            column = pl.Series(name, [value]).cast(kinds[name], strict=False)
            if value is not None and column.null_count():
                raise BasketryError(f"{name} is {value!r}: give a number.")
            columns[name] = raw_column(column)
        return encoding.encode(columns, 1)
