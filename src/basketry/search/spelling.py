"""The catalogue's words that a typed one is a slip away from."""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import lru_cache
from math import log

import numpy as np
import polars as pl

SLIP = 5.0
"""The log odds against one wrong, missing, spare or swapped letter."""
LAST_LETTER = "\U0010ffff"
_ALIKE = str.maketrans("kqzy", "ccsi")
_DOUBLED, _VOWELS = re.compile(r"(.)\1+"), re.compile("(?<=.)[aeiou]+")


class Speller:
    def __init__(self, column: pl.Series, words: list[str], counts: list[int]) -> None:
        """The words, rising, both as a column and as a list."""
        from rapidfuzz import distance, process  # Most queries need no correction.

        self._words, self._counts, self._distance, self._extract = words, counts, distance.OSA.distance, process.extract
        lengths, first = column.str.len_chars().to_numpy().astype(np.int64), bisect_left(words, ":")
        codes = first + np.flatnonzero(((lengths > 2) & (np.array(counts) > 0))[first:])
        codes = codes[np.argsort(lengths[codes], kind="stable")]
        self._codes, self._lengths = codes.tolist(), lengths[codes].tolist()
        self._spellings = np.array(words, dtype=object)[codes]
        points = np.frombuffer("".join(self._spellings).encode("utf-32-le"), dtype=np.uint32)
        starts = np.cumsum(lengths[codes]) - lengths[codes]
        self._letters = np.bitwise_or.reduceat(np.uint32(1) << (points & 31), starts)

    def near(self, word: str, most: int = 3, wild: bool = False) -> list[tuple[int, float]]:
        """Each with its log odds, best first. A longer word may have more slips, and more still if it sounds alike."""
        size = len(word)
        reach = min((size > 2) + (size > 4) + (size > 7), most)
        free = reach if wild else (size > 3) + (size > 6)
        if not reach:
            return []
        low, high = bisect_left(self._lengths, size - reach), bisect_left(self._lengths, size + reach + 1)
        letters, others = np.uint32(sum({1 << (ord(letter) & 31) for letter in word})), self._letters[low:high]
        # A slip brings at most one new letter and loses at most one, which rules out nearly every word at once.
        close = low + (np.bitwise_count(others ^ letters) <= min(2 * reach, 3 + (size > 7))).nonzero()[0]
        found = []
        for other, slips, at in self._extract(
            word, self._spellings[close].tolist(), scorer=self._distance, score_cutoff=reach, limit=None
        ):
            if slips:
                is_alike, is_first, code = sound(other) == sound(word), other[0] == word[0], self._codes[close[at]]
                if slips <= free + is_alike and (is_first or is_alike or slips == 1):
                    cost = SLIP * slips - 2.5 * is_alike + 2 * (not is_first) - (len(other) > size)
                    found.append((code, log(self._counts[code]) - cost))
        return sorted(found, key=lambda one: -one[1])

    def beginning(self, start: str) -> str:
        """The beginning of the most products' words that is one slip from this one, in any but the first letter."""
        having: dict[str, int] = {}
        if len(start) > 3:
            words = self._words
            for code in range(bisect_left(words, start[0]), bisect_left(words, start[0] + LAST_LETTER)):
                if self._distance(start, head := words[code][: len(start) + 1], score_cutoff=2) <= 2:
                    for one in {head, head[: len(start)]}:
                        if self._distance(start, one) == 1:
                            having[one] = having.get(one, 0) + self._counts[code]
        return max(having, key=lambda one: (having[one], one), default="")


@lru_cache(1 << 14)
def sound(word: str) -> str:
    """The consonants, roughly as they are heard."""
    return _VOWELS.sub(
        "", _DOUBLED.sub(r"\1", word.replace("ph", "f").replace("dg", "g").replace("gh", "g").translate(_ALIKE))
    )
