"""Inside the search for new products: a history is read, and votes through each model."""

from typing import Any

import numpy as np

from basketry.compute import simd
from basketry.compute.ballot import counted
from basketry.compute.heap import best_first, item_of, key_of, offer
from basketry.compute.jit import inline
from basketry.compute.simd import LANES, load, store
from basketry.data.clock import DAY
from basketry.discovery.ease import Ease
from basketry.discovery.interest import LIKED, RATING, VIEW
from basketry.discovery.layout import (
    BACKED,
    BECAUSE,
    BOUGHT,
    CHANNELS,
    LATELY,
    LINK,
    MOST_VOTERS,
    OWN,
    VIEWED,
    WANTED,
    Arrays,
    Scratch,
)
from basketry.discovery.peers import Peers, Poll, meet, vote
from basketry.discovery.taste import AS_PAST, FADING, LEFT_OUT, Taste, add_vector, scale_row

SEEN = 1 - LEFT_OUT
FAINT = 0.002
"""A product with less say than this is not heard by EASE."""
STANDS_OUT = 1.0
"""EASE puts a product forward if its score is so many times the root mean square of all."""


@inline
def open_slot(j: Any, n: int, scratch: Scratch) -> int:
    """Give a product a slot if it has none, and return how many slots there are."""
    slot_of, slot_product, votes, notes = scratch.slot_of, scratch.slot_product, scratch.votes, scratch.notes
    if slot_of[j] >= 0:
        return n
    slot_of[j], slot_product[n] = n, j
    store(votes, n * LANES, simd.splat(0))
    notes[n, LINK] = notes[n, BECAUSE] = notes[n, BACKED] = 0
    return n + 1


@inline
def _open_own(j: int, n: int, scratch: Scratch) -> int:
    if scratch.slot_of[j] < 0:
        scratch.owns[n] = 0
    return open_slot(j, n, scratch)


@inline
def read_history(visit: np.ndarray, shard: Arrays, events: Arrays, scratch: Scratch) -> int:
    """Slots for the customer's own products, latest first, each with its weight in each channel."""
    time, basket_start, product = shard
    event_product, event_time, kind, rating = events
    slot_of, table, shared = scratch.slot_of, scratch.owns, scratch.shared
    n = 0
    for basket in range(visit[1] - 1, visit[0] - 1, -1):
        lately = np.exp2(-min((visit[1] - 1 - basket) / 3 + (time[visit[1] - 1] - time[basket]) / DAY / 60, 40.0))
        faded = FADING ** min(visit[1] - 1 - basket, 200.0)
        for line in range(basket_start[basket], basket_start[basket + 1]):
            n = _open_own(product[line], n, scratch)
            own = table[slot_of[product[line]]]
            own[OWN.count] += 1
            own[LATELY] += lately
            own[OWN.faded] += faded
    for at in range(visit[3] - 1, visit[2] - 1, -1):
        n = _open_own(event_product[at], n, scratch)
        own = table[slot_of[event_product[at]]]
        if own[OWN.event_place] == 0:
            later = visit[3] - 1 - at if event_time[at] < event_time[visit[3] - 1] else 0
            own[OWN.event_time], own[OWN.event_place] = max(visit[4] - event_time[at], 0) / DAY, later + 1
        if kind[at] == RATING:
            own[OWN.rating] = own[OWN.rating] or 1 + rating[at]
        else:
            own[OWN.views if kind[at] == VIEW else OWN.wants] += 1

    bought = lately = viewed = wanted = both = 0.0
    for slot in range(n):
        own = table[slot]
        fresh = np.exp2(-min(own[OWN.event_time] / 30, 10.0))
        disliked = 0 < own[OWN.rating] < 1 + LIKED
        own[BOUGHT], own[LATELY] = np.sqrt(np.log2(1 + own[OWN.count])) * (not disliked), own[LATELY] * (not disliked)
        own[VIEWED] = np.log2(1 + own[OWN.views]) * fresh
        own[WANTED] = (own[OWN.wants] > 0) * fresh + (own[OWN.rating] >= 1 + LIKED) * (own[OWN.rating] - 1)
        bought, lately = bought + own[BOUGHT] ** 2, lately + own[LATELY] ** 2
        viewed, wanted = viewed + (own[OWN.views] > 0), wanted + (own[WANTED] > 0)
        both += own[OWN.count] > 0 and own[OWN.views] + own[OWN.wants] > 0
    shared[0], shared[1], shared[2] = viewed, wanted, (both + 0.1) / (viewed + wanted + 1)
    for slot in range(n):
        for k, total in enumerate((bought, lately, viewed, wanted)):
            for copy in range(LANES - 4, -1, -4):
                table[slot, copy + k] = table[slot, k] / np.sqrt(total + 1)
            table[slot, OWN.say] += table[slot, k]
    return n


@inline
def profile(n_own: int, catalogue: Arrays, scratch: Scratch, keep: float) -> None:
    """Add up the words, categories and brands of the customer's products; or with `keep` at 0, wipe them."""
    word_start, word, word_weight, category, brand, _ = catalogue
    _, slot_product, _, _, table, words, liking, brands, _, _, _, _ = scratch
    for slot in range(n_own):
        j, own = slot_product[slot], table[slot]
        ever, lately = own[BOUGHT] + own[VIEWED] / 2 + own[WANTED], own[LATELY]
        for at in range(word_start[j], word_start[j + 1]):
            words[word[at], 0] = (words[word[at], 0] + ever * word_weight[at]) * keep
            words[word[at], 1] = (words[word[at], 1] + lately * word_weight[at]) * keep
        liking[category[j]] = (liking[category[j]] + (ever * ever + lately * lately) / 2) * keep
        brands[brand[j]] = (brands[brand[j]] + ever * ever) * keep


@inline
def choose_voters(n_own: int, scratch: Scratch) -> int:
    """Put the weightiest of the customer's products in the heap, and return how many they are."""
    owns, heap, voters = scratch.owns, scratch.heap[:MOST_VOTERS], 0
    for slot in range(n_own):
        if owns[slot, OWN.say] > 0:
            voters = offer(heap, voters, key_of(owns[slot, OWN.say], slot))
    best_first(heap, voters)
    return voters


@inline
def follow_links(n_own: int, voters: np.ndarray, links: Arrays, scratch: Scratch) -> int:
    """A link's weights, one for each table, are four lanes each."""
    start, target, weight = links
    slot_of, slot_product, votes, notes, owns, _, _, _, _, _, _, _ = scratch
    n, lanes = n_own, simd.lane_numbers(0)
    for key in voters:
        voter = item_of(key)
        j, say, loudness = slot_product[voter], load(owns, voter * 2 * LANES), owns[voter, OWN.say]
        for at in range(np.uint64(start[j]), np.uint64(start[j + 1])):
            other = np.uint32(target[at])
            n = open_slot(other, n, scratch)
            place, near = np.uint32(slot_of[other]), (weight[at, 0] + weight[at, 1]) * loudness
            low = simd.where_below(lanes, 4, 0, weight[at, 0])
            spread = simd.where_below(lanes, 8, low, simd.where_below(lanes, 12, weight[at, 1], weight[at, 2]))
            store(votes, place * LANES, load(votes, place * LANES) + spread * say)
            if near > notes[place, LINK]:
                notes[place, LINK], notes[place, BECAUSE] = near, j + 1
    return n


@inline
def regress(n_own: int, n: int, ease: Ease, scratch: Scratch) -> int:
    """EASE's vote in each channel is 1 plus the score over the root mean square of all, and no less than 0."""
    place, product, weight, scale = ease
    slot_product, votes, owns, sums = scratch.slot_product, scratch.votes, scratch.owns, scratch.sums
    for channel in range(len(CHANNELS)):
        scores, heard = sums[channel], False
        for slot in range(n_own):
            row, say = place[slot_product[slot]], owns[slot, channel]
            if row >= 0 and say > FAINT:
                factor, heard = scale[row] * (np.sqrt(say) if channel == LATELY else say), True
                for column in range(len(product)):
                    scores[column] += np.float32(weight[row, column]) * factor
        if not heard:
            continue
        squares = simd.splat(1e-30)
        for at in range(0, len(scores), LANES):
            squares = squares + load(scores, at) * load(scores, at)
        unit = np.sqrt(simd.total(squares) / len(product))
        for column in range(len(product)):
            if scores[column] > STANDS_OUT * unit:
                n = open_slot(product[column], n, scratch)
        scores[-1] = 1 / unit
    for channel in range(len(CHANNELS)):
        scores, factor = sums[channel], sums[channel, -1]
        if factor:
            scores[-1] = 0
            for slot in range(n):
                votes[slot, channel] = max(1 + scores[place[slot_product[slot]]] * factor, 0)
            for at in range(0, len(scores), LANES):
                store(scores, at, simd.splat(0))
    return n


@inline
def taste_of(n_own: int, taste: Taste, scratch: Scratch) -> None:
    """The vector of the history, weighed about as a pass of learning sees it; and that of its latest part."""
    slot_product, owns, vectors = scratch.slot_product, scratch.owns, scratch.vectors
    seen = 1.0
    for slot in range(n_own):
        owns[slot, OWN.faded] = SEEN * owns[slot, OWN.faded] ** 0.8 * (owns[slot, BOUGHT] > 0)
        seen += owns[slot, OWN.faded]
    for row in range(2):
        scale_row(vectors, row, 0)
        for slot in range(n_own):
            own = owns[slot]
            say = own[LATELY] if row else own[OWN.faded] / np.sqrt(seen) + own[VIEWED] + own[WANTED]
            add_vector(taste, slot_product[slot], AS_PAST, say, vectors, row)
        vectors[row, 0] = 1


@inline
def ask_peers(n_own: int, voters: np.ndarray, customer: int, peers: Peers, poll: Poll, scratch: Scratch) -> int:
    """The voters find the peers. Gives how many products got a vote."""
    slot_product, owns = scratch.slot_product, scratch.owns
    likeness, met, heap, ballots, voted = poll
    n = 0
    for key in voters:
        own = owns[item_of(key)]
        say = 4.0 if own[BOUGHT] else 2.0 if own[WANTED] else 1.0
        n = meet(peers, slot_product[item_of(key)], say / np.sqrt(n_own), likeness, met, n)
    return vote(peers, customer, likeness, met[:n], heap, ballots, voted)


@inline
def open_voted(n_own: int, n: int, voted: np.ndarray, ballots: np.ndarray, rarity: np.ndarray, scratch: Scratch) -> Any:
    """Back the products that the peers chose. Gives the slots' number, and the best vote for a new product."""
    slot_of, notes, owns, best = scratch.slot_of, scratch.notes, scratch.owns, 1e-20
    for j in voted:
        if not 0 <= slot_of[j] < n_own or owns[slot_of[j], OWN.count] == 0:
            best = max(best, counted(ballots, j) * rarity[j])
    for j in voted:
        share = counted(ballots, j) * rarity[j] / best
        if share > 0.05:
            n = open_slot(j, n, scratch)
            notes[slot_of[j], BACKED] = share
    return n, best
