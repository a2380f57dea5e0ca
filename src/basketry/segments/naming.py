"""Short, distinct names for segments: from their categories, or else their motivations, or else their products."""

from __future__ import annotations

import re
from itertools import combinations

import polars as pl

TRIED, LONGEST, FURTHER = 5, 48, 0.2
"""A second term joins the name if it fits, and tells at least `FURTHER` as much as the first."""
STANDS_OUT = 1.1
OUTDONE = 0.3
"""How much a term tells of a segment when another segment has a higher lift on it."""


def name_segments(tables: dict[str, pl.DataFrame], k: int) -> list[str]:
    """The tables are those of `basketry.segments.describe.tables`."""
    if k == 1:
        return ["All customers"]
    sources = [("categories", "category"), ("motivations", "name"), ("products", "name")]
    terms = [_terms(tables[source], column) for source, column in sources]
    # A segment that stands out more has the first pick of the terms.
    strength = dict(next((one for one in terms if len(one)), terms[0]).group_by("segment").agg(pl.max("tells")).rows())
    names, taken = {}, set()
    for number in sorted(range(1, k + 1), key=lambda number: -strength.get(number, 0)):
        choices = (name for table in terms for name in _choices(table.filter(segment=number).head(TRIED)))
        free = (parts for parts in choices if frozenset(map(str.casefold, parts)) not in taken)
        parts = next(free, (f"Segment {number}",))
        taken.add(frozenset(map(str.casefold, parts)))
        names[number] = _joined(parts)
    plain = [names[number] for number in range(1, k + 1)]
    folded = [name.casefold() for name in plain]
    return [name + f" ({place + 1})" * (folded.count(folded[place]) > 1) for place, name in enumerate(plain)]


def _terms(table: pl.DataFrame, column: str) -> pl.DataFrame:
    lift = pl.col("lift")
    tells = pl.col("share") * lift.log() * pl.when(lift == lift.max().over(column)).then(1).otherwise(OUTDONE)
    terms = table.filter(lift >= STANDS_OUT).select("segment", text=column, tells=tells)
    return terms.sort("tells", descending=True, maintain_order=True)


def _choices(terms: pl.DataFrame) -> list[tuple[str, ...]]:
    texts = list(dict.fromkeys(filter(None, map(_tidy, terms["text"]))))
    pairs = [pair for pair in combinations(texts, 2) if len(_joined(pair)) <= LONGEST]
    alone = [(text,) for text in texts]
    is_enough = len(texts) < 2 or terms["tells"][1] < FURTHER * terms["tells"][0]
    first = [] if is_enough else [pair for pair in pairs if pair[0] == texts[0] and pair[1] in texts[1:3]]
    return [*first[:1], *alone[:1], *pairs, *alone]


def _tidy(text: str) -> str:
    """Without its parents ("Food > Tea") or an empty qualifier ("Tea - all others"), and out of capitals."""
    text = " ".join(text.rpartition(" > ")[2].split())
    text = re.sub(r"(?i) - (all )?(others?|misc\w*)$", "", text)
    text = re.sub(r" - ([^()]+)$", r" (\1)", text)
    text = re.sub(r"\b[^\W\d]+\b", lambda word: word[0].lower(), text) if text.isupper() else text
    return text if len(text) <= LONGEST else text[: LONGEST - 1].rstrip() + "…"


def _joined(parts: tuple[str, ...]) -> str:
    name = (" + " if any(re.search("[&,]", part) for part in parts) else " & ").join(parts)
    if not any(map(str.isalpha, name)):  # A bare code says little, and could be taken for a segment's number.
        return f"Buyers of {name}"
    return name[:1].upper() + name[1:] if name.split()[0].islower() else name
