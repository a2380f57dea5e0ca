"""The k best products for each of many vectors, exactly, without computing most of the scores.

A score is m·v + (u − m)·v, where m is the mean customer. The first term is known for each product. The second is
summed in a basis whose first axes carry most of it, and what is left after each stage is at most the product of the
two remaining lengths. A panel of products is dropped once none of them can reach the customer's k-th score.
"""

from __future__ import annotations

from copy import copy

import numpy as np
from scipy import sparse

from basketry.compute import simd
from basketry.compute.device import current_device
from basketry.compute.jit import inline, kernel
from basketry.compute.pool import Pool
from basketry.compute.simd import LANES, largest, load, maximum, store
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.discovery.factors.top_twin import best_on_gpu

PANEL = 4 * LANES
STAGE = 8
TILE = 512
"""Customers who share a panel while it is in the cache."""
LONGEST = 512
"""A longer list is sorted out of all the scores, on the CPU."""
SAMPLE = 2_000


class Index:
    """Product factors, laid out for a search. The customers' factors only guide the layout: any vector may be asked."""

    def __init__(self, customers: np.ndarray, products: np.ndarray) -> None:
        some, goods = (one[:: len(one) // SAMPLE + 1].astype(np.float64) for one in (customers, products))
        self.mean = some.mean(axis=0).astype(np.float32)
        self._turn, back, spread = _balanced(some - self.mean, goods)
        base, turned = products @ self.mean, products @ back
        reach = np.sqrt(np.einsum("ij,ij->i", turned, turned) * spread.sum())
        order = np.argsort(-base - reach / 2).astype(np.int32)
        n_panels, width = -(-len(order) // PANEL), turned.shape[1]
        self._product = np.pad(order, (0, -len(order) % PANEL))
        self._base = np.pad(base[order], (0, -len(order) % PANEL), constant_values=-np.inf)
        self._panels = simd.rows(n_panels * (width // STAGE * (STAGE + 1)), PANEL).reshape(n_panels, -1, PANEL)
        _lay_out(turned, order, self._panels)
        self._bounds = np.stack([self._base.reshape(-1, PANEL).max(axis=1), self._panels[:, 0].max(axis=1)])
        self._products, self._allowed = products, np.ones(len(products), dtype=bool)

    def only(self, allowed: np.ndarray) -> Index:
        """The same index, for the marked products."""
        index = copy(self)
        index._base, index._allowed = np.where(allowed[self._product], self._base, -np.inf), self._allowed & allowed
        index._bounds = np.stack([index._base.reshape(-1, PANEL).max(axis=1), self._bounds[1]])
        return index

    def best(
        self, vectors: np.ndarray, k: int, seen: sparse.csr_matrix, threads: int | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The starts of the vectors' lists, their products and their scores, best first and ties to the lower code.

        `seen` has a row for each vector, with rising indices: the products to leave out.
        """
        k = min(k, len(self._products))
        work, step = (self._search, TILE) if k <= LONGEST else (self._sort, 2**22 // len(self._products) + 1)
        if (device := current_device()).is_gpu and k <= LONGEST:
            sizes, product, score = best_on_gpu(device, self._products, self._allowed, vectors, k, seen)
        elif len(vectors) <= step:
            sizes, product, score = work(slice(0, step), vectors, k, seen)
        else:
            with Pool(threads, calls_blas=k > LONGEST) as pool:
                parts = pool.map(work, (slice(at, at + step) for at in range(0, len(vectors), step)), vectors, k, seen)
            sizes, product, score = map(np.concatenate, zip(*parts, strict=True))
        return ragged.starts_of(sizes), product, score

    def _search(self, rows: slice, vectors: np.ndarray, k: int, seen: sparse.csr_matrix) -> tuple[np.ndarray, ...]:
        centred = np.ascontiguousarray(vectors[rows] - self.mean, dtype=np.float32)
        product, score = np.empty((len(centred), k), dtype=np.int32), np.empty((len(centred), k), dtype=np.float32)
        sizes, layout = np.empty(len(centred), dtype=np.int64), (self._panels, self._base, self._bounds, self._product)
        _search(centred, self._turn, *layout, seen.indptr[rows.start :], seen.indices, product, score, sizes)
        found = score > -np.inf
        return sizes, product[found], score[found]

    def _sort(self, rows: slice, vectors: np.ndarray, k: int, seen: sparse.csr_matrix) -> tuple[np.ndarray, ...]:
        scores = np.where(self._allowed, vectors[rows] @ self._products.T, -np.inf)
        scores[seen[rows].tocoo().coords] = -np.inf
        start, places = top_k(scores.ravel(), np.arange(len(scores) + 1) * scores.shape[1], k)
        return np.diff(start), (places % scores.shape[1]).astype(np.int32), scores.ravel()[places]


def _balanced(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A and B with ABᵀ = I that give both sides the same falling second moments, and those. Padded to whole stages."""
    roots = []
    for side in left, right:
        moments = side.T @ side / len(side)
        roots.append(np.linalg.cholesky(moments + (1e-3 * moments.diagonal().mean() + 1e-12) * np.eye(len(moments))))
    one, spread, other = np.linalg.svd(roots[0].T @ roots[1])
    turns = roots[1] @ other.T, roots[0] @ one
    first, second = (np.pad(turn / np.sqrt(spread), ((0, 0), (0, -len(turn) % STAGE))) for turn in turns)
    return first.astype(np.float32), second.astype(np.float32), spread.astype(np.float32)


@inline
def _staged(row: np.ndarray, out: np.ndarray) -> None:
    """Write each stage as the length of the row from there on, rounded up, and then its own entries."""
    rest = np.float32(0)
    for stage in range(len(row) // STAGE - 1, -1, -1):
        for axis in range(STAGE):
            out[stage * (STAGE + 1) + 1 + axis] = value = row[stage * STAGE + axis]
            rest += value * value
        out[stage * (STAGE + 1)] = np.sqrt(rest) * np.float32(1.0001)


@kernel
def _lay_out(turned: np.ndarray, order: np.ndarray, panels: np.ndarray) -> None:
    for place in range(len(order)):
        _staged(turned[order[place]], panels[place // PANEL, :, place % PANEL])


@inline
def _reaches(own: np.ndarray, panel: np.ndarray, base: np.ndarray, floor: float, sums: np.ndarray) -> bool:
    """Whether a product of the panel scores `floor` or more. If so, `sums` holds all their scores."""
    a, b, c, d = load(base, 0), load(base, LANES), load(base, 2 * LANES), load(base, 3 * LANES)
    for first in range(0, len(own), STAGE + 1):
        x, at = own[first], first * PANEL
        upper = maximum(a + x * load(panel, at), b + x * load(panel, at + LANES))
        lower = maximum(c + x * load(panel, at + 2 * LANES), d + x * load(panel, at + 3 * LANES))
        if largest(maximum(upper, lower)) < floor:
            return False
        for axis in range(1, STAGE + 1):
            x, at = own[np.uint64(first + axis)], (first + axis) * PANEL
            a += x * load(panel, at)
            b += x * load(panel, at + LANES)
            c += x * load(panel, at + 2 * LANES)
            d += x * load(panel, at + 3 * LANES)
    store(sums, 0, a)
    store(sums, LANES, b)
    store(sums, 2 * LANES, c)
    store(sums, 3 * LANES, d)
    return largest(maximum(maximum(a, b), maximum(c, d))) >= floor


@inline
def _holds(rising: np.ndarray, value: int) -> bool:
    low, size = 0, len(rising)
    while size > 1:
        half = size >> 1
        low += half * (rising[low + half] <= value)
        size -= half
    return size > 0 and rising[low] == value


@inline
def _enter(listed: np.ndarray, scores: np.ndarray, product: int, score: float) -> None:
    at = len(listed)
    while at and (scores[at - 1] < score or (scores[at - 1] == score and listed[at - 1] > product)):
        at -= 1
        if at + 1 < len(listed):
            listed[at + 1], scores[at + 1] = listed[at], scores[at]
        listed[at], scores[at] = product, score


@kernel
def _search(
    centred: np.ndarray,
    turn: np.ndarray,
    panels: np.ndarray,
    base: np.ndarray,
    bounds: np.ndarray,
    product: np.ndarray,
    seen_start: np.ndarray,
    seen: np.ndarray,
    listed: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """`bounds` holds each panel's highest base, and its greatest length."""
    listed[:], scores[:], sizes[:] = 0, -np.inf, 0
    staged = np.empty((len(centred), panels.shape[1]), dtype=np.float32)
    turned, sums = np.empty(turn.shape[1], dtype=np.float32), np.empty(PANEL, dtype=np.float32)
    for row in range(len(centred)):
        turned[:] = 0
        for axis in range(len(turn)):
            weight = centred[row, axis]
            for new in range(len(turned)):
                turned[new] += weight * turn[axis, new]
        _staged(turned, staged[row])
    floors = np.full(len(centred), np.finfo(np.float32).min, dtype=np.float32)
    for number in range(len(panels)):
        panel, bases = panels[number], base[number * PANEL :]
        highest, longest = bounds[0, number], bounds[1, number]
        for row in range(len(centred)):
            if highest + staged[row, 0] * longest >= floors[row] and _reaches(
                staged[row], panel, bases, floors[row], sums
            ):
                for lane in range(PANEL):
                    if sums[lane] >= floors[row]:
                        one = product[number * PANEL + lane]
                        if not _holds(seen[seen_start[row] : seen_start[row + 1]], one):
                            _enter(listed[row], scores[row], one, sums[lane])
                            sizes[row] = min(sizes[row] + 1, scores.shape[1])
                            floors[row] = max(floors[row], scores[row, -1])
