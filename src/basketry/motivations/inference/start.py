"""Where q(φ) starts: the counts of a Gibbs chain, averaged after burn-in. The start decides the fit's quality."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from basketry.compute.device import current_device
from basketry.compute.held import zipped
from basketry.compute.pool import Pool
from basketry.compute.progress import progress
from basketry.data import ragged
from basketry.motivations.inference.gibbs import Gibbs
from basketry.motivations.inference.gibbs_twin import GpuGibbs
from basketry.motivations.inference.merging import merge
from basketry.motivations.trips import Trips

SAMPLE_PURCHASES = 2_000_000
"""A larger shop starts from a sample of its customers that has about this many purchases."""
MAX_REPEATS = 20
"""A purchase of more units than this enters the chain as this many."""
PRIORS = 0.05, 0.03
"""Of trips and of items. The chain mixes far better under these than under the published 1/M and 1/J."""
LEANING = 10.0
"""A customer's own mix of motivations weighs on each of their trips like up to this many purchases."""
LEAN_EVERY = 5


def run_chain(
    pool: Pool, chain: Gibbs, sweeps: int, kept: range = range(0), after: Callable[[int], None] = lambda _: None
) -> np.ndarray:
    """Run the chain, and average its counts over the `kept` sweeps, which are numbered from 0."""
    total = np.zeros(chain.counts.shape)
    with progress("Finding a start", sweeps) as advance:
        for sweep in range(sweeps):
            chain.sweep(pool)
            if sweep in kept:
                total += chain.counts
            after(sweep)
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

    The first third of the sweeps has spare motivations, which are then merged away. Where there are more categories
    than motivations, it also sees only each purchase's category: so it finds kinds of trip, where a chain over
    products alone settles on rival brands of milk.
    """
    random, n_items = np.random.default_rng(seed), len(categories)
    sample, device = _Sample.of(pool, shards, random), current_device()

    def run(item: np.ndarray, m: int, sweeps: int, start: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        n_kinds = n_items if item is sample.item else int(categories.max()) + 1
        chain = (GpuGibbs if device.is_gpu else Gibbs)(
            sample.trip_start, item, n_kinds, m, random, PRIORS, start, device
        )
        kept = range(0) if start is None else range(sweeps - 1, sweeps * 2 // 3 - 1, -2)
        return run_chain(pool, chain, sweeps, kept, sample.leaning(chain)), chain.motivations

    coarse = categories[sample.item] if n_motivations <= categories.max() < n_items / 2 else sample.item
    with_spares = n_motivations + max(n_motivations // 2, 6)
    _, z = run(coarse, with_spares, sweeps // 3, None)
    z = merge(ragged.owners(sample.trip_start), coarse, z, n_motivations, with_spares)[z]
    counts, _ = run(sample.item, n_motivations, sweeps - sweeps // 3, z)
    return scaled_to(counts, pool.sum(Trips.item_totals, shards, n_items))


@dataclass(frozen=True)
class _Sample:
    """The trips of enough customers, with a purchase of several units written out as several."""

    customer_start: np.ndarray
    trip_start: np.ndarray
    item: np.ndarray

    @classmethod
    def of(cls, pool: Pool, shards: Sequence[Trips], random: np.random.Generator) -> "_Sample":
        def repeats(trips: Trips) -> np.ndarray:
            return np.clip(trips.weight.round(), 1, MAX_REPEATS).astype(np.int64)

        def columns(pair: tuple[Trips, np.ndarray]) -> tuple[np.ndarray, ...]:
            trips = pair[0].of_customers(pair[1])
            sizes = np.add.reduceat(repeats(trips), trips.trip_start[:-1])
            return np.diff(trips.customer_start), sizes, trips.item.repeat(repeats(trips))

        counts = np.array(pool.map(lambda trips: (trips.n_customers, repeats(trips).sum()), shards))
        share = SAMPLE_PURCHASES / counts[:, 1].sum()
        chosen = [np.flatnonzero(random.permutation(n) < share * n) for n in counts[:, 0]]
        visits, sizes, items = map(np.concatenate, zip(*pool.map(columns, zipped(shards, chosen)), strict=True))
        return cls(ragged.starts_of(visits), ragged.starts_of(sizes), items)

    def leaning(self, chain: Gibbs) -> Callable[[int], None]:
        """What to do after a sweep so that trips lean toward their customer's mix, as κ will make them."""
        m, visits = chain.n_motivations, np.diff(self.customer_start)
        customer = ragged.owners(self.customer_start)
        cell = (customer.astype(np.int64) * m).repeat(np.diff(self.trip_start))[chain.order]
        # A trip is no evidence about itself, so a customer with one trip does not lean.
        weight = LEANING * (1 - 1 / visits) / (np.diff(self.trip_start[self.customer_start]) + LEANING)

        def lean(sweep: int) -> None:
            if sweep % LEAN_EVERY == LEAN_EVERY - 1 and weight.any():
                chain.lean(
                    np.bincount(cell + chain.z, minlength=len(visits) * m).reshape(-1, m) * weight[:, None], customer
                )

        return lean
