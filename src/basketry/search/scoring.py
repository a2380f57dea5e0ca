"""Lays out an index and a query for the kernel."""

from __future__ import annotations

import ctypes
import threading
from array import array
from typing import NamedTuple

import numpy as np

from basketry.compute.native import call
from basketry.search.index import HEAD, PLACES, SHELVED, Index
from basketry.search.query import Query
from basketry.search.weights import Weights

TILE = 4_096
"""Products are scored this many at a time, so that a query's memory stays in the cache whatever the catalogue."""
VOTERS = 64
WORKSPACE = 1 << 12
NOBODY = np.array([np.inf, 0.0])
_NOBODY_AT = NOBODY.ctypes.data


class Hits(NamedTuple):
    product: list[int]
    score: list[float]
    used: list[tuple[int, ...]]
    """For each product, the word that stood for each term, or −1."""


class Scorer:
    def __init__(self, index: Index, weights: Weights, usual: np.ndarray = NOBODY) -> None:
        """`usual` marks the products that are eligible for most queries."""
        self._usual = usual, _address(usual)
        self._n, self._n_words = len(index.length), len(index.words)
        has_sales = index.sales.any()
        same_head = weights.same_head * (has_sales or np.mean(index.length <= weights.short_name) > 0.5)
        category_vote = weights.category_vote if has_sales else weights.unsold_category_vote
        sales = np.log1p(index.sales)
        self.popularity = sales / max(sales.max(initial=0), 1)
        facts = np.column_stack([weights.sales * self.popularity, 1 + index.sales])
        heads = np.where(index.head > 0, index.head + index.category.max(initial=0), 0)
        groups = np.column_stack([index.category, heads])
        roles = np.array([weights.department, weights.category, weights.brand, weights.aside, 1, 1 + weights.head])
        roles = np.resize(roles, SHELVED)
        roles = np.column_stack([np.r_[roles, roles + weights.shelved], np.arange(2 * SHELVED) % SHELVED == HEAD])
        general = [weights.least, weights.coverage, category_vote, weights.head_vote, weights.vote_reach]
        general.append(facts[:, 0].max(initial=0) + 1e-4)
        general += [same_head, weights.adjacent, weights.near, weights.implied]
        arrays = [(index.start, "i8"), (index.product, "i4"), (index.mark, "u4"), (facts, "f4"), (groups, "i4")]
        arrays += [(np.array(general), "f4"), (roles, "f4"), (index.stem, "i4"), (index.words_start, "i8")]
        arrays += [(index.own_words, "i4"), (index.company_start, "i8"), (index.company, "u4")]
        arrays.append((index.length.clip(1, 255), "u1"))
        self._arrays = [np.ascontiguousarray(one, kind) for one, kind in arrays]
        self._n_groups, self._local = int(groups.max(initial=0)) + 1, threading.local()

    def _layout(self, query_size: int) -> int:
        """The address of this thread's layout. The kernel leaves the scratch arrays fit for the next query."""
        local = self._local
        if getattr(local, "size", -1) < query_size:
            local.size, n_words = max(query_size, WORKSPACE), self._n_words
            sizes = [
                (8 * TILE, "i4"),
                (TILE + 1, "i4"),
                (3 * local.size, "i8"),
                (4 * local.size, "f4"),
                (self._n_groups, "f8"),
                (2 * TILE, "i8"),
            ]
            sizes += [(WORKSPACE, "i4"), (n_words, "u2"), (VOTERS, "f8")]
            local.arrays = [np.zeros(size, kind) for size, kind in sizes]
            fixed, scratch = ([one.ctypes.data for one in some] for some in (self._arrays, local.arrays))
            local.layout = array("q", [*fixed, self._n, PLACES, TILE, VOTERS, *scratch])
        return _at(local.layout)

    def best(self, query: Query, eligible: np.ndarray, own: np.ndarray, k: int) -> Hits:
        """`own` is pairs of a product and the customer's liking for it, and ends with `NOBODY`."""
        n_terms, k = len(query.terms), min(k, self._n)
        if not n_terms:
            return Hits([], [], [])
        room, terms = max(k, VOTERS), array("d", b"".join([term.packed for term in query.terms]))
        out, scores = array("q", bytes(8 * (room + k * n_terms))), array("d", bytes(8 * k))
        usual, usual_at = self._usual
        marks = usual_at if eligible is usual else _address(eligible)
        habits = _NOBODY_AT if own is NOBODY else _address(own)
        # One argument costs less to pass than ten.
        given = array("q", (self._layout(len(terms)), _at(terms), n_terms, query.head, marks, habits, room, k))
        given.extend((_at(out), _at(scores)))
        count = call("basketry.search.kernels:rank", _at(given))
        used = list(zip(*[iter(out[room : room + count * n_terms])] * n_terms, strict=True))
        return Hits(out[:count].tolist(), scores[:count].tolist(), used)


def _at(values: array) -> int:
    return values.buffer_info()[0]


def _address(values: np.ndarray) -> int:
    """Several times as fast as `values.ctypes.data`."""
    return ctypes.addressof(ctypes.c_char.from_buffer(values.data))
