"""The loop that scores a query. It is run through `compute.native.call`, by `scoring.py`, which lays out its arrays."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import make_array, populate_array

from basketry.compute.heap import best_first, item_of, key_of, offer, score_in
from basketry.compute.jit import inline
from basketry.compute.native import bare

LAST, NOW, BEFORE, COVERED, GAIN, TOTAL, OWN = range(7)
"""What is kept for each product of a tile: the last term that it had; the places of that term, of the one before and
of all; what that term earned, and all; and the customer's liking."""


@intrinsic
def _array(_: Any, keys: Any, size: Any) -> Any:
    """A pointer as an array. `numba.carray` needs the runtime that a bare kernel goes without."""
    kind = types.Array(types.int64, 1, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, eight = make_array(kind)(context, builder), context.get_constant(types.intp, 8)
        populate_array(array, data=arguments[0], shape=[arguments[1]], strides=[eight], itemsize=eight, meminfo=None)
        return array._getvalue()

    return kind(keys, types.int64), build


@intrinsic
def _bits(_: Any, places: Any) -> Any:
    return types.int32(types.int32), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@inline
def _meet(marks: Any, sums: Any, at: int, term: int, places: Any, gain: Any, adjacent: Any, near: Any) -> None:
    """A product has a word that stands for the term. Of several such words, the best counts."""
    # Written without branches: whether a product was met before cannot be predicted.
    last, now = marks[at + LAST], marks[at + NOW]
    same = -np.int32(last == term)
    before = marks[at + BEFORE] & same | now & -np.int32(last == term - 1)
    is_next, is_near = before << 1 & places != 0, (before << 2 | before >> 1) & places != 0
    earned = sums[at + GAIN] * np.float32(last == term)
    gain = max(gain + max(adjacent * np.float32(is_next), near * np.float32(is_near)), earned)
    marks[at + LAST], marks[at + NOW], marks[at + BEFORE] = term, now & same | places, before
    marks[at + COVERED] |= places
    sums[at + GAIN] = gain
    sums[at + TOTAL] += gain - earned


@inline
def _vote(heap: Any, size: int, facts: Any, groups: Any, votes: Any, weights: Any) -> None:
    """Raise each of the best by the share of their sales that its category has, and its head word."""
    best, total = score_in(heap[0]), 0.0
    for rank in range(size):
        item = item_of(heap[rank])
        closeness = max(1 - (best - score_in(heap[rank])) / weights[4], 0.0)
        vote = facts[3 * item + 2] * closeness * closeness  # `**` can raise, which a bare kernel must not.
        votes[groups[2 * item]] += vote
        votes[groups[2 * item + 1]] += vote
        total += vote
    votes[0] = 0
    for rank in range(size):
        item = item_of(heap[rank])
        rise = (weights[2] * votes[groups[2 * item]] + weights[3] * votes[groups[2 * item + 1]]) / total
        key, at = key_of(score_in(heap[rank]) + rise, item), rank
        while at and heap[at - 1] < key:
            heap[at], at = heap[at - 1], at - 1
        heap[at] = key
    for rank in range(size):
        item = item_of(heap[rank])
        votes[groups[2 * item]] = votes[groups[2 * item + 1]] = 0


@inline
def _has(product: Any, low: int, high: int, item: int) -> bool:
    end = high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if product[middle] < item else (low, middle)
    return low < end and product[low] == item


@bare(
    *("int64", "int32", "uint32", "float32", "int32", "float32", "float32", None, None, None, None),
    *("int32", "float32", "int32", "int64", "float64"),
    *("float64", None, "float64", "uint8", "float64", "int64", None, None, "int64", "float64", "int64"),
)
def rank(
    start: Any, product: Any, mark: Any, facts: Any, groups: Any, weights: Any, roles: Any,
    n_products: int, n_places: int, tile: int, voters: int,
    marks: Any, sums: Any, met: Any, cursor: Any, votes: Any,
    terms: Any, n_terms: int, words: Any, eligible: Any, own: Any, keys: Any, room: int, k: int,
    best: Any, scores: Any, used: Any,
) -> int:  # fmt: skip
    """Fill in the best products, their scores, and the word that stood for each term in each. Gives their number.

    A term is five numbers: where its `words` end, its weight, and what a head, a neighbour and a near word add.
    A word is two: its code and its share. So is a role: its share, and whether it is the head. `own` is pairs of a
    product and a liking, rising, and ends past the last product. Other files' constants come as arguments, since only
    an edit to this one renews the compiled code.
    """
    heap, size, next_own, floor, named = _array(keys, room), 0, 0, np.float32(0), (1 << n_places) - 1
    least, coverage, most_added = weights[0], weights[1], weights[5]
    for word in range(int(terms[5 * n_terms - 5])):
        cursor[word] = start[int(words[2 * word])]
    for number in range((n_products + tile - 1) // tile):
        low, n_met, word = number * tile, 0, 0
        for term in range(n_terms):
            while word < terms[5 * term]:
                at, end, share = cursor[word], start[int(words[2 * word]) + 1], words[2 * word + 1]
                weight, as_head = np.float32(share * terms[5 * term + 1]), np.float32(share * terms[5 * term + 2])
                adjacent, near = np.float32(share * terms[5 * term + 3]), np.float32(share * terms[5 * term + 4])
                while at < end and product[at] < low + tile:
                    place, role = product[at] - low, np.int64(mark[at]) >> n_places
                    met[n_met] = place
                    n_met += marks[8 * place + LAST] == 0
                    gain = weight * roles[2 * role] + as_head * roles[2 * role + 1]
                    _meet(marks, sums, 8 * place, term + 1, np.int64(mark[at]) & named, gain, adjacent, near)
                    at += 1
                cursor[word] = at
                word += 1
        while own[2 * next_own] < min(low + tile, n_products):
            at = 8 * (int(own[2 * next_own]) - low)
            sums[at + OWN] = own[2 * next_own + 1] if marks[at + LAST] else 0
            next_own += 1
        for one in range(n_met):
            at, item = 8 * met[one], low + met[one]
            text, liking = sums[at + TOTAL], sums[at + OWN]
            if text + liking + most_added > floor and text >= least and eligible[item]:
                # Sales and habit count in full only for a full match, so that they cannot make up for a missing word.
                score = text + (facts[3 * item] + liking) * min(text * text, np.float32(1))
                score += coverage * np.float32(_bits(marks[at + COVERED])) * facts[3 * item + 1]
                if score > floor:
                    size = offer(heap, size, key_of(score, item))
                    floor = score_in(heap[0]) if size == room else floor
            for field in range(8):
                marks[at + field] = 0
    best_first(heap, size)
    if size:
        _vote(heap, min(size, voters), facts, groups, votes, weights)
    for row in range(min(size, k)):
        best[row], scores[row], word = item_of(heap[row]), score_in(heap[row]), 0
        for term in range(n_terms):
            found, share = -1, 0.0
            while word < terms[5 * term]:
                code = int(words[2 * word])
                if words[2 * word + 1] > share and _has(product, start[code], start[code + 1], best[row]):
                    found, share = code, words[2 * word + 1]
                word += 1
            used[row * n_terms + term] = found
    return min(size, k)
