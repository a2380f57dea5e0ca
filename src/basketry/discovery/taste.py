"""Taste: how far a history raises each product above what everyone is trying at the time.

A product's vector is the sum of a few rows: its own, its category's and those of its words. It has one such vector as
a part of a history and one as a candidate. A history's vector u is the faded sum of its purchases' vectors, over the
root of their faded number. Each basket's first purchases are told apart, by a softmax over u·v, from other people's
first purchases of about the same date. So seasons and popularity cancel, and u·v is a log lift.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from basketry.compute import simd
from basketry.compute.jit import inline, kernel
from basketry.compute.random import uniform
from basketry.compute.rows import row_arithmetic
from basketry.compute.simd import LANES, load, store
from basketry.data import ragged

WIDTH = 64
WORDS = 3
"""A product has rows for this many of its words, the commonest."""
FEWEST_BUYERS = 8
"""A row with fewer would learn noise, or one person's shopping."""
FADING, STEP, DECAY = 0.9, 0.05, 0.02
LEFT_OUT, REPEATS_LEFT_OUT = 0.3, 0.65
"""The shares of a history's purchases that a pass does not see."""
MOST_EPOCHS, PURCHASES = 5, 10_000_000
"""Passes end once they have read about this many purchases."""
MOST_FIRSTS, MOST_RIVALS, LONGEST = 64, 32, 1_000
NEAR = 1 / 30
"""On a calendar, rivals come from within this share of all first purchases, before or after."""
AS_PAST, AS_NEXT = 0, WIDTH
"""Where a row's two vectors start. The first lane of u is set to 1, so that of v is a bias."""

dot, add_row, scale_row = row_arithmetic(WIDTH)


class Taste(NamedTuple):
    parts: np.ndarray
    """Each product's rows, and then −1."""
    table: np.ndarray


class Trips(NamedTuple):
    """Known customers' baskets in order."""

    customer_start: np.ndarray
    basket_start: np.ndarray
    product: np.ndarray
    time: np.ndarray


def taste(
    trips: Trips, has_dates: bool, word_start: np.ndarray, word: np.ndarray, category: np.ndarray, seed: int
) -> Taste:
    """Each product has a run of words, and a category from 1 or else 0."""
    random, n = np.random.default_rng(seed), len(category)
    lines = trips.basket_start[trips.customer_start]
    parts = _parts(word_start, word, category)
    buyers, is_first = np.zeros(parts.max(initial=0) + 2, np.int32), np.empty(len(trips.product), bool)
    _survey(lines, trips.product, parts, np.full(len(buyers), -1), buyers, is_first)
    is_kept = buyers >= FEWEST_BUYERS
    parts = np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(np.int32)[parts]
    parts = np.ascontiguousarray(np.sort(parts)[:, ::-1])

    firsts = random.permutation(np.flatnonzero(is_first))
    middle, reach = np.full(len(trips.basket_start) - 1, len(firsts) // 2), len(firsts) / 2
    if has_dates:
        times = trips.time[trips.basket_start.searchsorted(firsts, "right") - 1]
        order = np.argsort(times, kind="stable")
        firsts, times = firsts[order], times[order]
        middle = (times.searchsorted(trips.time) + times.searchsorted(trips.time, "right")) // 2
        reach = max(len(firsts) * NEAR, min(reach, 1_000.0))
    table = simd.as_rows(0.02 * random.standard_normal((int(is_kept.sum()), 2 * WIDTH), np.float32))
    model, rivals = (parts, table, np.full((len(table), 2), 0.1, np.float32)), (trips.product[firsts], middle, reach)
    vectors = (simd.rows(size, WIDTH) for size in (LONGEST + 1, LONGEST + 1, MOST_FIRSTS + MOST_RIVALS))
    scratch = *vectors, np.empty(MOST_FIRSTS + MOST_RIVALS, np.int32), np.empty(MOST_FIRSTS + MOST_RIVALS, np.float32)
    for _ in range(int(np.clip(round(PURCHASES / max(len(is_first), 1)), 1, MOST_EPOCHS)) if len(table) else 0):
        key, owner = random.integers(2**64, dtype=np.uint64), np.full(n, -1, np.int32)
        _learn(random.permutation(len(lines) - 1), (*trips[:3], is_first), rivals, model, key, owner, scratch)
    return Taste(parts, table)


def _parts(word_start: np.ndarray, word: np.ndarray, category: np.ndarray) -> np.ndarray:
    """Rows for products, then categories, then words that three products share; −1 for none."""
    n, owner, uses = len(category), ragged.owners(word_start), np.bincount(word)[word]
    parts = np.full((n, 2 + WORDS), -1, np.int32)
    parts[:, 0], parts[:, 1] = np.arange(n), np.where(category > 0, n + category, -1)
    order = np.lexsort((word, -uses, owner))
    rank = np.arange(len(word)) - word_start[owner]
    kept = (rank < WORDS) & (uses[order] > 2)
    parts[owner[kept], 2 + rank[kept]] = n + category.max(initial=0) + 1 + word[order][kept]
    return parts


@kernel
def _survey(
    start: np.ndarray,
    product: np.ndarray,
    parts: np.ndarray,
    latest: np.ndarray,
    buyers: np.ndarray,
    is_first: np.ndarray,
) -> None:
    """Count each row's buyers, and mark each customer's first purchase of a product."""
    for customer in range(len(start) - 1):
        for line in range(start[customer], start[customer + 1]):
            is_first[line] = latest[product[line]] != customer
            for k in range(parts.shape[1] * is_first[line]):
                row = parts[product[line], k]
                if row >= 0:
                    buyers[row] += latest[row] != customer
                    latest[row] = customer


@inline
def add_vector(taste: Any, product: Any, side: int, weight: float, out: np.ndarray, row: Any) -> None:
    """Add a multiple of a product's vector to a row of `out`."""
    parts, table = taste[0], taste[1]
    for k in range(parts.shape[1]):
        part = parts[product, k]
        if part < 0:
            break
        for lane in range(0, WIDTH, LANES):
            at = row * WIDTH + lane
            store(out, at, load(out, at) + load(table, part * 2 * WIDTH + side + lane) * weight)


@inline
def _descend(model: Any, product: Any, side: int, slope: np.ndarray, row: Any, factor: float, square: float) -> None:
    """An Adagrad step on each of a product's rows, along `factor` times a row whose mean square is `square`."""
    parts, table, squares = model
    for k in range(parts.shape[1]):
        part = parts[product, k]
        if part < 0:
            break
        squares[part, side // WIDTH] += factor * factor * square
        step = np.float32(STEP) / np.sqrt(squares[part, side // WIDTH])
        for lane in range(0, WIDTH, LANES):
            at = part * 2 * WIDTH + side + lane
            store(table, at, load(table, at) * (1 - step * DECAY) - load(slope, row * WIDTH + lane) * (step * factor))


@inline
def _is_seen(key: np.uint64, line: int, is_first: np.ndarray) -> Any:
    return uniform(key, -1 - line) >= (LEFT_OUT if is_first[line] else REPEATS_LEFT_OUT)


@kernel
def _learn(
    customers: np.ndarray, trips: Any, rivals: Any, model: Any, key: np.uint64, owner: np.ndarray, scratch: Any
) -> None:
    """One pass. Forward through a customer's baskets, the candidates' side learns; backward, the history's."""
    customer_start, basket_start, product, is_first = trips
    pool, middle, reach = rivals
    pasts, slopes, vectors, items, odds = scratch
    for customer in customers:
        end = customer_start[customer + 1]
        first, seen = max(customer_start[customer], end - LONGEST), 0.0
        scale_row(pasts, LONGEST, 0)
        for basket in range(first, end):
            at, n, shrink = basket - first, 0, 1 / np.sqrt(seen + 1)
            scale_row(slopes, at, 0)
            for line in range(basket_start[basket], basket_start[basket + 1]):
                if is_first[line] and n < MOST_FIRSTS and at:
                    items[n], n = product[line], n + 1
            firsts = n
            for draw in range(min(4 * firsts + 4, MOST_RIVALS) if firsts else 0):
                place = abs(int(middle[basket] + (2 * uniform(key, basket * MOST_RIVALS + draw) - 1) * reach))
                items[n] = pool[max(min(place, 2 * len(pool) - 1 - place), 0)]
                n += owner[items[n]] != customer
            if firsts:
                scale_row(pasts, at, 0)
                add_row(pasts, at, pasts, LONGEST, shrink)
                pasts[at, 0], total = 1, 0.0
                for k in range(n):
                    scale_row(vectors, k, 0)
                    add_vector(model, items[k], AS_NEXT, 1.0, vectors, k)
                    odds[k] = np.exp(min(max(dot(vectors, k, pasts, at), -20), 20))
                    total += odds[k]
                square, say = dot(pasts, at, pasts, at) / WIDTH, firsts**-0.3
                for k in range(n):
                    error = say * (firsts * odds[k] / total - (k < firsts))
                    add_row(slopes, at, vectors, k, error * shrink)
                    _descend(model, items[k], AS_NEXT, pasts, at, error, square)
                slopes[at, 0] = 0
            scale_row(pasts, LONGEST, FADING)
            seen *= FADING
            for line in range(basket_start[basket], basket_start[basket + 1]):
                owner[product[line]] = customer
                if _is_seen(key, line, is_first):
                    add_vector(model, product[line], AS_PAST, 1.0, pasts, LONGEST)
                    seen += 1
        for basket in range(end - 2, first - 1, -1):
            at = basket - first + 1
            if basket < end - 2:
                add_row(slopes, at, slopes, at + 1, FADING)
            square = dot(slopes, at, slopes, at) / WIDTH
            for line in range(basket_start[basket], basket_start[basket + 1]):
                if _is_seen(key, line, is_first):
                    _descend(model, product[line], AS_PAST, slopes, at, 1.0, square)
