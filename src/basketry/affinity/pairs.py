"""How often two products go together, or one follows the other, and each product's strongest neighbours.

Pairs are never stored: one product's row is counted, used and dropped, so memory grows with the purchases alone.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from basketry.affinity.crowd import drop_personal
from basketry.affinity.stretches import in_tasks
from basketry.compute import simd
from basketry.compute.ballot import CROWD
from basketry.compute.heap import best_first, item_of, key_of, offer, score_in
from basketry.compute.jit import inline, kernel
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError, require_whole

Measure = Literal["count", "lift", "llr", "cosine"]
COUNT, LIFT, LLR, COSINE = range(4)
SMALL_COUNTS, MOST_LOGS = 64, 8_000_000


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A run of other products for each product asked about."""

    start: np.ndarray
    product: np.ndarray
    count: np.ndarray
    score: np.ndarray

    def run(self, number: int) -> slice:
        return slice(self.start[number], self.start[number + 1])


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each purchase with the stretch of purchases that it is paired with. A product is never its own partner.

    A pair's 2 × 2 table is its count, `first` of the one product, `second` of the other, and `total`. For products
    bought together these count groups. For one bought after the other they count ordered pairs, so that a product
    gains nothing from being bought late, or by those who buy much.
    """

    member: np.ndarray
    """int32: the product of each purchase."""
    start: np.ndarray
    """Where each product's rows of `spans` start."""
    spans: np.ndarray
    """uint32, purchases × 2: a stretch of `member`."""
    first: np.ndarray
    second: np.ndarray
    total: int
    owner: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    """Empty, or the customer of each purchase: see `public`."""

    @classmethod
    def of_runs(cls, start: np.ndarray, member: np.ndarray, n_products: int) -> Pairs:
        """Products bought together, from a run of distinct products for each group."""
        member, start = _codes(member, n_products), np.array(start, dtype=np.int64)
        by_product, spans = _index(member, start, start[:-1], start[1:], n_products)
        groups = np.diff(by_product)
        return cls(member, by_product, spans, groups, groups, int(np.count_nonzero(np.diff(start))))

    @classmethod
    def together(cls, group: np.ndarray, product: np.ndarray, n_products: int) -> Pairs:
        """Products bought together, from each purchase's group (a whole number) and product, in any order."""
        key = np.sort(np.asarray(group, dtype=np.int64) * n_products + _codes(product, n_products))
        owner, member = np.divmod(key[_is_new(key)], max(n_products, 1))
        return cls.of_runs(np.append(np.flatnonzero(_is_new(owner)), len(owner)), member, n_products)

    @classmethod
    def afterwards(
        cls,
        group: np.ndarray,
        time: np.ndarray,
        product: np.ndarray,
        n_products: int,
        *,
        window: int | None = None,
        repeats: bool = False,
    ) -> Pairs:
        """A product, and those that its group bought at a later time; with `window`, at its next so many times.

        Only a group's first purchase of a product counts, so that a count is of groups; with `repeats`, all do.
        """
        if window is not None:
            require_whole("window", window, 1)
        group, time, member = np.asarray(group, dtype=np.int64), np.asarray(time), _codes(product, n_products)
        is_new = _is_new(group)
        if not ((time[1:] >= time[:-1]) | is_new[1:]).all() or len(np.unique(group[is_new])) < is_new.sum():
            order = np.lexsort((time, group))
            group, time, member = group[order], time[order], member[order]
            is_new = _is_new(group)
        visit_start = np.append(np.flatnonzero(is_new | _is_new(time)), len(time))
        group_start = visit_start.searchsorted(np.append(np.flatnonzero(is_new), len(time)))
        return cls._of_visits(group_start, visit_start, member, n_products, window, repeats)

    @classmethod
    def _of_visits(
        cls, groups: np.ndarray, start: np.ndarray, member: np.ndarray, n: int, window: int | None, repeats: bool
    ) -> Pairs:
        if not repeats:
            kept = np.empty(len(member), dtype=bool)
            _mark_firsts(start[groups], member, np.full(n, -1), kept)
            start, member = ragged.starts_of(kept)[start], member[kept]
        owner, visit, reach = ragged.owners(groups), np.arange(len(start) - 1), window or len(start)
        low, high = start[1:], start[np.minimum(groups[owner + 1], visit + 1 + reach)]
        earlier = start[:-1] - start[np.maximum(groups[owner], visit - reach)]
        first, second = (
            np.bincount(member, partners.repeat(np.diff(start)), n).astype(np.int64)
            for partners in (high - low, earlier)
        )
        return cls(member, *_index(member, start, low, high, n), first, second, int(first.sum()))

    @classmethod
    def of(cls, data: Dataset, by: Literal["basket", "customer", "next"] = "basket") -> Pairs:
        """Products in one basket, bought by one customer, or first bought by one customer at a later time.

        An anonymous basket is a customer of its own.
        """
        n, shards = len(data.products), data.shards
        member = np.concatenate([shard.product for shard in shards])
        start = ragged.starts_of(np.concatenate([np.diff(shard.basket_start) for shard in shards]))
        if by == "basket":
            return cls.of_runs(start, member, n)
        customers = ragged.starts_of(np.concatenate([np.diff(shard.customer_start) for shard in shards]))
        if by == "customer":
            return cls.together(ragged.owners(start[customers]), member, n)
        is_visit = _is_new(np.concatenate([shard.time for shard in shards])) | _is_new(ragged.owners(customers))
        visits = start[np.append(is_visit, True)]
        return cls._of_visits(ragged.starts_of(is_visit)[customers], visits, member, n, None, False)

    @classmethod
    def public(cls, data: Dataset) -> Pairs:
        """Products in one basket. A pair is left out if one customer has half of its baskets: so it takes three."""
        lines = np.concatenate([np.diff(shard.basket_start[shard.customer_start]) for shard in data.shards])
        return replace(cls.of(data), owner=np.arange(len(lines), dtype=np.int32).repeat(lines))

    @property
    def n_products(self) -> int:
        return len(self.first)

    @cached_property
    def purchases(self) -> np.ndarray:
        """How many of each product's purchases count."""
        return np.diff(self.start)

    def row(self, product: int) -> np.ndarray:
        """The count of this product's pair with each product."""
        counts = np.zeros(self.n_products, dtype=np.int32)
        own = self.spans[slice(*self.start[_codes([product], self.n_products)[0] :][:2])]
        _count(own, self.member, counts, np.empty(self.n_products + 1, dtype=np.uint32))
        if len(self.owner):
            drop_personal(own, self.member, self.owner, counts, np.zeros_like(counts))
            counts *= counts >= CROWD
        counts[product] = 0
        return counts

    def neighbours(
        self,
        k: int | None,
        by: Measure = "llr",
        *,
        products: np.ndarray | None = None,
        min_count: int = 1,
        allowed: np.ndarray | None = None,
        pool: Pool | None = None,
    ) -> Neighbours:
        """Each product's k best partners, best first; ties go to the lower code. With k = None, all of them.

        A partner has a count of `min_count` or more, and is marked in `allowed` if that is given. There is a run for
        each of `products`; by default, for all. Without a pool, large work opens one.
        """
        if by not in get_args(Measure):
            raise BasketryError(f"There is no measure {by!r}: choose from {', '.join(get_args(Measure))}.")
        k = self.n_products if k is None else min(k, self.n_products)
        require_whole("k", k, min(1, self.n_products))
        rows = np.arange(self.n_products, dtype=np.int32) if products is None else _codes(products, self.n_products)
        second = self.second if allowed is None else np.where(allowed, self.second, self.total + 1)
        whole = np.arange(self.total + 1.0 if by == "llr" and self.total <= min(len(rows) * 50, MOST_LOGS) else 0)
        lines, min_count = (
            (self.start, self.spans, self.member, self.owner),
            max(min_count, CROWD * bool(len(self.owner))),
        )
        table = *lines, self.first, second, self.total, whole * np.log(whole + 1e-300)
        sizes, *columns = in_tasks(
            _best, (*table, get_args(Measure).index(by), k, min_count), rows, self.purchases, pool
        )
        return Neighbours(ragged.starts_of(sizes), *columns)


def measure(by: Measure, count: Any, first: Any, second: Any, total: Any) -> np.ndarray:
    """A measure of 2 × 2 tables, each given by its count, its two margins and its total. The arguments broadcast.

    "lift" is the count over that expected by chance, "cosine" is count / √(first × second), and "llr" is the root of
    Dunning's log-likelihood ratio G², negative where the count is below chance. An empty margin gives 0.
    """
    columns = np.array(np.broadcast_arrays(count, first, second, total), dtype=np.float64)
    scores = np.empty(columns.shape[1:])
    _measure_all(get_args(Measure).index(by), columns.reshape(4, -1), scores.reshape(-1))
    return scores


def _is_new(values: np.ndarray) -> np.ndarray:
    return np.append(np.ones(min(len(values), 1), dtype=bool), values[1:] != values[:-1])


def _codes(products: Any, n_products: int) -> np.ndarray:
    """Kernels check no bounds."""
    products = np.asarray(products)
    if len(products) and not 0 <= products.min() <= products.max() < n_products:
        raise BasketryError(f"A product's code is out of range: give whole numbers from 0 to {n_products - 1:,}.")
    return np.require(products, np.int32, ["C", "W"])


def _index(
    member: np.ndarray, start: np.ndarray, low: np.ndarray, high: np.ndarray, n_products: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sort the purchases by product. Those of run r are paired with `member[low[r] : high[r]]`."""
    by_product, spans = np.zeros(n_products + 2, dtype=np.int64), np.empty((len(member), 2), dtype=np.uint32)
    _deal(member, start, low, high, by_product, spans)
    return by_product[:-1], spans


@kernel
def _deal(
    member: np.ndarray, start: np.ndarray, low: np.ndarray, high: np.ndarray, free: np.ndarray, spans: np.ndarray
) -> None:
    for product in member:
        free[product + 2] += 1
    for product in range(2, len(free)):
        free[product] += free[product - 1]
    for run in range(len(start) - 1):
        for line in range(start[run], start[run + 1]):
            at = free[member[line] + 1]
            free[member[line] + 1] = at + 1
            spans[at, 0], spans[at, 1] = low[run], high[run]


@kernel
def _mark_firsts(start: np.ndarray, member: np.ndarray, latest: np.ndarray, is_first: np.ndarray) -> None:
    for group in range(len(start) - 1):
        for line in range(start[group], start[group + 1]):
            is_first[line] = latest[member[line]] != group
            latest[member[line]] = group


@inline
def count_row(spans: np.ndarray, member: np.ndarray, counts: np.ndarray, met: np.ndarray) -> int:
    """Add the spans' products to `counts`, which are zero; list them in `met`, and say how many they are."""
    n = np.uint64(0)
    for at in range(len(spans)):
        ahead = np.int64(spans[min(at + 8, len(spans) - 1), 0])
        simd.prefetch(member, ahead)
        simd.prefetch(member, ahead + 16)
        for line in range(spans[at, 0], spans[at, 1]):
            other = np.uint32(member[line])
            met[n] = other
            n += np.uint64(counts[other] == 0)
            counts[other] += 1
    return np.int64(n)  # type: ignore[return-value]


@kernel
def _count(spans: np.ndarray, member: np.ndarray, counts: np.ndarray, met: np.ndarray) -> None:
    count_row(spans, member, counts, met)


@inline
def _cell(seen: float, row: float, column: float, total: float) -> float:
    return seen * np.log(seen * total / (row * column)) if seen > 0 else 0.0


@inline
def score_of(by: int, count: float, first: float, second: float, total: float) -> float:
    """`measure`, for kernels."""
    if by == COUNT:
        return count
    if first <= 0 or second <= 0:
        return 0.0
    if by == LIFT:
        return count * total / (first * second)
    if by == COSINE:
        return count / np.sqrt(first * second)
    half = _cell(count, first, second, total) + _cell(first - count, first, total - second, total)
    half += _cell(second - count, total - first, second, total)
    half += _cell(total - first - second + count, total - first, total - second, total)
    root = np.sqrt(max(2 * half, 0.0))
    return root if count * total >= first * second else -root


@inline
def _looked_up(f: np.ndarray, count: int, first: int, second: int, total: int) -> float:
    """The root LLR from a table of x log x, in a third of the time."""
    half = f[count] + f[first - count] - f[first] + f[second - count] - f[second]
    half += (f[total - first - second + count] - f[total - second]) + (f[total] - f[total - first])
    return np.sqrt(max(2 * half, 0.0)) * np.sign(count * total - first * second)


@kernel
def _measure_all(by: int, columns: np.ndarray, scores: np.ndarray) -> None:
    for at in range(len(scores)):
        scores[at] = score_of(by, columns[0, at], columns[1, at], columns[2, at], columns[3, at])


@kernel
def _best(
    rows: np.ndarray,
    start: np.ndarray,
    spans: np.ndarray,
    member: np.ndarray,
    owner: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    total: int,
    x_log_x: np.ndarray,
    by: int,
    k: int,
    min_count: int,
) -> tuple[np.ndarray, ...]:
    """At one count, no measure rises with the partner's margin. So a partner that falls short of the k best so far
    sets a `limit` for its count, and most are passed over without a logarithm.
    """
    room = 0
    for row in rows:
        lines: Any = 0
        for at in range(start[row], start[row + 1]):
            lines += np.int64(spans[at, 1] - spans[at, 0])
            if lines >= k:
                break
        room += min(lines, k)
    sizes, product = np.empty(len(rows), np.int64), np.empty(room, np.int32)
    count, score = np.empty(room, np.int32), np.empty(room, np.float32)
    counts, met = np.zeros(len(first), np.int32), np.empty(len(first) + 1, np.uint32)
    order, own = np.empty_like(met), np.zeros(len(first) if len(owner) else 0, np.int32)
    heap, limit, end = np.empty(k, np.int64), np.empty(SMALL_COUNTS + 1, np.int64), 0
    for number, row in enumerate(rows):
        n = count_row(spans[start[row] : start[row + 1]], member, counts, met)
        if len(owner):
            drop_personal(spans[start[row] : start[row + 1]], member, owner, counts, own)
        counts[row], size, front, back = 0, 0, 0, n - 1
        for other in met[:n]:  # Pairs seen once come last, by when most of them are out of the running.
            order[front] = order[back] = other
            front, back = front + (counts[other] > 1), back - (counts[other] <= 1)
        for small in range(len(limit)):
            limit[small] = total + 1 if small >= min(max(min_count, 1), SMALL_COUNTS) else 0
        for other in order[:n]:
            seen = counts[other]
            if second[other] >= limit[min(seen, SMALL_COUNTS)] or seen < min_count:
                continue
            if len(x_log_x):
                key = key_of(_looked_up(x_log_x, seen, first[row], second[other], total), other)
            else:
                key = key_of(score_of(by, float(seen), float(first[row]), float(second[other]), float(total)), other)
            if size == k and key >> 32 < heap[0] >> 32 and seen < SMALL_COUNTS:
                limit[seen] = second[other]
            size = offer(heap, size, key)
        best_first(heap, size)
        for at in range(size):
            other = item_of(heap[at])
            product[end + at], count[end + at], score[end + at] = other, counts[other], score_in(heap[at])
        if n * 16 > len(counts):
            counts[:] = 0
        else:
            for other in met[:n]:
                counts[other] = 0
        sizes[number], end = size, end + size
    return sizes, product[:end], count[:end], score[:end]
