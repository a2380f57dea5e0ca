"""A query as terms to look for, and the reason that each product gives for being listed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from basketry.data.words import BREAK, fold, is_number, tokens
from basketry.search.index import LONGEST_WORD
from basketry.search.lexicon import Lexicon, Term

LONGEST_QUERY, MOST_TERMS = 300, 24
"""Of a longer query only the start is read."""
SURE_SLIP = 6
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
            terms.append(replace(term, weight=term.weight * lexicon.weights.unfinished_little))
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
        new: Sequence[Term] = lexicon.completed(token) if place == unfinished else lexicon.terms(token)
        is_word = not is_number(token)
        if last and is_word and (joined := lexicon.joined(last, token)):
            new = _compound(terms.pop(), new, last, token, joined, lexicon)
        terms += new
        if is_word and not is_aside and (head < 0 or not language.head_first):
            head = len(terms) - 1
        head, last = min(head, len(terms) - 1), token if is_word and len(new) == 1 else ""
    phrases = _phrases(text, lexicon) if not text.isascii() or '"' in text else []
    return Query(_weighed(terms[:MOST_TERMS], lexicon), head, phrases)


def _weighed(terms: list[Term], lexicon: Lexicon) -> list[Term]:
    """The terms in each other's light: an amount says less than the words, and a doubtful guess needs support."""
    words = [term for term in terms if not term.is_amount]
    if 0 < len(words) < len(terms):
        most = lexicon.weights.most_for_amount * max([term.weight for term in words])
        terms = [replace(term, weight=most) if term.weight > most and term.is_amount else term for term in terms]
    if not [term for term in words if term.typed or term.is_wild]:
        return terms
    sure = [term for term in words if not term.is_wild]
    # Beside nothing but an unknown word, a short one is more likely a brand that is not sold than a slip.
    is_foreign = len(sure) < len(words) and all(0 < len(term.typed) < SURE_SLIP for term in sure)
    return [
        Term(term.typed or term.text, term.weight, {}, is_wild=True)
        if (is_foreign and term in words) or (term.is_wild and not any(lexicon.meet(term, one) for one in sure))
        else term
        for term in terms
    ]


def _compound(
    before: Term, new: Sequence[Term], first: str, second: str, joined: dict[int, float], lexicon: Lexicon
) -> list[Term]:
    """Two words that the catalogue also writes as one. If either is no word by itself, only the one is meant."""
    if not (lexicon.forms(first) and lexicon.forms(second)):
        return list(lexicon.terms(first + second))
    shares = {code: share * lexicon.weights.compound for code, share in joined.items()}
    return [replace(term, shares=term.shares | shares) for term in (before, *new)]


def _phrases(text: str, lexicon: Lexicon) -> list[list[dict[int, float]]]:
    skipped, text = lexicon.language.little, text if text.isascii() else fold(text)
    quoted = [[one for one in tokens(part) if one != BREAK and one not in skipped] for part in QUOTED.findall(text)]
    return [[lexicon.forms(word) for word in words] for words in quoted if words]


def explain(terms: list[Term], used: list[tuple[int, ...]], words: list[str]) -> list[str]:
    """Such as "matches chicken (corrected from chiken), breast; not organic", from each term's word or −1."""
    reasons: dict[tuple[int, ...], str] = {(): "close in meaning"}
    for codes in used:
        if codes not in reasons:
            having, lacking = {}, []
            for term, code in zip(terms, codes):  # noqa: B905 (a keyword doubles its cost)
                if code < 0:
                    lacking.append(term.typed or term.text)
                else:
                    word = words[code].strip()
                    having[f"{word} (corrected from {term.typed})" if term.typed else word] = True
            reasons[codes] = "matches " + ", ".join(having) + ("; not " + ", ".join(lacking) if lacking else "")
    return list(map(reasons.__getitem__, used))
