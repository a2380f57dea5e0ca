"""A query as terms to look for, and the reason that each product gives for being listed."""

from __future__ import annotations

import re
from typing import NamedTuple

from basketry.data.words import BREAK, fold, is_number, tokens
from basketry.search.index import LONGEST_WORD
from basketry.search.lexicon import Lexicon, Term

LONGEST_QUERY, MOST_TERMS = 300, 24
"""Of a longer query only the start is read."""
QUOTED = re.compile(r'(?<![\w.])"([^"]+)"')
"""The sign for inches follows a number, so it opens no phrase."""


class Query(NamedTuple):
    terms: list[Term]
    head: int
    """Which term says what kind of thing is wanted, or −1."""
    phrases: list[list[dict[int, float]]]
    """For each phrase in quotes, the forms of each of its words."""


def parse(text: str, lexicon: Lexicon, prefix: bool) -> Query:
    """With `prefix`, the last word may be unfinished, unless something follows it."""
    text, language = text[:LONGEST_QUERY], lexicon.language
    found = [token for token in tokens(text) if len(token) <= LONGEST_WORD]
    unfinished = len(found) - 1 if prefix and fold(text[-2:])[-1:].isalnum() else -1
    terms: list[Term] = []
    head, is_aside, last = -1, False, ""
    for place, token in enumerate(found):
        if token in language.little and place == unfinished:  # "Sweet on" may be on its way to onions, or may not.
            term = lexicon.completed(token)[0]
            terms.append(term._replace(weight=term.weight * lexicon.weights.unfinished_little))
            break
        if token == BREAK or token in language.little:
            is_aside, last = is_aside or (head >= 0 and token in language.opening), ""
            continue
        if (
            len(token) == 1
            and token.isalpha()
            and place
            and found[place - 1] in language.opening
            and place < len(found) - 1
        ):
            continue  # "For a headache" asks for no vitamin A.
        new = list(lexicon.completed(token) if place == unfinished else lexicon.terms(token))
        if last and not is_number(token) and (joined := lexicon.joined(last, token)):
            new = _compound(terms.pop(), new, last, token, joined, lexicon)
        for term in new:
            terms.append(term._replace(weight=term.weight * lexicon.weights.query_aside) if is_aside else term)
        if not is_number(token) and not is_aside and (head < 0 or not language.head_first):
            head = len(terms) - 1
        head, last = min(head, len(terms) - 1), "" if is_number(token) or len(new) > 1 else token
    if all(term.is_wild or not term.shares or is_number(term.text) for term in terms):
        terms = [term._replace(shares={}) if term.is_wild else term for term in terms]
    return Query(terms[:MOST_TERMS], head, _phrases(text, lexicon) if not text.isascii() or '"' in text else [])


def _compound(
    before: Term, new: list[Term], first: str, second: str, joined: dict[int, float], lexicon: Lexicon
) -> list[Term]:
    """Two words that the catalogue also writes as one. If either is no word by itself, only the one is meant."""
    if not (lexicon.forms(first) and lexicon.forms(second)):
        return list(lexicon.terms(first + second))
    shares = {code: share * lexicon.weights.compound for code, share in joined.items()}
    return [term._replace(shares=term.shares | shares) for term in (before, *new)]


def _phrases(text: str, lexicon: Lexicon) -> list[list[dict[int, float]]]:
    skipped, text = lexicon.language.little, text if text.isascii() else fold(text)
    quoted = [[one for one in tokens(part) if one != BREAK and one not in skipped] for part in QUOTED.findall(text)]
    return [[lexicon.forms(word) for word in words] for words in quoted if words]


def reason(terms: list[Term], used: tuple[int, ...], words: list[str]) -> str:
    """Such as "matches chicken (corrected from chiken), breast; not organic". `used` is a word for each term, or −1."""
    having, lacking = {}, []
    for term, code in zip(terms, used, strict=True):
        if code < 0:
            lacking.append(term.text)
        else:
            having[words[code].strip() + (f" (corrected from {term.typed})" if term.typed else "")] = True
    return f"matches {', '.join(having)}" + (f"; not {', '.join(lacking)}" if lacking else "")
