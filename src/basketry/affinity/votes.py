"""What speaks for a product, given a cart: its links, baskets like the cart, shoppers like it, and one's own past.

Each source adds to the rows of a `Tally`, one row for each product that has come up. Other shoppers vote by
ballot (see `crowd`): a cart may be part of one person's shopping, and must not call up the rest of it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketry.affinity.baskets import Baskets, Holders, Tastes
from basketry.affinity.links import CONFIDENCE, LIFT, STRENGTH, WEIGHT, Links
from basketry.compute.ballot import BALLOT, CROWD, cast, counted, wipe
from basketry.compute.heap import best_first, item_of, key_of, offer, score_in
from basketry.compute.jit import inline, kernel

VOTES = (
    "confidence top_confidence llr top_llr top_lift links regression like_baskets closest_baskets recent_baskets "
    "many_shoppers like_shoppers closest_shoppers own_slow own_fast own_alike"
)
(
    CONF, TOP_CONF, LLR, TOP_LLR, TOP_LIFT, LINKS, REGRESSION, LIKE, CLOSEST, RECENT,
    MANY_PEERS, PEERS, CLOSEST_PEERS, SLOW, FAST, ALIKE,
) = range(N_VOTES := len(VOTES.split()))  # fmt: skip

HOLDERS_IN_ALL, HOLDERS_EACH = 12_000, 1_500
"""Baskets like a cart are sought among the latest holders of its products."""
LIKE_BASKETS, LIKE_SHOPPERS, OWN_BASKETS = 160, 64, 62
MOST_BUYERS = 20_000
"""A product with more buyers says too little of who is shopping to be worth the time."""
HALF_LIFE, FAINT = 21.0, 1e-3
WEIGHTINGS = 3
"""Baskets and shoppers each vote under so many weights."""


class Tally(NamedTuple):
    row: np.ndarray
    """For each product; 0, a row that nobody reads, where it has none."""
    product: np.ndarray
    """For each row. The first entry is the number of rows in use."""
    votes: np.ndarray
    ballots: np.ndarray
    """`WEIGHTINGS` for each row, empty between votes. Those of row 0 add up the voters' weights."""
    pattern: np.ndarray
    """For each row: a bit for each of the customer's baskets that held it."""
    in_cart: np.ndarray
    """For each product: zero, or how much it tells if it is in the cart."""
    sums: np.ndarray
    """Zeros, for each basket or shopper."""
    met: np.ndarray


class Asker(NamedTuple):
    """Who has the cart, and what may be looked at."""

    place: int
    """In `Baskets.order`: the baskets before this are earlier than the cart."""
    horizon: int
    """Places from here on are hidden."""
    hidden_from: int
    hidden_to: int
    """So are the baskets with these numbers."""
    no_peer: int
    """A shopper who is left out of those like the cart, or −1."""
    own_from: int
    own_to: int
    """The customer's own baskets."""
    day: float


@inline
def row_of(tally: Tally, product: int) -> int:
    if not tally.row[product]:
        tally.row[product] = row = tally.product[0]
        tally.product[row], tally.product[0], tally.pattern[row] = product, row + 1, 0
        for column in range(N_VOTES):
            tally.votes[row, column] = 0
        for k in range(WEIGHTINGS):
            wipe(tally.ballots, row * WEIGHTINGS + k)
    return tally.row[product]


@inline
def first_from(values: np.ndarray, low: int, high: int, limit: float) -> int:
    """In a rising stretch, the first position whose value reaches the limit."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < limit else (low, middle)
    return low


@inline
def link_votes(tally: Tally, cart: np.ndarray, links: Links) -> None:
    votes, each = tally.votes, np.float32(1 / len(cart))
    for one in cart:
        for link in range(links.start[one], links.start[one + 1]):
            row, confidence = row_of(tally, links.partner[link]), links.values[link, CONFIDENCE]
            votes[row, CONF] += confidence * each
            votes[row, TOP_CONF] = max(votes[row, TOP_CONF], confidence)
            votes[row, LLR] += links.values[link, STRENGTH] * each
            votes[row, TOP_LLR] = max(votes[row, TOP_LLR], links.values[link, STRENGTH])
            votes[row, TOP_LIFT] = max(votes[row, TOP_LIFT], links.values[link, LIFT])
            votes[row, LINKS] += each
            votes[row, REGRESSION] += links.values[link, WEIGHT]


@inline
def _overlap(tally: Tally, products: np.ndarray) -> float:
    total = 0.0
    for one in products:
        total += tally.in_cart[one]
    return total


@inline
def _vote(tally: Tally, row: int, weights: tuple[float, float, float], times: float) -> None:
    for k in range(WEIGHTINGS):
        cast(tally.ballots, row * WEIGHTINGS + k, weights[k] * times)


@inline
def _count(tally: Tally, column: int, first: int) -> None:
    """Empty the ballots into the columns from this one on, as shares of the voters' weight.

    The rows from `first` on are new. Those that no crowd voted for go, or one shopper could name a candidate.
    """
    for k in range(WEIGHTINGS):
        each = np.float32(1 / (counted(tally.ballots, k) + 1e-30))
        for row in range(tally.product[0]):
            tally.votes[row, column + k] = counted(tally.ballots, row * WEIGHTINGS + k) * each
            wipe(tally.ballots, row * WEIGHTINGS + k)
    end = first
    for row in range(first, tally.product[0]):
        one, stays = tally.product[row], tally.votes[row, column] > 0
        tally.row[one], tally.product[end] = end * stays, one
        for k in range(column, column + WEIGHTINGS):
            tally.votes[end, k] = tally.votes[row, k]
        end += stays
    tally.product[0] = end


@kernel
def basket_votes(tally: Tally, cart: np.ndarray, asker: Asker, baskets: Baskets, holders: Holders) -> float:
    """The baskets that share most with the cart vote, one for each shopper. Gives the third closest's likeness."""
    n, most, sums, met = 0, min(HOLDERS_EACH, HOLDERS_IN_ALL // len(cart) + 100), tally.sums, tally.met
    for one in cart:
        low, high, tells = holders.start[one], holders.start[one + 1], tally.in_cart[one]
        high = first_from(holders.place, low, high, asker.horizon)
        low = max(low, first_from(holders.place, low, high, asker.place) - most)
        for place in holders.place[low : min(low + most, high)].view(np.uint32):
            met[n] = place
            n += sums[place] == 0
            sums[place] += tells
    heap, size, first = np.empty(LIKE_BASKETS, np.int64), 0, tally.product[0]
    for place in met[:n]:
        key, sums[place] = key_of(sums[place] * holders.scale[place], len(holders.scale) - place), 0
        if size < len(heap) or key > heap[0]:
            is_hidden = asker.hidden_from <= baskets.order[place] < asker.hidden_to
            size = size if is_hidden else offer(heap, size, key)
    best_first(heap, size)
    scale, voters, likes = np.sqrt(len(cart) + 2) / _overlap(tally, cart), 0, np.zeros((1, BALLOT), np.float32)
    for key in heap[:size]:
        place = len(holders.scale) - item_of(key)
        if sums[holders.shopper[place]]:
            continue
        sums[holders.shopper[place]], met[voters], voters = 1, holders.shopper[place], voters + 1
        basket = baskets.order[place]
        own, rest = baskets.product[baskets.start[basket] : baskets.start[basket + 1]], 1
        like = _overlap(tally, own) * holders.scale[place] * scale
        age = asker.day - baskets.day[basket] if place < asker.place else np.inf
        fresh = 0.05 + 0.5 ** (age / HALF_LIFE) if len(baskets.dates) else (place / len(holders.scale)) ** 4
        for one in own:
            rest += tally.in_cart[one] == 0
        weights = like**2, like**8, like**3 * fresh
        cast(likes, 0, like)
        _vote(tally, 0, weights, 1.0)
        for one in own:
            _vote(tally, row_of(tally, one), weights, 1 / rest)
    for shopper in met[:voters]:
        sums[shopper] = 0
    _count(tally, LIKE, first)
    return likes[0, CROWD - 1]


@kernel
def shopper_votes(tally: Tally, cart: np.ndarray, asker: Asker, tastes: Tastes) -> tuple[float, float]:
    """The shoppers whose tastes explain the cart best vote for their products.

    Gives the third best one's evidence for each product of the cart, and their share of the vote.
    """
    n, sums, met = 0, tally.sums, tally.met
    for one in cart:
        low, high = tastes.buyer_start[one], tastes.buyer_start[one + 1]
        for entry in range(np.uint64(low), np.uint64(high if high - low <= MOST_BUYERS else low)):
            shopper = np.uint32(tastes.buyer[entry])
            met[n] = shopper
            n += sums[shopper] == 0
            sums[shopper] += tastes.evidence[entry] + np.float32(1e-9)
    heap, size, first = np.empty(LIKE_SHOPPERS, np.int64), 0, tally.product[0]
    for shopper in met[:n]:
        evidence, sums[shopper] = sums[shopper], 0
        if shopper != asker.no_peer:
            size = offer(heap, size, key_of(evidence, shopper))
    best_first(heap, size)
    if size < CROWD:
        return 0.0, 1.0
    third, heat, total = score_in(heap[CROWD - 1]), 0.6 / np.sqrt(len(cart)), 0.0
    for key in heap[:size]:
        behind, shopper = min(score_in(key) - third, 0.0), item_of(key)
        weights = np.exp(behind * heat / 3), np.exp(behind * heat), np.exp(behind * heat * 3)
        total += weights[1]
        _vote(tally, 0, weights, 1.0)
        for entry in range(tastes.start[shopper], tastes.start[shopper + 1]):
            if tastes.share[entry] > FAINT:
                _vote(tally, row_of(tally, tastes.product[entry]), weights, tastes.share[entry])
    _count(tally, MANY_PEERS, first)
    return third / len(cart), 1 / total


@kernel
def own_votes(tally: Tally, cart: np.ndarray, asker: Asker, baskets: Baskets) -> float:
    """Shares of the customer's own baskets: fading slowly, fast, and by likeness to the cart. Gives their mean size."""
    first, whole = max(asker.own_from, asker.own_to - OWN_BASKETS), _overlap(tally, cart)
    weights = np.zeros((asker.own_to - first + 1, 3))
    for back in range(asker.own_to - first):
        basket = asker.own_to - 1 - back
        own = baskets.product[baskets.start[basket] : baskets.start[basket + 1]]
        like = _overlap(tally, own) / whole * np.sqrt((len(cart) + 2) / (len(own) + 2))
        for k, weight in enumerate((0.95**back, 0.7**back, (like + 0.05) ** 2 * 0.95**back)):
            weights[back, k] = weight
            weights[-1, k] += weight
    for basket in range(first, asker.own_to):
        back = asker.own_to - 1 - basket
        for one in baskets.product[baskets.start[basket] : baskets.start[basket + 1]]:
            row = row_of(tally, one)
            for k in range(3):
                tally.votes[row, SLOW + k] += weights[back, k] / weights[-1, k]
            tally.pattern[row] |= 1 << back
    return (baskets.start[asker.own_to] - baskets.start[first]) / max(asker.own_to - first, 1)
