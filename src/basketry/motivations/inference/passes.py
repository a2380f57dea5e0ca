"""One pass over all the purchases: on this machine, in memory that is used again and again, or on a cluster."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from operator import call, itemgetter

import numpy as np

from basketry.compute import simd
from basketry.compute.device import Array, Device
from basketry.compute.held import Held, total
from basketry.compute.pool import Pool
from basketry.motivations.inference.local import LocalStep, Posterior, Step
from basketry.motivations.inference.moments import Moments

Pass = tuple[Sequence[Posterior], Moments, np.ndarray, list[Array]]
"""The new posteriors, the totals of what `LocalStep.run` returns, and demands that are still to be added up."""


class InPlace:
    def __init__(
        self, pool: Pool, steps: Sequence[LocalStep], n_items: int, device: Device, start: Sequence[Posterior] | None
    ) -> None:
        self._pool, self._steps = pool, steps
        self._demands = [device.rows(n_items, local.layout.n_motivations) for local in steps]
        self.start = start or pool.map(LocalStep.start, steps)
        # Room for three states: the best, the one being measured, and the one being written.
        self._memory = [self.start, *(pool.map(LocalStep.start, steps) for _ in range(2))]

    def run(self, step: Step, old: Sequence[Posterior], best: Sequence[Posterior]) -> Pass:
        spare = next(slot for slot in self._memory if not any(slot[0].mu is held[0].mu for held in (old, best)))
        jobs = zip(self._steps, old, spare, self._demands, strict=True)
        results = self._pool.map(call, [partial(local.run, step, *rest) for local, *rest in jobs])
        posteriors, moments, sums = zip(*results, strict=True)
        return posteriors, total(moments), total(sums), self._demands


class OnWorkers:
    """Each state is new, and made from the one before: so those of a lost worker can be made again."""

    def __init__(self, steps: Held[LocalStep]) -> None:
        self._latest = steps.keep(lambda local: (local, local.start()))
        self.start = self._latest.keep(itemgetter(1))

    def run(self, step: Step, old: Sequence[Posterior], best: Sequence[Posterior]) -> Pass:
        self._latest, sums = self._latest.keep_and_sum(_stepped, step)
        return self._latest.keep(itemgetter(1)), sums.moments, sums.terms, [sums.demand.copy()]


@dataclass(frozen=True, eq=False)
class _Sums:
    moments: Moments
    terms: np.ndarray
    demand: np.ndarray

    def __add__(self, other: _Sums) -> _Sums:
        return _Sums(self.moments + other.moments, self.terms + other.terms, self.demand + other.demand)


def _stepped(state: tuple[LocalStep, Posterior], step: Step) -> tuple[tuple[LocalStep, Posterior], _Sums]:
    local, demand = copy(state[0]), simd.rows(*step.phi.shape)
    local.plain = simd.as_rows(local.plain)
    if step.phi.ctypes.data % (4 * simd.LANES):  # It has come from another process.
        step.phi = simd.as_rows(step.phi)
    new, moments, terms = local.run(step, state[1], local.start(), demand)
    return (local, new), _Sums(moments, terms, demand)
