"""From a CSV file to a ready dataset, against pandas.read_csv with date parsing and factorize.

    python benchmarks/reading.py [--lines 10000000] [--repeats 3] [--shuffled] [--quoted] [--narrow] [--dates us]

The file has the eight columns of a typical export, ten lines to a basket, 1% returns and 10% anonymous baskets.
Each reader runs in a fresh process, after its imports, and then once more in that process. The best times are
reported, and the CPU time and peak memory of the first reading.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import in_own_process, peak_megabytes, show, timed

DATES = {"iso": "%Y-%m-%d %H:%M:%S", "us": "%-m/%-d/%Y %-H:%M", "german": "%d.%m.%Y"}
PRODUCTS = 50_000


def write_sales(path, n_lines, shuffled, quoted, narrow, dates):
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
        Description=pl.format('LANTERN, WHITE, 12" {}' if quoted else "WHITE METAL LANTERN {}", "Description"),
        InvoiceDate=pl.from_epoch("InvoiceDate").dt.to_string(DATES[dates]),
        Country=pl.lit("United Kingdom"),
    ).drop(["Description", "Country"] if narrow else []).sink_csv(
        path, quote_style="non_numeric" if quoted else "necessary"
    )


def with_pandas(path, dates):
    import pandas as pd

    def read():
        sales = pd.read_csv(path, parse_dates=["InvoiceDate"], date_format=DATES[dates].replace("%-", "%"))
        assert sales["InvoiceDate"].dtype.kind == "M"
        for name in ("InvoiceNo", "CustomerID", "StockCode"):
            sales[name] = pd.factorize(sales[name])[0]

    return twice(read)


def with_basketry(path, _):
    from basketry import read

    return twice(partial(read, path))


def twice(read):
    start = time.process_time()
    return timed(read)[0], time.process_time() - start, peak_megabytes(), timed(read)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lines", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shuffled", action="store_true", help="put the rows in random order, not in time order")
    parser.add_argument("--quoted", action="store_true", help="quote all text, and put commas and quotes in names")
    parser.add_argument("--narrow", action="store_true", help="leave out the description and the country")
    parser.add_argument("--dates", choices=DATES, default="iso", help="us is 12/1/2010 8:26, german is 25.03.2024")
    options = parser.parse_args()
    readers = {"pandas": with_pandas, "basketry": with_basketry}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sales.csv"
        in_own_process(
            write_sales, path, options.lines, options.shuffled, options.quoted, options.narrow, options.dates
        )
        print(f"{options.lines:,} lines, {path.stat().st_size / 2**20:,.0f} MB")
        runs = [
            [in_own_process(reader, path, options.dates) for reader in readers.values()] for _ in range(options.repeats)
        ]
    theirs, ours = ([min(figures) for figures in zip(*own, strict=True)] for own in zip(*runs, strict=True))
    for name, (first, cpu, memory, second) in zip(readers, (theirs, ours), strict=True):
        show(name, f"{first:.2f} s, again {second:.2f} s, CPU {cpu:.2f} s, {memory:,.0f} MB")
    first, cpu, memory, second = (their / our for their, our in zip(theirs, ours, strict=True))
    show("pandas ÷ basketry", f"{first:.2f} times, again {second:.2f}, CPU {cpu:.2f}, memory {memory:.2f}")


if __name__ == "__main__":
    main()
