"""Short, distinct names for motivations, from the categories and the words of their products' names.

A name is up to three terms. Each is the term that best tells the motivation from the whole shop, among the
purchases that the earlier terms leave undescribed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from basketry.motivations.describe import category_labels, largest, shares, typicality

MAX_LENGTH = 48
MAX_TERMS = 3
ITEMS_READ = 3_000
"""A motivation is named from this many of its items, those with the most purchases."""

LONGEST_PHRASE = 3
WORDS_READ = 12
WORD = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:['’&-][\p{L}\p{M}\p{N}]+)*|[,;:()/+&|]"

CLIPPED = re.compile(r"\b[b-df-hj-np-tv-xz]{4,}\b", re.IGNORECASE)

# How far a term of each kind is trusted to say why someone shops.
CATEGORY_WEIGHT = 5.0
PHRASE_WEIGHT = 1.3
"""For each word beyond the first."""
ONE_PRODUCT_WEIGHT = 0.5
ADJECTIVE_WEIGHT = 0.25
UNFINISHED_WEIGHT = 0.5
"""For a phrase whose last word, like "jumbo", hardly ever ends a name."""
MOSTLY = 0.55
"""A phrase gives way to a longer one that describes this fraction of its purchases."""
SHORT_NAME = r"^[^\d,&]{1,24}$"
"""Where one product with such a name is `MOSTLY` what a phrase describes, the name says it better."""
WORTH_ADDING = 0.15
"""A further term joins the name if it scores this fraction of the first."""

FILLERS = (
    "a all an and as at by de der des die du en et for from in la le mit no non not of on or the to und with "
    "assorted asstd design misc other others pack set "
    "cl cm count ct dozen ea each fl gal gallon inch kg lb lbs liter litre ltr ml mm oz pc pcs piece pk qt"
)
ADJECTIVES = (
    "black blue brown gold gray green grey ivory pink purple red silver white yellow "
    "big giant large medium mini small new classic original premium special specialty"
)


@dataclass(frozen=True)
class _Terms:
    """The categories and phrases that a name may be made of."""

    text: list[str]
    weight: np.ndarray
    of_item: csr_array
    """Items × terms: 1 where the term describes the item."""
    short_names: pl.Series


def name_motivations(items: pl.DataFrame, counts: np.ndarray) -> list[str]:
    """A name for each column of `counts` (expected purchases, items × motivations). No two are alike."""
    terms = _terms(items)
    overall = shares(counts.sum(axis=1, dtype=np.float64))
    names: list[str] = []
    taken: set[frozenset[str]] = set()
    for number, column in enumerate(counts.T, 1):
        probability = shares(column.astype(np.float64))
        rows = largest(probability, ITEMS_READ)
        rows = rows[probability[rows] > 0]
        chosen = _choose(_best_terms(terms, rows, probability[rows], overall), taken)
        if not chosen:
            best = rows[largest(typicality(probability[rows], overall[rows]) + 1e-6 * probability[rows], 2)]
            chosen = items["name"].gather(best).drop_nulls().unique(maintain_order=True).to_list()
            name = _join([_shorten(text, MAX_LENGTH // 2) for text in chosen])
        else:
            name = _sentence_case(_join(chosen))
        taken.add(frozenset(chosen))
        name = name or f"Motivation {number}"
        while name.casefold() in {other.casefold() for other in names}:
            name = f"{name} ({number})"
        names.append(name)
    return names


def _choose(candidates: Iterator[tuple[str, float]], taken: set[frozenset[str]]) -> list[str]:
    """Take terms while they add enough and fit, or while the name is still another motivation's."""
    chosen: list[str] = []
    first = 0.0
    for text, score in islice(candidates, 2 * MAX_TERMS):
        first = first or score
        needed = frozenset(chosen) in taken
        enough = score < WORTH_ADDING * first * len(chosen)
        if len(chosen) == MAX_TERMS or (enough and not needed):
            break
        repeats = any(_holds(text, other) or _holds(other, text) for other in chosen)
        if not chosen or (not repeats and len(_join([*chosen, text])) <= MAX_LENGTH + 16 * needed):
            chosen.append(_shorten(text, MAX_LENGTH))
    return chosen


def _best_terms(
    terms: _Terms, rows: np.ndarray, probability: np.ndarray, overall: np.ndarray
) -> Iterator[tuple[str, float]]:
    """Terms with their scores, best first. Each explains away the items that it describes."""
    own = terms.of_item[rows]
    present, local = np.unique(own.indices, return_inverse=True)
    own = csr_array((own.data, local, own.indptr), (len(rows), len(present))).T.tocsr()
    everywhere = (overall @ terms.of_item)[present]
    share = own @ probability
    merit = terms.weight[present] * typicality(share, everywhere) / np.maximum(share, 1e-300)
    left = probability.copy()
    while len(present):
        mass = own @ left
        score = merit * mass
        best = int(np.argmax(score))
        if score[best] <= 1e-9:
            return
        items, texts = own[[best]].indices, _in_full(terms, present[best], present, mass / mass[best])
        lead = items[np.argmax(left[items])]
        is_its = terms.weight[present[best]] != CATEGORY_WEIGHT and left[lead] >= MOSTLY * mass[best]
        for text in [name] if is_its and (name := terms.short_names[int(rows[lead])]) else texts:
            yield text, float(score[best])
        left[items] = 0


def _in_full(terms: _Terms, term: int, rivals: np.ndarray, parts: np.ndarray) -> list[str]:
    """A phrase as its products mostly have it: "bag" may be "lunch bag", or "lunch bag" and "jumbo bag".

    `parts` holds each rival term's purchases as a fraction of this term's.
    """
    text = terms.text[term]
    if terms.weight[term] == CATEGORY_WEIGHT:
        return [text]
    ranked = [place for place in largest(parts, 50) if _holds(terms.text[rivals[place]], text)]
    fullest = max([term, *(rivals[place] for place in ranked if parts[place] >= MOSTLY)], key=terms.weight.__getitem__)
    one_word_more = re.compile(rf"\S+ {re.escape(text)}", re.IGNORECASE)
    kinds = [
        place
        for place in ranked
        if one_word_more.fullmatch(terms.text[rivals[place]]) and terms.weight[rivals[place]] > terms.weight[term]
    ][:2]
    if fullest == term and parts[kinds].sum() >= MOSTLY:
        return [terms.text[rivals[place]] for place in kinds]
    return [terms.text[fullest]]


def _holds(phrase: str, words: str) -> bool:
    """Whether the words stand in the phrase, whatever their case, and with or without a plural s."""
    return f" {words.lower()} ".replace("s ", " ") in f" {phrase.lower()} ".replace("s ", " ")


def _terms(items: pl.DataFrame) -> _Terms:
    rows = items.with_columns(pl.col("product", "name").cast(pl.String), category_labels(items)).with_row_index("row")
    categories = rows.select("row", text=_spell_out(_heads(rows["category"]), rows["name"]), weight=CATEGORY_WEIGHT)
    named = rows.filter(~pl.col("pooled"), pl.col("name").is_not_null())
    pairs = pl.concat([categories.filter(pl.col("text") != ""), _phrases(named)])
    pairs = pairs.with_columns(term=pl.struct(pl.col("text").str.to_lowercase(), "weight").rank("dense") - 1)
    pairs = pairs.unique(["row", "term"], keep="first", maintain_order=True)
    terms = pairs.group_by("term").agg(pl.col("text", "weight").first(), pl.len()).sort("term")
    lone = (pl.col("len") == 1) & (pl.col("weight") != CATEGORY_WEIGHT)
    weight = terms.select(pl.col("weight") * pl.when(lone).then(ONE_PRODUCT_WEIGHT).otherwise(1.0)).to_series()
    cells = (np.ones(len(pairs)), (pairs["row"].to_numpy(), pairs["term"].to_numpy()))
    short = rows["name"].str.extract(SHORT_NAME, 0)
    return _Terms(terms["text"].to_list(), weight.to_numpy(), csr_array(cells, (len(items), len(terms))), short)


def _heads(categories: pl.Series) -> pl.Series:
    """A category without its parents ("Food > Tea") or, where few others start alike, its qualifier ("Tea - other")."""
    full = pl.col("full")
    head = full.str.replace(r"(?i)(\s-\s|:|-all\b).*", "").str.replace(r"(?i)([aeiou]\p{L}{2,})/.*", "$1")
    clear = full.n_unique().over(head) <= pl.max_horizontal(1, full.n_unique() // 20)
    leaves = categories.str.replace(r".* > ", "").str.strip_chars().to_frame("full")
    return leaves.select(pl.when(clear & (head != "")).then(head.str.strip_chars()).otherwise(full)).to_series()


def _spell_out(categories: pl.Series, names: pl.Series) -> pl.Series:
    """Give FRZN its vowels back, where the shop itself writes FROZEN somewhere."""
    labels = categories.drop_nulls().unique().to_list()
    if not any(CLIPPED.search(label) for label in labels):
        return categories
    words = pl.concat([categories, names]).str.to_lowercase().str.extract_all(r"\p{L}+").explode().drop_nulls()
    rarest_first = words.rename("word").value_counts().sort("count", "word")["word"]
    whole = {re.sub("[aeiou]", "", word): word for word in rarest_first if re.match(".[^aeiou]*[aeiou]", word)}
    return categories.replace(
        {label: CLIPPED.sub(lambda word: whole.get(word[0].lower(), word[0]), label) for label in labels}
    )


def _phrases(named: pl.DataFrame) -> pl.DataFrame:
    """Runs of up to three words, with no number, unit, filler or punctuation among them."""
    word = pl.col("word")
    lower = word.str.to_lowercase()
    usable = word.str.contains(r"^\p{L}\D+$") & ~lower.is_in(FILLERS.split())
    words = (
        named.select("row", word=pl.col("name").str.extract_all(WORD).list.head(WORDS_READ))
        .explode("word")
        .select("row", word=pl.when(usable).then(word), adjective=lower.is_in(ADJECTIVES.split()))
    )
    ends = word.shift(-1).is_null() | pl.col("adjective").shift(-1) | (pl.col("row") != pl.col("row").shift(-1))
    finish = (UNFINISHED_WEIGHT + 2 * pl.col("ends").mean().over(lower)).clip(upper_bound=1)
    words = words.with_columns(ends=ends).with_columns(finish=finish)
    phrases = []
    for extra in range(LONGEST_PHRASE):
        text = pl.concat_str([word.shift(-offset) for offset in range(extra + 1)], separator=" ")
        vague = pl.col("adjective") | pl.col("adjective").shift(-extra)
        weight = pl.when(vague).then(ADJECTIVE_WEIGHT).otherwise(PHRASE_WEIGHT**extra * pl.col("finish").shift(-extra))
        within_name = pl.col("row") == pl.col("row").shift(-extra)
        phrases.append(words.select("row", text=pl.when(within_name).then(text), weight=weight).drop_nulls())
    return pl.concat(phrases)


def _join(terms: list[str]) -> str:
    if len(terms) < 2 or any("&" in term for term in terms):
        return ", ".join(terms)
    return f"{', '.join(terms[:-1])} & {terms[-1]}"


def _shorten(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def _sentence_case(text: str) -> str:
    """Lower what is written in capitals or with a capital, and keep spellings such as iPhone."""
    text = re.sub(r"\w+", lambda word: word[0].lower() if word[0].isupper() or word[0].istitle() else word[0], text)
    return text[:1].upper() + text[1:] if text.split(" ")[0].islower() else text
