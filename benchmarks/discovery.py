"""The discover shelf beside implicit's ALS, EASE and trending, on first purchases. Needs the extra `bench`.

python benchmarks/discovery.py [taobao] [journey] [retail] [instacart] [--discover-with bprh] [--threads 1]
"""

import argparse

import numpy as np
import polars as pl
import protocols
from harness import DATA, show, timed
from scipy import sparse

import basketry as bk
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.splits import Truth, last_baskets
from basketry.data.visits import Scored, Visits
from basketry.discovery.factors.pairs import purchases
from basketry.evaluate.counting import trending
from basketry.evaluate.marking import Key

SETS = {
    "journey": protocols.journey,
    "retail": lambda: last_baskets(protocols.everything_sells(bk.read(DATA / "online-retail/online_retail.parquet"))),
    "instacart": protocols.instacart,
}
K, EASE_PRODUCTS = 20, 8_000
RIDGES, FACTORS = (300, 1_000, 3_000), (16, 64)
"""The peers' settings are picked on the test itself, which favours them."""


def listed(scores_of, bought, customers):
    """The K best products that each customer has not bought."""
    parts = []
    for some in np.array_split(customers, len(customers) // 500 + 1):
        scores = scores_of(some).astype(np.float32)
        scores[bought[some].nonzero()] = -np.inf
        start, cells = top_k(scores.ravel(), np.arange(len(some) + 1) * scores.shape[1], K)
        parts.append(Scored(start, cells % scores.shape[1], scores.ravel()[cells], cells < 0))
    return Scored.join(parts)


def peers(split, threads):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    counts, customers = purchases(split.learn), split.dated.customer
    bought = sparse.csr_matrix(counts > 0, dtype=np.float32)
    if split.learn.clock.has_dates:
        yield "trending", trending(split.known, split.dated)
    for factors in FACTORS:
        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(factors, 0.1, 2, use_gpu=False, num_threads=threads or 0, random_state=0)
            als.fit(counts.log1p(), show_progress=False)
        yield "ALS", listed(lambda some, als=als: als.user_factors[some] @ als.item_factors.T, bought, customers)
    common = np.argsort(-bought.sum(axis=0).A1)[:EASE_PRODUCTS]
    known = bought[:, common]
    gram = (known.T @ known).toarray()
    for ridge in RIDGES:
        inverse = np.linalg.inv(gram + ridge * np.eye(len(gram), dtype=np.float32))

        def scores(some, weights=inverse / -inverse.diagonal()):  # noqa: B008
            whole = np.full((len(some), bought.shape[1]), -np.inf, np.float32)
            whole[:, common] = known[some] @ weights
            return whole

        yield "EASE", listed(scores, bought, customers)


def new_products(name, model):
    split = SETS[name]()
    key, best = Key(split.known, split.dated, split.truth), {}

    def recall(scored):
        return np.nanmean(key.mark(scored).lists(K, "new")["recall"])

    for peer, scored in peers(split, model.threads):
        best[peer] = max(best.get(peer, 0), recall(scored))
    seconds, _ = timed(model.fit, split.learn)
    ours = recall(model(split.known, split.dated))
    show(f"{name}: the peers' Recall@{K}", ", ".join(f"{peer} {value:.4f}" for peer, value in best.items()))
    show("  discover", f"{ours:.4f}, {ours / max(best.values()):.3f} × the best; fit in {seconds:.0f} s")


def taobao(model):
    events = pl.read_parquet(DATA / "taobao" / "events.parquet").with_columns(pl.col("user_id", "item_id").cast(str))
    data, test = bk.read(events.filter(split="train").drop("split")), events.filter(split="test")
    customers, products = data.customer_ids.codes(test["user_id"]), data.product_ids.codes(test["item_id"])
    visits, products = Visits.next(data, customers), np.where(products < 0, len(data.products), products)
    key = Key(data, visits, Truth(np.arange(len(test) + 1), products))
    seconds, _ = timed(model.fit, data)
    scored = model(data, visits)
    marks = key.mark(scored).lists(10, "new")
    show(
        "taobao: HR / NDCG@10",
        f"{np.nanmean(marks['hit_rate']):.4f} / {np.nanmean(marks['ndcg']):.4f}; fit in {seconds:.0f} s",
    )

    pairs = data.events["customer"].to_numpy().astype(np.int64) << 32 | data.events["product"].to_numpy()
    touched = np.isin(customers.astype(np.int64)[ragged.owners(scored.start)] << 32 | scored.product, pairs)
    rest = Scored(scored.start, scored.product, np.where(touched, -np.inf, scored.score), scored.is_repeat)
    hits = key.mark(rest).lists(10, "new")["hit_rate"][~np.isin(customers.astype(np.int64) << 32 | products, pairs)]
    show("  neither viewed nor carted: HR@10", f"{np.nanmean(hits):.4f}, for {len(hits):,} users")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", help=f"any of taobao, {', '.join(SETS)}; by default all")
    parser.add_argument("--discover-with", action="append", default=[])
    parser.add_argument("--threads", type=int)
    asked = parser.parse_args()
    for name in asked.sets or ["taobao", *SETS]:
        model = bk.Discovery(discover_with=asked.discover_with, threads=asked.threads)
        taobao(model) if name == "taobao" else new_products(name, model)
