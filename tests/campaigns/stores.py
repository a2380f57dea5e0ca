"""A made-up shop whose customers come at their own pace, and sometimes stop, so that the true chances are known."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl

import basketry as bk

START, DAYS, PRODUCTS = date(2025, 1, 1), 200, 60
TODAY = START + timedelta(DAYS)


@dataclass(frozen=True)
class Store:
    pace: np.ndarray
    """The chance of a trip on each day."""
    liking: np.ndarray
    """Customers × products: the chance of buying on a trip."""
    last_day: np.ndarray

    def chance(self, products, days):
        trip = 1 - np.prod(1 - self.liking[:, products], axis=1)
        return (1 - (1 - self.pace * trip) ** days) * (self.last_day >= DAYS)

    def sales(self, first, last, seed):
        random, days = np.random.default_rng(seed), np.arange(first, last)
        customer, day = np.nonzero(
            (random.random((len(self.pace), len(days))) < self.pace[:, None]) & (days <= self.last_day[:, None])
        )
        trip, product = np.nonzero(random.random((len(day), PRODUCTS)) < self.liking[customer])
        rows = pl.DataFrame({"c": customer[trip], "day": days[day[trip]], "p": product})
        return rows.select(
            customer=pl.format("c{}", "c"),
            time=pl.lit(START) + pl.duration(days="day"),
            product=pl.col("p").cast(pl.String).str.zfill(3),
            name=pl.format("Item {}", "p"),
            category=pl.format("Aisle {}", pl.col("p") // 10),
            amount=1.0 + pl.col("p") % 4,
        )


@cache
def store(customers=600):
    random = np.random.default_rng(0)
    taste = random.dirichlet(np.full(6, 0.5), customers).repeat(10, axis=1)
    liking = np.minimum(taste * random.gamma(0.5, 0.8, (customers, PRODUCTS)), 0.9)
    last_day = np.where(random.random(customers) < 0.2, random.integers(30, DAYS - 50, customers), 10_000)
    return Store(random.uniform(0.05, 0.3, customers), liking, last_day)


@cache
def fitted():
    numbers = range(len(store().pace))
    people = {"customer": [f"c{n}" for n in numbers], "Name": [f"Name {n}" for n in numbers]}
    people |= {"email": [f"c{n}@example.com" for n in numbers], "phone": [f"020 7946 {n:04d}" for n in numbers]}
    return bk.fit(store().sales(0, DAYS, 1), only="campaigns", customers=pl.DataFrame(people))


def numbers(ids):
    return ids.str.slice(1).cast(pl.Int64).to_numpy()
