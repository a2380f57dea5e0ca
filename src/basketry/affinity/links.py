"""Each product's strongest partners in baskets, with weights that share out the credit among a cart's products."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketry.affinity.baskets import Baskets, transposed
from basketry.affinity.crowd import turns
from basketry.affinity.stretches import in_tasks
from basketry.compute import simd
from basketry.compute.ballot import BALLOT, CROWD, cast, counted, wipe
from basketry.compute.heap import best_first, item_of, key_of, offer, score_in
from basketry.compute.jit import inline, kernel
from basketry.compute.pool import Pool
from basketry.data import ragged

PARTNERS = 96
RIDGE = 30.0
CLEAR = 1.5
"""The root LLR that a link must keep without its keenest shopper."""
HABIT = np.float32(-0.5)
"""A shopper's n baskets with a product weigh n to this power each, so one person's routine makes no strong link."""
CONFIDENCE, STRENGTH, LIFT, WEIGHT = range(4)
LINES_PER_PASS = 3_000_000


class Links(NamedTuple):
    start: np.ndarray
    partner: np.ndarray
    together: np.ndarray
    """How many baskets hold both."""
    values: np.ndarray
    """Links × 4, of weighted counts: confidence, root LLR, shrunk lift; and the weight in the regression."""
    held: np.ndarray
    """How many baskets hold each product."""
    sales: np.ndarray
    """The same, but of `Baskets.capped`: 0 for a product with fewer than three buyers."""
    buyers: np.ndarray
    """How many shoppers those sales have."""
    share: np.ndarray
    """Each product's weighted share of those sales."""

    @classmethod
    def of(cls, baskets: Baskets, pool: Pool) -> Links:
        n, capped, weights = baskets.n_products, baskets.capped(), baskets.weights()
        mass = np.bincount(capped.product, weights.repeat(capped.sizes), n).astype(np.float32)
        start, holder, _ = transposed(baskets.start, baskets.product, np.arange(len(weights)), n)
        share, held, sales = mass / max(mass.sum(), 1), np.diff(start), np.bincount(capped.product, minlength=n)
        buyers = turns(baskets.start[baskets.shopper_start], baskets.product, n)[1]
        shared = start, holder, baskets, weights, share
        n_links, partner, together, values = in_tasks(_partners, shared, np.arange(n), held, pool)
        links = cls(ragged.starts_of(n_links), partner, together, values, held, sales, buyers * (sales > 0), share)
        _regress(links, capped, weights, mass, int(np.clip(LINES_PER_PASS // max(len(baskets.product), 1), 1, 3)))
        return links


@inline
def _surprise(seen: float, expected: float) -> float:
    return seen * np.log(seen / expected) - seen + expected


@kernel
def _partners(
    rows: np.ndarray, start: np.ndarray, holder: np.ndarray, baskets: Baskets, weights: np.ndarray, share: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Partners by the Poisson form of the log-likelihood ratio. Each is above chance without any one shopper's vote."""
    sizes, end, room, width = np.zeros(len(rows), np.int64), 0, len(rows) * PARTNERS, len(share)
    partner, together, values = np.empty(room, np.int32), np.empty(room, np.int32), np.empty((room, 4), np.float32)
    counts, met, ballots = (
        np.zeros(width, np.int32),
        np.empty(width + 1, np.uint32),
        np.zeros((width, BALLOT), np.float32),
    )
    own, own_met, heap = np.zeros(width, np.float32), np.empty(width + 1, np.uint32), np.empty(PARTNERS, np.int64)
    for number, row in enumerate(rows):
        holders, n, size, lines, mass, last = holder[start[row] : start[row + 1]], 0, 0, 0.0, 8.0, 0
        while last < len(holders):
            first, n_own, stop = last, 0, baskets.shopper_start[baskets.shopper[holders[last]] + 1]
            while last < len(holders) and holders[last] < stop:
                last += 1
            habit = np.float32(last - first) ** HABIT
            for at in range(first, last):
                simd.prefetch(baskets.product, baskets.start[holders[min(at + 6, len(holders) - 1)]])
                low, high, weight = (
                    baskets.start[holders[at]],
                    baskets.start[holders[at] + 1],
                    weights[holders[at]] * habit,
                )
                mass, lines = mass + weight, lines + weight * (high - low - 1)
                for line in range(np.uint64(low), np.uint64(high)):
                    other = met[n] = own_met[n_own] = np.uint32(baskets.product[line])
                    n, n_own = n + (counts[other] == 0), n_own + (own[other] == 0)
                    counts[other] += 1
                    own[other] += weight
            for other in own_met[:n_own]:
                cast(ballots, other, own[other])
                own[other] = 0
        for other in met[:n]:
            seen, expected = counted(ballots, other), np.float32(lines) * share[other]
            rest = seen - ballots[other, CROWD - 1]
            if rest > expected and other != row and 2 * _surprise(rest, expected) >= CLEAR**2:
                size = offer(heap, size, key_of(_surprise(seen, expected), other))
        best_first(heap, size)
        for key in heap[:size]:
            other = item_of(key)
            partner[end], together[end], seen = other, counts[other], counted(ballots, other)
            values[end, CONFIDENCE], values[end, WEIGHT] = seen / mass, 0
            values[end, STRENGTH] = np.sqrt(max(2 * score_in(key), 0))
            values[end, LIFT] = np.log((seen + 2) / (lines * share[other] + 2))
            end += 1
        for other in met[:n]:
            counts[other] = 0
            wipe(ballots, other)
        sizes[number] = size
    return sizes, partner[:end], together[:end], values[:end]


@kernel
def _regress(links: Links, baskets: Baskets, weights: np.ndarray, mass: np.ndarray, passes: int) -> None:
    """Least squares of each product on the others in its basket, as in Steck's EASE, but on the links alone.

    Stochastic gradient steps, oldest basket first. A product's step is 1/(its baskets + RIDGE), so its weights follow
    its recent baskets and stay small where it has few.
    """
    error, weight = np.zeros(baskets.n_products, np.float32), np.zeros(len(links.partner), np.float32)
    partner = links.partner.view(np.uint32)
    for _ in range(passes):
        for basket in baskets.order:
            own = baskets.product[baskets.start[basket] : baskets.start[basket + 1]]
            if len(own) < 2:
                continue
            for one in own:
                error[one] -= 1
                for link in range(np.uint64(links.start[one]), np.uint64(links.start[one + 1])):
                    error[partner[link]] += weight[link]
            for one in own:
                step = np.float32(weights[basket] / (mass[one] + RIDGE))
                for link in range(np.uint64(links.start[one]), np.uint64(links.start[one + 1])):
                    weight[link] -= step * error[partner[link]]
            if len(own) * PARTNERS * 16 > len(error):
                error[:] = 0
                continue
            for one in own:
                error[one] = 0
                for link in range(np.uint64(links.start[one]), np.uint64(links.start[one + 1])):
                    error[partner[link]] = 0
    for link in range(len(weight)):
        links.values[link, WEIGHT] = weight[link]


@kernel
def strongest_links(links: Links, cart: np.ndarray, products: np.ndarray) -> np.ndarray:
    """For each product: the one in the cart with the strongest link to it, and their count; or zeros."""
    found, strength = np.zeros((len(products), 2), np.int64), np.zeros(len(products), np.float32)
    place = np.full(len(links.sales), -1, np.int32)
    for at, one in enumerate(products):
        place[one] = at
    for one in cart:
        for link in range(links.start[one], links.start[one + 1]):
            at = place[links.partner[link]]
            if at >= 0 and links.values[link, STRENGTH] > strength[at]:
                found[at, 0], found[at, 1], strength[at] = one, links.together[link], links.values[link, STRENGTH]
    return found
