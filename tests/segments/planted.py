"""A made-up store whose segments are known."""

from datetime import datetime

import numpy as np
import polars as pl


def planted(k, n=600, seed=0, categories=40):
    """Sales, and each customer's true segment. Volumes differ a hundredfold, and have nothing to do with taste.

    Segment s favours the categories s and s + k, and is the smaller the higher s is.
    """
    random = np.random.default_rng(seed)
    categories = max(categories, 2 * k)
    tastes = 0.5 * random.dirichlet(np.full(categories, 3.0)) + 0.25 * (
        np.eye(k, categories) + np.eye(k, categories, k)
    )
    sizes = np.linspace(2, 1, k)
    truth, lines = random.choice(k, n, p=sizes / sizes.sum()), 8 + random.lognormal(3.3, 0.9, n).astype(int)
    counts = random.multinomial(lines, [random.dirichlet(60 * tastes[one]) for one in truth])
    customer, category = np.divmod(np.arange(counts.size).repeat(counts.ravel()), categories)
    day = random.integers(lines[customer] // 6 + 1) * 360 // (lines[customer] // 6 + 1)
    sales = pl.DataFrame({"c": customer, "day": day, "k": category, "p": random.integers(8, size=len(day))}).select(
        customer=pl.format("c{}", pl.col("c").cast(pl.String).str.zfill(5)),
        basket=pl.format("{}-{}", "c", "day"),
        time=datetime(2025, 1, 1) + pl.duration(days="day"),
        product=pl.format("p{}-{}", "k", "p"),
        category=pl.format("Aisle {}", "k"),
    )
    return sales, truth
