"""Time and peak memory on awkward shapes, each an ordinary small shop with one thing out of proportion. Needs Linux.

python benchmarks/shapes.py [--shape NAME] [--scale 0.1] [--only PART] [--effort quick] [--threads 2]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import in_own_process
from scale import measure_parts, stage

CUSTOMERS, BASKETS, PRODUCTS = 400, 3_000, 2_000
START, YEAR = 1_735_689_600, 365 * 86_400


def lines(random, customer, size, product, first_basket=0):
    """Baskets of these customers and sizes, at any time of one year. `product` draws one for each line's customer."""
    basket = np.repeat(np.arange(len(customer)), size)
    time = START + random.integers(YEAR, size=len(customer))
    columns = {"customer": customer[basket], "basket": first_basket + basket, "time": time[basket]}
    return pl.DataFrame({**columns, "product": product(customer[basket])})


def habits(random, products=PRODUCTS):
    """Each customer leans to a stretch of the catalogue of their own."""
    return lambda who: (who % 50 * 40 + (products ** random.random(len(who))).astype(int) - 1) % products


def ordinary(random, scale):
    return lines(random, random.integers(CUSTOMERS, size=BASKETS), 1 + random.poisson(6, BASKETS), habits(random)), 0


def catalogue(random, scale):
    """A million products, of which 2,000 sell."""
    return ordinary(random, scale)[0], int(1e6 * scale)


def sold(random, scale):
    """A million products, nearly all of which sell, in two million lines."""
    n, baskets = int(1e6 * scale), int(250_000 * scale)

    def product(who):
        return np.where(random.random(len(who)) < 0.5, habits(random)(who), random.permutation(len(who)) // 2 % n)

    return lines(random, random.integers(baskets // 10, size=baskets), 1 + random.poisson(9, baskets), product), n


def trips(random, scale):
    """A customer with 50,000 trips."""
    n = int(50_000 * scale)
    theirs = lines(random, np.zeros(n, int), 1 + random.poisson(6, n), habits(random), BASKETS)
    return pl.concat([ordinary(random, scale)[0], theirs]), 0


def basket(random, scale):
    """A basket of 10,000 lines."""
    n = int(10_000 * scale)
    huge = lines(random, np.zeros(1, int), [n], lambda who: np.arange(n), BASKETS)
    late = huge.with_columns(time=pl.lit(START + YEAR * 9 // 10, pl.Int64))
    return pl.concat([ordinary(random, scale)[0], late]), n


SHAPES = {shape.__name__: shape for shape in (ordinary, catalogue, sold, trips, basket)}


def export(folder, shape, scale):
    random = np.random.default_rng(0)
    sales, n = SHAPES[shape](random, scale)
    sales.with_columns(pl.from_epoch(pl.col("time").cast(pl.Int64), "s")).write_parquet(folder / "sales.parquet")
    n, letters = max(n, PRODUCTS), np.array(list("abcdefghiklmnoprstuvw"))
    words = pl.Series(["".join(word) for word in random.choice(letters, (50_000, 7))])
    name = pl.DataFrame({str(i): words[(len(words) ** random.random(n)).astype(int) - 1] for i in range(4)})
    name.select(
        product=pl.int_range(n),
        name=pl.concat_str(pl.all(), separator=" "),
        category=pl.format("Aisle {}", pl.int_range(n) // 40 % 500),
    ).write_parquet(folder / "products.parquet")


def fit(folder, only, threads, effort="default"):
    import basketry as bk

    measure_parts()
    with stage("the whole fit"):
        with stage("reading"):
            data = bk.read(folder / "sales.parquet", products=folder / "products.parquet")
        shop = bk.fit(data, only, threads=threads, effort=effort)
        with stage("the report, and saving"):
            shop.save(folder / "shop")


def ask(folder, threads):
    import basketry as bk

    shop = bk.load(folder / "shop")
    cart = shop.data.to_frame().filter(pl.len().over("basket") == pl.len().over("basket").max())["product"].to_list()
    questions = {
        "recommend, for the odd customer": lambda: shop.recommend("0"),
        "recommend, for everyone": lambda: shop.recommend(threads=threads),
        "discover, for everyone": lambda: shop.recommend(shelf="discover", threads=threads),
        "related, in five ways": lambda: [shop.related("0", by) for by in ("cart", "lift", "llr", "next", "similar")],
        "related, to up to 2,000 of the largest basket": lambda: shop.related(cart[:2_000], customer="0"),
        "rules": lambda: bk.rules(shop.data, threads=threads),
        "search": lambda: shop.search(shop.data.products["name"][0][:-1], customer="0"),
    }
    for name, question in questions.items():
        with stage(name):
            question()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--scale", type=float, default=1.0, help="of what is out of proportion")
    parser.add_argument("--only", action="append")
    parser.add_argument("--effort", default="default")
    parser.add_argument("--threads", type=int)
    asked = parser.parse_args()
    for shape in asked.shape or SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            in_own_process(export, Path(scratch), shape, asked.scale)
            print(f"{shape}: {SHAPES[shape].__doc__ or 'For comparison.'}", flush=True)
            in_own_process(fit, Path(scratch), asked.only, asked.threads, asked.effort)
            if not asked.only:
                in_own_process(ask, Path(scratch), asked.threads)
