"""What a typed word may stand for among the catalogue's own: its forms, its completions and its likely spellings."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import log, sqrt

import numpy as np

from basketry.data import ragged
from basketry.data.words import UNITS, in_other_units, is_number
from basketry.search.index import PLACES, Index
from basketry.search.language import Language
from basketry.search.spelling import LAST_LETTER, SLIP, Speller, sound
from basketry.search.weights import Weights
from basketry.storage.bundle import Bundle

REMEMBERED, PREPARED = 1 << 15, 16_000
COMPLETIONS, KIN, TYPOS, CLOSE = 48, 6, 3, 0.75
RARE, COMMONER = 0.002, 4
"""A word of this share of the products may still be a slip for one that is this many times as common."""


@dataclass
class Term:
    """One word of a query, as it is looked for."""

    text: str
    weight: float
    shares: dict[int, float]
    """The catalogue's words that can stand for it → the share of its weight that each earns."""
    typed: str = ""
    """What was typed, if that is no word of the catalogue."""
    is_wild: bool = False
    """Whether it is a guess so far from what was typed that it counts only if a product has it beside a surer term."""

    def __post_init__(self) -> None:
        self.is_amount = is_number(self.text)
        self.packed = array("d", (len(self.shares), self.weight, *self.shares, *self.shares.values())).tobytes()


class Lexicon:
    def __init__(self, index: Index, language: Language, weights: Weights, prepared: Bundle | None = None) -> None:
        self._prepared = {name: values.data for name, values in (prepared or {}).items()}
        self._rows = {code: row for row, code in enumerate(prepared["word"].tolist())} if prepared else {}
        self.index, self.language, self.weights = index, language, weights
        self.words: list[str] = index.words["word"].to_list()
        self.counts: list[int] = np.diff(index.start).tolist()
        self.codes = {word: code for code, word in enumerate(self.words) if self.counts[code]}
        self._stems: list[str] = index.words["stem"].to_list()
        self._by_stem: list[int] = index.words["by_stem"].to_list()
        self._appeal: list[float] = (np.diff(index.start) + index.words["sales"].to_numpy()).tolist()
        self._home, self._backward = index.words["home"].to_list(), index.words["backward"].to_list()
        self.terms, self.completed = lru_cache(REMEMBERED)(self._terms), lru_cache(REMEMBERED)(self._completed)
        self.forms, self.halves = lru_cache(REMEMBERED)(self._forms_of), lru_cache(REMEMBERED)(self._halves)

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.index.words["word"], self.words, self.counts)

    def prepare(self) -> Bundle:
        """The terms of the commonest words, worked out once for the saved shop, so that no query waits for them."""
        words = self._commonest([code for word, code in self.codes.items() if word.isalpha()], PREPARED)
        terms = [self._terms(self.words[code])[0] for code in words]
        return {
            "word": np.array(words, dtype=np.int32),
            "weight": np.array([term.weight for term in terms]),
            "start": ragged.starts_of(np.array([len(term.shares) for term in terms], dtype=np.int64)),
            "code": np.array([code for term in terms for code in term.shares], dtype=np.int32),
            "share": np.array([share for term in terms for share in term.shares.values()]),
        }

    def _stem(self, word: str) -> str:
        return self._stems[self.codes[word]] if word in self.codes else self.language.stems([word])[0]

    def _forms_of(self, word: str) -> dict[int, float]:
        """The word and the others of its stem."""
        own, weights, shares = self.codes.get(word), self.weights, {}
        stem, key = self._stem(word), self._stems.__getitem__
        low = bisect_left(self._by_stem, stem, key=key)
        for code in filter(
            self.counts.__getitem__, self._by_stem[low : bisect_right(self._by_stem, stem, low, key=key)]
        ):
            is_close = self.language.is_plural(word, self.words[code]) or is_number(word) != is_number(self.words[code])
            shares[code] = 1.0 if code == own else weights.plural if is_close else weights.same_stem
        return shares

    def _terms(self, token: str) -> tuple[Term, ...]:
        """One term, or two for words that were run together. A term that nothing can stand for has no shares."""
        if (row := self._rows.get(self.codes.get(token, -1))) is not None:
            ready = self._prepared
            run = slice(ready["start"][row], ready["start"][row + 1])
            return (Term(token, ready["weight"][row], dict(zip(ready["code"][run], ready["share"][run], strict=True))),)
        if is_number(token):
            return (self._amount(token),)
        weights, shares = self.weights, dict(self.forms(token))
        if (unit_code := self.codes.get(" " + UNITS.get(token, "?"))) is not None and len(token) > 1:
            shares[unit_code] = weights.plural
        if not shares:
            return self._guess(token)
        homes = {self._home[code] for code in shares} - {0}
        variants, slips = self._spellings(token, shares, homes)
        groups = ((self._kin(token, homes), 1), (slips, weights.slip), (variants, weights.variant), (shares, 1))
        return (Term(token, self._weight(shares | variants), _best(*groups)),)

    def _amount(self, token: str) -> Term:
        """A bare number stands for a measure as far as it has that unit elsewhere: few twelves are "12 oz"."""
        weights, (number, _, unit) = self.weights, token.partition(" ")
        bare = self.forms(number)
        if not unit:
            return Term(token, self._weight(bare) * weights.number, _best((bare, 1)))
        own, others = (
            {self.codes[one]: 1.0 for one in some if one in self.codes} for some in ([token], in_other_units(token))
        )
        is_usual = sqrt((self._having(own) + 1) / (self._having(bare) + 1))
        shares = _best((bare, weights.bare_number * is_usual), (others, weights.other_unit), (own, 1))
        return Term(token, self._weight(own or others or bare) * weights.measure, shares)

    def _having(self, codes: Iterable[int]) -> int:
        return sum(map(self.counts.__getitem__, codes))

    def joined(self, first: str, second: str) -> dict[int, float]:
        """The forms of the one word that two make. Most pairs make none, which their beginning shows."""
        return self.forms(first + second) if self._beginning_of(first + second[:2]) else {}

    def _beginning_of(self, text: str) -> bool:
        at = bisect_left(self.words, text)
        return at < len(self.words) and self.words[at].startswith(text)

    def _weight(self, codes: Iterable[int]) -> float:
        n = len(self.index.length)
        having = min(self._having(codes), n) or n / 200
        return (0.2 + log(1 + (n - having + 0.5) / (having + 0.5))) ** self.weights.rarity

    def _beginning(self, text: str, most: int) -> list[int]:
        low, high = bisect_left(self.words, text), bisect_left(self.words, text + LAST_LETTER)
        return self._commonest(range(low, high), most)

    def _ending(self, text: str, most: int) -> list[int]:
        low = bisect_left(self._backward, text[::-1], key=lambda code: self.words[code][::-1])
        high = low
        while high < len(self._backward) and self.words[self._backward[high]].endswith(text):
            high += 1
        return self._commonest([one for one in self._backward[low:high] if len(self.words[one]) > len(text) + 2], most)

    def _commonest(self, codes: Sequence[int], most: int) -> list[int]:
        """Those with the most products and sales."""
        kept = codes if len(codes) <= most else sorted(codes, key=self._appeal.__getitem__, reverse=True)[:most]
        return [code for code in kept if self.counts[code]]

    def _kin(self, word: str, homes: set[int]) -> dict[int, float]:
        """Words that hold this one or its root, or that it holds. "Bath" says more of "bathroom" in the same home."""
        if len(word) < 4:
            return {}
        weights, compounds = self.weights, self.language.compounds
        parts = [word[:cut] for cut in range(4, len(word) - 1)] + [word[cut:] for cut in range(3, len(word) - 3)]
        root = min(word[: max(5, len(word) - 3)], stem if len(stem := self._stem(word)) > 3 else word, key=len)
        groups = (
            (self._beginning(root, KIN) if root != word else [], weights.same_root),
            ([self.codes[part] for part in parts if part in self.codes], weights.shorter),
            (self._beginning(word, KIN), weights.longer),
            (self._ending(word, COMPLETIONS if compounds else KIN), weights.compound if compounds else weights.ending),
        )
        return {
            code: max(share, weights.kin_at_home) if self._home[code] in homes else share
            for codes, share in groups
            for code in codes
        }

    def _spellings(self, word: str, forms: dict[int, float], homes: set[int]) -> tuple[dict[int, float], ...]:
        """Other spellings of the same thing, as "yogurt" is of "yoghurt"; and words that a rare one may be a slip for.

        A spelling sounds alike and is longer or shorter, or else it is far commoner and has the same home.
        So "butter" is none of "batter".
        """
        having = self._having(forms) if word in self.codes else 1
        is_rare = having <= 1 + RARE * len(self.index.length)
        variants: dict[int, float] = {}
        slips: dict[int, float] = {}
        if len(word) > 4 or (is_rare and len(word) > 3):
            for code, _ in self._speller.near(word, 1 + (is_rare and len(word) > 5))[:TYPOS]:
                other, is_home = self.words[code], self._home[code] in homes
                is_alike = len(word) > 4 and abs(len(other) - len(word)) == 1 and sound(other) == sound(word)
                is_alike = is_alike and self.counts[code] * COMMONER >= having
                is_commoner = is_rare and self.counts[code] >= COMMONER * having
                if code not in forms and (is_alike or is_commoner):
                    (variants if is_home or (is_alike and is_commoner) else slips).update(self.forms(other))
        return variants, slips

    def _guess(self, word: str) -> tuple[Term, ...]:
        """For a word that the catalogue lacks: two words, a slip of the finger, or the start of a longer one."""
        if self.language.compounds and len(word) > 3 and (longer := self._ending(word, COMPLETIONS)):
            return (Term(word, self._weight(longer), self._kin(word, set())),)
        slips = self._speller.near(word)[:TYPOS]
        if not slips and (single := word.removesuffix("s")) != word:
            slips = [one for one in self._speller.near(single, 1) if sound(self.words[one[0]]) == sound(single)][:TYPOS]
        halves, together = self._split(word)
        if together and (not slips or log(together) - 3 > slips[0][1]):
            return tuple(self.terms(half)[0] for half in halves)
        slips += [(code, log(self.counts[code]) - SLIP) for code in self._beginning(word, KIN) if len(word) > 2]
        if not slips and halves and min(map(len, halves)) > 2 and len(word) > 6:
            return tuple(self.terms(half)[0] for half in halves)
        is_wild, weights = not slips, self.weights
        slips = sorted(slips or self._speller.near(word, wild=True)[:TYPOS], key=lambda slip: -slip[1])
        if not slips:
            return (Term(word, self._weight(()), self._kin(word, set()) if len(word) > 7 else {}, is_wild=True),)
        meant, *others = (self.words[code] for code, odds in slips if odds > slips[0][1] - 4)
        term = self.terms(meant)[0]
        shares = _best(*((self.forms(other), weights.other_typo) for other in others), (term.shares, 1))
        return (Term(meant, term.weight * (weights.wild if is_wild else weights.typo), shares, word, is_wild),)

    def _halves(self, word: str) -> tuple[str, ...]:
        """The two words that some name writes in place of this one, if any does."""
        halves, together = self._split(word)
        return halves if together else ()

    def _split(self, word: str) -> tuple[tuple[str, ...], int]:
        """The best cut into two known words, and the number of names in which they follow each other."""
        best: tuple[int, int, tuple[str, ...]] = (0, 0, ())
        for cut in range(1, len(word)):
            if word[:cut] in self.codes and (second := self.forms(word[cut:])):
                together = len(self.phrase([{self.codes[word[:cut]]: 1}, second]))
                best = max(best, (together, min(cut, len(word) - cut), (word[:cut], word[cut:])))
        return best[2], best[0]

    def phrase(self, words: Iterable[Iterable[int]]) -> np.ndarray:
        """The products whose names have one of each of these groups of words, in a row."""
        index, product, places = self.index, None, np.zeros(0, dtype=np.uint32)
        for codes in words:
            runs = [slice(index.start[code], index.start[code + 1]) for code in codes] or [slice(0)]
            found = np.concatenate([index.product[run] for run in runs])
            marks = np.concatenate([index.mark[run] for run in runs]) & (1 << PLACES) - 1
            if product is not None and len(product):
                at = np.minimum(product.searchsorted(found), len(product) - 1)
                marks = np.where(product[at] == found, marks & places[at] << 1, 0)
            elif product is not None:
                break
            found, marks = found[marks > 0], marks[marks > 0]
            product, places = found, marks
            if len(runs) > 1 and len(found):
                order = found.argsort(kind="stable")
                first = np.flatnonzero(np.diff(found[order], prepend=-1))
                product, places = found[order[first]], np.bitwise_or.reduceat(marks[order], first)
        return np.zeros(0, dtype=np.int32) if product is None else product

    def meet(self, one: Term, other: Term) -> bool:
        """Whether any product has both, in a close form."""
        start, product, marks = self.index.start, self.index.product, np.zeros(len(self.index.length), dtype=bool)
        first, second = ([code for code, share in term.shares.items() if share >= CLOSE] for term in (one, other))
        for code in first:
            marks[product[start[code] : start[code + 1]]] = True
        return any(marks[product[start[code] : start[code + 1]]].any() for code in second)

    def _completed(self, start: str) -> tuple[Term, ...]:
        """For a word that is still being typed."""
        if is_number(start):
            return self.terms(start)
        forms, typed = self.forms(start), ""
        codes = self._beginning(start, COMPLETIONS)
        if not codes and not forms:
            whole = self.terms(start)
            if len(whole) > 1 or not (meant := self._speller.beginning(start)):
                return whole
            if whole[0].typed and not whole[0].text.startswith(meant):
                return whole
            start, typed, codes = meant, start, self._beginning(meant, COMPLETIONS)
        known = self.terms(start)[0].shares if forms else {}
        shares = _best((known, 1), (dict.fromkeys(codes, 1), self.weights.completion))
        return (Term(start, self._weight([*codes, *forms]), shares, typed),)


def _best(*groups: tuple[dict[int, float], float]) -> dict[int, float]:
    """Each word's highest share, where each group is scaled by its factor. The highest come first."""
    best: dict[int, float] = {}
    for shares, factor in groups:
        for code, share in shares.items():
            best[code] = max(best.get(code, 0), share * factor)
    return dict(sorted(best.items(), key=lambda item: -item[1]))
