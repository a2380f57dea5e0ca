"""Each stage's time and peak memory, on the Instacart sample repeated under new ids. Needs Linux.

python benchmarks/scale.py [--lines 3.2 --lines 32] [--only PART] [--threads 2]
"""

import argparse
import mmap
import shutil
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from harness import DATA, in_own_process, show

SAMPLE, SAMPLE_LINES = DATA / "instacart", 4_039_737


def export(folder, millions):
    """The six files, with as many whole and partial copies of the customers as make so many lines."""
    orders, copies = pl.scan_parquet(SAMPLE / "orders.parquet"), millions * 1e6 / SAMPLE_LINES
    numbers = pl.LazyFrame({"copy": range(int(copies) + 1)})
    kept = orders.join(numbers, how="cross").filter(pl.col("copy") + pl.col("user_id") % 100 / 100 < copies)

    def renamed(rows, *names):
        return rows.with_columns(pl.col(names).cast(pl.Int64) + pl.col("copy") * 10**7).drop("copy")

    renamed(kept, "order_id", "user_id").sink_csv(folder / "orders.csv")
    for name in "order_products__prior", "order_products__train":
        lines = pl.scan_parquet(SAMPLE / f"{name}.parquet").join(kept.select("order_id", "copy"), on="order_id")
        renamed(lines, "order_id").sort("order_id", "add_to_cart_order").sink_csv(folder / f"{name}.csv")
    for name in "products", "aisles", "departments":
        shutil.copyfile(SAMPLE / f"{name}.csv", folder / f"{name}.csv")


def gigabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**30


@contextmanager
def stage(name):
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.05):
            peak[0] = max(peak[0], gigabytes())

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    done.set()
    seconds = f"{time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} s of CPU"
    show(f"  {name}", f"{seconds}, at most {peak[0]:.2f} GB, then {gigabytes():.2f}")


def fit(folder, only, threads):
    import basketry as bk
    from basketry.shop.parts import PARTS

    running = []
    for name, part in PARTS.items():
        plain = part.model_class().fit

        def measured(*arguments, name=name, plain=plain, **options):
            if running:  # One part's fit may hold another's.
                return plain(*arguments, **options)
            running.append(name)
            with stage(name):
                model = plain(*arguments, **options)
            running.clear()
            return model

        part.model_class().fit = measured
    with stage("the whole fit"):
        with stage("reading"):
            data = bk.read(folder)
        shop = bk.fit(data, only, threads=threads)
        with stage("the report, and saving"):
            shop.save(folder.parent / "shop")


def recommend(folder, threads):
    from basketry.cli.main import main

    with stage("recommend, for everyone"):
        flags = ["--threads", str(threads)] * bool(threads)
        main(["recommend", str(folder / "shop"), "--out", str(folder / "lists.parquet"), *flags])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=float, action="append", help="in millions")
    parser.add_argument("--only", action="append")
    parser.add_argument("--threads", type=int)
    asked = parser.parse_args()
    for millions in asked.lines or (3.2, 32):
        with tempfile.TemporaryDirectory() as scratch:
            (sales := Path(scratch, "export")).mkdir()
            in_own_process(export, sales, millions)
            print(f"{millions:g} million lines", flush=True)
            in_own_process(fit, sales, asked.only, asked.threads)
            if not asked.only:
                in_own_process(recommend, sales.parent, asked.threads)
