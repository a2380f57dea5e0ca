"""The model's view of one shard: customers, their trips, the items bought, and covariates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from basketry.data import ragged


@dataclass(frozen=True, eq=False)
class Trips:
    """Customers with runs of trips in time order, and trips with runs of purchases. No run is empty."""

    customer_start: np.ndarray
    """int64: where each customer's trips start."""
    trip_start: np.ndarray
    """int64: where each trip's purchases start."""
    item: np.ndarray
    """int32 for each purchase: y, a position in the model's vocabulary."""
    weight: np.ndarray
    """float32 for each purchase: how many times it counts."""
    x: np.ndarray
    """Trips × trip covariates."""
    w: np.ndarray
    """Customers × customer covariates."""

    @property
    def n_customers(self) -> int:
        return len(self.customer_start) - 1

    @property
    def n_trips(self) -> int:
        return len(self.trip_start) - 1

    def of_customers(self, customers: np.ndarray) -> Trips:
        """The customers at these positions, in this order."""
        customer_start, trips = ragged.take(self.customer_start, customers)
        trip_start, purchases = ragged.take(self.trip_start, trips)
        item, weight = self.item[purchases], self.weight[purchases]
        return Trips(customer_start, trip_start, item, weight, self.x[trips], self.w[customers])

    def with_purchases(self, kept: np.ndarray) -> Trips:
        """The marked purchases, without the trips and customers that this leaves empty."""
        trip_start, trips = ragged.keep(self.trip_start, kept)
        customer_start, customers = ragged.keep(self.customer_start, trips)
        return Trips(customer_start, trip_start, self.item[kept], self.weight[kept], self.x[trips], self.w[customers])

    def pooled(self) -> Trips:
        """Each customer's trips as one, without trip covariates: what LDA_X sees."""
        no_x = np.zeros((self.n_customers, 0), dtype=np.float32)
        starts = np.arange(self.n_customers + 1), self.trip_start[self.customer_start]
        return Trips(*starts, self.item, self.weight, no_x, self.w)

    def unlinked(self) -> Trips:
        """Each trip as a customer of its own, without covariates: what plain LDA sees."""
        nothing = np.zeros((self.n_trips, 0), dtype=np.float32)
        return Trips(np.arange(self.n_trips + 1), self.trip_start, self.item, self.weight, nothing, nothing)

    def item_totals(self, n_items: int) -> np.ndarray:
        """Purchases of each item."""
        return np.bincount(self.item, self.weight, minlength=n_items)
