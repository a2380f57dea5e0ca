"""The loop that scores a query. It is run through `compute.native.call`, by `scoring.py`, which lays out its arrays.

Other files' constants come in those arrays, since only an edit to this one renews the compiled code.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import make_array, populate_array

from basketry.compute.heap import SHORT, best_first, item_of, key_of, offer, score_in
from basketry.compute.jit import inline
from basketry.compute.native import bare

START, PRODUCT, MARK, FACTS, GROUPS, WEIGHTS, ROLES, STEM, WORDS_START, WORDS, COMPANY_START, COMPANY = range(12)
LENGTH, N_PRODUCTS, N_PLACES, TILE, VOTERS = range(12, 17)
MARKS, MET, RUNS, GAINS, VOTES, KEPT, LEVELS, HINTS, RISES = range(17, 26)
"""The layout: the addresses of the index's arrays, some sizes, and the addresses of this thread's scratch arrays."""
LEAST, COVERAGE, CATEGORY_VOTE, HEAD_VOTE, VOTE_REACH, MOST_SOLD, SAME_HEAD, ADJACENT, NEAR, IMPLIED = range(10)
"""The weights."""
LAST, NOW, BEFORE, COVERED, GAIN, TOTAL, OWN = range(7)
"""What is kept for each product of a tile: the last term that it had; the places of that term, of the one before and
of all; what that term earned, and all; and the customer's liking."""
N_LEVELS, STEP = 1_024, 1 / 256


def _pointer_to(element: Any) -> Any:
    kind = types.CPointer(element)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return intrinsic(lambda _, address: (kind(types.int64), build))


_u8, _u16, _i32, _u32, _i64 = map(_pointer_to, (types.uint8, types.uint16, types.int32, types.uint32, types.int64))
_f32, _f64 = map(_pointer_to, (types.float32, types.float64))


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
def _first_run(places: Any) -> Any:
    """A word that stands twice in a name covers it no more than once."""
    return places & ~(places + (places & -places))


@inline
def _meet_again(marks: Any, sums: Any, at: int, term: int, places: Any, gain: Any, adjacent: Any, near: Any) -> None:
    """A product that was met before has a word that stands for the term. Of several such words, the best counts."""
    last, now = marks[at + LAST], marks[at + NOW]
    same = -np.int32(last == term)
    before = marks[at + BEFORE] & same | now & -np.int32(last == term - 1)
    is_next, is_near = before << 1 & places != 0, (before << 2 | before >> 1) & places != 0
    earned = sums[at + GAIN] * np.float32(last == term)
    gain = max(gain + max(adjacent * np.float32(is_next), near * np.float32(is_near)), earned)
    marks[at + LAST], marks[at + NOW], marks[at + BEFORE] = term, now & same | places, before
    marks[at + COVERED] |= _first_run(places) & ~same
    sums[at + GAIN] = gain
    sums[at + TOTAL] += gain - earned


@inline
def _lay_out(layout: Any, query: Any, n_terms: int, head: int) -> int:
    """Note for each word of the query where its products are and what it earns. Gives the number of words."""
    start, weights, runs = _i64(layout[START]), _f32(layout[WEIGHTS]), _i64(layout[RUNS])
    gains, first, n, before, total = _f32(layout[GAINS]), 0, 0, 0.0, 0.0
    for _ in range(n_terms):
        total, first = total + query[first + 1], first + 2 + 2 * int(query[first])
    first = 0
    for term in range(n_terms):
        query[first + 1] /= total
        n_words, whole = int(query[first]), query[first + 1]
        pair, before, as_head = (whole + before) / 2, whole, weights[SAME_HEAD] * (term == head)
        for word in range(first + 2, first + 2 + n_words):
            code, share = int(query[word]), query[word + n_words]
            runs[3 * n], runs[3 * n + 1], runs[3 * n + 2] = start[code], start[code + 1], term + 1
            gains[4 * n], gains[4 * n + 1] = share * whole, share * as_head
            gains[4 * n + 2], gains[4 * n + 3] = share * pair * weights[ADJACENT], share * pair * weights[NEAR]
            n += 1
        first += 2 + 2 * n_words
    return n


@inline
def _gather(layout: Any, n_words: int, low: int) -> int:
    """Sum up the query for the tile of products from `low`. Gives the number that have any of it."""
    product, mark, roles = _i32(layout[PRODUCT]), _u32(layout[MARK]), _f32(layout[ROLES])
    marks, sums, met = _i32(layout[MARKS]), _f32(layout[MARKS]), _i32(layout[MET])
    runs, gains, high, n_met = _i64(layout[RUNS]), _f32(layout[GAINS]), low + layout[TILE], 0
    n_places, named = layout[N_PLACES], (1 << layout[N_PLACES]) - 1
    for word in range(n_words):
        at, end, term = runs[3 * word], runs[3 * word + 1], runs[3 * word + 2]
        weight, as_head, adjacent, near = gains[4 * word], gains[4 * word + 1], gains[4 * word + 2], gains[4 * word + 3]
        while at < end and product[at] < high:
            place, role, places = 8 * (product[at] - low), np.int64(mark[at]) >> n_places, np.int64(mark[at]) & named
            gain = weight * roles[2 * role] + as_head * roles[2 * role + 1]
            if marks[place + LAST]:
                _meet_again(marks, sums, place, term, places, gain, adjacent, near)
            else:
                marks[place + LAST], marks[place + NOW], marks[place + BEFORE] = term, places, 0
                marks[place + COVERED], met[n_met], n_met = _first_run(places), place, n_met + 1
                sums[place + GAIN], sums[place + TOTAL], sums[place + OWN] = gain, gain, 0
            at += 1
        runs[3 * word] = at
    return n_met


@inline
def _insert(keys: Any, size: int, key: Any) -> int:
    """Keep a few keys in falling order. `offer` relies on vector instructions, which a bare kernel goes without."""
    at = min(size, len(keys) - 1)
    if size < len(keys) or key > keys[at]:
        while at and keys[at - 1] < key:
            keys[at], at = keys[at - 1], at - 1
        keys[at] = key
    return min(size + 1, len(keys))


@inline
def _select(layout: Any, n_words: int, eligible: Any, own: Any, heap: Any) -> int:
    """Put the best in the heap. A count of the scores at each level gives a floor that spares it most of the rest."""
    facts, weights, kept = _f32(layout[FACTS]), _f32(layout[WEIGHTS]), _i64(layout[KEPT])
    marks, sums, met, levels = _i32(layout[MARKS]), _f32(layout[MARKS]), _i32(layout[MET]), _i32(layout[LEVELS])
    n_products, tile, least, coverage = layout[N_PRODUCTS], layout[TILE], weights[LEAST], weights[COVERAGE]
    size, n_kept, next_own, level, n_above, low = 0, 0, 0, 0, 0, 0
    floor, most_sold, length = np.float32(0), weights[MOST_SOLD], _u8(layout[LENGTH])
    for one in range(N_LEVELS):
        levels[one] = 0
    while low < n_products:
        n_met = _gather(layout, n_words, low)
        while own[2 * next_own] < min(low + tile, n_products):
            at = 8 * (int(own[2 * next_own]) - low)
            sums[at + OWN] = own[2 * next_own + 1]
            next_own += 1
        for one in range(n_met):
            at, item = met[one], low + (met[one] >> 3)
            text, liking, marks[at + LAST] = sums[at + TOTAL], sums[at + OWN], 0
            if text + liking + most_sold + coverage < floor:
                continue
            covered = coverage * np.float32(_bits(marks[at + COVERED])) / np.float32(length[item])
            if text + liking + covered + most_sold > floor and text >= least and eligible[item]:
                # Sales and habit count in full only for a full match, so that they cannot make up for a missing word.
                score = text + (facts[2 * item] + liking) * min(text * text, np.float32(1)) + covered
                kept[n_kept], is_kept = key_of(score, item), score >= floor
                levels[min(int(score / STEP), N_LEVELS - 1)] += is_kept
                n_kept, n_above = n_kept + is_kept, n_above + is_kept
                while n_above - levels[level] >= len(heap):
                    n_above, level, floor = n_above - levels[level], level + 1, floor + np.float32(STEP)
        low += tile
        if n_kept >= tile or low >= n_products:
            for one in range(n_kept):
                if score_in(kept[one]) >= floor:
                    size = offer(heap, size, kept[one]) if len(heap) > SHORT else _insert(heap, size, kept[one])
            n_kept = 0
    if len(heap) > SHORT:
        best_first(heap, size)
    return size


@inline
def _vote(layout: Any, heap: Any, size: int) -> None:
    """Each of the best rises by the share of their sales that its category has, and its head word."""
    facts, groups, weights = _f32(layout[FACTS]), _i32(layout[GROUPS]), _f32(layout[WEIGHTS])
    votes, rises, best, total = _f64(layout[VOTES]), _f64(layout[RISES]), score_in(heap[0]), 0.0
    for rank in range(size):
        item = item_of(heap[rank])
        closeness = max(1 - (best - score_in(heap[rank])) / weights[VOTE_REACH], 0.0)
        vote = facts[2 * item + 1] * closeness * closeness  # `**` can raise, which a bare kernel must not.
        votes[groups[2 * item]] += vote
        votes[groups[2 * item + 1]] += vote
        total += vote
    votes[0] = 0
    for rank in range(size):
        at = 2 * item_of(heap[rank])
        rises[rank] = (weights[CATEGORY_VOTE] * votes[groups[at]] + weights[HEAD_VOTE] * votes[groups[at + 1]]) / total
    for rank in range(size):
        at = 2 * item_of(heap[rank])
        votes[groups[at]] = votes[groups[at + 1]] = 0


@inline
def _imply(layout: Any, query: Any, first: int, heap: Any, size: int) -> None:
    """Each of the best that lacks this term rises as far as its own words keep the term's company elsewhere."""
    words_start, words, company = _i64(layout[WORDS_START]), _i32(layout[WORDS]), _u32(layout[COMPANY])
    hints, rises = _u16(layout[HINTS]), _f64(layout[RISES])
    n_words, stem = int(query[first]), _i32(layout[STEM])[int(query[first + 2])]
    low, high = _i64(layout[COMPANY_START])[stem], _i64(layout[COMPANY_START])[stem + 1]
    weight = _f32(layout[WEIGHTS])[IMPLIED] * query[first + 1] / (255 * 255)
    # A word's hint is a byte for its company, and above that one for its share of the term.
    for at in range(low, high):
        hints[company[at] >> 8] = company[at] & 255
    for word in range(first + 2, first + 2 + n_words):
        hints[int(query[word])] |= int(255 * query[word + n_words] + 0.5) << 8
    for rank in range(size):
        item, best, hinted = item_of(heap[rank]), 0, 0
        begin, end = words_start[item], words_start[item + 1]
        for at in range(begin, end):
            hint: Any = np.int64(hints[np.uint32(words[at])])
            best, hinted = max(best, hint), hinted + (hint & 255)
        rises[rank] += weight * (255 - (best >> 8)) * hinted / max(float(end - begin), 1.0)
    for at in range(low, high):
        hints[company[at] >> 8] = 0
    for word in range(first + 2, first + 2 + n_words):
        hints[int(query[word])] = 0


@inline
def _has(product: Any, low: int, high: int, item: int) -> bool:
    end = high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if product[middle] < item else (low, middle)
    return low < end and product[low] == item


@bare("int64")
def rank(given: Any) -> int:
    """Fill in the best products and their scores, and give their number.

    In `query` a term is its number of words, its weight, their codes and their shares. `own` is pairs of a product and
    a liking, rising, and ends past the last product. `out` gets the products in its first `room` places, and after
    them the word that stood for each term in each.
    """
    layout, query, n_terms, head = _i64(given[0]), _f64(given[1]), given[2], given[3]
    eligible, own, room, k, out, scores = (
        _u8(given[4]),
        _f64(given[5]),
        given[6],
        given[7],
        _i64(given[8]),
        _f64(given[9]),
    )
    start, product, rises = _i64(layout[START]), _i32(layout[PRODUCT]), _f64(layout[RISES])
    heap = _array(out, room)
    size = _select(layout, _lay_out(layout, query, n_terms, head), eligible, own, heap)
    if not size:
        return 0
    voters, first = min(size, layout[VOTERS]), 0
    _vote(layout, heap, voters)
    for _ in range(n_terms):
        if query[first]:
            _imply(layout, query, first, heap, voters)
        first += 2 + 2 * int(query[first])
    for row in range(voters):
        _insert(heap, row, key_of(score_in(heap[row]) + rises[row], item_of(heap[row])))
    for row in range(min(size, k)):
        item, scores[row], first = item_of(heap[row]), score_in(heap[row]), 0
        heap[row] = item
        for term in range(n_terms):
            found, share, n_words = -1, 0.0, int(query[first])
            for word in range(first + 2, first + 2 + n_words):
                code = int(query[word])
                if query[word + n_words] > share and _has(product, start[code], start[code + 1], item):
                    found, share = code, query[word + n_words]
            out[room + row * n_terms + term], first = found, first + 2 + 2 * n_words
    return min(size, k)
