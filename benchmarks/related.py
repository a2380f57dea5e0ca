"""Related products: completing carts beside counting, neighbours beside implicit, and the time of one answer.

python benchmarks/related.py [accuracy] [neighbours] [latency] [--validation]
"""

import sys
import time
import warnings
from dataclasses import replace
from typing import get_args

import numpy as np
from harness import DATA, show, timed

import basketry as bk
from basketry.affinity.baskets import Baskets
from basketry.affinity.pairs import Pairs
from basketry.compute.pool import Pool, available_threads
from basketry.data import ragged
from basketry.data.splits import Truth, last_baskets
from basketry.evaluate.carts import CartTest, run_cart_trial
from basketry.shop.kinds import RelatedBy


def accuracy(name, data, strangers=False):
    """With `strangers`, a fifth of the customers is tested, and none of their baskets is learnt from."""
    split = last_baskets(data)
    split = last_baskets(split.learn) if "--validation" in sys.argv else split
    if strangers:
        rows = np.flatnonzero(split.dated.customer % 5 == 0)
        learn = split.learn.select(lambda shard: shard.with_customers((shard.customer % 5 > 0) | (shard.customer < 0)))
        split = replace(subset(split, rows), learn=learn)
    fitted = {}

    def fit(learn):
        start = time.process_time()
        seconds, fitted["model"] = timed(bk.Affinity().fit, learn)
        show(f"{name}: fit", f"{seconds:.1f} s, {time.process_time() - start:.1f} s of CPU")
        return fitted["model"].complete

    test = CartTest.of(split, seed=0)
    metrics = run_cart_trial([test], {"cart": fit}, 10).metrics.filter(metric="hit_rate")
    for view in ("unknown", "known")[: 2 - strangers]:
        rates = dict(metrics.filter(customer=view).select("model", "value").rows())
        ratio = rates["cart"] / max(rate for model, rate in rates.items() if model != "cart")
        text = ", ".join(f"{model} {rate:.3f}" for model, rate in rates.items())
        show(f"  hit rate at 10, {len(test.hidden):,} carts, customer {view}", f"{text}: {ratio:.2f}×")
    return fitted["model"], split.learn


def subset(split, rows):
    start, lines = ragged.take(split.truth.start, rows)
    truth = Truth(start, split.truth.product[lines])
    return replace(split, truth=truth, dated=split.dated[rows], customers=split.customers[rows])


def neighbours(data):
    """Both start from baskets in memory, each in its own form."""
    from implicit.nearest_neighbours import CosineRecommender
    from scipy.sparse import csr_matrix

    baskets = Baskets.of(data)
    matrix = csr_matrix((np.ones(len(baskets.product)), baskets.product, baskets.start))

    def ours(threads):
        with Pool(threads) as pool:
            Pairs.of(data).neighbours(50, "llr", pool=pool)

    def theirs(threads):
        with warnings.catch_warnings(action="ignore"):  # It warns of a conversion that it makes itself.
            CosineRecommender(K=50, num_threads=threads).fit(matrix, show_progress=False)

    for threads in sorted({1, available_threads()}):
        own, peer = np.min([[timed(work, threads)[0] for work in (ours, theirs)] for _ in range(3)], axis=0)
        show(f"Top 50 neighbours, threads: {threads}", f"{own:.2f} s; implicit {peer:.2f} s: {peer / own:.1f}×")


def latency(model, data):
    """Products are drawn by their sales, as a shop's pages would ask for them; carts are real baskets."""
    random, baskets, ids = np.random.default_rng(0), Baskets.of(data), data.products["product"].to_numpy()
    products = ids[random.choice(baskets.product, 500)]
    chosen = random.choice(np.flatnonzero((baskets.sizes > 1) & (baskets.customer[baskets.shopper] >= 0)), 500)
    carts = [ids[baskets.product[slice(*baskets.start[one : one + 2])]].tolist() for one in chosen]
    customers = data.customer_ids.spellings(baskets.customer[baskets.shopper[chosen]])
    calls = {by: [{"products": one, "by": by} for one in products] for by in get_args(RelatedBy)}
    calls["a whole cart"] = [{"products": cart} for cart in carts]
    calls["with its customer"] = [{"products": a, "customer": b} for a, b in zip(carts, customers, strict=True)]
    for label, some in calls.items():
        median, slow = np.percentile([timed(model.related, **call)[0] * 1e3 for call in some], [50, 95])
        show(f"  one call: {label}", f"median {median:.2f} ms, 95% within {slow:.2f} ms")


if __name__ == "__main__":
    wanted = set(sys.argv[1:]) - {"--validation"} or {"accuracy", "neighbours", "latency"}
    instacart = bk.read(DATA / "instacart")
    groceries = bk.read(DATA / "groceries" / "groceries.csv")
    show("Groceries: fit", f"{min(timed(bk.Affinity().fit, groceries)[0] for _ in range(2)):.1f} s")
    if "neighbours" in wanted:
        neighbours(instacart)
    if wanted & {"accuracy", "latency"}:
        fitted = accuracy("Instacart", instacart)
    if "latency" in wanted:
        latency(*fitted)
    if "accuracy" in wanted:
        accuracy("Instacart, first visits", instacart, strangers=True)
        retail = bk.read(DATA / "online-retail" / "online_retail.parquet")
        accuracy("Online Retail", retail)
        accuracy("Online Retail, known customers only", retail.select(lambda s: s.with_customers(s.customer >= 0)))
