"""A thing by another name: asked for "oat milk", a shop has an "Oat Beverage" on a shelf that is full of milks."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from basketry.search.lexicon import CLOSE, Lexicon
from basketry.search.query import Query, explain
from basketry.search.scoring import Hits, Scorer

FEWEST = 3
"""So many names in a category must have the word for their head."""

Row = tuple[int, float, str]


class Shelved:
    def __init__(self, lexicon: Lexicon, scorer: Scorer) -> None:
        self._lexicon, self._scorer, self._index = lexicon, scorer, lexicon.index
        self._sizes = np.bincount(self._index.category)
        self._shares = lru_cache(1 << 10)(self._find_shares)

    def rows(self, query: Query, hits: Hits, eligible: np.ndarray, own: np.ndarray, k: int) -> list[Row]:
        """Products with all words but the head, if the best hit lacks a word or is another kind of thing."""
        lexicon, index, terms, at = self._lexicon, self._index, list(query.terms), query.head
        if len(self._sizes) < 2 or at < 0 or not hits.product or not hits.used[0]:
            return []
        if min(hits.used[0]) >= 0 and index.stem[hits.used[0][at]] == index.head[hits.product[0]]:
            return []
        if len(terms) == 1 and (halves := lexicon.halves(terms[0].text)):
            terms, at = [lexicon.terms(half)[0] for half in halves], int(not lexicon.language.head_first)
        head = terms.pop(at)
        if not terms or head.text not in lexicon.codes:
            return []
        shares = self._shares(index.stem[lexicon.codes[head.text]])
        if not shares.any():
            return []
        found = self._scorer.best(Query(terms, -1, []), eligible & (shares > 0)[index.category], own, k)
        rest = sum(term.weight for term in terms)
        worth = (rest + head.weight * np.sqrt(shares[index.category[found.product]])) / (rest + head.weight)
        reasons = explain(terms, found.used, lexicon.words)
        return [
            (product, score * part + lexicon.weights.same_head, f"{reason}; shelved with {head.text}")
            for product, score, used, part, reason in zip(*found, worth.tolist(), reasons, strict=True)
            if all(term.shares.get(code, 0) >= CLOSE for term, code in zip(terms, used, strict=True))
        ]

    def _find_shares(self, stem: int) -> np.ndarray:
        """For each category, the share of its names that the stem heads, or 0 if that is too little."""
        counts = np.bincount(self._index.category[self._index.head == stem], minlength=len(self._sizes))
        counts[0], shares = 0, counts / np.maximum(self._sizes, 1)
        return shares * ((counts >= FEWEST) & (shares >= self._lexicon.weights.full_shelf))


def merged(first: list[Row], second: list[Row], k: int) -> list[Row]:
    """The best k, each by its higher score."""
    best: dict[int, Row] = {}
    for row in sorted(first + second, key=lambda row: (-row[1], row[0])):
        best.setdefault(row[0], row)
    return list(best.values())[:k]
