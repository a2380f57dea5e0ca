"""A made-up grocer whose complements, substitutes, series and segments are known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

FLAVOURS = "Peach", "Cherry", "Lemon", "Plain", "Honey", "Fig"
OTHERS = 120


def grocer(n_customers=500, visits=8):
    """Sales, products and customers.

    Bananas are in most baskets. Salsa brings chips in the north and crackers in the south; yoghurt brings granola and
    other flavours. Each customer has three favourites, and some read a saga in order. Eggnog stops selling in spring.
    """
    random, rows = np.random.default_rng(0), []
    for customer in range(n_customers):
        favourites, days = random.choice(OTHERS, 3), np.sort(random.choice(360, visits, replace=False))
        starts = random.integers(visits) if customer % 3 == 0 else 99
        for visit, day in enumerate(days):
            basket = {f"Thing {one}" for one in [*favourites[random.random(3) < 0.6], random.integers(OTHERS)]}
            basket |= {"Bananas"} if random.random() < 0.6 else set()
            basket |= {f"Saga {visit - starts + 1}"} if 0 <= visit - starts < 3 else set()
            if random.random() < 0.15:
                basket |= (
                    {"Salsa", "Crackers" if customer % 3 == 1 else "Chips"} if random.random() < 0.6 else {"Salsa"}
                )
                basket |= {"Eggnog"} if day < 90 else set()
            if random.random() < 0.2:
                basket |= {f"{one} Yoghurt" for one in random.choice(FLAVOURS, 3)}
                basket |= {"Granola"} if random.random() < 0.35 else set()
            time = datetime(2025, 1, 1, 10) + timedelta(days=int(day))
            rows += [(f"c{customer}", f"{customer}-{visit}", time, name) for name in sorted(basket)]
    sales = pl.DataFrame(rows, ["customer", "basket", "time", "name"], orient="row")
    names = [*sorted(set(sales["name"])), "Mango Yoghurt"]
    ids = dict(zip(names, (f"p{number}" for number in random.permutation(len(names))), strict=True))
    category = [name.split()[-1] if "Yoghurt" in name else name[:7] if "Thing" in name else name[:4] for name in names]
    products = pl.DataFrame({"product": list(ids.values()), "name": names, "category": category})
    regions = ["south" if customer % 3 == 1 else "north" for customer in range(n_customers)]
    customers = pl.DataFrame({"customer": [f"c{one}" for one in range(n_customers)], "region": regions})
    return sales.with_columns(product=pl.col("name").replace(ids)), products, customers
