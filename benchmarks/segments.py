"""Segments: stability, volume and prediction beside volume bands and plain k-means on counts; and speed.

python benchmarks/segments.py [--data journey retail instacart tafeng] [--splits 10] [--motivations]
python benchmarks/segments.py --speed [--customers 200000]
"""

import argparse
import time

import numpy as np
from harness import DATA, peak_megabytes, show, timed
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import basketry as bk
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.readers.sample import complete_journey
from basketry.segments.customers import Customers, known
from basketry.segments.profiles import grouping

SETS = {
    "journey": complete_journey,
    "retail": lambda: bk.read(DATA / "online-retail" / "online_retail.parquet"),
    "instacart": lambda: bk.read(DATA / "instacart"),
    "tafeng": lambda: bk.read(DATA / "tafeng" / "baskets.parquet"),
}


def labels(model, data):
    return model.place(data)["segment"].to_numpy()


def only(data, marks):
    return data.select(lambda shard: shard.with_customers(np.append(marks, False)[shard.customer]))


def shares(data):
    """The codes of the customers, and their shares by category, or by product in a shop without any."""
    customers = Customers.of(data, known(data), Pool(1))
    values = data.products["category" if data.products["category"].is_not_null().any() else "product"]
    counts = (customers.bought @ grouping(values, values.drop_nulls().unique().sort())).toarray()
    return customers.facts["code"].to_numpy(), counts / np.maximum(counts.sum(1, keepdims=True), 1)


def later(shard):
    """The last third of each customer's baskets, rounded up; none of a customer with one."""
    sizes, owner = np.diff(shard.customer_start), ragged.owners(shard.customer_start)
    return np.arange(shard.n_baskets) - shard.customer_start[owner] >= np.maximum(2 * sizes // 3, 1)[owner]


def explained(segment, values):
    """R² of the values, each predicted by the mean of the other members of its segment."""
    error = 0.0
    for one in np.unique(segment):
        own = values[segment == one]
        guess = (own.sum(0) - own) / (len(own) - 1) if len(own) > 1 else values.mean(0)
        error += np.square(own - guess).sum()
    return 1 - error / np.square(values - values.mean(0)).sum()


def quality(name, splits, with_motivations):
    data = SETS[name]()

    def fit(some, seed=0, **settings):
        motivations = bk.Motivations(seed=seed).fit(some) if with_motivations and not settings else None
        return bk.Segments(seed=seed, segment_motivations=bool(motivations), **settings).fit(some, motivations)

    seconds, model = timed(fit, data)
    members, k = model.members(), len(model.names)
    own, volume = members["segment"].to_numpy(), np.log(members["products"].clip(1).to_numpy())[:, None]
    show(f"{name}: {k} segments, {model.selection().filter('chosen')['cut'][0]}", f"{seconds:.1f} s")
    counted = labels(fit(data, segment_recipe="counts", n_segments=k), data)
    for title, one in ("ours", own), ("counts", counted):
        largest = np.bincount(one).max() / len(one)
        show(f"  {title}: largest; volume explained", f"{largest:.0%}; {explained(one, volume):.0%}")
    plain = [KMeans(k, random_state=seed).fit_predict(shares(data)[1]) for seed in (0, 1)]
    seeds = adjusted_rand_score(own, labels(fit(data, 1), data)), adjusted_rand_score(*plain)
    show("  between seeds: ours; k-means on plain shares", "{:.2f}; {:.2f}".format(*seeds))
    draws = [np.random.default_rng(seed).permutation(len(data.customers)) for seed in range(max(splits, 1))]
    show(
        "  without 2% of the customers",
        f"{adjusted_rand_score(own, labels(fit(only(data, draws[0] % 50 > 0)), data)):.2f}",
    )
    halves = [
        adjusted_rand_score(*(labels(fit(only(data, draw % 2 == side), side), data) for side in (0, 1)))
        for draw in draws
    ]
    show(
        f"  between halves, {len(halves)} splits", f"{np.mean(halves):.2f}, from {min(halves):.2f} to {max(halves):.2f}"
    )

    early = data.select(lambda shard: shard.with_baskets(~later(shard)))
    codes, future = shares(data.select(lambda shard: shard.with_baskets(later(shard))))
    model, bands = fit(early), np.zeros(len(data.customers), int)
    k, rank = len(model.names), model.members()["products"].rank("ordinal").to_numpy() - 1
    bands[model.numbers > 0] = rank * k // len(rank)
    rivals = [fit(early, segment_recipe="counts", n_segments=number).numbers for number in (k, 20)]
    figures = "; ".join(f"{explained(one[codes], future):.2%}" for one in (model.numbers, bands, *rivals))
    show("  later shares explained: ours; bands; counts; 20 by counts", figures)


def speed(n_customers):
    store = bk.simulate_store(n_customers=n_customers, n_products=20_000, n_motivations=30, trips=10)
    data = bk.read(store.sales.select("customer", "basket", "time", "product"), products=store.products)
    del store
    start = time.process_time()
    seconds, model = timed(bk.Segments().fit, data)
    show(f"{data.n_customers:,} customers, {data.n_purchases:,} purchases", f"{len(model.names)} segments")
    show("  the fit, with the choice of number", f"{seconds:.1f} s, {time.process_time() - start:.1f} s of CPU")
    show("  the map", f"{timed(model.map)[0]:.1f} s")
    show("  placing everyone", f"{timed(model.place, data)[0]:.1f} s")
    basket = data.products["product"].head(10).to_list()
    show("  placing a basket", f"{1e3 * min(timed(model.place, basket)[0] for _ in range(10)):.0f} ms")
    plain, start = shares(data)[1], time.process_time()
    seconds = timed(KMeans(len(model.names), n_init=10, random_state=0).fit, plain)[0]
    show(
        "  scikit-learn on ready shares, that number, ten starts",
        f"{seconds:.1f} s, {time.process_time() - start:.1f} s of CPU",
    )
    show("  peak memory, the simulation included", f"{peak_megabytes():,.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=SETS, default=list(SETS)[:3])
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--motivations", action="store_true")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--customers", type=int, default=200_000)
    options = parser.parse_args()
    if options.speed:
        speed(options.customers)
    for name in () if options.speed else options.data:
        quality(name, options.splits, options.motivations)
