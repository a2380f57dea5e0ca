"""The motivation model beside its peers, with kernels already compiled.

    python benchmarks/motivations.py [grocery] [iteration] [gibbs] [whole] [--data journey|retail] [--ctm-seconds 600]

The original package is not run. Its cost is known in sweeps of the `lda` package, which are timed here.
"""

import argparse
import logging
import warnings
from dataclasses import replace

import numpy as np
from harness import DATA, in_own_process, peak_megabytes, show, timed

import basketry as bk
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.motivations.design import Design
from basketry.motivations.estimator import Estimator
from basketry.motivations.heldout import HeldOut, mean_and_error, product_probabilities
from basketry.motivations.inference.ascent import Ascent
from basketry.motivations.inference.gibbs import Gibbs
from basketry.motivations.inference.start import gibbs_start, run_chain
from basketry.motivations.settings import MotivationSettings
from basketry.motivations.trips import Trips
from basketry.readers.sample import complete_journey

ORIGINAL_BOUND, ORIGINAL_SWEEPS, ORIGINAL_ITERATION = -741_964.4, 13_700, 280


def flat(shards):
    sizes = np.concatenate([np.diff(trips.trip_start) for trips in shards])
    return ragged.starts_of(sizes), np.concatenate([trips.item for trips in shards])


def lda_sweep(shards, n_items, m, sweeps):
    """Seconds for one sweep of the `lda` package, without its set-up or its likelihood."""
    import lda
    from scipy.sparse import csr_matrix

    start, item = flat(shards)
    model = lda.LDA(m, alpha=1 / m, eta=1 / n_items, random_state=0)
    model._initialize(csr_matrix((np.ones(len(item), int), (ragged.owners(start), item))))
    return np.median([timed(model._sample_topics, model._rands)[0] for _ in range(sweeps)])


def common_products():
    """Complete Journey's products in 30 baskets or more, with the default covariates."""
    data = complete_journey()
    common = data.baskets_per_product >= 30
    data = data.select(lambda shard: shard.with_lines(common[shard.product]))
    data = replace(data, products=data.products.with_columns(merchandise=True))
    design = Design.of(data, MotivationSettings(min_baskets=30))
    return [trips for _, trips in design.view(data).all()], len(design.vocabulary.items)


def grocery(_):
    folder = DATA / "ulsdpb" / "grocery-250"
    y, x, w = (np.loadtxt(folder / "data" / f"{name}.csv", delimiter=",") for name in "yxw")
    counts = np.loadtxt(folder / "output" / "M30" / "initial_c_jm.csv", delimiter=",")
    customer, trip, item = y.T.astype(np.int32).copy()
    trip_start = ragged.starts_of(np.bincount(trip))
    trips = Trips(
        ragged.starts_of(np.bincount(customer[trip_start[:-1]])), trip_start, item, np.ones(len(y), "f"), x, w
    )

    def climb():
        with Pool(1) as pool:
            ascent = Ascent(pool, [trips], "FULL", counts, np.full(len(counts), 1 / len(counts)))
            while ascent.advance().bound < ORIGINAL_BOUND:
                pass
        return len(ascent.history)

    seconds, iterations = sorted(timed(climb) for _ in range(7))[3]
    sweeps = seconds / lda_sweep([trips], len(counts), 30, 50)
    result = (
        f"{seconds:.3f} s, {iterations} iterations, {sweeps:.1f} sweeps: {ORIGINAL_SWEEPS / sweeps:,.0f} times faster"
    )
    show("grocery-250 to the original's bound, one core", result)


def iteration_seconds():
    shards, n_items = common_products()
    with Pool() as pool:
        counts = gibbs_start(pool, shards, np.arange(n_items), 100, 30, 0)
    times, peaks = {1: [], 2: []}, []
    for threads in 1, 2, 1, 2:
        with Pool(threads) as pool:
            ascent = Ascent(pool, shards, "FULL", counts, np.full(n_items, 1 / n_items))
            ascent.run(6, 0)
            times[threads] += [timed(ascent.advance)[0] for _ in range(10)]
            peaks.append(peak_megabytes())
            del ascent
    return np.median(times[1]), np.median(times[2]), peaks[0]


def iteration(_):
    one, two, megabytes = in_own_process(iteration_seconds)
    sweeps = one / lda_sweep(*common_products(), 100, 9)
    result = f"{one:.3f} s, {sweeps:.2f} sweeps: {ORIGINAL_ITERATION / sweeps:,.0f} times faster, {megabytes:,.0f} MB"
    show("Complete Journey, M = 100, one iteration, one core", result)
    show("The same on two threads", f"{two:.3f} s: {one / two:.2f} times")


def with_documents(model, start, item):
    for document in np.split(item.astype(str), start[1:-1]):
        model.add_doc(document.tolist())
    model.train(0, workers=1)
    return model


def gibbs(_, sweeps=200):
    import tomotopy

    shards, n_items = common_products()
    start, item = flat(shards)
    for m in 30, 100:
        peer = tomotopy.LDAModel(k=m, alpha=1 / m, eta=1 / n_items, seed=0)
        peer.optim_interval = 0
        with_documents(peer, start, item)
        chain, ours, theirs = Gibbs(start, item, n_items, m, 0), 0, 0
        for _ in range(10):
            ours += timed(run_chain, Pool(1), chain, sweeps // 10)[0]
            theirs += timed(peer.train, sweeps // 10, workers=1)[0]
        millions = sweeps * len(item) / 1e6
        speeds = f"{millions / ours:.1f}M purchases/s against {millions / theirs:.1f}M: {theirs / ours:.1f} times"
        likelihoods = f"log-likelihood {chain.log_likelihood() / len(item):.4f} against {peer.ll_per_word:.4f}"
        show(f"{sweeps} Gibbs sweeps, M = {m}, one core, beside tomotopy", f"{speeds}; {likelihoods}")


def converge(model, n_items, limit):
    """Train until 100 sweeps gain under 0.1%, or time is up: the seconds, a remark, and items × M counts."""
    seconds, trace = 0, [-np.inf] * 10
    while seconds < limit and (len(trace) < 20 or trace[-1] - trace[-11] > 0.001 * abs(trace[-1])):
        seconds += timed(model.train, 10, workers=2)[0]
        trace.append(model.ll_per_word)
    counts = np.zeros((n_items, model.k))
    columns = [model.get_topic_word_dist(k) for k in range(model.k)] * model.get_count_by_topics()[:, None]
    counts[np.array(model.used_vocabs, int)] = columns.T
    return seconds, f"{model.global_step} sweeps{', stopped unconverged' * (seconds >= limit)}", counts


def ctm_scores(held, model, counts):
    """Infer each last trip's shown half with tomotopy's own sampler."""
    scores = []
    for quiz in held.quizzes:
        start, purchases = ragged.take(quiz.shown.trip_start, quiz.shown.customer_start[1:] - 1)
        words = np.split(quiz.shown.item[purchases].astype(str), start[1:-1])
        known = set(model.used_vocabs)
        documents = [model.make_doc([w for w in some if w in known] or [model.used_vocabs[0]]) for some in words]
        scores.append(quiz.scores(np.array(model.infer(documents, workers=2)[0]), product_probabilities(counts)))
    return np.vstack(scores)


def whole(options):
    import tomotopy

    data = (
        complete_journey() if options.data == "journey" else bk.read(DATA / "online-retail" / "online_retail.parquet")
    )
    data = data.select(lambda shard: shard.with_customers(shard.customer >= 0))
    bk.Motivations(n_motivations=2, sweeps=3, max_iterations=2).fit(data)
    show("Basketry, the whole default fit, two threads", f"{timed(bk.Motivations().fit, data)[0]:.1f} s")

    design = Design.of(data, settings := MotivationSettings())
    held, n_items = HeldOut([trips for _, trips in design.view(data).all()], 0), len(design.vocabulary.items)
    with Pool() as pool:
        seconds, estimate = timed(
            Estimator(held.training, design.vocabulary.categories, settings, pool, 0).estimate, 30
        )
        ours = held.of_motivations(pool, estimate.best.dynamics, estimate.best.products.counts[:, :30])
    show("Basketry without last trips", f"{seconds:.1f} s, held-out {mean_and_error(ours)[0]:.4f}")

    for kind, by_customer in ("LDA", False), ("LDA", True), ("CTM", False):
        model = (tomotopy.LDAModel if kind == "LDA" else tomotopy.CTModel)(k=30, seed=0)
        with_documents(model, *flat([trips.pooled() if by_customer else trips for trips in held.training]))
        seconds, remark, counts = converge(model, n_items, options.ctm_seconds)
        theirs = held.of_lda(counts, model.alpha, by_customer) if kind == "LDA" else ctm_scores(held, model, counts)
        lead, error = mean_and_error(ours - theirs * [1, 0])
        result = (
            f"{seconds:.1f} s ({remark}), held-out {mean_and_error(theirs)[0]:.4f}; we lead by {lead:.4f} ± {error:.4f}"
        )
        show(f"tomotopy's {kind}, {'customers' if by_customer else 'baskets'} as documents", result)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (grocery, iteration, gibbs, whole)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", choices=["journey", "retail"], default="journey")
    parser.add_argument("--ctm-seconds", type=float, default=600)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", "The training result may differ")
    for name in arguments.parts:
        parts[name](arguments)
