"""Search on Home Depot's real queries, beside counts and cosine and beside bm25s; then on a million products.

A query's half is decided by a hash of its text. The constants were chosen on the first half.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import md5

import bm25s
import numpy as np
import polars as pl
import Stemmer
from harness import DATA, show, timed
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

import basketry as bk

DISCOUNT = 1 / np.log2(np.arange(2, 12))
CLOCK = time.perf_counter


def judged():
    """Query → product → gain, for the queries with any."""
    gains = {}
    for query, product, relevance in pl.read_parquet(DATA / "home-depot/judgements.parquet").rows():
        gains.setdefault(query, {})[str(product)] = relevance - 1
    return {query: gain for query, gain in gains.items() if any(gain.values())}


def ndcg(found, gain):
    ideal = sorted(gain.values(), reverse=True)[:10]
    return sum(gain.get(one, 0) * DISCOUNT[at] for at, one in enumerate(found)) / (ideal @ DISCOUNT[: len(ideal)])


def cosine(products):
    """Stemmed word counts, and the cosine between them."""
    stemmer, words = Stemmer.Stemmer("english"), CountVectorizer().build_analyzer()
    counter = CountVectorizer(analyzer=lambda text: stemmer.stemWords(words(text)))
    matrix, ids = normalize(counter.fit_transform(products["name"])).T.tocsr(), products["product"].to_numpy()

    def search(query):
        scores = counter.transform([query]) @ matrix
        scores.sort_indices()
        return ids[scores.indices[np.argsort(-scores.data, kind="stable")[:10]]]

    return search


def bm25(products, backend="numpy"):
    stemmer, ids = Stemmer.Stemmer("english"), products["product"].to_numpy()
    options = {"stopwords": "en", "stemmer": stemmer, "show_progress": False}
    model = bm25s.BM25(backend=backend)
    model.index(bm25s.tokenize(products["name"].to_list(), **options), show_progress=False)

    def search(query):
        words = bm25s.tokenize(query, return_ids=False, **options)
        return ids[model.retrieve(words, k=10, show_progress=False).documents[0]] if words[0] else []

    return search


def basketry(products, **settings):
    shop = bk.fit(products, only="search", **settings)
    return lambda query: shop.search(query).to_series(1)


def race(engines, queries):
    """Each engine's answers and milliseconds. Each query is asked once, and the engines take turns by the hundred."""
    answers, times = {name: [] for name in engines}, {name: [] for name in engines}
    for search in engines.values():
        search("warm up")
    for low in range(0, len(queries), 100):
        for name, search in engines.items():
            for query in queries[low : low + 100]:
                start = CLOCK()
                found = search(query)
                times[name].append(1e3 * (CLOCK() - start))
                answers[name].append(list(found))
    return answers, times


def spread(times):
    return f"median {np.median(times):.3f} ms, mean {np.mean(times):.3f}, p99 {np.percentile(times, 99):.2f}"


def accuracy(products, gains, semantic):
    # Low ids are judged more often, and ties go to the lower id: ids in random order take that help away.
    ids = products["product"].to_list()
    alias = dict(zip(map(str, np.random.default_rng(0).permutation(len(ids))), ids, strict=True))
    shuffled = basketry(products.with_columns(product=pl.Series(list(alias))))
    makers = {"Counts and cosine": cosine, "bm25s": bm25, "bm25s, Numba backend": lambda one: bm25(one, "numba")}
    makers["Basketry"] = basketry
    if semantic:
        makers["Basketry with the extra"] = lambda one: basketry(one, semantic=True)
    engines = {}
    for name, make in makers.items():
        start = CLOCK()
        engines[name] = make(products)
        show(f"{name}: index", f"{CLOCK() - start:.2f} s")
    engines["Basketry, ids in random order"] = lambda query: [alias[one] for one in shuffled(query)]
    answers, times = race(engines, list(gains))
    second = np.array([md5(query.encode()).digest()[0] % 2 for query in gains], dtype=bool)
    for name in engines:
        scores = np.array([ndcg(found, gain) for found, gain in zip(answers[name], gains.values(), strict=True)])
        halves = f"first half {scores[~second].mean():.4f}, second {scores[second].mean():.4f}, all {scores.mean():.4f}"
        show(f"{name}: NDCG@10", halves)
        if name in makers:
            show(f"{name}: one query", spread(times[name]))


def serving(products, queries):
    shop = bk.fit(products, only="search")
    typed = [query[:size] for query in queries[:300] for size in range(1, len(query) + 1)]
    show("Each keystroke", spread(race({"": lambda text: shop.search(text, prefix=True).to_series(1)}, typed)[1][""]))
    with ThreadPoolExecutor(4) as pool:
        seconds, _ = timed(lambda: list(pool.map(shop.search, queries)))
    show("Four threads", f"{len(queries) / seconds:,.0f} queries a second")


def million(products, queries):
    """The titles over and over, each with one of 100,000 made-up words, so that the vocabulary grows too."""
    random, n = np.random.default_rng(0), 1_000_000
    letters = random.choice(list("aaeeiioubcdfghklmnprstvw"), (100_000, 7))
    words = pl.Series(["".join(row) for row in letters]).gather(random.integers(len(letters), size=n))
    large = pl.DataFrame({"name": words + " " + products["name"].gather(np.arange(n) % len(products))})
    start = CLOCK()
    search = basketry(large.with_row_index("product"))
    show("A million products: index", f"{CLOCK() - start:.1f} s")
    show("A million products: one query", spread(race({"": search}, queries[:1_000])[1][""]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--semantic", action="store_true", help="also with the sentence model, which is downloaded")
    parser.add_argument("--small", action="store_true", help="leave out the million products")
    parser.add_argument("--cpu", action="store_true", help="CPU time in place of wall time, on a busy machine")
    flags = parser.parse_args()
    CLOCK = time.process_time if flags.cpu else CLOCK
    titles = pl.read_parquet(DATA / "home-depot/products.parquet")
    titles, judgements = titles.select(product=pl.col("product_id").cast(pl.String), name="name"), judged()
    accuracy(titles, judgements, flags.semantic)
    serving(titles, list(judgements))
    if not flags.small:
        million(titles, list(judgements))
