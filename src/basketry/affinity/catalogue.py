"""What is known of products without any sale: the words of their names, and their categories."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.dataset import KIND
from basketry.data.words import BREAK, tokens

MOST_WORDS = 24


class Catalogue(NamedTuple):
    start: np.ndarray
    word: np.ndarray
    """A run of distinct words for each product."""
    weight: np.ndarray
    """Rare words weigh more, and a name's weights have unit length."""
    category: np.ndarray
    """Each product's, or else its department, as a number from 1; 0 for neither."""
    department: np.ndarray
    n_words: int

    @classmethod
    def of(cls, products: pl.DataFrame) -> Catalogue:
        """A name that only repeats an id with digits in it has no words."""
        name, n = pl.col("name"), len(products)
        text = pl.when((name != pl.col("product")) | ~name.str.contains(r"\d")).then(name)
        texts = products.select(text.fill_null("")).to_series()
        # A tab is in no token, and polars takes one text faster than a list of them.
        read = {one: "\t".join(word for word in tokens(one) if word != BREAK) or None for one in texts.unique()}
        words = pl.lit(pl.Series([read[one] for one in texts], dtype=pl.String)).str.split("\t").list.head(MOST_WORDS)
        stem = pl.col("word").str.replace(r"(\w\w)(?:ies|y)$", "${1}i").str.replace(r"(\w\w[^s])e?s$|(\w{3})e$", "$1$2")
        table = (
            products.select(word=words, row=pl.int_range(n))
            .explode("word")
            .drop_nulls()
            .with_columns(word=stem.rank("dense") - 1)
            .unique(maintain_order=True)
        )
        word, row = table["word"].to_numpy().astype(np.int32), table["row"].to_numpy()
        weight = np.log((n + 1) / np.bincount(word))[word]
        weight /= np.sqrt(np.bincount(row, weight**2))[row]
        levels = products.select(KIND, "department")
        codes = (level.rank("dense").fill_null(0).to_numpy().astype(np.int32) for level in levels)
        start = ragged.starts_of(np.bincount(row, minlength=n))
        return cls(start, word, weight.astype(np.float32), next(codes), next(codes), int(word.max(initial=-1)) + 1)
