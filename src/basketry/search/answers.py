"""From a query to the ranked table: ids first, then words, then meaning."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from basketry.data.audit import Audit
from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.data.ids import spell
from basketry.data.lists import USUAL, Filters, Lists
from basketry.search.codes import Codes
from basketry.search.index import Index
from basketry.search.language import Language
from basketry.search.lexicon import Lexicon
from basketry.search.query import LONGEST_QUERY, Query, explain, parse
from basketry.search.scoring import NOBODY, VOTERS, Hits, Scorer
from basketry.search.semantic import Meanings
from basketry.search.shelved import Shelved, merged
from basketry.search.weights import Weights
from basketry.storage.bundle import Bundle

CODE_LEAD = 1.0
"""How far a product that is named by its code stands above the best match of words."""
DOUBT = 0.25
"""What a correction still earns if the sentence model knows the word as it was typed."""
SHORTEST_TYPED_CODE = 6
"""While a shorter one is typed, it is more likely the start of "7 up" than product 7."""


class Answers:
    def __init__(self, bundle: Bundle, sales: Callable[[], Dataset]) -> None:
        """From what `Search.fit` made. The purchases are asked for only when a customer is."""
        index, self._weights = Index(**bundle["index"]), Weights()
        self._lists = Lists(Dataset(bundle["catalogue"], pl.DataFrame(), (), Clock.NONE, Audit()))
        self._lexicon = Lexicon(index, Language(bundle["language"]), self._weights, bundle["terms"])
        self._usual = self._lists.eligible(USUAL)
        self._scorer, self._codes = Scorer(index, self._weights, self._usual), Codes(bundle["codes"])
        self._shelved = Shelved(self._lexicon, self._scorer)
        self._meanings = Meanings(bundle["meanings"]) if "meanings" in bundle else None
        self._sales, self._habits = sales, lru_cache(1 << 12)(self._find_habits)

    def answer(self, text: str, k: int, customer: object, filters: Filters, prefix: bool) -> pl.DataFrame:
        text = text[:LONGEST_QUERY].encode(errors="replace").decode()
        query = parse(text, self._lexicon, prefix)
        eligible = self._usual if filters is USUAL else self._lists.eligible(filters)
        named = {row: why for row, why in self._codes.find(text).items() if eligible[row]}
        for phrase in query.phrases:
            having, before, eligible = self._lexicon.phrase(phrase), eligible, np.zeros_like(eligible)
            eligible[having] = before[having]
        own, bought = (NOBODY, {}) if customer is None else self._habits(spell(customer))
        # An unfinished word has no meaning yet.
        if self._meanings and not prefix:
            hits = self._with_meaning(text, query, eligible, own, k, self._meanings)
        else:
            hits = self._scorer.best(query, eligible, own, k)

        product, score, reasons = hits.product, hits.score, explain(query.terms, hits.used, self._lexicon.words)
        if others := self._shelved.rows(query, hits, eligible, own, k):
            rows = merged(list(zip(product, score, reasons, strict=True)), others, k)
            product, score, reasons = map(list, zip(*rows, strict=True))
        if bought:
            reasons = [why + _habit(bought.get(row, 0)) for row, why in zip(product, reasons, strict=True)]
        elif customer is not None:
            reasons = [why + "; no earlier baskets" for why in reasons]
        if named and not (prefix and len(text) < SHORTEST_TYPED_CODE and len(product)):
            lead = max([1.0, *score]) + CODE_LEAD
            rows = [(row, lead, why) for row, why in named.items()]
            rows += [one for one in zip(product, score, reasons, strict=True) if one[0] not in named]
            product, score, reasons = map(list, zip(*rows[:k], strict=True))
        return self._lists.one(product, score, reasons)

    def _with_meaning(
        self, text: str, query: Query, eligible: np.ndarray, own: np.ndarray, k: int, meanings: Meanings
    ) -> Hits:
        terms, words = [], text.split()
        for term in query.terms:
            if term.typed and meanings.encoder.knows(term.typed):  # "Thirsty" is no slip for "thirty".
                term = replace(term, shares={code: share * DOUBT for code, share in term.shares.items()})
            elif term.typed and not term.is_wild:
                words = [term.text if word.lower() == term.typed else word for word in words]
            terms.append(term)
        hits = self._scorer.best(query._replace(terms=terms), eligible, own, max(k, VOTERS))
        earned = [
            term.weight * term.shares.get(code, 0)
            for used in hits.used[:1]
            for term, code in zip(terms, used, strict=True)
        ]
        matched = sum(earned) / (sum(term.weight for term in terms) or 1)
        product, score = meanings.blend(" ".join(words), hits, matched, k, eligible, self._scorer.popularity)
        rows = np.lexsort((product, -score))[:k]
        used = [hits.used[row] if row < len(hits.used) else () for row in rows.tolist()]
        return Hits(product[rows].tolist(), score[rows].tolist(), used)

    def _find_habits(self, customer: str) -> tuple[np.ndarray, dict[int, int]]:
        """A customer's products, as the scorer takes them, and how often each was bought."""
        data = self._sales()
        lines = [shard.product for shard in data.of_customers(data.customer_ids.codes([customer]))]
        product, times = np.unique(lines[0] if lines else np.zeros(0, dtype=np.int32), return_counts=True)
        liking = self._weights.own * times / (times + 1)
        own = np.concatenate([np.column_stack([product, liking]).ravel(), NOBODY])
        return own, dict(zip(product.tolist(), times.tolist(), strict=True))


def _habit(times: int) -> str:
    return "" if not times else "; bought once" if times == 1 else f"; bought {times:,} times"
