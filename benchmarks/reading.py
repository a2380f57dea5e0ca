"""From a CSV file to a ready dataset, against pandas.read_csv with date parsing and factorize.

    python benchmarks/reading.py [--lines 10000000] [--repeats 3] [--shuffled]

The file has the eight columns of a typical export, ten lines to a basket, 1% returns and 10% anonymous baskets.
Each reading runs in a process of its own, after its imports; the best time and the peak memory are reported.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

PRODUCTS = 50_000


def write_sales(path, n_lines, shuffled):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    n_baskets = n_lines // 10
    basket = np.sort(rng.integers(n_baskets, size=n_lines))
    product = (PRODUCTS * rng.random(n_lines) ** 3).astype(int)
    customer = np.where(rng.random(n_baskets) < 0.1, -1, rng.integers(max(n_lines // 100, 1), size=n_baskets))
    moment = np.sort(rng.integers(1_600_000_000, 1_660_000_000, n_baskets))
    sales = pl.DataFrame(
        {
            "InvoiceNo": basket + 500_000,
            "StockCode": product,
            "Description": product,
            "Quantity": rng.integers(1, 6, n_lines),
            "InvoiceDate": moment[basket],
            "UnitPrice": np.round(0.1 + 20 * rng.random(PRODUCTS), 2)[product],
            "CustomerID": pl.Series(customer[basket]).replace(-1, None),
        }
    )
    returns = sales.sample(fraction=0.01, seed=0).with_columns(
        pl.col("InvoiceNo") + n_baskets, -pl.col("Quantity"), pl.col("InvoiceDate") + 86_400
    )
    sales = pl.concat([sales, returns]).sort("InvoiceDate", maintain_order=True).head(n_lines)
    if shuffled:
        sales = sales.sample(fraction=1, shuffle=True, seed=0)
    sales.lazy().with_columns(
        StockCode=pl.format("P{}", "StockCode"),
        Description=pl.format("WHITE METAL LANTERN {}", "Description"),
        InvoiceDate=pl.from_epoch("InvoiceDate").dt.to_string("%Y-%m-%d %H:%M:%S"),
        Country=pl.lit("United Kingdom"),
    ).sink_csv(path)


def with_pandas(path):
    import pandas as pd

    start = time.perf_counter()
    sales = pd.read_csv(path, parse_dates=["InvoiceDate"])
    for name in ("InvoiceNo", "CustomerID", "StockCode"):
        sales[name] = pd.factorize(sales[name])[0]
    return time.perf_counter() - start, peak_megabytes()


def with_basketry(path):
    from basketry import read

    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start, peak_megabytes()


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lines", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shuffled", action="store_true", help="put the rows in random order, not in time order")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sales.csv"
        alone(write_sales, path, options.lines, options.shuffled)
        print(f"{options.lines:,} lines, {path.stat().st_size / 2**20:,.0f} MB")
        runs = [(alone(with_pandas, path), alone(with_basketry, path)) for _ in range(options.repeats)]
    (slow, large), (fast, small) = (min(results) for results in zip(*runs, strict=True))
    print(f"pandas    {slow:6.2f} s {large:7,.0f} MB")
    print(f"basketry  {fast:6.2f} s {small:7,.0f} MB")
    print(f"{slow / fast:.2f} times as fast, in {small / large:.2f} of the memory")


if __name__ == "__main__":
    main()
