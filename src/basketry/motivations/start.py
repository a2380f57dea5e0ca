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


def average_counts(pool: Pool, chain: Gibbs, sweeps: int, burn_in: int, every: int = 1) -> np.ndarray:
    """Run the chain, and average its counts over every `every`-th sweep after burn-in, the last included."""
    total, kept = np.zeros(chain.counts.shape), 0
    with progress("Finding a start", sweeps) as advance:
        for sweep in range(sweeps):
            chain.sweep(pool)
            if sweep >= burn_in and (sweeps - 1 - sweep) % every == 0:
                total += chain.counts
                kept += 1
            advance(f"sweep {sweep + 1:,}")
    return total / kept


def scaled_to(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Scale each item's row to its purchases. An item that the chain never saw is spread like all the others."""
    counts = np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0))
    return counts * (totals / counts.sum(axis=1))[:, None]


def gibbs_start(
    pool: Pool, shards: Sequence[Trips], n_items: int, n_motivations: int, sweeps: int, seed: int
) -> np.ndarray:
    """Items × M starting counts."""
    random = np.random.default_rng(seed)
    repeats = [np.clip(trips.weight.round(), 1, MAX_REPEATS).astype(np.int8) for trips in shards]
    share = SAMPLE_PURCHASES / sum(int(counts.sum()) for counts in repeats)
    sizes, items = [], []
    for trips, counts in zip(shards, repeats, strict=True):
        chosen = random.permutation(trips.n_customers) < share * trips.n_customers
        chosen = chosen[ragged.owners(trips.customer_start)]
        sizes.append(np.add.reduceat(counts, trips.trip_start[:-1], dtype=np.int64)[chosen])
        items.append(trips.item.repeat(counts * chosen.repeat(np.diff(trips.trip_start))))
    chain = Gibbs(ragged.starts_of(np.concatenate(sizes)), np.concatenate(items), n_items, n_motivations, seed)
    counts = average_counts(pool, chain, sweeps, burn_in=sweeps * 2 // 3, every=2)
    return scaled_to(counts, np.sum([trips.item_totals(n_items) for trips in shards], axis=0))
