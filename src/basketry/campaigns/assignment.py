"""Which customer gets which coupon.

    maximise Σ gain·x  over pairs x ∈ {0, 1},  with  Σ x ≤ cap for each customer,  Σ x ≤ stock for each coupon,
    and  Σ cost·x ≤ budget

Put a price λ on each coupon's stock and μ on money, and customers can choose alone: each takes their `cap` best pairs
by gain − λ − μ·cost. What they then gain, plus λ·stock + μ·budget, bounds the optimum; the prices that minimise that
bound decide nearly every pair. HiGHS decides the closest calls, which in a small problem are all of them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from basketry.compute.jit import inline, kernel
from basketry.compute.pool import Pool

CORE, NODES = 2_000, 200
"""HiGHS gets this many pairs, and this many nodes of search. A limit in seconds would make results vary."""
STEPS, SPARE, TASKS = 150, 4, 8
CLOSE_ENOUGH = 1e-4


@dataclass(frozen=True, eq=False)
class Assignment:
    customer: np.ndarray
    coupon: np.ndarray
    """Pairs of a row and a column, by row."""
    gain: float
    bound: float
    """No assignment gains more."""


def assign(
    chance: np.ndarray,
    floor: np.ndarray,
    cap: int,
    stock: np.ndarray,
    value: np.ndarray,
    budget: float,
    pool: Pool,
    core: int = CORE,
) -> Assignment:
    """A pair gains its chance less the coupon's `floor`, and costs its chance × the coupon's `value`.

    `stock` and `budget` may be infinite. A pair that gains nothing is never assigned.
    """
    problem = _Problem(chance, floor, min(cap, chance.shape[1]), stock, value, budget, pool)
    prices = np.zeros(len(stock) + 1)
    bound, slack = problem.bound(prices)
    if (slack >= 0).all():
        return problem.result(problem.feasible(problem.shortlist(prices, 0)[0]), bound)
    prices = problem.best_prices()
    pairs, margin = problem.shortlist(prices, SPARE) if len(problem.coupon) > core else problem.everything(prices)
    order = np.argsort(-margin, kind="stable")
    pairs, margin = pairs[order], margin[order]
    best = problem.result(taken := problem.filled(pairs, prices), problem.bound(prices)[0])
    if len(problem.coupon) > core and best.gain >= best.bound * (1 - CLOSE_ENOUGH):
        return best
    # The closest calls, and the pairs that the caps forced against the prices.
    doubt = np.where(np.isin(pairs, taken) == (margin > 0), np.abs(margin), -1 / (1 + np.abs(margin)))
    open_ = pairs[np.argsort(doubt, kind="stable")[:core]]
    solved, bound = problem.solve(open_, np.setdiff1d(taken, open_))
    bound = min(bound, best.bound) if len(open_) == len(problem.coupon) else best.bound
    other = problem.filled(solved, prices)
    return max((problem.result(one, bound) for one in (taken, other)), key=lambda result: result.gain)


class _Problem:
    """The pairs that gain something, in a run for each customer. The last of the prices is that of money."""

    def __init__(
        self,
        chance: np.ndarray,
        floor: np.ndarray,
        cap: int,
        stock: np.ndarray,
        value: np.ndarray,
        budget: float,
        pool: Pool,
    ) -> None:
        self.floor, self.cap, self.value, self.pool = floor.astype(float), cap, value.astype(float), pool
        self.limits = np.append(np.floor(stock), budget * (1 - 1e-12))  # Sums in another order stay within it.
        useful = (chance > self.floor) & (stock >= 1)
        self.start = np.append(0, np.cumsum(useful.sum(axis=1)))
        self.coupon = np.broadcast_to(np.arange(len(stock), dtype=np.int32), chance.shape)[useful]
        self.chance = chance[useful].astype(np.float32, copy=False)
        self.tasks = [one for one in np.array_split(np.arange(len(chance)), TASKS) if len(one)]

    def _terms(self, prices: np.ndarray) -> tuple[np.ndarray, ...]:
        """A pair's priced gain is its chance × a slope − a level."""
        return self.start, self.coupon, self.chance, 1 - prices[-1] * self.value, self.floor + prices[:-1]

    def _owner(self, pairs: np.ndarray) -> np.ndarray:
        return self.start.searchsorted(pairs, side="right") - 1

    def _gain(self, pairs: np.ndarray) -> np.ndarray:
        return self.chance[pairs] - self.floor[self.coupon[pairs]]

    def _cost(self, pairs: np.ndarray) -> np.ndarray:
        return self.chance[pairs] * self.value[self.coupon[pairs]]

    def _use(self, pairs: np.ndarray) -> np.ndarray:
        return np.append(np.bincount(self.coupon[pairs], minlength=len(self.floor)), self._cost(pairs).sum())

    def bound(self, prices: np.ndarray) -> tuple[float, np.ndarray]:
        """The bound at these prices, and what customers then leave of each limit: its gradient."""
        totals = np.zeros(len(prices) + 1)
        totals += sum(self.pool.map(demand, self.tasks, self._terms(prices), self.value, self.cap))
        return float(totals[-1] + prices[prices > 0] @ self.limits[prices > 0]), self.limits - totals[:-1]

    def best_prices(self) -> np.ndarray:
        """L-BFGS on the bound, in units that give every price about the same curvature."""
        from scipy.optimize import minimize

        pairs = np.arange(0, len(self.coupon), len(self.coupon) // 2_000_000 + 1)
        gain, use = self._gain(pairs), self._use(pairs)
        worth = (np.append(np.bincount(self.coupon[pairs], gain, len(self.floor)), gain.sum()) + 1e-9) / (use + 1e-9)
        limited = np.flatnonzero(np.isfinite(self.limits))
        unit, prices = np.sqrt(worth / np.maximum(self.limits, use / len(pairs) + 1e-9))[limited], np.zeros(len(use))

        def bound(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            prices[limited] = scaled * unit
            total, slack = self.bound(prices)
            return total, slack[limited] * unit

        options = {"maxfun": STEPS, "maxcor": 20, "ftol": 1e-9, "gtol": 0}
        found = minimize(bound, 0 * unit, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(unit), options=options)
        prices[limited] = found.x * unit
        return prices

    def shortlist(self, prices: np.ndarray, spare: int) -> tuple[np.ndarray, np.ndarray]:
        """Each customer's best pairs, and by how much each is in or out of their choice."""
        width = min(self.cap + spare, len(self.floor))
        parts = self.pool.map(margins, self.tasks, self._terms(prices), self.cap, width)
        pairs, margin = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return pairs, margin

    def everything(self, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.shortlist(prices, len(self.floor))

    def feasible(self, pairs: np.ndarray) -> np.ndarray:
        """Those of the pairs, taken in turn, that break no cap. Every answer passes through here."""
        room = np.full(len(self.start) - 1, self.cap)
        return pairs[take(self._owner(pairs), self.coupon[pairs], self._cost(pairs), room, self.limits.copy())]

    def filled(self, pairs: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """The feasible ones, and then whatever else still fits, the best for its money first."""
        taken = self.feasible(pairs)
        room = self.cap - np.bincount(self._owner(taken), minlength=len(self.start) - 1)
        left = self.limits - self._use(taken)
        is_open = (room > 0).repeat(np.diff(self.start))
        is_open[taken] = False
        rest = np.concatenate(self.pool.map(fitting, self.tasks, self._terms(prices), self.value, is_open, left))
        rest = rest[np.argsort(prices[-1] * self._cost(rest) - self._gain(rest), kind="stable")]
        return self.feasible(np.append(taken, rest))

    def solve(self, pairs: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, float]:
        """`fixed` and the best of `pairs` beside them, and HiGHS's bound on what those can gain."""
        from scipy.optimize import Bounds, LinearConstraint, milp
        from scipy.sparse import csr_array, vstack

        owners, owner = np.unique(self._owner(pairs), return_inverse=True)
        room = self.cap - np.bincount(self._owner(fixed), minlength=len(self.start) - 1)[owners]
        gain, cost, ones, columns = self._gain(pairs), self._cost(pairs), np.ones(len(pairs)), np.arange(len(pairs))
        stocks = csr_array((ones, (self.coupon[pairs], columns)), (len(self.floor), len(pairs)))
        # The solver's tolerances are absolute, so gains and costs are brought near 1.
        scale, money = gain.mean(), cost.mean() or 1.0
        rows = vstack([csr_array((ones, (owner, columns))), stocks, csr_array(cost[None] / money)])
        upper = np.append(room, np.maximum(self.limits - self._use(fixed), 0))
        upper[-1] /= money
        found = milp(
            -gain / scale,
            integrality=ones,
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(rows, ub=upper),
            options={"mip_rel_gap": 1e-6 if len(pairs) < CORE // 4 else CLOSE_ENOUGH, "node_limit": NODES},
        )
        if found.x is None:
            return fixed, np.inf
        chosen = np.argsort(-gain, kind="stable")
        return np.append(fixed, pairs[chosen[found.x[chosen] > 0.5]]), -found.mip_dual_bound * scale

    def result(self, pairs: np.ndarray, bound: float) -> Assignment:
        pairs = np.sort(pairs)
        gain = float(self._gain(pairs).sum())
        return Assignment(self._owner(pairs), self.coupon[pairs], gain, max(bound, gain))


@inline
def _best(u: int, terms: tuple[np.ndarray, ...], least: float, scores: np.ndarray, pairs: np.ndarray) -> int:
    """Put a customer's best priced gains above `least` into `scores`, and return how many there are."""
    start, coupon, chance, slope, level = terms
    n = 0
    for pair in range(start[u], start[u + 1]):
        o = np.uint32(coupon[pair])
        score = chance[pair] * slope[o] - level[o]
        if score > least:
            n = min(n + 1, len(scores))
            place = n - 1
            while place and scores[place - 1] < score:
                scores[place], pairs[place] = scores[place - 1], pairs[place - 1]
                place -= 1
            scores[place], pairs[place] = score, pair
            if n == len(scores):
                least = scores[n - 1]
    return n


@kernel
def demand(customers: np.ndarray, terms: tuple[np.ndarray, ...], value: np.ndarray, cap: int) -> np.ndarray:
    """How many take each coupon, then the cost, then the priced gain."""
    _, coupon, chance, _, _ = terms
    totals, scores, pairs = np.zeros(len(value) + 2), np.empty(cap), np.empty(cap, np.int64)
    for u in customers:
        for k in range(_best(u, terms, 0.0, scores, pairs)):
            o = coupon[pairs[k]]
            totals[o] += 1
            totals[-2] += chance[pairs[k]] * value[o]
            totals[-1] += scores[k]
    return totals


@kernel
def margins(customers: np.ndarray, terms: tuple[np.ndarray, ...], cap: int, width: int) -> tuple[np.ndarray, ...]:
    """A chosen pair is ahead of the first one left out, or of none; any other is behind the last one chosen."""
    start = terms[0]
    size = min(len(customers) * width, start[customers[-1] + 1] - start[customers[0]])
    found, margin, at = np.empty(size, np.int64), np.empty(size), 0
    scores, pairs = np.empty(width), np.empty(width, np.int64)
    for u in customers:
        n = _best(u, terms, -np.inf, scores, pairs)
        for k in range(n):
            rival = scores[cap - 1] if k >= cap else scores[cap] if n > cap else 0.0
            found[at], margin[at] = pairs[k], scores[k] - max(rival, 0.0)
            at += 1
    return found[:at], margin[:at]


@kernel
def fitting(
    customers: np.ndarray, terms: tuple[np.ndarray, ...], value: np.ndarray, is_open: np.ndarray, left: np.ndarray
) -> np.ndarray:
    """The open pairs for which there is stock and money left."""
    start, coupon, chance, _, _ = terms
    low, high = start[customers[0]], start[customers[-1] + 1]
    fits = is_open[low:high].copy()
    for pair in range(low, high):
        fits[pair - low] &= left[coupon[pair]] >= 1 and chance[pair] * value[coupon[pair]] <= left[-1]
    return np.flatnonzero(fits) + low


@kernel
def take(owner: np.ndarray, coupon: np.ndarray, cost: np.ndarray, room: np.ndarray, left: np.ndarray) -> np.ndarray:
    taken = np.zeros(len(owner), np.bool_)
    for k in range(len(owner)):
        if room[owner[k]] > 0 and left[coupon[k]] >= 1 and cost[k] <= left[-1]:
            taken[k] = True
            room[owner[k]] -= 1
            left[coupon[k]] -= 1
            left[-1] -= cost[k]
    return taken
