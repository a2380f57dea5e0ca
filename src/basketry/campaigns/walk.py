"""The kernels that walk customers' baskets for up to 64 offers at once. None looks at a basket from `end` on.

`past` is each customer's first basket, `end` and the time of the cut, then the shard's times, basket starts and lines.
`owned` is each customer's run of distinct products, how much they have bought of each of late, and their vote.
"""

import numpy as np

from basketry.compute import simd
from basketry.compute.jit import Borrowed, inline, kernel
from basketry.compute.simd import LANES, load, store
from basketry.data.clock import DAY
from basketry.reorder.layout import columns

SIGNAL = columns(
    "times fortnight season of_late days_since trips_since days_known own_share category kind line alike strong rate "
    "trips pace_now pace silence tenure basket variety "
    "share week_trend month_trend reach loyalty of_category of_kind size days lead"
)
"""A row: what the customer has done with the offer's products, how they shop, and what the offer is."""
FEW_DAYS, FORTNIGHT, SEASON = np.log(2) / 4, np.log(2) / 14, np.log(2) / 75
"""Rates of fading, a day."""
BY_TRIP = np.log(2) / 6
PRIOR_TRIPS, PRIOR_DAYS, PRIOR_VOTES = 6.0, 10.0, 3.0
ONE = np.uint64(1)
trailing_zeros = Borrowed("numba.cpython.unsafe.numbers:trailing_zeros")

Arrays = tuple[np.ndarray, ...]


@inline
def _offers_in(basket: int, basket_start: np.ndarray, product: np.ndarray, bits: np.ndarray) -> np.uint64:
    found = np.uint64(0)
    for line in range(basket_start[basket], basket_start[basket + 1]):
        found |= bits[product[line]]
    return found


@kernel
def take_stock(past: Arrays, owned: Arrays, fading: np.ndarray, sales: np.ndarray, votes: np.ndarray) -> None:
    """Fill `owned` and each basket's `fading`, and add to the products' faded sales and their buyers' votes."""
    first, end, now, time, basket_start, product = past
    start, item, amount, vote = owned
    place, at = np.full(len(sales), -1), 0
    for u in range(len(first)):
        for basket in range(first[u], end[u]):
            age = (now[u] - time[basket]) / DAY
            for k, rate in enumerate((FEW_DAYS, FORTNIGHT, SEASON)):
                fading[basket, k] = np.exp(-min(age * rate, 20))
            for line in range(basket_start[basket], basket_start[basket + 1]):
                j = product[line]
                if place[j] < start[u]:
                    place[j], item[at], amount[at] = at, j, 0
                    at += 1
                amount[place[j]] += fading[basket, 2]
        start[u + 1] = at
        vote[u] = (at - start[u]) ** -0.5
        for k in range(start[u], at):
            sales[item[k]] += amount[k]
            votes[item[k]] += vote[u]


@kernel
def survey(
    past: Arrays, owned: Arrays, fading: np.ndarray, bits: np.ndarray, totals: np.ndarray, links: np.ndarray
) -> None:
    """Add to each offer's `totals`: its baskets at three fadings and plain, its buyers, and their votes over all their
    products. `links` gets, for each product, the votes of those who have bought both it and the offer."""
    first, end, _, _, basket_start, product = past
    start, item, _, vote = owned
    width = links.shape[1]
    mine = np.zeros(width, np.float32)
    for u in range(len(first)):
        mine[:] = 0
        has_bought = False
        for basket in range(first[u], end[u]):
            found = _offers_in(basket, basket_start, product, bits)
            while found:
                o, found, has_bought = trailing_zeros(found), found & (found - ONE), True
                for k in range(3):
                    totals[k, o] += fading[basket, k]
                totals[3, o] += 1
                if not mine[o]:
                    totals[4, o] += 1
                    totals[5, o] += vote[u] * (start[u + 1] - start[u])
                    mine[o] = vote[u]
        if has_bought:
            for k in range(start[u], start[u + 1]):
                for low in range(0, width, LANES):
                    at = item[k] * width + low
                    store(links, at, load(links, at) + load(mine, low))


@kernel
def describe(
    chosen: np.ndarray, past: Arrays, owned: Arrays, fading: np.ndarray, shop: Arrays, out: np.ndarray
) -> None:
    """Fill `out`, chosen customers × offers × signals. A customer's own vote is taken out of the links."""
    first, end, now, time, basket_start, product = past
    start, item, amount, vote = owned
    bits, groups, shares, links, votes, usual, terms = shop
    width, n = links.shape[1], out.shape[1]
    mine, sums = np.zeros(width, np.float32), np.zeros((5, width), np.float32)
    spread = (1 / np.sqrt(usual[1] + 1e-6)).astype(np.float32)
    for row, u in enumerate(chosen):
        signals, trips = out[row], end[u] - first[u]
        signals[:, : SIGNAL.days_since], signals[:, SIGNAL.days_since : SIGNAL.own_share] = 0, -1
        mine[:], sums[:] = 0, 0
        fortnight = season = 0.0
        for basket in range(first[u], end[u]):
            fortnight, season = fortnight + fading[basket, 1], season + fading[basket, 2]
            found = _offers_in(basket, basket_start, product, bits)
            if found:
                age, since = (now[u] - time[basket]) / DAY, end[u] - 1 - basket
                of_late = np.exp(-min(since * BY_TRIP, 20))
                while found:
                    o, found = trailing_zeros(found), found & (found - ONE)
                    signals[o, SIGNAL.times] += 1
                    signals[o, SIGNAL.fortnight] += fading[basket, 1]
                    signals[o, SIGNAL.season] += fading[basket, 2]
                    signals[o, SIGNAL.of_late] += of_late
                    signals[o, SIGNAL.days_since], signals[o, SIGNAL.trips_since] = age, since
                    signals[o, SIGNAL.days_known] = max(signals[o, SIGNAL.days_known], age)
                    mine[o] = vote[u]
        for k in range(start[u], start[u + 1]):
            j, ahead = item[k], item[min(k + 4, len(item) - 1)]
            others = max(votes[j] - vote[u], np.float32(0))
            scale = 1 / np.sqrt(others + np.float32(PRIOR_VOTES) * vote[u])
            for low in range(0, width, LANES):
                simd.prefetch(links, ahead * width + low)
                for level in range(3):
                    part = load(shares, groups[j, level] * width + low)
                    store(sums, level * width + low, load(sums, level * width + low) + part * amount[k])
                excess = load(links, j * width + low) - load(mine, low) - load(usual, width + low) * others
                z = excess * load(spread, low) * scale
                store(sums, 3 * width + low, load(sums, 3 * width + low) + z)
                store(sums, 4 * width + low, load(sums, 4 * width + low) + simd.maximum(z - 0.6, 0))

        tenure, lines = (now[u] - time[first[u]]) / DAY, basket_start[end[u]] - basket_start[first[u]]
        distinct = start[u + 1] - start[u]
        pace = season / ((1 - np.exp(-tenure * SEASON)) / SEASON + PRIOR_DAYS)
        pace_now = fortnight / ((1 - np.exp(-tenure * FORTNIGHT)) / FORTNIGHT + PRIOR_DAYS / 2)
        habits = (
            np.float64(trips), pace_now, pace, (now[u] - time[end[u] - 1]) / DAY, tenure, lines / trips,
            lines / distinct - 1,
        )  # fmt: skip
        for o in range(n):
            share = usual[0, o]
            kin = 0.25 * (sums[0, o] + sums[1, o] + sums[2, o]) * usual[2, o]
            prior = min((kin + share * (0.25 * season + 1)) / (season + 1), 1)
            signals[o, SIGNAL.rate] = pace * (signals[o, SIGNAL.season] + PRIOR_TRIPS * prior) / (season + PRIOR_TRIPS)
            signals[o, SIGNAL.own_share] = signals[o, SIGNAL.season] / (season + 1)
            for level in range(3):
                signals[o, SIGNAL.category + level] = sums[level, o] * usual[2, o] / (share * (season + 1))
            alike = sums[3, o] / (distinct + 5)
            signals[o, SIGNAL.alike] = 1 + alike / (0.2 + abs(alike))
            signals[o, SIGNAL.strong] = sums[4, o] * vote[u]
            for k, value in enumerate(habits):
                signals[o, SIGNAL.trips + k] = value
            for k in range(terms.shape[1]):
                signals[o, SIGNAL.share + k] = terms[o, k]


@kernel
def outcomes(
    chosen: np.ndarray, past: Arrays, last: np.ndarray, bits: np.ndarray, window: np.ndarray, out: np.ndarray
) -> None:
    """Mark who bought what within its window, in seconds from the cut. Only this kernel reads on from `end`."""
    _, end, now, time, basket_start, product = past
    for row, u in enumerate(chosen):
        for basket in range(end[u], last[u]):
            found = _offers_in(basket, basket_start, product, bits)
            while found:
                o, found = trailing_zeros(found), found & (found - ONE)
                out[row, o] |= window[0, o] <= time[basket] - now[u] < window[1, o]
