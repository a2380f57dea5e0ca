"""BPRH, rating factorisation and the neural recommender, beside implicit and Surprise.

Without arguments it prints the speeds. Name any of bpr, top, ratings, taobao, sensitivity, profile and new.
Seconds are CPU seconds on one thread, unless they are marked as wall time.
"""

import sys
import time
import tracemalloc
from functools import cache

import numpy as np
import polars as pl
import protocols
from harness import DATA, show, timed
from threadpoolctl import threadpool_limits

import basketry as bk
from basketry.data import ragged
from basketry.data.splits import cut_in_time, last_baskets
from basketry.discovery.factors.pairs import purchases, table
from basketry.discovery.factors.top import Index
from basketry.discovery.ratings.pairs import HeldOut, ratings_of
from basketry.evaluate.marking import Key

ORIGINAL = {"n_factors": 50, "step": 0.1, "decay": False, "omega": 1000, "penalty": 1e-5, "bias_penalty": 0.1}
journey, retail = cache(protocols.journey), cache(protocols.online_retail)


def cpu(work, *arguments, **options):
    start = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - start, result


@cache
def taobao():
    """The data to learn from, and each customer's test purchase."""
    rows = pl.read_parquet(DATA / "taobao" / "events.parquet")
    data, tests = bk.read(rows.filter(split="train").drop("split")), rows.filter(split="test").cast(pl.String)
    customer, product = data.customer_ids.codes(tests["user_id"]), data.product_ids.codes(tests["item_id"])
    known = (customer >= 0) & (product >= 0)
    return data, table(customer[known], product[known], purchases(data).shape)


def new_products(split):
    bought = purchases(split.learn).sign()
    customer, known = split.dated.customer[ragged.owners(split.truth.start)], split.truth.product < bought.shape[1]
    truth = table(customer[known], split.truth.product[known], bought.shape)
    return split.learn, (truth > bought).astype(np.float32)


def marks(customers, products, data, truth, most=None):
    """P@5, P@10, R@5, R@10 and AUC, as means over customers, among all that each has not bought."""
    bought, rows, results = purchases(data), np.flatnonzero(np.diff(truth.indptr)), []
    rows = rows[:: len(rows) // most + 1] if most else rows
    for tile in np.array_split(rows, len(rows) // 200 + 1):
        for row, scores in zip(tile, customers[tile] @ products.T, strict=True):
            seen, wanted = (one.indices[one.indptr[row] : one.indptr[row + 1]] for one in (bought, truth))
            own = np.sort(scores[wanted])[::-1]
            scores[seen] = scores[wanted] = -np.inf
            above = np.array([np.count_nonzero(scores >= one) for one in own])
            five, ten = ((above + np.arange(len(own)) < k).sum() for k in (5, 10))
            auc = 1 - above.mean() / (len(scores) - len(seen) - len(own))
            results.append((five / 5, ten / 10, five / len(own), ten / len(own), auc))
    return np.mean(results, axis=0)


def spelt(figures):
    return "  ".join(f"{name} {x:.4f}" for name, x in zip(("P@5", "P@10", "R@5", "R@10", "AUC"), figures, strict=True))


def bpr():
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    data = taobao()[0]
    bk.BPRH(epochs=1).fit(data)
    seconds, model = cpu(bk.BPRH(threads=1).fit, data)
    show("BPRH on Taobao", f"{seconds:.2f} s, {model.n_steps / seconds / 1e6:.1f}M steps/s")
    (one, model), (two, other) = (timed(bk.BPRH(threads=n).fit, data) for n in (1, 2))
    same = np.array_equal(model.product_factors, other.product_factors)
    show("  two threads, in wall time", f"{one / two:.2f}x, with the same factors: {same}")
    for name, (data, truth) in ("Taobao", taobao()), ("Online Retail", new_products(retail())):
        runs = []
        for epochs in 2, 10, 20, 40, 80:
            own, model = cpu(bk.BPRH(events={}, epochs=epochs, threads=1).fit, data)
            runs.append((epochs, own, marks(model.customer_factors, model.product_factors, data, truth, 4_000)))
            show(f"{name}: plain BPR, {epochs} epochs", f"{own:.2f} s  {spelt(runs[-1][2])}")
        for rate in 0.01, 0.05:
            peer = BayesianPersonalizedRanking(63, rate, num_threads=1, random_state=0)
            seconds, _ = cpu(peer.fit, purchases(data).sign(), show_progress=False)
            goal = marks(peer.user_factors, peer.item_factors, data, truth, 4_000)
            show(f"{name}: implicit's BPR, step {rate}", f"{seconds:.2f} s  {spelt(goal)}")
            for label, which in ("AUC", [4]), ("AUC and R@10", [3, 4]):
                reached = [run for run in runs if (run[2] >= goal)[which].all()]
                text = f"{reached[0][0]} epochs, {seconds / reached[0][1]:.1f}x" if reached else "not reached"
                show(f"  plain BPR to the same {label}", text)


def top():
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    for name, data in ("Taobao", taobao()[0]), ("Complete Journey", journey().learn):
        model, bought = bk.BPRH(threads=1).fit(data), purchases(data)
        model.recommend("1")
        peer, everyone = BayesianPersonalizedRanking(63, num_threads=1), np.arange(bought.shape[0])
        peer.user_factors, peer.item_factors = factors = model.customer_factors, model.product_factors
        theirs, (_, scores) = cpu(peer.recommend, everyone, bought)
        built, index = cpu(Index, *factors)
        ours, (_, _, own) = cpu(index.best, factors[0], 10, bought, 1)
        assert np.allclose(own, scores.ravel(), atol=1e-3)
        tracemalloc.start()
        Index(*factors).best(factors[0], 10, bought, 1)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        text = f"{built + ours:.3f} s, {peak:.0f} MB; implicit {theirs:.3f} s; {theirs / (built + ours):.1f}x"
        show(f"{name}: top 10 for all, with the index", text)
        rows = [(n, bought[n], data.customers[n, 0]) for n in range(500)]
        theirs = sum(cpu(peer.recommend, n, row)[0] for n, row, _ in rows) / len(rows) * 1e3
        ours = sum(cpu(index.best, factors[0][n : n + 1], 10, row)[0] for n, row, _ in rows) / len(rows) * 1e3
        frame = sum(cpu(model.recommend, one)[0] for *_, one in rows) / len(rows) * 1e3
        show("  for one", f"{ours:.3f} ms, as a frame {frame:.3f}; implicit {theirs:.3f} ms; {theirs / ours:.1f}x")


def ratings():
    import pandas as pd
    import surprise

    for name, data in ("Online Retail", retail().learn), ("Complete Journey", journey().learn):
        held = HeldOut(ratings_of(data, "counts", 5)[0], 1)
        rest = held.rest.tocoo()
        rows = pd.DataFrame({"customer": rest.row, "product": rest.col, "rating": rest.data})
        learn = surprise.Dataset.load_from_df(rows, surprise.Reader(rating_scale=(1, 5))).build_full_trainset()
        theirs, peer = cpu(surprise.SVD(random_state=0).fit, learn)
        guesses = [peer.predict(*pair).est for pair in zip(held.customer.tolist(), held.product.tolist(), strict=True)]
        show(f"{name}: Surprise's SVD", f"{theirs:.2f} s  RMSE {np.sqrt(np.mean((guesses - held.rating) ** 2)):.4f}")
        rated = bk.read(pl.DataFrame({column: rows[column].to_numpy() for column in rows}))
        bk.Ratings(epochs=1).fit(rated)
        ours, model = cpu(bk.Ratings(threads=1).fit, rated)
        known = rated.product_ids.codes(held.product) >= 0
        guesses = np.full(len(known), rest.data.mean())
        guesses[known] = model.predict(held.customer[known], held.product[known])
        show(
            "  Ratings",
            f"{ours:.2f} s  RMSE {np.sqrt(np.mean((guesses - held.rating) ** 2)):.4f}  {theirs / ours:.1f}x",
        )
        given = dict(zip(model.sample(10)["product"], [5, 4, 1, 2, 5] * 2, strict=True))
        show("  a visitor's scores", f"{sum(cpu(model.scores_for, given)[0] for _ in range(100)) * 10:.2f} ms")


def on_taobao(variants):
    data, truth = taobao()
    for label, settings in variants.items():
        model = bk.BPRH(**settings).fit(data)
        show(label, f"{spelt(marks(model.customer_factors, model.product_factors, data, truth))}  {model.note or ''}")


def variants():
    events = {"plain BPR": {"events": {}}, "views only": {"events": {"view": 1}}}
    omegas = {f"omega {omega}": {"omega": omega} for omega in (1, 100)}
    on_taobao({"defaults": {}, **events, **omegas, "sets": {"sets": True}, "the original's settings": ORIGINAL})


def sensitivity():
    pairs = [(1e-5, 10.0**n) for n in range(-5, 1)] + [(one, 10.0**n) for one in (1e-4, 1e-3) for n in (-5, -4, -3)]
    on_taobao({f"penalty {a:g}, on biases {b:g}": ORIGINAL | {"penalty": a, "bias_penalty": b} for a, b in pairs})


def recall(model, split, k):
    marked = Key(split.known, split.dated, split.truth).mark(model.fit(split.learn)(split.known, split.dated))
    return marked.lists(k, "new")["recall"]


def profile():
    """Later purchases of few users, and first purchases of many."""
    for tout, first in (True, False), (True, True), (False, False), (False, True):
        runs = []
        for seed in range(3):
            world = bk.Simulator(20_000 if first else 2_000, 6, 500, 10, 2.0, "uniform", "zipf", tout=tout, seed=seed)
            data = bk.read(world.run(20_000).sales, products=world.products, customers=world.customers)
            split = cut_in_time(data, min_baskets=1) if first else last_baskets(data)
            wanted = (split.learn.places(split.dated.customer)[0] < 0) == first
            runs.append([recall(bk.Neural(profile=one), split, 10)[wanted] for one in (True, False)])
        with_it, without = np.hstack(runs)
        error = np.nanstd(with_it - without) / np.sqrt(len(with_it))
        text = f"with the profile {np.nanmean(with_it):.3f}, without {np.nanmean(without):.3f}, error {error:.3f}"
        show(f"tout={tout}, {'first' if first else 'later'} purchases: Recall@10", text)


def new():
    for name, split in ("Online Retail", retail()), ("Complete Journey", journey()):
        for kind in bk.BPRH, bk.Ratings, bk.Neural:
            seconds, recalls = cpu(recall, kind(threads=1), split, 20)
            show(f"{name}: {kind.__name__}", f"Recall@20 {np.nanmean(recalls):.4f}  {seconds:.1f} s")


if __name__ == "__main__":
    parts = {one.__name__: one for one in (bpr, top, ratings, sensitivity, profile, new)} | {"taobao": variants}
    with threadpool_limits(1, "blas"):
        for part in sys.argv[1:] or ["bpr", "top", "ratings"]:
            parts[part]()
