"""Where q(φ) starts: the counts of a Gibbs chain, averaged after burn-in."""

from collections.abc import Sequence

import numpy as np

from basketry.compute.pool import Pool
from basketry.compute.progress import progress
from basketry.data import ragged
from basketry.motivations.gibbs import Gibbs
from basketry.motivations.trips import Trips

SAMPLE_PURCHASES = 2_000_000
"""A larger shop starts from a sample of its customers that has about this many purchases."""
MAX_REPEATS = 20
"""A purchase of more units than this enters the chain as this many."""
TRIP_PRIOR, ITEM_PRIOR = 0.1, 0.03
"""The chain mixes far better under these than under the published 1/M and 1/J, which shows in held-out likelihood."""


def run_chain(
    pool: Pool, chain: Gibbs, sweeps: int, kept: range = range(0), title: str = "Finding a start"
) -> np.ndarray:
    """Run the chain, and average its counts over the `kept` sweeps, which are numbered from 0."""
    total = np.zeros(chain.counts.shape)
    with progress(title, sweeps) as advance:
        for sweep in range(sweeps):
            chain.sweep(pool)
            if sweep in kept:
                total += chain.counts
            advance(f"sweep {sweep + 1:,}")
    return total / max(len(kept), 1)


def scaled_to(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Scale each item's row to its purchases. An item that the chain never saw is spread like all the others."""
    counts = np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0))
    return counts * (totals / counts.sum(axis=1))[:, None]


def gibbs_start(
    pool: Pool, shards: Sequence[Trips], categories: np.ndarray, n_motivations: int, sweeps: int, seed: int
) -> np.ndarray:
    """Items × M starting counts. `categories` holds a number from 0 for each item.

    Where there are more categories than motivations, a third of the sweeps see only each purchase's category. That
    chain finds kinds of trip, where one over products alone settles on rival brands of milk.
    """
    random = np.random.default_rng(seed)
    trip_start, item = _sample(shards, random)
    priors = min(TRIP_PRIOR, 3 / n_motivations), ITEM_PRIOR
    start, n_categories = None, int(categories.max()) + 1
    if n_motivations < n_categories < len(categories) / 2:
        coarse = Gibbs(trip_start, categories[item], n_categories, n_motivations, random, priors)
        run_chain(pool, coarse, sweeps // 3, title="Grouping categories")
        start, sweeps = coarse.motivations, sweeps - sweeps // 3
    chain = Gibbs(trip_start, item, len(categories), n_motivations, random, priors, start)
    counts = run_chain(pool, chain, sweeps, kept=range(sweeps - 1, sweeps * 2 // 3 - 1, -2))
    return scaled_to(counts, np.sum([trips.item_totals(len(categories)) for trips in shards], axis=0))


def _sample(shards: Sequence[Trips], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The trips of enough customers, with a purchase of several units written out as several."""
    repeats = [np.clip(trips.weight.round(), 1, MAX_REPEATS).astype(np.int8) for trips in shards]
    share = SAMPLE_PURCHASES / sum(int(counts.sum()) for counts in repeats)
    sizes, items = [], []
    for trips, counts in zip(shards, repeats, strict=True):
        chosen = random.permutation(trips.n_customers) < share * trips.n_customers
        chosen = chosen[ragged.owners(trips.customer_start)]
        sizes.append(np.add.reduceat(counts, trips.trip_start[:-1], dtype=np.int64)[chosen])
        items.append(trips.item.repeat(counts * chosen.repeat(np.diff(trips.trip_start))))
    return ragged.starts_of(np.concatenate(sizes)), np.concatenate(items)
