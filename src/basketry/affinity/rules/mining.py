"""Frequent itemsets, exactly: baskets in, a tree of itemsets out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from basketry.compute.native import call
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.shard import Shard

KERNELS = "basketry.affinity.rules.kernels:"
DEPTH = 34
"""An itemset of this length comes only after more of its subsets than any room holds."""
CRAMPED = -2
FIRST_WORDS = 1 << 18
LINES_PER_TASK, MOST_TASKS = 100_000, 8


@dataclass(frozen=True, eq=False)
class Layer:
    """The itemsets of one length. Each is one of the layer before, and a further item that is more frequent."""

    parent: np.ndarray
    last: np.ndarray
    count: np.ndarray

    def __len__(self) -> int:
        return len(self.last)


@dataclass(frozen=True, eq=False)
class Tree:
    """Frequent itemsets. `layers[n]` has those of length n, by parent and last item; `layers[0]` is the empty set."""

    layers: list[Layer]
    code: np.ndarray
    """The caller's code of each item."""

    @property
    def n_baskets(self) -> int:
        return int(self.layers[0].count[0])

    @property
    def sizes(self) -> list[int]:
        return [len(layer) for layer in self.layers]

    def items(self, length: int, rows: np.ndarray) -> np.ndarray:
        """Rows × length: the items of these itemsets, the rarest first."""
        items = np.empty((len(rows), length), dtype=np.int32)
        for place in range(length, 0, -1):
            items[:, place - 1], rows = self.layers[place].last[rows], self.layers[place].parent[rows]
        return items

    @cached_property
    def _children(self) -> list[np.ndarray]:
        return [ragged.starts_of(np.bincount(low.parent, minlength=len(up))) for up, low in pairwise(self.layers)]

    def extended(self, length: int, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The rows, in the next layer, of these itemsets with one more item each. Those must be frequent."""
        found, last = np.empty(len(rows), dtype=np.int64), self.layers[length + 1].last
        rows, items = np.ascontiguousarray(rows, np.int64), np.ascontiguousarray(items, np.int32)
        call(KERNELS + "find_children", self._children[length], last, rows, items, len(rows), found)
        return found


class Miner:
    """Baskets, indexed by the items that stand in `least` of them.

    `code_of` gives each product's code as an item, which several may share, or `n_codes` to leave it out.
    """

    def __init__(self, shards: Sequence[Shard], code_of: np.ndarray, n_codes: int, least: int) -> None:
        self.n_baskets = sum(shard.n_baskets for shard in shards)
        runs = [
            (np.ascontiguousarray(s.basket_start, np.int64), s.n_baskets, np.ascontiguousarray(s.product, np.int32))
            for s in shards
        ]
        code_of, counts = code_of.astype(np.int32), np.zeros(n_codes + 1, dtype=np.int32)
        for run in runs:
            call(KERNELS + "count_items", *run, code_of, np.full(n_codes + 1, -1, dtype=np.int32), counts)
        self.most = int(counts[:-1].max(initial=0))
        frequent = np.flatnonzero(counts[:-1] >= least)
        self.code = frequent[np.argsort(-counts[frequent], kind="stable")]
        self.counts, n = counts[self.code], len(frequent)

        item_of = np.full(n_codes + 1, n, dtype=np.int32)
        item_of[self.code] = np.arange(n)
        item_of, self._run = item_of[code_of], ragged.starts_of(self.counts)
        free, lines = np.append(self._run[:-1], 0), int(self._run[-1])
        self._items, self._spans = np.empty(lines + n + 1, dtype=np.int32), np.empty(2 * lines, dtype=np.int32)
        for run in runs:
            scratch = np.full(n + 1, -1, dtype=np.int32), np.zeros(n // 64 + 1, dtype=np.uint64)
            call(KERNELS + "index_items", *run, item_of, n, *scratch, free, self._items, self._spans)

    def mine(self, least: int, longest: int | None, room: int, threads: int | None = None) -> Tree | None:
        """The itemsets that stand in `least` baskets or more, or None if there are more than `room`."""
        n = int(np.count_nonzero(self.counts >= least))
        left = [room]

        def work(edges: tuple[int, int]) -> np.ndarray | None:
            part = self._mine(*edges, least, min(longest or DEPTH, DEPTH), max(min(left), 0))
            left.append(-1 if part is None else min(left) - len(part))
            return part

        if (tasks := min(self._run[n] // LINES_PER_TASK, MOST_TASKS)) < 2:
            parts = [work((0, n))]
        else:
            # The rarer an item, the longer its spans: the last tasks are the heaviest, so they get fewer and go first.
            edges = self._run.searchsorted(self._run[n] * np.sqrt(np.arange(tasks) / tasks)).tolist()
            with Pool(threads) as pool:
                parts = pool.map(work, list(pairwise([*edges, n]))[::-1])[::-1]
        whole = [part for part in parts if part is not None]
        if len(whole) < len(parts) or sum(map(len, whole)) > room:
            return None
        return self._tree(*(np.concatenate([part[:, column] for part in whole]) for column in range(3)))

    def _mine(self, low: int, high: int, least: int, longest: int, room: int) -> np.ndarray | None:
        lines, words = int(self._run[high]), FIRST_WORDS
        out = np.empty((room, 3), dtype=np.int32)
        while True:
            by_item = np.zeros(high, np.int64), np.zeros(high // 64 + 1, np.uint64), np.empty(high, np.int64)
            stacks = np.empty(2 * DEPTH * high, np.int32), np.empty(2 * DEPTH + 4, np.int64)
            kept = np.empty(lines + 1, np.int32), np.empty(2 * lines, np.int32), np.empty(words, np.uint64)
            index = self._run, self._items, self._spans
            n = call(KERNELS + "mine", *index, low, high, least, longest, *by_item, *stacks, *kept, words, out, room)
            if n != CRAMPED:
                return out[:n] if n >= 0 else None
            words *= 8

    def _tree(self, length: np.ndarray, last: np.ndarray, count: np.ndarray) -> Tree:
        """From itemsets in depth-first order, in which a parent is the latest one that is shorter."""
        layers = [Layer(np.zeros(1, np.int64), np.zeros(1, np.int32), np.array([self.n_baskets]))]
        order, above = np.argsort(length.astype(np.uint8), kind="stable"), np.array([-1])
        for low, high in pairwise(np.cumsum(np.bincount(length))):
            rows = order[low:high]
            layers.append(Layer(above.searchsorted(rows) - 1, last[rows], count[rows].astype(np.int64)))
            above = rows
        return Tree(layers, self.code)


def least_count(support: float, n_baskets: int) -> int:
    """The least count whose share reaches the support: 7 of 100 for 0.07, though 0.07 × 100 is a little above 7."""
    count = int(np.ceil(support * n_baskets))
    return next(one for one in (count - 1, count, count + 1) if one > 0 and one / n_baskets >= support)
