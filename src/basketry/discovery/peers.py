"""Peers: the customers most like a history vote for their own products, on ballots that take a crowd to count.

This finds what pairs of products cannot show without giving someone away: in sparse data most pairs rest on one or two
customers, but a product is often reached through several such pairs, each from another customer.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from basketry.compute.ballot import BALLOT, cast
from basketry.compute.heap import best_first, item_of, key_of, offer, score_in
from basketry.compute.jit import inline
from basketry.data import ragged

WORTH = np.array([1, 2, 4], dtype=np.uint8)
"""Of a product that was only viewed, of one liked or carted, and of one bought."""
MOST_HOLDERS, MOST_PEERS, MOST_VOTES = 200, 160, 10_000
"""A product is looked up among so many of its customers; and the peers, best first, cast so many votes in all."""


class Peers(NamedTuple):
    start: np.ndarray
    product: np.ndarray
    worth: np.ndarray
    """A run of products for each customer's code."""
    holder_start: np.ndarray
    holder: np.ndarray
    share: np.ndarray
    """A run of customers for each product: those in whom its worth over their `size` is largest."""
    size: np.ndarray
    """The length of each customer's vector."""
    rarity: np.ndarray
    """Each product's customers, to the power −¼."""


class Poll(NamedTuple):
    """Scratch, one for each thread."""

    likeness: np.ndarray
    met: np.ndarray
    heap: np.ndarray
    ballots: np.ndarray
    voted: np.ndarray

    @classmethod
    def of(cls, peers: Peers) -> Poll:
        people, n = len(peers.size) + 1, len(peers.rarity)
        found = np.zeros(people, np.float32), np.empty(people, np.uint32), np.empty(MOST_PEERS, np.int64)
        return cls(*found, np.zeros((n, BALLOT), np.float32), np.empty(n + 1, np.uint32))


def peers(pairs: list[np.ndarray], n_customers: int, n: int) -> Peers:
    """From the three sets of `basketry.discovery.interest.pairs_of`. Anonymous baskets are left out."""
    bought, wanted, touched = (some[: some.searchsorted(n_customers * n)] for some in pairs)
    level = np.zeros(len(touched), np.uint8)
    for some in wanted, bought:
        level[touched.searchsorted(some)] += 1
    (customer, product), worth = (one.astype(np.int32) for one in np.divmod(touched, n)), WORTH[level]
    size = np.sqrt(np.bincount(customer, worth.astype(np.float32) ** 2, n_customers) + 1).astype(np.float32)
    holders = np.bincount(product, minlength=n)
    share = worth / size[customer]
    order = np.argsort((product.astype(np.int64) << 32) - share.view(np.int32), kind="stable")
    order = order[np.arange(len(order)) - ragged.starts_of(holders)[:-1].repeat(holders) < MOST_HOLDERS]
    by_product = ragged.starts_of(np.minimum(holders, MOST_HOLDERS)), customer[order], share[order]
    start, rarity = customer.searchsorted(np.arange(n_customers + 1)), ((holders + 3.0) ** -0.25).astype(np.float32)
    return Peers(start, product, worth, *by_product, size, rarity)


@inline
def meet(peers: Any, product: Any, say: float, likeness: np.ndarray, met: np.ndarray, n: int) -> int:
    """Add a product of the history to its holders' `likeness`. `met` lists the n customers that have any."""
    _, _, _, start, holder, share, _, rarity = peers
    say *= rarity[product] ** 2
    for at in range(np.uint64(start[product]), np.uint64(start[product + 1])):
        other = np.uint32(holder[at])
        met[np.uint32(n)] = other
        n += likeness[other] == 0
        likeness[other] += np.float32(say) * share[at]
    return n


@inline
def vote(
    peers: Any, customer: int, likeness: np.ndarray, met: np.ndarray, heap: np.ndarray, ballots: np.ndarray, voted: Any
) -> int:
    """Those met, but for the customer, vote, and their likeness is wiped. `voted` lists the products, so many."""
    start, product, worth, _, _, _, size, _ = peers
    found = n = cast_so_far = 0
    for other in met:
        if other != customer:
            found = offer(heap, found, key_of(likeness[other], other))
        likeness[other] = 0
    best_first(heap, found)
    for key in heap[:found]:
        other = item_of(key)
        say = score_in(key) * score_in(key) / np.sqrt(size[other])
        for at in range(np.uint64(start[other]), np.uint64(start[other + 1])):
            j = np.uint32(product[at])
            voted[np.uint32(n)] = j
            n += ballots[j, 0] == 0
            cast(ballots, j, say * worth[at])
        cast_so_far += start[other + 1] - start[other]
        if cast_so_far > MOST_VOTES:
            break
    return n
