"""The Gibbs chain's sweep on a GPU, which needs thousands of draws at once.

A wave is a share of the trips, each drawn whole by one warp. Its trips see the items' counts as they were when the
wave began, and their own counts as they are. So no draw waits for another trip, and a seed fixes the chain.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from basketry.compute.device import Array
from basketry.compute.gpu import Source
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.motivations.inference.gibbs import Gibbs

WAVES = 32
_SOURCE = Source(__file__)


class GpuGibbs(Gibbs):
    def _schedule(self, trip_start: np.ndarray, item: np.ndarray) -> None:
        """A wave lasts as long as its largest trip, so trips of like size share one."""
        put, trips = self.device.put, np.argsort(self.trip_sizes, kind="stable")
        edges = np.searchsorted(ragged.starts_of(self.trip_sizes[trips]), np.linspace(0, len(item), WAVES + 1))
        self._waves = list(pairwise(np.unique(edges).tolist()))
        self.order, self.item = np.arange(len(item)), item.astype(np.int32)
        self._purchases = put(trips.astype(np.int32)), put(trip_start.astype(np.int64)), put(self.item)
        self._drawn = self.device.xp.zeros(len(item), np.uint16)

    def _seated(self, rows: np.ndarray) -> Array:
        return self.device.put(rows.astype(np.int32))

    def sweep(self, pool: Pool) -> None:
        key, width = self.random.integers(2**64, dtype=np.uint64), self._counts.shape[1]
        state = self._z, self._counts, self._sizes
        read = *self._purchases, *state, self._leanings, self._leaning_rows, *self._priors, key
        for low, high in self.random.permutation(self._waves).tolist():
            _SOURCE.launch("draw", high - low, low, high, width, self.n_motivations, *read, self._drawn, width=width)
            _SOURCE.launch("settle", high - low, low, high, width, *self._purchases, self._drawn, *state, width=width)
