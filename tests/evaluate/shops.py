"""Small shops for the tests of splits and models, and ways to look at answers by id."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import basketry as bk
from basketry.data import ragged
from basketry.data.visits import Scored

START = datetime(2025, 1, 1)


def shop_of(*baskets):
    """Each basket is (customer, day, products), with one letter for each product. Their ids are b0, b1 and so on."""
    rows = [
        (customer, f"b{number}", START + timedelta(days=day), product)
        for number, (customer, day, products) in enumerate(baskets)
        for product in products
    ]
    return pl.DataFrame(rows, ["customer", "basket", "time", "product"], orient="row")


def habits(customers=60, products=40, trips=8, seed=0):
    """Half a year of customers who each favour a few products. Every twentieth basket is anonymous."""
    random, rows = np.random.default_rng(seed), []
    for customer in range(customers):
        taste = random.dirichlet(np.full(products, 6 / products)) + 0.05 / products
        for trip, hour in enumerate(np.sort(random.choice(180 * 24, random.integers(1, 2 * trips), replace=False))):
            who, time = None if random.random() < 0.05 else f"c{customer}", START + timedelta(hours=int(hour))
            for product in random.choice(products, random.integers(1, 8), replace=False, p=taste / taste.sum()):
                line = f"p{product}", f"k{product % 7}", int(random.integers(1, 4)), 1 + product % 5 + random.random()
                rows.append((who, f"b{customer}-{trip}", time, *line))
    columns = ["customer", "basket", "time", "product", "category", "quantity", "price"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)


def in_order_only(sales):
    """The same sales, with each customer's trips numbered in place of dated."""
    numbered = sales.drop_nulls("customer").with_columns(order_number=pl.col("time").rank("dense").over("customer"))
    return bk.read(numbered.drop("time"))


def by_id(data, start, product, values):
    """For each run, product id → value. A product that the data does not know is "?"."""
    ids = [*data.products["product"], *["?"] * (int(product.max(initial=0)) + 1)]
    runs = [{} for _ in start[1:]]
    for run, code, value in zip(ragged.owners(start), product, values, strict=True):
        runs[run][ids[code]] = value
    return runs


def answers(data, scored):
    return by_id(data, scored.start, scored.product, scored.score.tolist())


def truths(split):
    """(customer, the ids of their test basket, run together) for each visit."""
    runs = by_id(split.known, split.truth.start, split.truth.product, split.truth.product)
    return sorted((customer, "".join(sorted(run))) for customer, run in zip(split.customers, runs, strict=True))


def baskets_of(data):
    return set(data.to_frame()["basket"])


def scorer_of(lists, threshold=None):
    """A scorer that gives each customer id these product id → score."""

    def score(data, visits):
        runs = [lists.get(customer, {}) for customer in data.customer_ids.spellings(visits.customer)]
        product = data.product_ids.codes([one for run in runs for one in run])
        scores = np.array([one for run in runs for one in run.values()], dtype=np.float32)
        return Scored(ragged.starts_of(np.array(list(map(len, runs)))), product, scores, np.zeros(len(scores), bool))

    if threshold is not None:
        score.threshold = threshold
    return score
