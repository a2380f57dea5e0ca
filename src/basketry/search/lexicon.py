"""What a typed word may stand for among the catalogue's own: its forms, its completions and its likely spellings."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property, lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from basketry.data.words import UNITS, is_number
from basketry.search.index import PLACES, Index
from basketry.search.language import Language
from basketry.search.spelling import SLIP, Speller
from basketry.search.weights import Weights

REMEMBERED = 1 << 15
COMPLETIONS, KIN, TYPOS = 48, 6, 3
RARE, COMMONER = 0.002, 4
"""A word of this share of the products may still be a slip for one that is this many times as common."""


class Term(NamedTuple):
    """One word of a query, as it is looked for."""

    text: str
    weight: float
    shares: dict[int, float]
    """The catalogue's words that can stand for it → the share of its weight that each earns."""
    typed: str = ""
    """What was typed, if that is no word of the catalogue."""


class Lexicon:
    def __init__(self, index: Index, language: Language, weights: Weights) -> None:
        self.index, self.language, self.weights = index, language, weights
        self.words: list[str] = index.words["word"].to_list()
        self.counts: list[int] = np.diff(index.start).tolist()
        self.codes = {word: code for code, word in enumerate(self.words) if self.counts[code]}
        self._stems: list[str] = index.words["stem"].to_list()
        self._forms: dict[str, list[int]] = {}
        for code in self.codes.values():
            self._forms.setdefault(self._stems[code], []).append(code)
        self._appeal = np.diff(index.start) + index.words["sales"].to_numpy()
        self._home = index.words["home"].to_numpy()
        self.terms, self.completed = lru_cache(REMEMBERED)(self._terms), lru_cache(REMEMBERED)(self._completed)
        self.forms = lru_cache(REMEMBERED)(self._forms_of)

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.words, self.counts)

    def _forms_of(self, word: str) -> dict[int, float]:
        """The word and the others of its stem."""
        own, weights = self.codes.get(word), self.weights
        stem = self.language.stems([word])[0] if own is None else self._stems[own]
        shares = {}
        for code in self._forms.get(stem, ()):
            is_plural = (
                self.words[code].endswith("s") != word.endswith("s") and abs(len(self.words[code]) - len(word)) < 3
            )
            shares[code] = 1.0 if code == own else weights.plural if is_plural else weights.same_stem
        return shares

    def _terms(self, token: str) -> tuple[Term, ...]:
        """One term, or two for words that were run together. A term that nothing can stand for has no shares."""
        weights, shares = self.weights, dict(self.forms(token))
        if is_number(token):
            number, _, unit = token.partition(" ")
            bare = self.forms(number)
            weight = self._weight(shares or bare) * (weights.measure if unit else weights.number)
            return (Term(token, weight, _best((bare, weights.bare_number), (shares, 1))),)
        if (unit_code := self.codes.get(" " + UNITS.get(token, "?"))) is not None and len(token) > 1:
            shares[unit_code] = weights.plural
        if not shares:
            return self._guess(token)
        variants, slips = self._commoner(token, shares)
        groups = (*self._kin(token), (slips, weights.slip), (variants, weights.variant), (shares, 1))
        return (Term(token, self._weight(shares | variants), _best(*groups)),)

    def _weight(self, codes: Iterable[int]) -> float:
        n = len(self.index.length)
        having = min(sum(self.counts[code] for code in codes), n) or n / 200
        return (0.2 + log(1 + (n - having + 0.5) / (having + 0.5))) ** self.weights.rarity

    def _beginning(self, text: str, most: int) -> list[int]:
        """The words that begin so: those with the most products and sales."""
        low, high = bisect_left(self.words, text), bisect_left(self.words, text + "\U0010ffff")
        codes = (
            range(low, high) if high - low <= most else low + np.argsort(-self._appeal[low:high], kind="stable")[:most]
        )
        return [int(code) for code in codes if self.counts[code]]

    def _kin(self, word: str) -> list[tuple[dict[int, float], float]]:
        """ "Bath" is some evidence of "bathroom", and the other way round."""
        longer = self._beginning(word, KIN) if len(word) > 3 else ()
        parts = [part for cut in range(4, len(word) - 2) for part in (word[:cut], word[-cut:])]
        shorter = [self.codes[part] for part in parts if part in self.codes]
        return [(dict.fromkeys(longer, 1), self.weights.longer), (dict.fromkeys(shorter, 1), self.weights.shorter)]

    def _commoner(self, word: str, forms: dict[int, float]) -> tuple[dict[int, float], dict[int, float]]:
        """Far commoner words that are a slip away: those at home on the same shelf, and the others.

        The first are spellings of the same thing, as "yogurt" is for "yoghurt". "Butter" is none for "batter".
        """
        having = sum(self.counts[code] for code in forms) if word in self.codes else 1
        variants: dict[int, float] = {}
        slips: dict[int, float] = {}
        if having <= 1 + RARE * len(self.index.length):
            homes = {self._home[code] for code in forms}
            for code, _ in self._speller.near(word, 1 + (len(word) > 4))[:TYPOS]:
                if code not in forms and self.counts[code] >= COMMONER * having:
                    (variants if self._home[code] in homes else slips).update(self.forms(self.words[code]))
        return variants, slips

    def _guess(self, word: str) -> tuple[Term, ...]:
        """For a word that the catalogue lacks: two words, a slip of the finger, or the start of a longer one."""
        slips = self._speller.near(word)[:TYPOS] or self._speller.near(word.removesuffix("s"), 1)[:TYPOS]
        likeliest = slips[0][1] if slips else -np.inf
        halves, together = self._split(word)
        if together and log(together) - 3 > likeliest:
            return tuple(self.terms(half)[0] for half in halves)
        longer = self._beginning(word, KIN) if len(word) > 2 else []
        slips += [(code, log(self.counts[code]) - SLIP) for code in longer]
        if slips:
            slips.sort(key=lambda slip: -slip[1])
            meant, *others = (self.words[code] for code, odds in slips if odds > slips[0][1] - 4)
            term = self.terms(meant)[0]
            shares = _best(*((self.forms(other), self.weights.other_typo) for other in others), (term.shares, 1))
            return (Term(meant, term.weight, shares, word),)
        if halves and min(map(len, halves)) > 2 and len(word) > 6:
            return tuple(self.terms(half)[0] for half in halves)
        return (Term(word, self._weight(()), _best(*self._kin(word)) if len(word) > 7 else {}),)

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
            product, which = np.unique(found, return_inverse=True)
            places = np.zeros(len(product), dtype=np.uint32)
            np.bitwise_or.at(places, which, marks)
        return np.zeros(0, dtype=np.int32) if product is None else product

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
    """Each word's highest share, where each group is scaled by its factor."""
    best: dict[int, float] = {}
    for shares, factor in groups:
        for code, share in shares.items():
            best[code] = max(best.get(code, 0), share * factor)
    return best
