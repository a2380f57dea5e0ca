"""Product search: the search part of a shop, which also works alone."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.settings import RunSettings
from basketry.data.build import CATALOGUE
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.ids import spell
from basketry.data.lists import MAX_K, Filters, Some
from basketry.errors import BasketryError, require_fitted, require_whole
from basketry.search.answers import Answers
from basketry.search.codes import code_table
from basketry.search.index import build_index
from basketry.search.language import Language
from basketry.search.lexicon import Lexicon
from basketry.search.semantic import Meanings
from basketry.search.settings import SearchSettings
from basketry.search.weights import Weights
from basketry.storage.bundle import Bundle

HALF_LIFE = 120 * DAY


@dataclass(kw_only=True)
class Search(SearchSettings, RunSettings):
    """Finds the products that a shopper means, by name, brand, category, id or barcode.

    The settings are those of `SearchSettings` and `RunSettings`.
    """

    def __post_init__(self) -> None:
        SearchSettings.__post_init__(self)
        RunSettings.__post_init__(self)
        self._bundle: Bundle | None = None
        self._answers: Answers | None = None
        self._lock = threading.Lock()

    def fit(self, data: Any) -> Self:
        """Index a dataset afresh, or a sales export, or a catalogue without sales."""
        return self._index(data, None)

    def update(self, data: Any) -> Self:
        """A new index with the same settings, for a dataset that has grown. This one goes on answering as before.

        The sentence model is kept, and reads only the products whose name or category is new.
        """
        return replace(self)._index(data, self.to_bundle())

    def _index(self, data: Any, earlier: Bundle | None) -> Self:
        if not isinstance(data, Dataset):
            from basketry.readers.catalogue import read_catalogue_or_sales

            data = read_catalogue_or_sales(data)
        language = Language(self.language)
        index = build_index(data.products, _sales(data), language)
        bundle: Bundle = {
            "language": self.language,
            # A copy of its own lets search answer without reading the purchases.
            "catalogue": data.products.select("product", *CATALOGUE),
            "index": vars(index),
            "terms": Lexicon(index, language, Weights()).prepare(),
            "codes": code_table(data.products),
        }
        if self.semantic or self.semantic_model is not None:
            with Pool(self.threads) as pool:
                if earlier and "meanings" in earlier:
                    meanings = Meanings(earlier["meanings"]).update(earlier["catalogue"], data.products, pool)
                else:
                    meanings = Meanings.fit(data.products, self.semantic_model, pool)
            bundle["meanings"] = meanings.bundle
        self._bundle, self._answers, self._data = bundle, None, lambda: data
        return self

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        customer: object = None,
        category: Some = None,
        exclude: Some = None,
        in_stock: bool = True,
        prefix: bool = False,
    ) -> pl.DataFrame:
        """At most k products that match the query, best first: see `Shop.search`."""
        require_whole("k", k, 1, MAX_K)
        if not isinstance(query, str):
            if not isinstance(query, Real):
                raise BasketryError(f"The query is a {type(query).__name__}: give one text.")
            query = spell(query)
        answers = self._answers or self._open()
        return answers.answer(query, int(k), customer, Filters.of(category, exclude, in_stock), bool(prefix))

    def _open(self) -> Answers:
        bundle = self.to_bundle()
        with self._lock:
            if self._answers is None:
                self._answers = Answers(bundle, self._data)
            return self._answers

    def to_bundle(self) -> Bundle:
        return require_fitted(self._bundle)

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Self:
        model = cls(language=bundle["language"], semantic="meanings" in bundle)
        model._bundle, model._data = bundle, lambda: part("data")
        return model


def _sales(data: Dataset) -> np.ndarray:
    """Each product's baskets. With dates the older ones fade, so that what has stopped selling sinks."""
    if not data.clock.has_dates:
        return data.baskets_per_product.astype(np.float64)
    sales = np.zeros(len(data.products))
    for shard in data.shards:
        weight = 0.5 ** np.minimum((data.span[1] - shard.time) / HALF_LIFE, 60)
        sales += np.bincount(shard.product, np.repeat(weight, np.diff(shard.basket_start)), len(sales))
    return sales
