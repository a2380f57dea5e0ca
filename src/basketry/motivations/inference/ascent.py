"""The loop: local steps on the shards, a sum, and a global step, with momentum, until the bound stops rising."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from basketry.compute.device import current_device
from basketry.compute.held import Held
from basketry.compute.pool import Pool
from basketry.motivations.inference.dynamics import Dynamics
from basketry.motivations.inference.joining import joined, parted
from basketry.motivations.inference.local import LocalStep, Posterior, Step
from basketry.motivations.inference.moments import Layout
from basketry.motivations.inference.passes import InPlace, OnWorkers
from basketry.motivations.inference.products import Products, ProductStep
from basketry.motivations.settings import Variant
from basketry.motivations.trips import Trips

MOMENTUM = 0.9
SETTLING = 5
PATIENCE = 10
"""Iterations over which the gain is measured. Near the optimum, float32 noise makes a single one's wobble."""
NOISE = 1e-6
"""A fall of less than this, per purchase, is rounding."""


@dataclass(frozen=True, eq=False)
class State:
    """A whole variational state; q(z) is the best one for it."""

    products: Products
    dynamics: Dynamics
    posteriors: Sequence[Posterior]
    terms: dict[str, float]
    """The bound's terms. Those of the purchases join when the next pass over them is made."""

    @property
    def bound(self) -> float:
        return float(sum(self.terms.values()))


class Ascent:
    """Maximises the bound. One pass over the purchases both measures a state and steps away from it.

    It runs on the current device, where the trips, their posteriors and q(φ) stay; only moments come to the host.
    On a cluster the trips and posteriors stay with the workers, which are sent a `Step` and send back sums.

    Parameters
    ----------
    counts
        Items × M: where q(φ) starts, less the prior.
    prior
        The Dirichlet prior of each item.
    resume
        The rest of a state to go on from. By default μ = 0, s = 1, and the other factors are at their priors.
    settling
        Passes in which q(φ) stays at its start. Until μ has left zero, an update would throw the start's work away.
    """

    def __init__(
        self,
        pool: Pool,
        shards: Sequence[Trips],
        variant: Variant,
        counts: np.ndarray,
        prior: np.ndarray,
        resume: tuple[Dynamics, list[Posterior]] | None = None,
        settling: int = SETTLING,
    ) -> None:
        n_items, m = counts.shape
        self.device, self._shards = current_device(), shards
        self.pool = pool = Pool(1) if self.device.is_gpu else pool  # CuPy's choice of GPU and stream is per thread.
        self.locals = pool.keep(LocalStep, [joined(shards)] if self.device.is_gpu else shards, m, self.device)
        totals = pool.sum(Trips.item_totals, shards, n_items)
        self.n_purchases = float(totals.sum())
        self.history: list[float] = []
        self._product_step = ProductStep(pool, prior, totals, m, self.device)
        [layout] = pool.map(lambda trips: Layout(m, trips.x.shape[1], trips.w.shape[1]), shards[:1])
        dynamics, start = resume or (Dynamics.prior(variant, layout), None)
        self._passes = (
            OnWorkers(self.locals)
            if isinstance(self.locals, Held)
            else InPlace(pool, self.locals, n_items, self.device, start)
        )
        self._next = self.best = State(self._product_step.from_counts(counts), dynamics, self._passes.start, {})
        del self._passes.start
        self._settling = 0 if resume else settling
        self._streak, self._damping = 0, 1.0
        self._pass(momentum=0.0)

    def advance(self) -> State:
        """One iteration. The state that it returns, and `best`, hold until the next call; `best` until it is beaten."""
        self._streak += 1
        state = self._pass(min(MOMENTUM, 1 - 1 / self._streak))
        first = not self.history
        if not first and not state.bound >= self.history[-1] - NOISE * self.n_purchases:
            # Neighbouring trips step at once, so with a strong carry-over they overshoot: shorten the steps too.
            self._streak, self._damping = 0, max(0.9 * self._damping, 0.1)
        self.history.append(state.bound)
        if first or state.bound > self.best.bound:
            self.best = state
        return state

    def converged(self, tolerance: float) -> bool:
        """Whether the best bound has lately gained less than `tolerance`, per purchase and iteration."""
        if self._settling or len(self.history) <= PATIENCE + SETTLING:
            return False
        return self.best.bound - max(self.history[:-PATIENCE]) < tolerance * PATIENCE * self.n_purchases

    def run(self, max_iterations: int, tolerance: float, report: Callable[[State], None] = lambda _: None) -> State:
        """Iterate until converged, and return the best state, in the host's memory."""
        while len(self.history) < max_iterations and not self.converged(tolerance):
            report(self.advance())
        if self.device.is_gpu:
            posteriors = parted(self.best.posteriors[0], self._shards, self.device)
            return replace(self.best, products=self.best.products.fetched(self.device), posteriors=posteriors)
        return self.best

    def _pass(self, momentum: float) -> State:
        state = self._next
        step = Step(state.dynamics, state.products.phi, momentum, self._damping)
        posteriors, moments, sums, demands = self._passes.run(step, state.posteriors, self.best.posteriors)
        log_norm, mean_term, log_sum = sums

        global_step = self.pool.start(state.dynamics.updated, moments)
        products, likelihood = self._product_step.update(state.products, demands, momentum)
        if self._settling:
            products = state.products
            self._settling -= 1
            self._streak *= bool(self._settling)
        state.terms.update(
            ev_q_log_p_y=likelihood,
            ev_q_log_p_z=mean_term - log_sum,
            entropy_q_z=log_norm + state.products.log_scale - likelihood - mean_term,
            neg_kl_q_p_phi=state.products.negative_kl,
        )
        dynamics, terms = global_step()
        self._next = State(products, dynamics, posteriors, terms)
        return state
