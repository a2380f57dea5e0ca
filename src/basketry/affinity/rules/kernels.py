"""The loops of `mining.py` and `association.py`. They are run through `compute.native.call`, without Numba's start-up.

An item is a rank: 0 is the most frequent. A span is two positions in an array of items, and holds what stands before
one purchase in its basket, in rising order.
"""

from typing import Any

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from basketry.compute.jit import inline
from basketry.compute.native import bare

FULL, CRAMPED = -1, -2
"""Why `mine` stopped: no room for more itemsets, or for more bit sets."""
ZERO, ONE = np.uint64(0), np.uint64(1)


@intrinsic
def _bits_set(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@inline
def _mark(marks: Any, item: int) -> None:
    marks[item >> 6] |= ONE << np.uint64(item & 63)


@inline
def _list_marked(marks: Any, top: int, out: Any, end: int, step: int) -> int:
    """Write the marked items in order, from `out[step * end]` on, and clear the marks. The result is the new end."""
    for word in range((top + 63) >> 6):
        bits, marks[word] = marks[word], ZERO
        while bits:
            out[step * end] = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - ONE
            end += 1
    return end


@bare("int64", None, "int32", "int32", "int32", "int32")
def count_items(start: Any, n_baskets: int, product: Any, item_of: Any, latest: Any, counts: Any) -> int:
    """Add the baskets that hold each item to `counts`. `latest` comes filled with −1."""
    for basket in range(n_baskets):
        for line in range(start[basket], start[basket + 1]):
            item = item_of[product[line]]
            counts[item] += latest[item] != basket
            latest[item] = basket
    return 0


@bare("int64", None, "int32", "int32", None, "int32", "uint64", "int64", "int32", "int32")
def index_items(
    start: Any, n_baskets: int, product: Any, item_of: Any, n_items: int, latest: Any, marks: Any, free: Any,
    items: Any, spans: Any,
) -> int:  # fmt: skip
    """Add each basket's distinct items below `n_items` to `items`, in order, and their spans to each item's run.

    `free` has the next place in each run, and after them that in `items`. `latest` comes filled with −1.
    """
    end = free[n_items]
    for basket in range(n_baskets):
        first = end
        for line in range(start[basket], start[basket + 1]):
            item = item_of[product[line]]
            items[end] = item
            end += (item < n_items) & (latest[item] != basket)
            latest[item] = basket
        # A sorted copy goes just past the end: of a small basket by counting the smaller items, which needs no branch.
        size = end - first
        if size * (size - 24) <= n_items // 8:
            for at in range(first, end):
                item, place = items[at], np.int32(0)
                for other in range(first, end):
                    place = np.int32(place + np.int32(items[other] < item))
                items[end + place] = item
        else:
            for at in range(first, end):
                _mark(marks, items[at])
            _list_marked(marks, n_items, items, end, 1)
        for at in range(first, end):
            item = items[at] = items[at + size]
            spans[2 * free[item]], spans[2 * free[item] + 1] = first, at
            free[item] += 1
    free[n_items] = end
    return 0


@inline
def _frequent(baskets: Any, top: int, least: int, tally: Any, base: int, marks: Any, found: Any, end: int) -> int:
    """List the items below `top` that stand in `least` of the baskets, with their counts, from `found[end]` on.

    Tallies start from `base`, which is above all earlier ones, so a few baskets need not clear them all.
    """
    items, spans, low, high = baskets
    if top < 8 * (high - low):
        for item in range(top):
            tally[item] = base
        for at in range(low, high):
            for line in range(spans[2 * at], spans[2 * at + 1]):
                tally[items[line]] += 1
        for item in range(top):
            found[2 * end], found[2 * end + 1] = item, tally[item] - base
            end += tally[item] >= base + least
        return end
    for at in range(low, high):
        for line in range(spans[2 * at], spans[2 * at + 1]):
            item = items[line]
            seen = tally[item] = max(tally[item], base) + 1
            if seen == base + least:
                _mark(marks, item)
    first, end = end, _list_marked(marks, top, found, end, 2)
    for at in range(first, end):
        found[2 * at + 1] = tally[found[2 * at]] - base
    return end


@inline
def _project(baskets: Any, tally: Any, enough: int, found: Any, size: int, slot: Any, kept: Any, own: Any) -> None:
    """Copy the baskets to `kept` with only the items found, and give each of those its run of spans in `own`."""
    items, spans, low, high = baskets
    end = 0
    for at in range(size):
        slot[found[2 * at]], end = end, end + found[2 * at + 1]
    end = 0
    for at in range(low, high):
        begin = end
        for line in range(spans[2 * at], spans[2 * at + 1]):
            kept[end] = items[line]
            end += tally[items[line]] >= enough
        for line in range(begin, end):
            place = slot[kept[line]]
            own[2 * place], own[2 * place + 1], slot[kept[line]] = begin, line, place + 1


@inline
def _intersect(baskets: Any, top: int, start: int, floor: int, end: int, n: int, limits: Any, scratch: Any) -> int:
    """Write out `found[floor:end]`, whose length is `start`, with all their extensions. The result is the new `n`.

    Each entry of the stack `found` has a bit set over the baskets. `stack` holds where each length's entries end, and
    how far they are done.
    """
    items, spans, low, high = baskets
    least, longest, n_words, room = limits
    tally, enough, slot, found, stack, sets, out = scratch
    words = (high - low + 63) >> 6
    if start < longest and end - floor > 1:
        if (end - floor) * words > n_words:
            return CRAMPED
        for at in range(floor, end):
            slot[found[2 * at]] = (at - floor) * words
        for word in range((end - floor) * words):
            sets[word] = ZERO
        for at in range(low, high):
            word, bit = (at - low) >> 6, ONE << np.uint64((at - low) & 63)
            for line in range(spans[2 * at], spans[2 * at + 1]):
                if items[line] > top:
                    break
                if tally[items[line]] >= enough:
                    sets[slot[items[line]] + word] |= bit
    length, stack[2 * start - 2], stack[2 * start], stack[2 * start + 1] = start, floor, end, floor
    while length >= start:
        begin, end, at = stack[2 * length - 2], stack[2 * length], stack[2 * length + 1]
        if at == end:
            length -= 1
            continue
        if n == room:
            return FULL
        out[3 * n], out[3 * n + 1], out[3 * n + 2] = length, found[2 * at], found[2 * at + 1]
        n, stack[2 * length + 1] = n + 1, at + 1
        if length == longest or at == begin:
            continue
        if (end + at - begin - floor) * words > n_words:
            return CRAMPED
        own, top = (at - floor) * words, end
        for other in range(begin, at):
            count, its = 0, (other - floor) * words
            for word in range(words):
                count += _bits_set(sets[own + word] & sets[its + word])
            if count >= least:
                for word in range(words):
                    sets[(top - floor) * words + word] = sets[own + word] & sets[its + word]
                found[2 * top], found[2 * top + 1] = found[2 * other], count
                top += 1
        length += 1
        stack[2 * length], stack[2 * length + 1] = top, end
    return n


@bare(
    "int64", "int32", "int32", None, None, None, None, "int64", "uint64", "int64", "int32", "int64", "int32", "int32",
    "uint64", None, "int32", None,
)  # fmt: skip
def mine(
    run: Any, items: Any, spans: Any, low: int, high: int, least: int, longest: int, tally: Any, marks: Any, slot: Any,
    found: Any, stack: Any, kept: Any, kept_spans: Any, sets: Any, n_words: int, out: Any, room: int,
) -> int:  # fmt: skip
    """Write (length, last item, count) for each itemset that opens with an item from `low` to `high`, depth first.

    Second items are counted in the baskets that hold the first. Where those are dense, bit sets over them give all
    longer itemsets. Where they are sparse, third items are counted likewise, and bit sets take over from there.
    """
    n, base, limits = 0, 0, (least, longest, n_words, room)
    for first in range(low, high):
        if n == room:
            return FULL
        size, baskets = run[first + 1] - run[first], (items, spans, run[first], run[first + 1])
        out[3 * n], out[3 * n + 1], out[3 * n + 2] = 1, first, size
        n += 1
        if longest == 1:
            continue
        base += 1 << 32
        seconds, lines = _frequent(baskets, first, least, tally, base, marks, found, 0), 0
        for at in range(seconds):
            lines += found[2 * at + 1]
        is_dense = longest == 2 or seconds * seconds * (size / 64 + 4) <= lines * (24 + lines / size)
        if not is_dense:
            _project(baskets, tally, base + least, found, seconds, slot, kept, kept_spans)
        done, start, floor, end = 0, 2, 0, seconds
        for second in range(min(seconds, 1) if is_dense else seconds):
            if not is_dense:
                if n == room:
                    return FULL
                item, size = found[2 * second], found[2 * second + 1]
                out[3 * n], out[3 * n + 1], out[3 * n + 2] = 2, item, size
                baskets = kept, kept_spans, done, done + size
                n, done, base, start, floor = n + 1, done + size, base + (1 << 32), 3, seconds
                end = _frequent(baskets, item, least, tally, base, marks, found, floor)
            scratch = tally, base + least, slot, found, stack, sets, out
            n = _intersect(baskets, found[2 * end - 2], start, floor, end, n, limits, scratch)
            if n < 0:
                return n
    return n


@bare("int64", "int32", "int64", "int32", None, "int64")
def find_children(start: Any, last: Any, parent: Any, item: Any, n: int, child: Any) -> int:
    """The place of each item among its parent's children, whose `last` items rise."""
    for at in range(n):
        low, size = start[parent[at]], start[parent[at] + 1] - start[parent[at]]
        while size > 1:
            half = size >> 1
            low += half * (last[low + half] <= item[at])
            size -= half
        child[at] = low
    return 0


@bare("float64", "float64", "float64", None, None, "float64")
def sum_tails(count: Any, first: Any, second: Any, total: int, n: int, sums: Any) -> int:
    """Σ P(X = j) / P(X = count) over j ≥ count, for hypergeometric X. A count is at or above the mode."""
    for at in range(n):
        j, term, whole = count[at], 1.0, 1.0
        while term > 1e-17 * whole:
            term *= (first[at] - j) * (second[at] - j) / ((j + 1) * (total - first[at] - second[at] + j + 1))
            j, whole = j + 1, whole + term
        sums[at] = whole
    return 0
