"""Each stage's time and peak memory, on the Instacart sample repeated under new ids. Needs Linux.

python benchmarks/scale.py [--lines 3.2 --lines 32] [--only PART] [--threads 2] [--journey]
python benchmarks/scale.py --lines 32 --workers 1 --workers 2    # a folder of Parquet files, on a cluster
"""

import argparse
import mmap
import resource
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


def long_export(folder, millions):
    """The same purchases as one table, in a Parquet file for each copy; the products stand beside the folder."""
    import basketry as bk

    data, copies = bk.read(SAMPLE), millions * 1e6 / SAMPLE_LINES
    data.products.select("product", "name", "category", "department").write_parquet(folder.parent / "products.parquet")
    ids = pl.col("customer", "basket", "product").cast(pl.Int64)
    rows = data.to_frame().select(ids, day=pl.col("time") / 86_400)
    for copy in range(int(copies) + 1):
        kept = rows.filter(copy + pl.col("customer") % 100 / 100 < copies)
        kept.with_columns(pl.col("customer", "basket") + copy * 10**7).write_parquet(folder / f"part-{copy}.parquet")


def gigabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**30


@contextmanager
def stage(name):
    peak, done = [gigabytes()], threading.Event()

    def watch():
        while not done.wait(0.05):
            peak[0] = max(peak[0], gigabytes())

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    done.set()
    seconds = f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU"
    show(f"  {name}", f"{seconds}, at most {peak[0]:.2f} GB, then {gigabytes():.2f}")


def measure_parts():
    """Make a stage of each part's fit."""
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


def fit(folder, only, threads, cluster=None):
    import basketry as bk

    measure_parts()
    with stage("the whole fit"):
        with stage("reading"):
            if folder.name == "journey":
                from basketry.readers.sample import complete_journey

                data = complete_journey()
            else:
                data = bk.read(folder, products=cluster and folder.parent / "products.parquet", cluster=cluster)
                assert data.n_purchases
        shop = bk.fit(data, only, threads=threads)
        with stage("the report, and saving"):
            shop.save(folder.parent / "shop")


def recommend(folder, threads, cluster=None):
    from basketry.cli.main import main

    with stage("recommend, for everyone"):
        flags = ["--threads", str(threads)] * bool(threads) + ["--cluster", cluster] * bool(cluster)
        main(["recommend", str(folder / "shop"), "--out", str(folder / "lists.parquet"), *flags])


def measure(sales, asked, cluster=None):
    in_own_process(fit, sales, asked.only, asked.threads, cluster)
    if not asked.only or "reorder" in asked.only:
        in_own_process(recommend, sales.parent, asked.threads, cluster)


def on_cluster(sales, asked, workers):
    """The stages' CPU time and memory are the client's. Parts that one worker fits count in the whole fit alone."""
    from distributed import LocalCluster

    print(f" on {workers} workers of one thread", flush=True)
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "10GiB", "silence_logs": "ERROR"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, env={"POLARS_MAX_THREADS": "1"}, **options) as cluster,
        cluster.get_client() as client,
    ):
        measure(sales, asked, cluster.scheduler_address)
        for used in client.run(resource.getrusage, resource.RUSAGE_SELF).values():
            show("  a worker", f"{used.ru_utime + used.ru_stime:.0f} s of CPU, at most {used.ru_maxrss / 2**20:.2f} GB")
        show("  the scheduler", f"{time.process_time():.0f} s of CPU so far, {gigabytes():.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=float, action="append", help="in millions")
    parser.add_argument("--only", action="append")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--workers", type=int, action="append")
    parser.add_argument("--journey", action="store_true", help="Complete Journey in place of Instacart")
    asked = parser.parse_args()
    for millions in [None] if asked.journey else asked.lines or (3.2, 32):
        with tempfile.TemporaryDirectory() as scratch:
            (sales := Path(scratch, "export" if millions else "journey")).mkdir()
            if millions:
                in_own_process(long_export if asked.workers else export, sales, millions)
                print(f"{millions:g} million lines", flush=True)
            for workers in asked.workers or ():
                on_cluster(sales, asked, workers)
            if not asked.workers:
                measure(sales, asked)
