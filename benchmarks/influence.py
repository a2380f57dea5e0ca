"""The influence simulator: how well counting recovers the true similarities, and the time of a million purchases."""

import time

import polars as pl
from harness import in_own_process, peak_megabytes, show

import basketry as bk

SEEDS = 10
EXAMPLE = {"n_users": 100, "user_features": 10, "n_items": 50, "item_features": 10, "bias": 10, "tout": False}
UNIFORM = {"users_distribution": "uniform", "items_distribution": "uniform"}
EXPERIMENTS = {
    "The example": (EXAMPLE | UNIFORM, 1_000),
    "Uniform": (UNIFORM, 50_000),
    "Zipf": ({}, 50_000),
    "Zipf, bias 1": ({"bias": 1}, 50_000),
    "Zipf, bias 0": ({"bias": 0}, 50_000),
}


def experiment(name, settings, purchases):
    tables = [bk.Simulator(**settings, seed=seed).run(purchases).recovery() for seed in range(SEEDS)]
    means = (
        pl.concat(tables)
        .group_by("of", "method", maintain_order=True)
        .agg(pl.mean("precision", "similarity"), spread=pl.std("precision"))
    )
    for of, method, precision, similarity, spread in means.rows():
        show(f"{name}: {of}, {method}", f"precision {precision:.2f} ± {spread:.2f}, similarity {similarity:.2f}")


def million(bias, law, tout):
    bk.Simulator().run(1)
    wall, cpu = time.perf_counter(), time.process_time()
    bk.Simulator(100_000, 10, 10_000, 10, bias, law, law, tout=tout).run(1_000_000)
    return time.perf_counter() - wall, time.process_time() - cpu, peak_megabytes()


if __name__ == "__main__":
    for name, (settings, purchases) in EXPERIMENTS.items():
        experiment(name, settings, purchases)
    for case in [
        (10, "uniform", False),
        (1, "zipf", True),
        (2, "zipf", True),
        (3, "uniform", True),
        (10, "zipf", True),
    ]:
        figures = "{:.1f} s, {:.1f} s of CPU, {:,.0f} MB".format(*in_own_process(million, *case))
        show("A million purchases: bias {}, {}, tout {}".format(*case), figures)
