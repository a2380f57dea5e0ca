"""The few rules, links and lifts that a page has room for. Only merchandise counts."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from basketry.affinity.pairs import measure
from basketry.affinity.rules.association import count_tests, find_rules, measures, subsets
from basketry.affinity.rules.mining import Miner
from basketry.affinity.rules.settings import Level
from basketry.affinity.rules.tables import items_at
from basketry.data.dataset import Dataset

FEWEST, SUPPORT = 5, 0.0005
ROOM = 150_000
LIFT, CONFIDENCE, SIGNIFICANCE = 1.5, 0.1, 0.05
GAIN = 1.25
"""How many times surer a rule must be than each of its halves, to have two products before the arrow."""
CONTENDERS = 5_000
LINKS, GROUP = 4, 8
"""The most links of a product in the network, and the most products that hang together."""


@dataclass(frozen=True, eq=False)
class LiftMap:
    """Categories or departments, the commonest first, and the baskets with each two. The diagonal has their own."""

    level: Level
    names: list[str]
    counts: np.ndarray
    n_baskets: int

    @property
    def lifts(self) -> np.ndarray:
        own = np.diag(self.counts)
        return self.counts * self.n_baskets / np.outer(own, own)


class Highlights:
    """Products that share a name and a category are one item here, since a reader could not tell them apart."""

    def __init__(self, data: Dataset) -> None:
        sells = data.products["merchandise"].to_numpy()
        self._data = data = data.select(lambda shard: shard.with_lines(sells[shard.product]))
        code_of = data.products.select(pl.struct("name", "category").rank("dense") - 1).to_series().to_numpy()
        self.least = max(FEWEST, round(SUPPORT * data.n_baskets))
        miner = Miner(data.shards, code_of, len(code_of), self.least)
        while (tree := miner.mine(self.least, 3, ROOM)) is None:
            self.least *= 2
        self._tree = tree
        product = np.zeros(len(code_of), dtype=np.int64)
        product[code_of] = np.arange(len(code_of))
        self.items = data.products.select("name", "category")[product[tree.code]].with_columns(
            baskets=miner.counts[: len(tree.code)]
        )

    @cached_property
    def _rules(self) -> pl.DataFrame:
        """Significant rules, by falling log-likelihood ratio. `first`, `second` and `then` are rows of `items`."""
        tree, category = self._tree, self.items["category"].rank("dense").fill_null(0).to_numpy()
        tables, without = [], subsets(tree)
        for shape in find_rules(tree, CONFIDENCE, 1):
            both, before, after = counts = shape.counts(tree)
            sides, kept = tree.items(shape.left, shape.antecedent), both * tree.n_baskets >= LIFT * before * after
            if shape.left == 2:
                whole, pairs = tree.items(3, shape.whole), tree.layers[2].count[without[3][shape.whole]]
                for dropped, left in ((0, 1), (1, 0)):
                    half = pairs[whole == sides[:, [dropped]]] / tree.layers[1].count[sides[:, left]]
                    kept &= (both - np.sqrt(both)) / before >= GAIN * half
            then = shape.consequent
            is_across = (category[sides] != category[then, None]).all(1) & category[sides].all(1) & (category[then] > 0)
            strength = measure("llr", both, before, after, tree.n_baskets)
            for kind in (is_across, ~is_across):
                rows = np.flatnonzero(kept & kind)
                rows = rows[np.argsort(-strength[rows], kind="stable")[:CONTENDERS]]
                columns = {"first": sides[rows, -1], "second": sides[rows, 0], "then": then[rows]}
                columns |= {"is_across": is_across[rows], "strength": strength[rows].round(6)}
                tables.append(
                    pl.DataFrame(columns | measures(counts[:, rows], tree.n_baskets, count_tests(tree, 3, 1)))
                )
        if not tables:
            return pl.DataFrame()
        table = pl.concat(tables).filter(pl.col("p_adjusted") < SIGNIFICANCE)
        return table.sort("strength", "confidence", descending=True, maintain_order=True)

    def rules(self, kind: str, k: int) -> list[dict]:
        """The strongest k rules of a kind: "across" categories, other "pairs", or "triples".

        Each has its measures, the names `before` and `after`, and their `categories`. A product stands in one at most,
        and so does a set of categories.
        """
        if self._rules.is_empty():
            return []
        is_pair, is_across = pl.col("first") == pl.col("second"), pl.col("is_across")
        wanted = {"across": is_pair & is_across, "pairs": is_pair & ~is_across, "triples": ~is_pair}[kind]
        names, categories = self.items["name"].to_list(), self.items["category"].to_list()
        chosen: list[dict] = []
        used: set[object] = set()
        for rule in self._rules.filter(wanted).iter_rows(named=True):
            *before, after = items = list(dict.fromkeys([rule["first"], rule["second"], rule["then"]]))
            marks = {*items, frozenset(categories[one] or one for one in items)}
            if used.isdisjoint(marks):
                used |= marks
                sides = {"before": [names[one] for one in before], "after": names[after]}
                chosen.append(rule | sides | {"categories": [categories[one] for one in items]})
            if len(chosen) == k:
                break
        return chosen

    def network(self, size: int) -> list[dict]:
        """The strongest rules between two products, until they link so many. No family of products takes over."""
        if self._rules.is_empty():
            return []
        group: dict[int, frozenset[int]] = {}
        degree: Counter[int] = Counter()
        links: dict[frozenset[int], dict] = {}
        for rule in self._rules.filter(pl.col("first") == pl.col("second")).iter_rows(named=True):
            ends = frozenset((rule["first"], rule["then"]))
            joined = ends.union(*(group.get(end, ()) for end in ends))
            is_full = len(joined) > GROUP or len(group) + len(ends - group.keys()) > size
            if not (is_full or ends in links or max(degree[end] for end in ends) == LINKS):
                links[ends] = rule
                degree.update(ends)
                group |= dict.fromkeys(joined, joined)
        return [rule | {"group": min(group[rule["first"]])} for rule in links.values()]

    def lift_map(self, size: int) -> LiftMap | None:
        """For the commonest categories or, failing three of those, departments."""
        data = self._data
        for level in ("category", "department"):
            if data.products[level].drop_nulls().n_unique() < 3:
                continue
            names, _, code_of = items_at(data, level)
            lines = np.bincount(code_of, data.baskets_per_product, len(names) + 1)[:-1]
            code_of = np.where(np.isin(code_of, np.argsort(-lines, kind="stable")[:size]), code_of, len(names))
            tree = Miner(data.shards, code_of, len(names), FEWEST).mine(1, 2, ROOM)
            if tree and len(tree.layers) == 3 and len(tree.code) >= 3:
                counts, pairs = np.diag(tree.layers[1].count), tree.layers[2]
                counts[pairs.parent, pairs.last] = counts[pairs.last, pairs.parent] = pairs.count
                return LiftMap(level, names.gather(tree.code).to_list(), counts, tree.n_baskets)
        return None
