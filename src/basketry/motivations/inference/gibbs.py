"""Collapsed Gibbs sampling for LDA with trips as documents: the start of the motivation model.

A sweep runs in rounds over disjoint trip × item blocks, so threads never share a row of counts. Only the
motivations' total sizes are shared; each block keeps its own copy during a round.

Within a block, trips go in tiles, and a *wave* draws one purchase from each trip of a tile at once. Draws that do
not wait for one another keep the processor busy. A wave is at most a two-thousandth of the
purchases, so the counts that it reads are all but current; on small data it is one purchase, and they are exact.
"""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln

from basketry.compute import simd
from basketry.compute.device import CPU, Array, Device
from basketry.compute.jit import kernel
from basketry.compute.pool import Pool
from basketry.compute.random import uniform
from basketry.compute.simd import LANES, load, splat, store
from basketry.data import ragged

GROUPS = {0: 1, 20_000: 2, 1_500_000: 4, 10_000_000: 8}
"""Purchases → blocks in a round. More serve more threads, but each round walks all the trips."""
MAX_WAVE = 32
_AHEAD = 8


class Gibbs:
    """A chain over each purchase's motivation.

    Parameters
    ----------
    priors
        The Dirichlet priors (α, β) of trips and of motivations. By default the published 1/M and 1/J.
    start
        Each purchase's first motivation. By default a random one for each whole trip, which is a better guess than
        one for each purchase.
    """

    def __init__(
        self,
        trip_start: np.ndarray,
        item: np.ndarray,
        n_items: int,
        n_motivations: int,
        seed: int | np.random.Generator,
        priors: tuple[float, float] | None = None,
        start: np.ndarray | None = None,
        device: Device = CPU,
    ) -> None:
        self.n_motivations, self.n_items, self.device = n_motivations, n_items, device
        self.trip_prior, self.item_prior = priors or (1 / n_motivations, 1 / n_items)
        self._priors = tuple(map(np.float32, (self.trip_prior, self.item_prior, self.item_prior * n_items)))
        self.random = np.random.default_rng(seed)
        self.trip_sizes = np.diff(trip_start)
        self._schedule(trip_start, item)

        if start is None:
            start = self.random.integers(n_motivations, size=len(self.trip_sizes)).repeat(self.trip_sizes)
        z, counts = start[self.order].astype(np.uint16), simd.rows(n_items, n_motivations)
        np.add.at(counts, (self.item[: len(item)], z), np.float32(1))
        sizes = np.bincount(z, minlength=n_motivations).astype(np.int32)
        self._z, self._counts, self._sizes = map(device.put, (z, counts, sizes))
        self.lean(np.zeros((1, n_motivations)), np.zeros(len(self.trip_sizes), dtype=np.int32))

    def lean(self, leanings: np.ndarray, rows: np.ndarray) -> None:
        """From now on, add row `rows[b]` of `leanings` to the prior of trip b."""
        self._leanings, self._leaning_rows = self.device.put(simd.as_rows(leanings)), self._seated(rows)

    def _seated(self, rows: np.ndarray) -> Array:
        """A number for each trip, in the form that the kernel takes."""
        seated = np.zeros((self.groups, self.tiles_per_run, self.wave), dtype=np.int32)
        seated.flat[self._place] = rows
        return seated

    def _schedule(self, trip_start: np.ndarray, item: np.ndarray) -> None:
        """Order the purchases by tile, then by item group, then by wave."""
        self.groups = max(groups for least, groups in GROUPS.items() if len(item) >= least)
        self.wave = int(np.clip(len(item) // 2_000, 1, MAX_WAVE))
        group_of = np.empty(self.n_items, dtype=np.int64)
        by_sales = np.argsort(-np.bincount(item, minlength=self.n_items), kind="stable")
        group_of[by_sales] = np.arange(self.n_items) % self.groups

        # Trips of like size share a tile, so that waves are full. Tiles are dealt out to the runs in turn.
        trip = ragged.owners(trip_start)
        tile, seat = np.divmod(np.argsort(np.argsort(self.trip_sizes, kind="stable")), self.wave)
        self.tiles_per_run = int(tile.max()) // self.groups + 1
        tile = tile % self.groups * self.tiles_per_run + tile // self.groups
        self._place = tile * self.wave + seat
        tile, seat = tile[trip], seat[trip]
        piece = tile * self.groups + group_of[item]
        turn = ragged.ranks(piece * self.wave + seat)
        wave = piece * (turn.max() + 1) + turn
        self.order = order = np.argsort(wave * self.wave + seat)

        self.seat = seat[order].astype(np.uint8)
        self.item = np.pad(item[order].astype(np.uint32), (0, _AHEAD))
        self.wave_start = np.append(np.flatnonzero(np.diff(wave[order], prepend=-1)), len(item)).astype(np.uint64)
        waves = np.bincount(piece[order[self.wave_start[:-1]]], minlength=self.tiles_per_run * self.groups**2)
        self.piece_start = ragged.starts_of(waves)

    @property
    def counts(self) -> np.ndarray:
        """Items × M: the purchases now assigned."""
        return self.device.get(self._counts)[:, : self.n_motivations]

    @property
    def sizes(self) -> np.ndarray:
        """The purchases now assigned to each motivation."""
        return self.device.get(self._sizes)

    @property
    def z(self) -> np.ndarray:
        """The motivation now of each purchase in `order`."""
        return self.device.get(self._z)

    @property
    def motivations(self) -> np.ndarray:
        """Each purchase's motivation now, in the order in which they were given."""
        z = np.empty(len(self.order), dtype=np.uint16)
        z[self.order] = self.z
        return z

    def sweep(self, pool: Pool) -> None:
        """Draw every purchase's motivation once."""
        key = self.random.integers(2**64, dtype=np.uint64)
        for shift in self.random.permutation(self.groups):
            self._sizes = self._sizes + pool.sum(self._block, range(self.groups), shift, key)

    def _block(self, run: int, shift: int, key: np.uint64) -> np.ndarray:
        n_pieces, m = self.tiles_per_run * self.groups, self.n_motivations
        schedule = self.piece_start[run * n_pieces : (run + 1) * n_pieces + 1], self.wave_start, self.seat, self.item
        sizes = np.zeros(simd.padded(m), dtype=np.int32)
        sizes[:m] = self.sizes
        work = simd.rows(self.wave, m), simd.rows(self.wave, m), simd.rows(self.wave, LANES), simd.rows(1, m)
        movers = np.zeros(self.wave, dtype=np.uint32), np.zeros(self.wave, dtype=np.float32)
        group = (run + shift) % self.groups
        priors, leanings = self._priors, (self._leanings, self._leaning_rows[run])
        resample(schedule, group, self.groups, self.z, self._counts, sizes, m, priors, leanings, key, work, movers)
        return sizes[:m] - self.sizes

    def log_likelihood(self) -> float:
        """The collapsed log p(y, z)."""
        trip = np.arange(len(self.trip_sizes)).repeat(self.trip_sizes)
        cells = np.unique_counts(trip * self.n_motivations + self.motivations).counts
        by_trip = _log_polya(cells, self.trip_sizes, self.trip_prior, self.n_motivations)
        return by_trip + _log_polya(self.counts[self.counts > 0], self.sizes, self.item_prior, self.n_items)


def _log_polya(cells: np.ndarray, sizes: np.ndarray, prior: float, n_kinds: int) -> float:
    """log p of sequences of draws, each from its own symmetric Dirichlet, given their counts above zero."""
    filled = gammaln(cells.astype(np.float64) + prior) - gammaln(prior)
    return float(filled.sum() - (gammaln(sizes + n_kinds * prior) - gammaln(n_kinds * prior)).sum())


@kernel
def resample(
    schedule: tuple[np.ndarray, ...],
    group: int,
    groups: int,
    z: np.ndarray,
    counts: np.ndarray,
    sizes: np.ndarray,
    n_motivations: int,
    priors: tuple[np.float32, ...],
    leanings: tuple[np.ndarray, np.ndarray],
    key: np.uint64,
    work: tuple[np.ndarray, ...],
    movers: tuple[np.ndarray, np.ndarray],
) -> None:
    """Draw z ∝ (in trip + α)(of item + β)/(size + J β), itself left out, for one group's purchases in a run of tiles.

    Most draws keep their motivation, so that outcome is tested first: it needs only the total, and changes no count.
    """
    piece_start, wave_start, seat, item = schedule
    alpha, beta, beta_total = priors
    in_trip, partial, prefix, inverse = work
    mover, targets = movers
    leaning, leaning_rows = leanings
    width = counts.shape[1]
    one = np.float32(1)

    for piece in range(0, len(piece_start) - 1, groups):
        for own in range(len(in_trip)):
            for k in range(0, width, LANES):
                store(in_trip, own * width + k, load(leaning, leaning_rows[piece // groups, own] * width + k))
        for n in range(wave_start[piece_start[piece]], wave_start[piece_start[piece + groups]]):
            in_trip[seat[n], z[n]] += one

        for wave in range(piece_start[piece + group], piece_start[piece + group + 1]):
            low, high = wave_start[wave], wave_start[wave + 1]
            for k in range(0, width, LANES):
                real = simd.where_below(simd.lane_numbers(k), n_motivations, 1, 0)
                store(inverse, k, real / (load(sizes, k) + beta_total))

            # The weights of the other motivations, added up down each lane.
            for n in range(low, high):
                row, own, ahead = item[n] * width, seat[n] * width, item[n + np.uint64(_AHEAD)] * width
                lanes, others = simd.lane_numbers(0), splat(0)
                for k in range(0, width, LANES):
                    simd.prefetch(counts, ahead + k)
                    factor = (load(in_trip, own + k) + alpha) * load(inverse, k)
                    others += (load(counts, row + k) + beta) * simd.where_equal(lanes, z[n], 0, factor)
                    store(partial, own + k, others)
                    lanes += LANES
                store(prefix, seat[n] * LANES, others)

            n_movers = np.uint64(0)
            for n in range(low, high):
                old = z[n]
                stay = (counts[item[n], old] - one + beta) * (max(in_trip[seat[n], old] - one, np.float32(0)) + alpha)
                stay /= np.float32(sizes[old] - 1) + beta_total
                store(prefix, seat[n] * LANES, simd.running_total(load(prefix, seat[n] * LANES)))
                target = uniform(key, n) * (stay + prefix[seat[n], LANES - 1]) - stay
                targets[seat[n]] = target
                mover[n_movers] = n - low
                n_movers += np.uint64(target > 0)

            for turn in range(n_movers):
                n = low + mover[turn]
                own, target = seat[n], targets[seat[n]]
                lane = min(simd.count_below(load(prefix, own * LANES), target), LANES - 1)
                target -= prefix[own, np.uint64(lane)] - partial[own, np.uint64(width - LANES + lane)]
                passed = splat(0)
                for k in range(0, width - LANES, LANES):
                    passed += simd.where_below(load(partial, own * width + k), target, LANES, 0)
                store(prefix, own * LANES, passed)
                new = lane + np.int64(prefix[own, np.uint64(lane)])
                # Rounding can point into the padding, once in millions of draws.
                targets[own] = new if new < n_motivations else z[n]

            for turn in range(n_movers):
                n = low + mover[turn]
                old, new = z[n], np.uint16(targets[seat[n]])
                z[n] = new
                counts[item[n], old] -= one
                counts[item[n], new] += one
                in_trip[seat[n], old] -= one
                in_trip[seat[n], new] += one
                sizes[old] -= 1
                sizes[new] += 1
