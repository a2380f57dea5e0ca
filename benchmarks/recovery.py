"""Does the model find the truth of simulated stores, and do its intervals cover it?

    python benchmarks/recovery.py [--seeds 5]

Each store has the default size (2,000 customers, M = 10), and is fitted with default settings but for M, without
its product table.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import show, timed

import basketry as bk

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.simulate.recovery import recover


def latency(label, work, *arguments, **options):
    work(*arguments, **options)
    show(label, f"{1e3 * np.median([timed(work, *arguments, **options)[0] for _ in range(300)]):.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    results = [recover(seed=seed) for seed in range(parser.parse_args().seeds)]
    for name in results[0].figures:
        values = [result.figures[name] for result in results]
        show(name, f"mean {np.mean(values):.3f}, from {min(values):.3f} to {max(values):.3f}")

    model, store = results[0].model, results[0].store
    baskets = store.sales.head(130).group_by("time", maintain_order=True).agg("product").rows()
    latency("The motivations of a basket", model.of_basket, baskets[0][1])
    latency(f"The journey of a new customer with {len(baskets)} trips", model.journey, history=baskets)
    latency("That customer's forecast", model.forecast, at="2025-01-03", history=baskets)
    latency("A known customer's forecast", model.forecast, "c0001", at="2025-01-03")
    latency("The same as ten products", model.forecast_products, "c0001", at="2025-01-03")

    with tempfile.TemporaryDirectory() as folder:
        drawing, large = timed(bk.simulate_store, n_customers=80_000)
        writing, _ = timed(large.save, folder)
    millions = len(large.sales) / 1e6
    show(
        f"Simulating {millions:.1f}M lines",
        f"{millions / drawing:.1f}M a second; with the CSV, {millions / (drawing + writing):.1f}M",
    )
