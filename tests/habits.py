"""A made-up shop whose customers have habits, so that the true chance of each purchase is known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

START = datetime(2025, 1, 1)
PRODUCTS = 90


def habit_sales(customers=300, trips=14, seed=0):
    """Each customer has eight favourites. Products 0 to 29 are never bought twice running; the others are at random.

    Returns the sales, and each customer's true chances for one more trip.
    """
    random, rows, truth = np.random.default_rng(seed), [], {}
    for customer in range(customers):
        liking = np.full(PRODUCTS, 0.01)
        liking[random.choice(PRODUCTS, 8, replace=False)] = random.uniform(0.2, 0.9, 8)
        time, chance = START + timedelta(hours=int(random.integers(8, 20))), liking
        for trip in range(trips):
            time += timedelta(days=int(random.integers(3, 11)))
            bought = random.random(PRODUCTS) < chance
            for j in np.flatnonzero(bought):
                rows.append((f"c{customer}", f"{customer}-{trip}", time, f"{j:03d}", f"Aisle {j % 6}", 1 + j % 2, 2.5))
            chance = np.where(bought & (np.arange(PRODUCTS) < 30), 0, liking) if bought.any() else chance
        truth[f"c{customer}"] = chance
    columns = ["customer", "basket", "time", "product", "category", "quantity", "price"]
    return pl.DataFrame(rows, columns, orient="row"), truth
