"""A store drawn from the motivation model: an ordinary export, and the truth behind it."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

from basketry.data import ragged
from basketry.data.clock import DAY, HOUR, Clock
from basketry.motivations.covariates import Encoding, time_columns
from basketry.motivations.effects import labelled
from basketry.simulate.store.settings import StoreSettings
from basketry.simulate.store.truth import Process, true_effects
from basketry.storage.files import expanded, new_folder

FIRST_DAY = 19_723
"""2024-01-01."""
EFFECT_SIZE = 0.25
BORROWED = 0.1
"""The share of a motivation's purchases that goes to products at home in another."""
CATEGORIES_PER_MOTIVATION = 4
NOISE = "trip_noise", "customer_noise"
"""Covariates that have no effect."""


@dataclass(frozen=True, eq=False)
class Store:
    """A simulated store. `promotion` and `trip_noise` in `sales` are trip covariates."""

    sales: pl.DataFrame
    products: pl.DataFrame
    customers: pl.DataFrame
    truth: dict[str, pl.DataFrame]
    """The tables products (φ), customers (κ), effects, coefficients (β and γ), and pairs (ρ and κ's correlation)."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Write sales.csv, products.csv, customers.csv and truth/*.parquet into a new or empty folder."""
        with new_folder(expanded(folder)) as draft:
            for name in "sales", "products", "customers":
                getattr(self, name).write_csv(draft / f"{name}.csv")
            (draft / "truth").mkdir()
            for name, table in self.truth.items():
                table.write_parquet(draft / "truth" / f"{name}.parquet")


def simulate_store(**settings: Any) -> Store:
    """Draw customers, dated trips and purchases from the FULL model. The settings are those of `StoreSettings`."""
    size = StoreSettings(**settings)
    random, m = np.random.default_rng(size.seed), size.n_motivations
    customers = _customers(size.n_customers, random)
    customer_start, time = _visits(size, random)
    customer = ragged.owners(customer_start)
    promoted, noise = random.random(len(time)) < 0.3, random.normal(size=len(time)).round(3)
    of_trip = time_columns(time, customer_start, Clock.CALENDAR)
    of_trip |= {"promotion": np.array(["no", "yes"], object)[promoted.astype(int)], NOISE[0]: noise}
    of_customer = {column.name: column.to_numpy() for column in customers.drop("customer")}
    encodings = Encoding.learn([of_trip]), Encoding.learn([of_customer])
    x, w = encodings[0].encode(of_trip, len(time)), encodings[1].encode(of_customer, len(customers))

    loadings = random.normal(0, 0.35, (m, 2))
    covariance = loadings @ loadings.T + 0.35 * np.eye(m)
    kappa = random.multivariate_normal(random.normal(0, 0.2, m), covariance, len(customers), method="cholesky")
    rho = np.diag(random.uniform(0.1, 0.3, m)) + 0.25 * np.roll(np.eye(m), 1, axis=0) * (np.arange(m) % 3 == 0)
    beta, gamma = (_coefficients(encoding, m, random) for encoding in encodings)
    alpha = random.standard_normal((len(time), m), dtype=np.float32) * random.uniform(0.7, 1.1, m).astype(np.float32)
    alpha += (kappa + w @ gamma.T).astype(np.float32)[customer] + x @ beta.T.astype(np.float32)
    process = Process(customer_start, rho, beta, gamma, x, w)
    process.carry_over(alpha)

    home = np.arange(size.n_products) * m // size.n_products
    phi = _product_probabilities(home, m, random)
    shape = max(size.basket_size - 1, 1e-9)
    trip, product, quantity = _purchases(
        1 + random.negative_binomial(2, 2 / (2 + shape), len(time)), alpha, phi, random
    )
    products = _products(home, random)
    visits = pl.DataFrame(
        {
            "customer": customers["customer"].gather(customer),
            "basket": np.arange(1, len(time) + 1),
            "time": pl.from_epoch(pl.Series(time)).cast(pl.String).str.head(19),
            "promotion": pl.Series(["no", "yes"]).gather(promoted.astype(np.uint32)),
            NOISE[0]: noise,
        }
    )
    sales = pl.concat([visits[trip], products.select("product", "price")[product]], how="horizontal")
    sales = sales.with_columns(quantity=quantity).select(
        *visits.columns[:3], "product", "quantity", "price", *visits.columns[3:]
    )

    features, centred = labelled(*encodings, m), np.hstack([beta, gamma])
    centring = np.eye(m) - 1 / m if m > 1 else np.eye(1)
    tastes = centring @ covariance @ centring
    pairs = np.indices((m, m)).reshape(2, -1) + 1
    truth = {
        "products": _long(products["product"], phi, "probability").filter(pl.col("probability") > 0),
        "customers": _long(customers["customer"], kappa, "taste"),
        "effects": features.with_columns(effect=true_effects(process, alpha, *encodings).ravel()),
        "coefficients": features.drop("contrast").with_columns(coefficient=(centring @ centred).T.ravel()),
        "pairs": pl.DataFrame({"motivation": pairs[0], "other": pairs[1], "carry_over": rho.T.ravel()}).with_columns(
            correlation=(tastes / np.sqrt(np.outer(tastes.diagonal(), tastes.diagonal()))).ravel()
        ),
    }
    return Store(sales, products.drop("price"), customers, truth)


def _ids(name: str, n: int) -> pl.Series:
    return (name[0] + pl.int_range(1, n + 1, eager=True).cast(pl.String).str.zfill(len(str(n)))).rename(name)


def _customers(n: int, random: np.random.Generator) -> pl.DataFrame:
    columns = {"age": random.normal(45, 12, n).clip(18, 90).round(), NOISE[1]: random.normal(size=n).round(3)}
    household = pl.Series("household", ["single", "couple", "family"]).gather(random.integers(3, size=n))
    return pl.DataFrame(_ids("customer", n)).with_columns(household, **columns)


def _visits(size: StoreSettings, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Where each customer's trips start, and their times: some come far more often than others, from 8:00 to 21:00."""
    start = ragged.starts_of(1 + random.poisson(random.gamma(3, (size.trips - 1) / 3, size.n_customers)))
    time = random.integers(size.days, size=start[-1]) * DAY + random.integers(8 * HOUR, 21 * HOUR, start[-1])
    return start, FIRST_DAY * DAY + np.sort(ragged.owners(start).astype(np.int64) * size.days * DAY + time) % (
        size.days * DAY
    )


def _coefficients(encoding: Encoding, m: int, random: np.random.Generator) -> np.ndarray:
    """M × features. Months follow a yearly wave, and noise gets zero."""
    blocks = [np.zeros((m, 0))]
    for covariate in encoding.covariates:
        block = random.normal(0, EFFECT_SIZE, (m, len(covariate.means)))
        if covariate.name == "month":
            wave = np.cos(2 * np.pi * (np.array(covariate.levels) / 12 - random.random((m, 1))))
            block = 2 * EFFECT_SIZE * random.random((m, 1)) * wave
        blocks.append(block * (covariate.name not in NOISE))
    return np.hstack(blocks)


def _product_probabilities(home: np.ndarray, m: int, random: np.random.Generator) -> np.ndarray:
    """Products × M. Each product is at home in one motivation, and one in five sells in a second too."""
    own, other = np.zeros((2, len(home), m))
    own[np.arange(len(home)), home] = random.gamma(1.5, size=len(home))
    shared = np.flatnonzero(random.random(len(home)) < 0.2)
    other[shared, random.integers(m, size=len(shared))] = random.gamma(1.5, size=len(shared))
    phi = (1 - BORROWED) * own / own.sum(axis=0) + BORROWED * other / np.maximum(other.sum(axis=0), 1e-300)
    return phi / phi.sum(axis=0)


def _purchases(
    sizes: np.ndarray, alpha: np.ndarray, phi: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Each line's trip, product and quantity. A product drawn twice in a trip is one line of two units."""
    by_motivation = random.multinomial(sizes, softmax(alpha.astype(np.float64), axis=1)).T
    keys = []
    for counts, column in zip(by_motivation, phi.T, strict=True):
        products = random.permutation(np.arange(len(phi)).repeat(random.multinomial(counts.sum(), column)))
        keys.append(np.arange(len(sizes)).repeat(counts) * len(phi) + products)
    key = np.sort(np.concatenate(keys))
    first = np.flatnonzero(np.diff(key, prepend=-1))
    return *np.divmod(key[first], len(phi)), np.diff(first, append=len(key))


def _products(home: np.ndarray, random: np.random.Generator) -> pl.DataFrame:
    """Departments follow the motivations only in part: three products in ten stand in another one."""
    department = np.where(random.random(len(home)) < 0.3, random.permutation(home), home)
    category = department * CATEGORIES_PER_MOTIVATION + random.integers(CATEGORIES_PER_MOTIVATION, size=len(home))
    return pl.DataFrame(_ids("product", len(home))).with_columns(
        name=pl.format("Product {}", pl.int_range(1, pl.len() + 1)),
        category=pl.format("Category {}", pl.Series(category + 1)),
        department=pl.format("Department {}", pl.Series(department + 1)),
        price=(0.3 + random.lognormal(1, 0.6, len(home))).round(2),
    )


def _long(ids: pl.Series, values: np.ndarray, name: str) -> pl.DataFrame:
    row, motivation = np.indices(values.shape).reshape(2, -1)
    return pl.DataFrame({ids.name: ids.gather(row), "motivation": motivation + 1, name: values.ravel()})
