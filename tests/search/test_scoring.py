"""The kernel against a plain twin, on a catalogue of several tiles."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

from basketry.search import scoring
from basketry.search.index import HEAD, PLACES, SHELVED, UNSEEN, build_index
from basketry.search.language import Language
from basketry.search.lexicon import Lexicon
from basketry.search.query import parse
from basketry.search.weights import Weights

WORDS = [
    "oak",
    "oaks",
    "door",
    "doors",
    "chain",
    "saw",
    "chainsaw",
    "red",
    "with",
    "12",
    "in",
    "paint",
    "painted",
    "tub",
]
N, W = 700, Weights()


def twin(index, query, eligible, own):
    marks = [
        dict(zip(index.product[a:b].tolist(), index.mark[a:b].tolist(), strict=True))
        for a, b in zip(index.start, index.start[1:], strict=False)
    ]
    weights = np.array([term.weight for term in query.terms]) / sum(term.weight for term in query.terms)
    scores, has = {}, np.zeros((N, len(marks)))
    for code, products in enumerate(marks):
        has[list(products), code] = 1
    for product in np.flatnonzero(eligible).tolist():
        text, before, covered = 0, 0, 0
        for at, term in enumerate(query.terms):
            gains, now, pair = [0], 0, (weights[at] + (at and weights[at - 1])) / 2
            for code, share in term.shares.items():
                if product in marks[code]:
                    kind, places = divmod(marks[code][product], 1 << PLACES)
                    shelved, role = divmod(kind, SHELVED)
                    gain = [W.department, W.category, W.brand, W.aside, 1, 1 + W.head][role] + shelved * W.shelved
                    order = W.adjacent if before << 1 & places else W.near * bool((before << 2 | before >> 1) & places)
                    gains.append(
                        share * (weights[at] * gain + pair * order + W.same_head * (role == HEAD and at == query.head))
                    )
                    if len(gains) == 2 and places:
                        zeros, ones = re.match("(0*)(1+)", f"{places:b}"[::-1]).groups()
                        covered |= int(ones + zeros, 2)
                    now |= places
            text, before = text + max(gains), now
        if text >= W.least:
            liking = W.sales * np.log1p(index.sales[product]) / np.log1p(index.sales.max()) + own.get(product, 0)
            scores[product] = (
                text + liking * min(text, 1) ** 2 + W.coverage * covered.bit_count() / max(index.length[product], 1)
            )
    voters, votes = sorted(scores, key=scores.get, reverse=True)[: scoring.VOTERS], Counter()
    for one in voters:
        vote = (1 + index.sales[one]) * max(1 - (scores[voters[0]] - scores[one]) / W.vote_reach, 0) ** 2
        votes.update({"all": vote, ("category", index.category[one]): vote, ("head", index.head[one]): vote})
    votes["category", 0] = votes["head", 0] = 0
    for one in voters:
        rise = W.category_vote * votes["category", index.category[one]] + W.head_vote * votes["head", index.head[one]]
        scores[one] += rise / votes["all"]
    for weight, term in zip(weights, query.terms, strict=True):
        if term.shares:
            has_stem = has[:, index.stem == index.stem[next(iter(term.shares))]].any(axis=1)
            company = np.round(255 * np.sqrt(has_stem @ has / (has.sum(axis=0) + UNSEEN))) / 255
            for one in voters:
                lack = 1 - int(255 * max(share * has[one, code] for code, share in term.shares.items()) + 0.5) / 255
                scores[one] += W.implied * weight * lack * company[has[one] > 0].mean()
    return scores


@pytest.mark.parametrize("text", ["oak door", "chain saw", "12 in red paint", "door door", "tub with doors xqzv"])
def test_the_kernel_scores_as_its_twin(text, monkeypatch):
    monkeypatch.setattr(scoring, "TILE", 64)
    random, language = np.random.default_rng(0), Language("english")
    products = pl.DataFrame(
        {"product": [str(at) for at in range(N)], "merchandise": True}
        | {"name": [" ".join(random.choice(WORDS, size)) for size in random.choice([1, 2, 3, 5, 8, 40], N)]}
        | {label: random.choice(WORDS, N) for label in ("brand", "category", "department")}
    )
    index = build_index(products, 100 * random.random(N), language)
    query, eligible, own = (
        parse(text, Lexicon(index, language, W), False),
        random.random(N) < 0.8,
        {3: 0.1, 64: 0.2, N - 1: 0.3},
    )
    expected, scorer = twin(index, query, eligible, own), scoring.Scorer(index, W)
    for k in (1, 10, 100, 10 * N):
        hits = scorer.best(query, eligible, np.r_[np.ravel(list(own.items())), scoring.NOBODY], k)
        assert hits.score == pytest.approx(sorted(expected.values(), reverse=True)[:k], abs=1e-4)
        assert hits.score == pytest.approx([expected[one] for one in hits.product], abs=1e-4)


def test_prepared_terms_are_those_worked_out_on_demand():
    products = pl.DataFrame({"product": WORDS, "name": WORDS, "merchandise": True})
    products = products.with_columns(pl.lit(None, pl.String).alias(one) for one in ("brand", "category", "department"))
    language = Language("english")
    plain = Lexicon(index := build_index(products, np.zeros(len(WORDS)), language), language, W)
    assert list(map(Lexicon(index, language, W, plain.prepare()).terms, WORDS)) == list(map(plain.terms, WORDS))
