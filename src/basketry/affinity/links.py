"""Each product's strongest partners in baskets, with weights that share out the credit among a cart's products."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketry.affinity.baskets import Baskets, Holders
from basketry.affinity.heap import best_first, item_of, key_of, offer, score_in
from basketry.affinity.pairs import in_tasks
from basketry.compute import simd
from basketry.compute.jit import kernel
from basketry.compute.pool import Pool
from basketry.data import ragged

PARTNERS = 96
RIDGE = 30.0
HABIT = np.float32(-0.7)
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
    sales: np.ndarray
    """How many baskets hold each product."""
    share: np.ndarray
    """Each product's weighted share of the lines."""

    @classmethod
    def of(cls, baskets: Baskets, pool: Pool) -> Links:
        holders, weights, sizes = Holders.of(baskets), baskets.weights(), baskets.sizes
        mass = np.bincount(baskets.product, weights.repeat(sizes), baskets.n_products).astype(np.float32)
        share, sales = mass / max(mass.sum(), 1), np.diff(holders.start)
        spans = np.stack([baskets.start[baskets.order], baskets.start[baskets.order + 1]], axis=1).astype(np.int64)
        shared = holders, spans, weights[baskets.order], baskets.shopper[baskets.order], baskets.product, share
        rows = np.arange(baskets.n_products)
        n_links, partner, together, values = in_tasks(lambda some: _partners(some, *shared), rows, sales, pool)
        links = cls(ragged.starts_of(n_links), partner, together, values, sales, share)
        _regress(links, baskets, weights, mass, int(np.clip(LINES_PER_PASS // max(len(baskets.product), 1), 1, 3)))
        return links


@kernel
def _partners(
    rows: np.ndarray,
    holders: Holders,
    spans: np.ndarray,
    weights: np.ndarray,
    shopper: np.ndarray,
    product: np.ndarray,
    share: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Partners seen twice or more, and above chance, by the Poisson form of the log-likelihood ratio."""
    sizes, end, room = np.zeros(len(rows), np.int64), 0, len(rows) * PARTNERS
    partner, together, values = np.empty(room, np.int32), np.empty(room, np.int32), np.empty((room, 4), np.float32)
    sums, met = np.zeros((len(share), 2), np.float32), np.empty(len(share) + 1, np.uint32)
    heap, visits = np.empty(PARTNERS, np.int64), np.zeros(len(shopper), np.float32)
    for number, row in enumerate(rows):
        places, n, size, lines = holders.place[holders.start[row] : holders.start[row + 1]], 0, 0, 0.0
        mass = 8.0
        for place in places:
            visits[shopper[place]] += 1
        for at, place in enumerate(places):
            simd.prefetch(product, spans[places[min(at + 6, len(places) - 1)], 0])
            weight = weights[place] * visits[shopper[place]] ** HABIT
            mass += weight
            lines += weight * (spans[place, 1] - spans[place, 0] - 1)
            for line in range(spans[place, 0], spans[place, 1]):
                other = np.uint32(product[np.uint64(line)])
                met[n] = other
                n += sums[other, 0] == 0
                sums[other, 0] += 1
                sums[other, 1] += weight
        for place in places:
            visits[shopper[place]] = 0
        for other in met[:n]:
            seen, expected = sums[other, 1], np.float32(lines) * share[other]
            if sums[other, 0] > 1 and seen > expected and other != row:
                size = offer(heap, size, key_of(seen * np.log(seen / expected) - seen + expected, other))
        best_first(heap, size)
        for key in heap[:size]:
            other = item_of(key)
            partner[end], together[end], seen = other, sums[other, 0], sums[other, 1]
            values[end, CONFIDENCE], values[end, WEIGHT] = seen / mass, 0
            values[end, STRENGTH] = np.sqrt(max(2 * score_in(key), 0))
            values[end, LIFT] = np.log((seen + 2) / (lines * share[other] + 2))
            end += 1
        for other in met[:n]:
            sums[other, 0] = sums[other, 1] = 0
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
