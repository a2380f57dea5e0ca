"""The inverted index: for each word, the products that have it, where in the name, and in which role."""

from __future__ import annotations

from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.words import BREAK, UNITS, is_number, tokens
from basketry.search.language import Language

PLACES = 28
"""A mark has a bit for each of the name's first words. Above them stands the role, and above that `SHELVED`."""
DEPARTMENT, CATEGORY, BRAND, ASIDE, NAME, HEAD = range(6)
SHELVED = 8
"""The word's stem is in the category as well as the name or brand."""
LONGEST_TEXT, LONGEST_WORD = 500, 40
SAMPLE, UNSEEN = 1_500_000, 5
"""Which words go together is counted in about this many, as if each word had a few more products that show nothing."""


@dataclass(frozen=True)
class Index:
    words: pl.DataFrame
    """`word`, rising, with its `stem`, the `sales` of its products, and the `home` where most of them belong.

    `backward` lists the words in the order of their endings, and `by_stem` in that of their stems."""
    start: np.ndarray
    """Where each word's run of `product` and `mark` starts. Products rise within a run."""
    product: np.ndarray
    mark: np.ndarray
    length: np.ndarray
    """For each product, the words in its name."""
    sales: np.ndarray
    head: np.ndarray
    """For each product, a number from 1 for the stem that heads its name, or 0."""
    category: np.ndarray
    """The same for its category, or else its department."""
    stem: np.ndarray
    """For each word, its stem's number."""
    words_start: np.ndarray
    """Where each product's run of `own_words` starts."""
    own_words: np.ndarray
    company_start: np.ndarray
    """Where each stem's run of `company` starts."""
    company: np.ndarray
    """A word, above a byte that holds the root of the share of that word's products that have the stem too."""


class Found(NamedTuple):
    """Occurrences of words in texts."""

    row: np.ndarray
    word: np.ndarray
    places: np.ndarray
    role: np.ndarray


def build_index(products: pl.DataFrame, sales: np.ndarray, language: Language) -> Index:
    """Index the merchandise. A name that only repeats a coded id has no words, nor has a numbered category."""
    name, n = pl.col("name"), len(products)
    is_code = (name == pl.col("product")) & name.str.contains(r"^\S*\d\S*$")
    texts = products.select(
        pl.when("merchandise").then(text).str.head(LONGEST_TEXT)
        for text in (pl.when(~is_code).then(name), *map(pl.col, ("brand", "category", "department")))
    )
    numbers: dict[str, int] = defaultdict(count().__next__)
    named, length = _read(texts["name"], numbers, language)
    roles = {"brand": BRAND, "category": CATEGORY, "department": DEPARTMENT}
    worded = texts.select(pl.when(~pl.col(column).str.contains(r"^\d+$")).then(column) for column in roles)
    given = {column: role for column, role in roles.items() if worded[column].count()}
    parts = [named, *(_labels(worded[column], role, numbers, language) for column, role in given.items())]
    parts.append(_compounds(named, numbers))
    parts += _parts_of_measures(Found(*map(np.concatenate, zip(*parts, strict=True))), numbers)

    spellings = sorted(numbers)
    rank = np.empty(len(spellings), dtype=np.int64)
    rank[[numbers[word] for word in spellings]] = np.arange(len(spellings))
    words = pl.DataFrame({"word": spellings, "stem": language.stems(spellings)}, {"word": pl.String, "stem": pl.String})
    stem = _numbered(words["stem"])
    word, product, mark = _merge(Found(*map(np.concatenate, zip(*parts, strict=True))), rank, stem, n)

    head, heads = np.zeros(n, dtype=np.int32), named.role == HEAD
    head[named.row[heads]] = stem[rank[named.word[heads]]]
    category = _numbered(texts["category"].fill_null(texts["department"]))
    words = words.with_columns(
        sales=np.bincount(word, sales[product], len(words)),
        home=_commonest(word, (category if category.any() else head)[product], len(words)),
        backward=pl.col("word").str.reverse().arg_sort(),
        by_stem=np.argsort(stem, kind="stable"),
    )
    start = ragged.starts_of(np.bincount(word, minlength=len(words)))
    company = _company(start, product, stem, n)
    return Index(words, start, product, mark, length, sales.astype(np.float32), head, category, stem, *company)


def _company(start: np.ndarray, product: np.ndarray, stem: np.ndarray, n: int) -> tuple[np.ndarray, ...]:
    """The words of each product, and the words that each stem is found beside."""
    from scipy.sparse import csr_array

    own = csr_array((np.ones(len(product), np.float32), product, start), (len(stem), n)).T.tocsr()
    sample = own[np.random.default_rng(0).random(n) * len(product) <= SAMPLE]
    stems = csr_array(
        (sample.data.copy(), stem[sample.indices], sample.indptr.copy()), (sample.shape[0], len(stem) + 1)
    )
    stems.sum_duplicates()
    together = stems.sign().T.tocsr() @ sample
    share = together.data / (np.bincount(sample.indices, minlength=len(stem)) + UNSEEN)[together.indices]
    company = together.indices.astype(np.uint32) << 8 | np.round(255 * np.sqrt(share)).astype(np.uint32)
    return own.indptr.astype(np.int64), own.indices.astype(np.int32), together.indptr.astype(np.int64), company


def _numbered(texts: pl.Series) -> np.ndarray:
    return texts.rank("dense").fill_null(0).to_numpy().astype(np.int32)


def _read(texts: pl.Series, numbers: dict[str, int], language: Language) -> tuple[Found, np.ndarray]:
    """The words of names, and how many each has. The head is the last word before an aside, or else the first word."""
    flat, sizes = array("i"), array("i")
    for text in texts:
        found = tokens(text) if text else ()
        flat.extend(map(numbers.__getitem__, found))
        sizes.append(len(found))
    word, row = np.array(flat, dtype=np.int32), np.repeat(np.arange(len(texts), dtype=np.int32), sizes)

    def marked(marks: list[bool]) -> np.ndarray:
        return np.array(marks, dtype=bool)[word]

    opens = marked([one == BREAK or one in language.opening for one in numbers])
    kept = marked([one != BREAK and one not in language.little and len(one) <= LONGEST_WORD for one in numbers])
    may_head = kept & marked([not is_number(one) and (len(one) > 1 or not one.isascii()) for one in numbers])
    first = ragged.starts_of(np.array(sizes))[row]

    def so_far(marks: np.ndarray) -> np.ndarray:
        sums = ragged.starts_of(marks)
        return sums[1:] - sums[first]

    is_aside = so_far(opens & (so_far(may_head) > 0)) > 0
    role = np.where(is_aside, ASIDE, NAME).astype(np.uint32)
    able = np.flatnonzero(may_head & ~is_aside)
    ends = np.diff(row[able], prepend=-1) if language.head_first else np.diff(row[able], append=-1)
    role[able[ends != 0]] = HEAD
    place = so_far(kept)[kept] - 1
    places = np.where(place < PLACES, 1 << np.minimum(place, PLACES), 0).astype(np.uint32)
    length = np.bincount(row[kept], minlength=len(texts)).astype(np.int32)
    return Found(row[kept], word[kept], places, role[kept]), length


def _labels(texts: pl.Series, role: int, numbers: dict[str, int], language: Language) -> Found:
    """The words of a column whose values repeat, each read once."""
    found, length = _read(
        pl.concat([pl.Series([None], dtype=pl.String), texts.drop_nulls().unique().sort()]), numbers, language
    )
    start, at = ragged.take(ragged.starts_of(length), _numbered(texts))
    return Found(ragged.owners(start), found.word[at], np.zeros(len(at), np.uint32), np.full(len(at), role, np.uint32))


def _compounds(found: Found, numbers: dict[str, int]) -> Found:
    """ "Chain saw" also counts as "chainsaw", if the catalogue has that word, or its singular or plural."""
    spellings, size = list(numbers), len(numbers)
    is_word = np.array([word.isalpha() for word in spellings], dtype=bool)[found.word]
    at = np.flatnonzero((found.row[1:] == found.row[:-1]) & is_word[1:] & is_word[:-1])
    pairs, which = np.unique(found.word[at].astype(np.int64) * size + found.word[at + 1], return_inverse=True)
    joined = (spellings[pair // size] + spellings[pair % size] for pair in pairs.tolist())
    codes = [numbers.get(one, numbers.get(one.removesuffix("s") if len(one) > 6 else one, -1)) for one in joined]
    word = np.array(codes, dtype=np.int32)[which]
    is_new = (word >= 0) & (word != found.word[at])
    at, word = at[is_new], word[is_new]
    return Found(found.row[at], word, found.places[at] | found.places[at + 1], np.maximum(*found.role[[at, at + 1]]))


def _parts_of_measures(found: Found, numbers: dict[str, int]) -> list[Found]:
    """ "12 oz" also counts as "12" and as " oz"."""
    halves = np.full((2, len(numbers)), -1, dtype=np.int32)
    for code, token in enumerate(list(numbers)):
        number, _, unit = token.partition(" ")
        if unit in UNITS:
            halves[:, code] = numbers[number], numbers[" " + unit]
    at = np.flatnonzero(halves[0][found.word] >= 0)
    return [Found(found.row[at], half[found.word[at]], found.places[at], found.role[at]) for half in halves]


def _merge(found: Found, rank: np.ndarray, stem: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One entry for each word and product, with all of its places and the highest of its roles."""
    key = rank[found.word] * n + found.row
    order = np.argsort(key)
    key, role = key[order], found.role[order]
    first = np.flatnonzero(np.diff(key, prepend=-1))
    best = np.maximum.reduceat(role, first)
    word, product = np.divmod(key[first], n)
    shelf = found.role == CATEGORY
    shelved = stem[rank[found.word[shelf]]].astype(np.int64) * n + found.row[shelf]
    is_shelved = pl.Series(stem[word].astype(np.int64) * n + product).is_in(pl.Series(shelved).implode()).to_numpy()
    best[is_shelved & (best > CATEGORY)] |= SHELVED
    return word, product.astype(np.int32), np.bitwise_or.reduceat(found.places[order], first) | best << PLACES


def _commonest(word: np.ndarray, group: np.ndarray, n_words: int) -> np.ndarray:
    width = int(group.max(initial=0)) + 1
    pairs, counts = np.unique(word * width + group, return_counts=True)
    pairs, home = pairs[np.argsort(counts, kind="stable")], np.zeros(n_words, dtype=np.int32)
    home[pairs // width] = pairs % width
    return home
