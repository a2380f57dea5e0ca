"""The compiled search for a visit's new products, and the signals that speak for each.

What the customer bought, viewed or carted votes along each table of links. The votes, the shop's best sellers and the
customer's own events give a rough merit, and the best by that are the candidates. No signal depends on which other
products are eligible, so a filter changes no score.
"""

from collections import namedtuple
from typing import Any

import numpy as np

from basketry.compute import simd
from basketry.compute.heap import best_first, item_of, key_of, offer
from basketry.compute.jit import inline, kernel
from basketry.compute.random import uniform
from basketry.compute.simd import LANES, load, store
from basketry.data.clock import DAY
from basketry.discovery.interest import LIKED, RATING, VIEW

TABLES = ("ease", "buyers", "baskets", "next")
CHANNELS = ("bought", "lately", "viewed", "wanted")
BOUGHT, LATELY, VIEWED, WANTED = range(4)
_OWN = "views wants days_since_event events_since_event"
_PRODUCT = "viewed_by wanted_by bought_after_view bought_after_cart mean_rating"
_REST = "strongest_link because_bought words words_lately brand_share merit n_viewed n_wanted conversion"
VOTES = [f"{table}_{channel}" for table in TABLES for channel in CHANNELS]
NAMES = [*VOTES, *(f"{name}_relative" for name in VOTES), *f"{_OWN} {_PRODUCT} {_REST}".split()]
OUT: Any = namedtuple("Out", ["because", *NAMES])(*range(len(NAMES) + 1))
"""The columns of a row: the customer's product with the strongest link to this one, or −1; and then the signals."""

OWN: Any = namedtuple("Own", "count views wants rating event_time event_place say")(*range(LANES, LANES + 7))
"""What is kept of a customer's own product, after its weights as a voter: each channel's, four times over."""
LINK, BECAUSE, BACKED, MERIT = range(4)
"""What is kept of any product that has come up, beside its votes."""
MOST_VOTERS = 100
WORTH = np.array([1, 0.7, 0.4, 0.3, 0.5, 0.3, 0.4, 0.3, 0.5, 0.4, 0.4, 0.2, 0.4, 0.4, 0.3, 0.2], dtype=np.float32)
"""What each kind of vote counts for, against about 2 for being the best seller."""

Arrays = tuple[np.ndarray, ...]


@kernel
def propose(
    visits: np.ndarray,
    shard: Arrays,
    events: Arrays,
    links: Arrays,
    catalogue: Arrays,
    market: Arrays,
    settings: tuple[int, float, np.uint64],
    scratch: Arrays,
    rows: Arrays,
) -> None:
    """Write up to `settings[0]` rows for each visit.

    A row of `visits` is: the first and the end of the known baskets, the same of the events, the time, the basket
    that gives the labels or −1, and then products that another model puts forward. With `settings[1]` above zero, a
    product that is not in the label is kept with a chance of that over its rank.
    """
    basket_start, product = shard[1], shard[2]
    word_start, word, word_weight, _, brand, interest = catalogue
    slot_of, slot_product, votes, notes, owns, words, _, brands, shared, heap = scratch
    row_start, row_product, row_kept, signals = rows
    most, sampling, key = settings
    row = 0
    for visit in range(len(visits)):
        now, label = visits[visit, 4], visits[visit, 5]
        n_own = _own(visits[visit], shard, events, scratch)
        _profile(n_own, catalogue, scratch, 1.0)
        n = _vote(n_own, links, scratch)
        for j in market[1]:
            n = _open(j, n, scratch)
        for j in visits[visit, 6:]:
            n = _open(j, n, scratch)
            notes[slot_of[j], BACKED] = 1
        best = simd.splat(1e-9)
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
            out[OUT.brand_share] = brands[brand[j]] if brand[j] else -1
            out[OUT.strongest_link], out[OUT.because] = notes[slot, LINK], notes[slot, BECAUSE] - 1
            out[OUT.merit] = notes[slot, MERIT]
            out[OUT.n_viewed], out[OUT.n_wanted], out[OUT.conversion] = shared[0], shared[1], shared[2]
            source = slot_of[int(notes[slot, BECAUSE]) - 1]
            out[OUT.because_bought] = notes[slot, BECAUSE] > 0 and owns[source, OWN.count] > 0
            row_product[row], row_kept[row] = j, kept
            row += 1
        row_start[visit + 1] = row
        _profile(n_own, catalogue, scratch, 0.0)
        for slot in range(n):
            slot_of[slot_product[slot]] = -1


@inline
def _choose(
    n_own: int, n: int, worth: Any, category: np.ndarray, market: Arrays, scratch: Arrays, heap: np.ndarray
) -> int:
    """Put the best by merit in the heap, best first, and return how many they are. Nothing bought or rated is."""
    slot_product, votes, notes, owns, liking = scratch[1], scratch[2], scratch[3], scratch[4], scratch[6]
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


@inline
def _open(j: Any, n: int, scratch: Arrays) -> int:
    """Give a product a slot if it has none, and return how many slots there are."""
    slot_of, slot_product, votes, notes = scratch[0], scratch[1], scratch[2], scratch[3]
    if slot_of[j] >= 0:
        return n
    slot_of[j], slot_product[n] = n, j
    store(votes, n * LANES, simd.splat(0))
    notes[n, LINK] = notes[n, BECAUSE] = notes[n, BACKED] = 0
    return n + 1


@inline
def _open_own(j: int, n: int, scratch: Arrays) -> int:
    if scratch[0][j] < 0:
        scratch[4][n] = 0
    return _open(j, n, scratch)


@inline
def _own(visit: np.ndarray, shard: Arrays, events: Arrays, scratch: Arrays) -> int:
    """Slots for the customer's own products, latest first, each with its weight in each channel."""
    time, basket_start, product = shard
    event_product, event_time, kind, rating = events
    slot_of, table, shared = scratch[0], scratch[4], scratch[8]
    n = 0
    for basket in range(visit[1] - 1, visit[0] - 1, -1):
        lately = np.exp2(-min((visit[1] - 1 - basket) / 3 + (time[visit[1] - 1] - time[basket]) / DAY / 60, 40.0))
        for line in range(basket_start[basket], basket_start[basket + 1]):
            n = _open_own(product[line], n, scratch)
            own = table[slot_of[product[line]]]
            own[OWN.count] += 1
            own[LATELY] += lately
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
def _profile(n_own: int, catalogue: Arrays, scratch: Arrays, keep: float) -> None:
    """Add up the words, categories and brands of the customer's products; or with `keep` at 0, wipe them."""
    word_start, word, word_weight, category, brand, _ = catalogue
    _, slot_product, _, _, table, words, liking, brands, _, _ = scratch
    for slot in range(n_own):
        j, own = slot_product[slot], table[slot]
        ever, lately = own[BOUGHT] + own[VIEWED] / 2 + own[WANTED], own[LATELY]
        for at in range(word_start[j], word_start[j + 1]):
            words[word[at], 0] = (words[word[at], 0] + ever * word_weight[at]) * keep
            words[word[at], 1] = (words[word[at], 1] + lately * word_weight[at]) * keep
        liking[category[j]] = (liking[category[j]] + (ever * ever + lately * lately) / 2) * keep
        brands[brand[j]] = (brands[brand[j]] + ever * ever) * keep


@inline
def _vote(n_own: int, links: Arrays, scratch: Arrays) -> int:
    """The weightiest of the customer's products vote. A link's weights, one for each table, are four lanes each."""
    start, target, weight = links
    slot_of, slot_product, votes, notes, owns = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    heap, voters = scratch[9][:MOST_VOTERS], 0
    for slot in range(n_own):
        if owns[slot, OWN.say] > 0:
            voters = offer(heap, voters, key_of(owns[slot, OWN.say], slot))
    best_first(heap, voters)
    n, lanes = n_own, simd.lane_numbers(0)
    for key in heap[:voters]:
        voter = item_of(key)
        j, say, loudness = slot_product[voter], load(owns, voter * 2 * LANES), owns[voter, OWN.say]
        for at in range(np.uint64(start[j]), np.uint64(start[j + 1])):
            other = np.uint32(target[at])
            n = _open(other, n, scratch)
            place, near = np.uint32(slot_of[other]), (weight[at, 1] + weight[at, 2]) * loudness
            low = simd.where_below(lanes, 4, weight[at, 0], weight[at, 1])
            spread = simd.where_below(lanes, 8, low, simd.where_below(lanes, 12, weight[at, 2], weight[at, 3]))
            store(votes, place * LANES, load(votes, place * LANES) + spread * say)
            if near > notes[place, LINK]:
                notes[place, LINK], notes[place, BECAUSE] = near, j + 1
    return n
