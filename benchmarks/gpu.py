"""The GPU beside the CPU, on a made-up shop of the full Instacart's size.

    python benchmarks/gpu.py [host] [motivations] [bprh] [--scale 1]

`host` needs no GPU: it times what stays on the CPU when there is one, in CPU seconds on one thread. The others give
wall time on all threads, with kernels compiled. Every timed call ends by fetching a result, and so waits for the GPU.
"""

import argparse
import time
from functools import cache

import numpy as np
import polars as pl
from harness import show, timed

import basketry as bk
from basketry.compute import simd
from basketry.compute.device import on_device, open_device
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.build import shard_count
from basketry.discovery.bprh.feedback import Feedback
from basketry.discovery.bprh.steps import draw_steps
from basketry.discovery.bprh.steps_twin import TEAM, by_level
from basketry.discovery.factors import blocks
from basketry.discovery.factors.pairs import purchases
from basketry.discovery.factors.top import Index
from basketry.motivations.inference.ascent import Ascent
from basketry.motivations.inference.local import Step
from basketry.motivations.inference.start import gibbs_start
from basketry.motivations.trips import Trips

CUSTOMERS, ITEMS, M, SWEEPS, EPOCHS = 206_000, 50_000, 100, 300, 10
DEVICES = "cuda", "cpu"


@cache
def shards(scale):
    """16 trips a customer and 8.8 purchases a trip. The best seller is about 1.5% of purchases."""
    random, n_shards = np.random.default_rng(0), shard_count(int(29e6 * scale))

    def shard(n_customers):
        customer_start = ragged.starts_of(random.geometric(1 / 16, n_customers))
        trip_start = ragged.starts_of(random.geometric(1 / 8.8, customer_start[-1]))
        trip, n = ragged.owners(trip_start), trip_start[-1]
        tastes = random.integers(M, size=(n_customers, 6))
        motivation = tastes[ragged.owners(customer_start)[trip], (trip + random.integers(2, size=n)) % 6]
        rank = ((ITEMS // M + 1) ** random.random(n)).astype(int) - 1
        item = np.where(random.random(n) < 0.015, 0, rank * M + motivation).astype(np.int32)
        x, w = random.random((customer_start[-1], 20)) < 0.1, random.normal(size=(n_customers, 4))
        return Trips(customer_start, trip_start, item, np.ones(n, np.float32), x.astype(np.float32), w)

    return [shard(int(CUSTOMERS * scale) // n_shards) for _ in range(n_shards)]


@cache
def dataset(scale):
    """The customers of a quarter of the shards."""
    rows = [
        pl.DataFrame({"customer": ragged.owners(one.trip_start[one.customer_start]) * 64 + n, "product": one.item})
        for n, one in enumerate(shards(scale)[::4])
    ]
    return bk.read(pl.concat(rows).unique(maintain_order=True))


def cpu(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def host(scale):
    random = np.random.default_rng(0)
    with Pool(1) as pool:
        ascent = Ascent(pool, shards(scale)[:1], "FULL", random.gamma(0.1, 50, (ITEMS, M)), np.full(ITEMS, 0.3))
        state, local = ascent.advance(), ascent.locals[0]
        step = Step(state.dynamics, state.products.phi)
        _, moments, _ = local.run(step, state.posteriors[0], local.start(), simd.rows(ITEMS, M))
        seconds = min(cpu(lambda: Step(state.dynamics.updated(moments)[0], step.phi))[0] for _ in range(20))
        show("The host's part of a motivation iteration", f"{seconds:.3f} s")

        feedback = Feedback.of(bought := purchases(dataset(scale)), {}, {}, 1)
        runs, n_groups = (feedback.start, feedback.touched, feedback.weight), blocks.group_count(bought.nnz, ITEMS)
        edges, n = blocks.even_edges(feedback.start, n_groups), bought.shape[1]
        groups = np.array_split(random.permutation(n), n_groups)

        def levels(block):
            steps = draw_steps(*edges[block[0] : block[0] + 2], *runs, groups[block[1]], n, np.uint64(block[0]))
            return by_level(steps, *bought.shape)[1]

        def epoch():
            return [pool.map(levels, turn) for turn in blocks.rounds(n_groups, random)]

        seconds, rounds = min((cpu(epoch) for _ in range(5)), key=lambda run: run[0])
    n_steps = sum(sizes.sum() for turn in rounds for sizes in turn)
    turns = sum(max((-(-sizes // TEAM)).sum() for sizes in turn) for turn in rounds)
    show("Drawing BPRH's steps and their levels", f"{n_steps / seconds / 1e6:.1f}M steps/s")
    show("Steps that the GPU can take at once, on average", f"{n_steps / turns:.0f}")


def motivations(scale):
    """The GPU climbs from each start, so the bounds compare the starts; the CPU times a few iterations."""
    data, prior, kinds = shards(scale), np.full(ITEMS, 0.3), np.arange(ITEMS) % (3 * M)
    show("Purchases", f"{sum(len(trips.item) for trips in data):,}")
    with Pool() as pool:
        for name in DEVICES:
            with on_device(name):
                gibbs_start(pool, data[:1], kinds, M, 3, 0)
                seconds, counts = timed(gibbs_start, pool, data, kinds, M, SWEEPS, 0)
                show(f"{name}: the start", f"{seconds:.1f} s")
                ascent = Ascent(pool, data, "FULL", counts, prior)
                seconds = np.median([timed(ascent.advance)[0] for _ in range(9 if name == "cuda" else 3)])
                show(f"{name}: one iteration (the aim for an H100 is 0.15 s)", f"{seconds:.3f} s")
                del ascent
            with on_device("cuda"):
                loading, ascent = timed(Ascent, pool, data, "FULL", counts, prior)
                seconds, best = timed(ascent.run, 200, 2e-4)
                found = f"{len(ascent.history)} iterations, bound {best.bound / ascent.n_purchases:.4f} a purchase"
                show(f"cuda: the ascent from {name}'s start", f"{loading:.1f} + {seconds:.1f} s, {found}")
                del ascent, best
    show(
        "The GPU's memory in CuPy's pool",
        f"{open_device('cuda').xp.get_default_memory_pool().total_bytes() / 1e9:.1f} GB",
    )


def bprh(scale):
    data, fits, lists = dataset(scale), [], []
    for name in DEVICES:
        bk.BPRH(epochs=1, device=name).fit(data)
        seconds, model = timed(bk.BPRH(epochs=EPOCHS, device=name).fit, data)
        show(f"{name}: BPRH (the aim for an H100 is 20M)", f"{model.n_steps / seconds / 1e6:.1f}M steps/s")
        fits.append(model.product_factors)
    show("The largest difference between their factors", f"{np.abs(fits[0] - fits[1]).max():.1e}")
    rows = np.arange(int(CUSTOMERS * scale)) % len(model.customer_factors)
    index, vectors, seen = Index(model.customer_factors, fits[1]), model.customer_factors[rows], purchases(data)[rows]
    for name in DEVICES:
        with on_device(name):
            index.best(vectors[:9], 10, seen[:9])
            seconds, (_, product, _) = timed(index.best, vectors, 10, seen)
        show(f"{name}: top 10 for {len(rows):,} customers", f"{seconds:.2f} s")
        lists.append(product)
    show("Places of the lists that agree", f"{np.mean(lists[0] == lists[1]):.4%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (host, motivations, bprh)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scale", type=float, default=1.0, help="the share of 206,000 customers")
    options = parser.parse_args()
    try:
        open_device("cpu" if options.parts == ["host"] else "cuda")
    except bk.BasketryError as error:
        parser.error(f"Only the part host runs here. {error}")
    for name in options.parts:
        parts[name](options.scale)
