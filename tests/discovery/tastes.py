"""A shop whose customers each keep to one of four aisles."""

import numpy as np
import polars as pl

import basketry as bk

AISLES, SHELF = ("tea", "dog", "baby", "paint"), 50


def aisle_of(product):
    return int(product[1:]) // SHELF


def sales(n_customers=240, n_bought=12, n_viewed=0, seed=0):
    """Customer c keeps to aisle c % 4. Purchases are a day apart."""
    random, rows = np.random.default_rng(seed), []
    for customer in range(n_customers):
        for turn, item in enumerate(random.choice(SHELF, n_bought + n_viewed, replace=False)):
            aisle, event = customer % 4, "buy" if turn < n_bought else "view"
            product, day = f"p{aisle * SHELF + item:03d}", f"2025-01-{turn % 28 + 1:02d}"
            rows.append((f"c{customer}", day, product, f"{AISLES[aisle]} no{item}", AISLES[aisle], event))
    return pl.DataFrame(rows, ["customer", "time", "product", "name", "category", "event"], orient="row")


def shop(**options):
    return bk.read(sales(**options))


def share_in_own_aisle(lists):
    return np.mean([aisle_of(p) == int(c[1:]) % 4 for c, p in lists.select("customer", "product").iter_rows()])
