"""The compiled search for a visit's new products, and the signals that speak for each.

What the customer bought, viewed or carted votes along each table of links, and through EASE. The votes, the shop's best
sellers and the customer's own events give a rough merit, and the best by that are the candidates. No signal depends on
which other products are eligible, so a filter changes no score.
"""

from typing import Any

import numpy as np

from basketry.compute import simd
from basketry.compute.ballot import counted, wipe
from basketry.compute.heap import best_first, item_of, key_of, offer
from basketry.compute.jit import inline, kernel
from basketry.compute.random import uniform
from basketry.compute.simd import LANES, load, store
from basketry.discovery.ease import Ease
from basketry.discovery.layout import BACKED, BECAUSE, CHANNELS, LINK, MERIT, OUT, OWN, Arrays, Scratch
from basketry.discovery.peers import Peers, Poll
from basketry.discovery.taste import AS_NEXT, Taste, add_vector, dot, scale_row
from basketry.discovery.voting import (
    STANDS_OUT,
    ask_peers,
    choose_voters,
    follow_links,
    open_slot,
    open_voted,
    profile,
    read_history,
    regress,
    taste_of,
)

WORTH = np.array([1, 0.7, 0.4, 0.3, 0.5, 0.3, 0.4, 0.3, 0.5, 0.4, 0.4, 0.2, 0.4, 0.4, 0.3, 0.2], dtype=np.float32)
"""What each kind of vote counts for, against about 2 for being the best seller."""


@kernel
def propose(
    visits: np.ndarray,
    shard: Arrays,
    events: Arrays,
    links: Arrays,
    models: tuple[Ease, Taste, Peers],
    poll: Poll,
    catalogue: Arrays,
    market: Arrays,
    settings: tuple[int, float, np.uint64],
    scratch: Scratch,
    rows: Arrays,
) -> None:
    """Write up to `settings[0]` rows for each visit.

    A row of `visits` is: the first and the end of the known baskets, the same of the events, the time, the basket
    that gives the labels or −1, the customer, and then products that another model puts forward. With `settings[1]`
    above zero, a product that is not in the label is kept with a chance of that over its rank.
    """
    basket_start, product = shard[1], shard[2]
    word_start, word, word_weight, _, brand, interest = catalogue
    slot_of, slot_product, votes, notes, owns, words, _, brands, shared, _, vectors, heap = scratch
    row_start, row_product, row_kept, signals = rows
    (most, sampling, key), (ease, taste, peers) = settings, models
    row = 0
    for visit in range(len(visits)):
        now, label = visits[visit, 4], visits[visit, 5]
        n_own = read_history(visits[visit], shard, events, scratch)
        profile(n_own, catalogue, scratch, 1.0)
        voters = heap[: choose_voters(n_own, scratch)]
        n = follow_links(n_own, voters, links, scratch)
        for j in market[1]:
            n = open_slot(j, n, scratch)
        n_voted = ask_peers(n_own, voters, visits[visit, 6], peers, poll, scratch)
        n, most_peers = open_voted(n_own, n, poll.voted[:n_voted], poll.ballots, peers.rarity, scratch)
        for j in visits[visit, 7:]:
            n = open_slot(j, n, scratch)
            notes[slot_of[j], BACKED] += 1
        n = regress(n_own, n, ease, scratch)
        taste_of(n_own, taste, scratch)
        # Which products below STANDS_OUT have a slot depends on the filter, so they must not set EASE's best.
        best = simd.where_below(simd.lane_numbers(0), len(CHANNELS), 1 + STANDS_OUT, 1e-9)
        for slot in range(n):
            if slot >= n_own or owns[slot, OWN.count] == 0:
                best = simd.maximum(best, load(votes, slot * LANES))
        found = _choose(n_own, n, load(WORTH, 0) / best, catalogue[3], market, scratch, heap[:most])

        line, last = (basket_start[label], basket_start[label + 1]) if label >= 0 else (0, 0)
        for rank in range(found):
            j, kept = item_of(heap[rank]), 1.0
            if sampling > 0:
                kept, is_label = min(max(sampling / (rank + 1), 0.05), 1.0), False
                for at in range(line, last):
                    is_label |= product[at] == j
                if not is_label and uniform(key, ((now + visits[visit, 0]) << 24) + j) >= kept:
                    continue
            slot, out = slot_of[j], signals[row]
            store(signals, row * signals.shape[1] + 1, load(votes, slot * LANES))
            store(signals, row * signals.shape[1] + 1 + LANES, load(votes, slot * LANES) / best)
            out[OUT.views] = out[OUT.wants] = out[OUT.words] = out[OUT.words_lately] = 0
            out[OUT.days_since_event] = out[OUT.events_since_event] = -1
            if slot < n_own:
                own = owns[slot]
                out[OUT.views], out[OUT.wants] = own[OWN.views], own[OWN.wants]
                out[OUT.days_since_event], out[OUT.events_since_event] = own[OWN.event_time], own[OWN.event_place] - 1
            for k in range(5):
                out[OUT.viewed_by + k] = interest[j, k]
            for at in range(word_start[j], word_start[j + 1]):
                out[OUT.words] += word_weight[at] * words[word[at], 0]
                out[OUT.words_lately] += word_weight[at] * words[word[at], 1]
            scale_row(vectors, 2, 0)
            add_vector(taste, j, AS_NEXT, 1.0, vectors, 2)
            for k in range(2):
                out[OUT.taste + k] = np.exp(min(dot(vectors, k, vectors, 2), 20) / 2)
            out[OUT.peers] = counted(poll.ballots, j) * peers.rarity[j]
            out[OUT.peers_relative] = out[OUT.peers] / most_peers
            out[OUT.brand_share] = brands[brand[j]] if brand[j] else -1
            out[OUT.strongest_link], out[OUT.because] = notes[slot, LINK], notes[slot, BECAUSE] - 1
            out[OUT.merit] = notes[slot, MERIT]
            out[OUT.n_viewed], out[OUT.n_wanted], out[OUT.conversion] = shared[0], shared[1], shared[2]
            source = slot_of[int(notes[slot, BECAUSE]) - 1]
            out[OUT.because_bought] = notes[slot, BECAUSE] > 0 and owns[source, OWN.count] > 0
            row_product[row], row_kept[row] = j, kept
            row += 1
        row_start[visit + 1] = row
        profile(n_own, catalogue, scratch, 0.0)
        for j in poll.voted[:n_voted]:
            wipe(poll.ballots, j)
        for slot in range(n):
            slot_of[slot_product[slot]] = -1


@inline
def _choose(
    n_own: int, n: int, worth: Any, category: np.ndarray, market: Arrays, scratch: Scratch, heap: np.ndarray
) -> int:
    """Put the best by merit in the heap, best first, and return how many they are. Nothing bought or rated is."""
    _, slot_product, votes, notes, owns, _, liking, _, _, _, _, _ = scratch
    found, eligible, sales = 0, market[0], market[3]
    for slot in range(n):
        j = slot_product[slot]
        if not eligible[j] or (slot < n_own and owns[slot, OWN.count] + owns[slot, OWN.rating] > 0):
            continue
        merit = max(simd.total(load(votes, slot * LANES) * worth), 0) + notes[slot, BACKED]
        merit += np.sqrt(sales[j] * (1 + 4 * np.sqrt(liking[category[j]])))
        if slot < n_own:
            merit += 1.5 + 2 * (owns[slot, OWN.wants] > 0) + 1 / owns[slot, OWN.event_place]
        notes[slot, MERIT] = merit
        found = offer(heap, found, key_of(merit, j))
    best_first(heap, found)
    return found
