"""The candidates for completing a cart, and the signals on each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketry.affinity import votes as v
from basketry.affinity.baskets import Baskets, Holders, Tastes
from basketry.affinity.catalogue import Catalogue
from basketry.affinity.habits import HABITS, habits
from basketry.affinity.knowledge import Knowledge
from basketry.affinity.vectors import WIDTH, add, dot
from basketry.affinity.votes import N_VOTES, Asker, Tally, first_from, row_of
from basketry.compute.ballot import BALLOT, CROWD
from basketry.compute.heap import best_first, item_of, key_of, offer, score_in
from basketry.compute.jit import inline, kernel
from basketry.compute.random import uniform

OTHERS = (
    "blend share sales company same_company mean_company same_name shared_words next_id same_category same_department "
    "category_lift top_category_lift own_category loyalty day_share week_share month_share "
    "cart_size cart_sales closest_basket closest_shopper shopper_doubt own_baskets own_size own_gap own_cart own_rest"
)
NAMES = (*v.VOTES.split(), *OTHERS.split(), *HABITS.split())
N_SIGNALS = len(NAMES)
BLEND, SHARE, SALES, COMPANY, SAME_COMPANY, MEAN_COMPANY, SAME_NAME, WORDS, NEXT_ID = range(N_VOTES, N_VOTES + 9)
SAME_CATEGORY, SAME_DEPARTMENT, AISLE_LIFT, TOP_AISLE_LIFT, OWN_AISLE, LOYALTY = range(NEXT_ID + 1, NEXT_ID + 7)
TREND, CART, HABIT = (NAMES.index(name) for name in ("day_share", "cart_size", "own_count"))

CANDIDATES = 150
CONTENDERS = 800
"""Best sellers join the products with votes, up to this many: they are all that a product without sales has."""
WINDOWS, SAMPLE = (1.0, 7.0, 30.0), 8
KEPT = 5.0
"""In training, the candidate at rank r is kept with the chance KEPT / r."""


class Memory(NamedTuple):
    """The sales that carts are compared with. One without tastes serves only carts of one product."""

    baskets: Baskets
    holders: Holders
    tastes: Tastes


class Carts(NamedTuple):
    start: np.ndarray
    product: np.ndarray
    """A run of distinct products for each cart; none is empty."""
    askers: np.ndarray
    """Carts × the fields of `Asker`, as float64."""
    hidden: np.ndarray
    """Carts × a few: in training, products that complete each cart, padded with −1. Otherwise it has no columns."""


class Rows(NamedTuple):
    """A run of candidates for each cart."""

    sizes: np.ndarray
    product: np.ndarray
    signals: np.ndarray
    kept: np.ndarray


@kernel
def candidates(
    numbers: np.ndarray,
    carts: Carts,
    known: Knowledge,
    memory: Memory,
    allowed: np.ndarray,
    most: int,
    seed: int,
) -> Rows:
    """The `most` allowed products with the best blend of votes."""
    baskets, links, n = memory.baskets, known.links, len(allowed)
    compared = len(baskets.order) if len(memory.tastes.start) else 0
    tally = Tally(
        np.zeros(n, np.int32),
        np.ones(n + 1, np.int32),
        np.empty((n + 1, N_VOTES), np.float32),
        np.empty(((n + 1) * v.WEIGHTINGS, BALLOT), np.float32),
        np.zeros(n + 1, np.int64),
        np.zeros(n, np.float32),
        np.zeros(compared, np.float32),
        np.empty(compared + 1, np.uint32),
    )
    tally.ballots[: v.WEIGHTINGS] = 0
    room, end = len(numbers) * most, 0
    sizes, product = np.zeros(len(numbers), np.int64), np.empty(room, np.int32)
    signals, kept = np.empty((room, N_SIGNALS), np.float32), np.empty(room, np.float32)
    heap, latest = np.empty(most, np.int64), np.full(known.catalogue.n_words, -1, np.int32)
    for place, number in enumerate(numbers):
        cart, a, hidden = (
            carts.product[carts.start[number] : carts.start[number + 1]],
            carts.askers[number],
            carts.hidden[number],
        )
        asker = Asker(int(a[0]), int(a[1]), int(a[2]), int(a[3]), int(a[4]), int(a[5]), int(a[6]), a[7])
        whole, sales = np.zeros((1, WIDTH), np.float32), 0.0
        for one in cart:
            tally.in_cart[one] = np.log((known.n_baskets + 10) / (links.sales[one] + 5))
            add(whole, 0, known.vectors.given, one, len(cart) ** -0.5)
            sales += np.log1p(links.sales[one]) / len(cart)
        v.link_votes(tally, cart, links)
        closest = evidence = doubt = 0.0
        if len(cart) > 1:  # One product is like every basket that holds it, and its links count them all.
            closest = v.basket_votes(tally, cart, asker, baskets, memory.holders)
            evidence, doubt = v.shopper_votes(tally, cart, asker, memory.tastes)
        own_size, n_own, own_cart = v.own_votes(tally, cart, asker, baskets), asker.own_to - asker.own_from, 0.0
        own_aisles = np.zeros(len(known.aisles.sales), np.float32)
        for row in range(1, tally.product[0] if n_own else 0):
            own_aisles[known.aisles.of_product[tally.product[row]]] += tally.votes[row, v.SLOW]
            own_cart += tally.votes[row, v.SLOW] / len(cart) if tally.in_cart[tally.product[row]] else 0.0
        added, rest = 0, own_aisles.sum() - own_cart * len(cart)
        for one in known.best_sellers:
            if allowed[one] and not tally.in_cart[one]:
                row_of(tally, one)
                added += 1
                if added >= most and (tally.product[0] > CONTENDERS or added >= CONTENDERS):
                    break

        size, first = _shortlist(tally, known, whole, allowed, len(cart), own_size, heap), end
        for rank in range(size):
            one, chance = item_of(heap[rank]), min(KEPT / (rank + 1), 1.0) if len(hidden) else 1.0
            if one in hidden or chance == 1 or uniform(np.uint64(seed), number * most + rank) < chance:
                product[end], kept[end], out = one, chance, signals[end]
                for column in range(N_VOTES):
                    out[column] = tally.votes[tally.row[one], column] if n_own or column < v.SLOW else -1
                out[BLEND], out[SHARE], out[SALES] = score_in(heap[rank]), links.share[one], links.sales[one]
                out[COMPANY] = np.exp(min(dot(whole, 0, known.vectors.wanted, one), 20.0))
                out[OWN_AISLE] = own_aisles[known.aisles.of_product[one]] if n_own else -1
                out[LOYALTY] = (links.sales[one] + 4) / (links.buyers[one] + 3)
                gap = max(asker.day - baskets.day[asker.own_to - 1], 0) if n_own else -1.0
                context = float(len(cart)), sales, closest, evidence, doubt, float(n_own), own_size, gap, own_cart, rest
                for k, value in enumerate(context):
                    out[CART + k] = value
                end += 1
        _likeness(cart, product[first:end], known, signals[first:end])
        _names(cart, product[first:end], known.catalogue, latest, signals[first:end])
        _trends(product[first:end], asker, baskets.dates, memory.holders, signals[first:end])
        habits(
            tally, cart, product[first:end], asker, baskets.day, known.catalogue.category, signals[first:end, HABIT:]
        )
        sizes[place] = end - first
        for one in tally.product[1 : tally.product[0]]:
            tally.row[one] = 0
        for one in cart:
            tally.in_cart[one] = 0
        tally.product[0] = 1
    return Rows(sizes, product[:end].copy(), signals[:end].copy(), kept[:end].copy())


@inline
def _shortlist(
    tally: Tally, known: Knowledge, whole: np.ndarray, allowed: np.ndarray, n: int, own_size: float, heap: np.ndarray
) -> int:
    """The blend is a rough chance of being the next product. A tiny shop ranks by it alone."""
    size, votes, squares = 0, tally.votes, 0.01
    for row in range(1, tally.product[0]):
        squares += max(votes[row, v.REGRESSION], 0) ** 2 * (tally.in_cart[tally.product[row]] == 0)
    trust, own, scale = n / (n + 4), 0.8 * (own_size > 0), 0.1 / np.sqrt(squares)
    for row in range(1, tally.product[0]):
        one = tally.product[row]
        if allowed[one] and not tally.in_cart[one]:
            company = np.exp(min(dot(whole, 0, known.vectors.wanted, one), 5.0))
            blend = (max(votes[row, v.REGRESSION], 0) + votes[row, v.CONF]) * scale + 0.2 * known.links.share[
                one
            ] * company
            blend += 0.1 * trust * (votes[row, v.LIKE] + votes[row, v.RECENT])
            blend += 0.2 * trust * (votes[row, v.PEERS] + votes[row, v.CLOSEST_PEERS])
            blend += own * (votes[row, v.SLOW] + votes[row, v.ALIKE]) / (own_size + 1)
            size = offer(heap, size, key_of(blend / (1 + blend), one))
    best_first(heap, size)
    return size


@kernel
def _likeness(cart: np.ndarray, products: np.ndarray, known: Knowledge, signals: np.ndarray) -> None:
    """What tells a substitute from a complement: the company that each keeps, and their categories."""
    given, aisles, category, department = (
        known.vectors.given,
        known.aisles,
        known.catalogue.category,
        known.catalogue.department,
    )
    for at, one in enumerate(products):
        top, mean, gap, same, near, lift, top_lift = -1.0, 0.0, 1 << 40, 0, 0, 0.0, -9.0
        for other in cart:
            cosine = dot(given, one, given, other) / (known.length[one] * known.length[other])
            log_lift = aisles.log_lift[aisles.of_product[one], aisles.of_product[other]]
            top, mean, gap = max(top, cosine), mean + cosine, min(gap, abs(one - other))
            same, near = same + (category[one] == category[other]), near + (department[one] == department[other])
            lift, top_lift = lift + log_lift, max(top_lift, log_lift)
        out = signals[at]
        out[SAME_COMPANY], out[MEAN_COMPANY], out[NEXT_ID] = np.exp(3 * top), np.exp(3 * mean / len(cart)), 1 / gap
        out[SAME_CATEGORY], out[SAME_DEPARTMENT] = same * (category[one] > 0), near / len(cart) * (department[one] > 0)
        out[AISLE_LIFT], out[TOP_AISLE_LIFT] = np.exp(lift / np.sqrt(len(cart))), np.exp(top_lift)


@kernel
def _names(cart: np.ndarray, products: np.ndarray, names: Catalogue, latest: np.ndarray, signals: np.ndarray) -> None:
    """The highest and the summed cosine with the cart's names. Each word's uses in the cart form a chain."""
    n = 0
    for one in cart:
        n += names.start[one + 1] - names.start[one]
    chain, cosines, n = np.empty((n, 3), np.int64), np.zeros(len(cart), np.float32), 0
    for place, one in enumerate(cart):
        for entry in range(names.start[one], names.start[one + 1]):
            chain[n, 0], chain[n, 1], chain[n, 2] = latest[names.word[entry]], place, entry
            latest[names.word[entry]] = n
            n += 1
    for at, one in enumerate(products):
        for entry in range(names.start[one], names.start[one + 1]):
            use = int(latest[names.word[entry]])
            while use >= 0:
                cosines[chain[use, 1]] += names.weight[entry] * names.weight[chain[use, 2]]
                use = chain[use, 0]
        top, total = 0.0, 0.0
        for place in range(len(cart)):
            top, total, cosines[place] = max(top, cosines[place]), total + cosines[place], 0
        signals[at, SAME_NAME], signals[at, WORDS] = top, total / np.sqrt(len(cart))
    for use in range(n):
        latest[names.word[chain[use, 2]]] = -1


@kernel
def _trends(products: np.ndarray, asker: Asker, dates: np.ndarray, holders: Holders, signals: np.ndarray) -> None:
    """Shares of the baskets of the last days with sales before the cart, against the share of all of them."""
    signals[:, TREND:CART] = 0
    if not len(dates) or not asker.place:
        return
    for k, days in enumerate(WINDOWS):
        since = first_from(dates, 0, asker.place, dates[asker.place - 1] - days)
        for at, one in enumerate(products):
            low, high = holders.start[one], holders.start[one + 1]
            end = first_from(holders.place, low, high, asker.place)
            expected = (end - low) / asker.place * (asker.place - since)
            lately = _buyers(holders, first_from(holders.place, low, end, since), end)
            signals[at, TREND + k] = (lately + 0.5) / (expected + 0.5) if lately or expected >= CROWD else 1


@inline
def _buyers(holders: Holders, low: int, high: int) -> float:
    """About how many shoppers a stretch of holders has, going by its last few; 0 if they are no crowd."""
    first, n = max(low, high - SAMPLE), 0
    for at in range(first, high):
        is_new = True
        for before in range(first, at):
            is_new &= holders.shopper[holders.place[before]] != holders.shopper[holders.place[at]]
        n += is_new
    return n * (high - low) / (high - first) if n >= CROWD else 0.0
