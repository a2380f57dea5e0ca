"""Lays out an index and a query for the kernel."""

from __future__ import annotations

import ctypes
import threading
from array import array
from itertools import chain
from typing import NamedTuple

import numpy as np

from basketry.compute.native import call
from basketry.search.index import HEAD, PLACES, SHELVED, Index
from basketry.search.query import Query
from basketry.search.weights import Weights

TILE = 4_096
"""Products are scored this many at a time, so that a query's memory stays in the cache whatever the catalogue."""
VOTERS = 48
WORKSPACE = 1 << 12
NOBODY = np.array([np.inf, 0.0])


class Hits(NamedTuple):
    product: np.ndarray
    score: np.ndarray
    used: list[tuple[int, ...]]
    """For each product, the word that stood for each term, or −1."""


class Scorer:
    def __init__(self, index: Index, weights: Weights) -> None:
        self._weights, self._n = weights, len(index.length)
        self._same_head = weights.same_head if index.sales.any() else 0.0
        sales = np.log1p(index.sales)
        self.popularity = sales / max(sales.max(initial=0), 1)
        facts = np.column_stack([weights.sales * self.popularity, 1 / np.maximum(index.length, 1), 1 + index.sales])
        heads = np.where(index.head > 0, index.head + index.category.max(initial=0), 0)
        groups = np.column_stack([index.category, heads])
        roles = np.array([weights.department, weights.category, weights.brand, weights.aside, 1, 1 + weights.head])
        roles = np.resize(roles, SHELVED)
        roles = np.column_stack([np.r_[roles, roles + weights.shelved], np.arange(2 * SHELVED) % SHELVED == HEAD])
        general = [weights.least, weights.coverage, weights.category_vote, weights.head_vote, weights.vote_reach]
        general.append(weights.coverage + facts[:, 0].max(initial=0) + 1e-4)
        arrays = (index.start, index.product, index.mark, facts, groups, general, roles)
        kinds = (np.int64, np.int32, np.uint32, np.float32, np.int32, np.float32, np.float32)
        self._arrays = [np.ascontiguousarray(one, kind) for one, kind in zip(arrays, kinds, strict=True)]
        self._fixed = [*(one.ctypes.data for one in self._arrays), self._n, PLACES, TILE, VOTERS]
        self._n_groups, self._local = int(groups.max(initial=0)) + 1, threading.local()

    def _workspace(self, n_words: int) -> list[int]:
        """This thread's scratch arrays. The kernel leaves them as it found them."""
        local = self._local
        if getattr(local, "n_words", -1) < n_words:
            local.n_words, tile = max(n_words, WORKSPACE), np.zeros(8 * TILE, dtype=np.int32)
            met, cursor = np.zeros(TILE + 1, dtype=np.int32), np.zeros(local.n_words, dtype=np.int64)
            local.arrays = (tile, tile, met, cursor, np.zeros(self._n_groups))
            local.addresses = [one.ctypes.data for one in local.arrays]
        return local.addresses

    def best(self, query: Query, eligible: np.ndarray, own: np.ndarray, k: int) -> Hits:
        """`own` is pairs of a product and the customer's liking for it, and ends with `NOBODY`."""
        weights, n_terms, k = self._weights, len(query.terms), min(k, self._n)
        if not n_terms:
            return Hits(np.zeros(0, dtype=np.int64), np.zeros(0), [])
        total, before = sum([term.weight for term in query.terms]), 0.0
        terms, words = array("d"), array("d")
        for place, term in enumerate(query.terms):
            words.extend(chain.from_iterable(term.shares.items()))
            weight = term.weight / total
            pair, before = (weight + before) / 2, weight
            as_head = self._same_head * (place == query.head)
            terms.extend((len(words) // 2, weight, as_head, weights.adjacent * pair, weights.near * pair))
        room = max(k, VOTERS)
        keys, best, used = (array("q", bytes(8 * size)) for size in (room, k, k * n_terms))
        scores = array("d", bytes(8 * k))
        count = call(
            "basketry.search.kernels:rank",
            *self._fixed,
            *self._workspace(len(words) // 2),
            *(
                _at(terms),
                n_terms,
                _at(words),
                _address(eligible),
                _address(own),
                _at(keys),
                room,
                k,
                _at(best),
                _at(scores),
                _at(used),
            ),
        )
        rows = list(zip(*[iter(used[: count * n_terms])] * n_terms, strict=True))
        return Hits(np.frombuffer(best, np.int64, count), np.frombuffer(scores, np.float64, count), rows)


def _at(values: array) -> int:
    return values.buffer_info()[0]


def _address(values: np.ndarray) -> int:
    """Several times as fast as `values.ctypes.data`."""
    return ctypes.addressof(ctypes.c_char.from_buffer(values.data))
