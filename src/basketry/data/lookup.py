"""The products that a caller means, by id or by name."""

from __future__ import annotations

from difflib import get_close_matches
from functools import cached_property

import numpy as np
import polars as pl

from basketry.compute.progress import log
from basketry.data.dataset import Dataset
from basketry.data.ids import as_ids
from basketry.errors import BasketryError, UnknownProduct

LARGEST_CART, LONGEST_NAME = 2_000, 100
SUGGESTED, CONSIDERED = 3, 300


class Names:
    def __init__(self, data: Dataset, sales: np.ndarray) -> None:
        self.data, self._sales = data, sales

    def codes(self, products: object) -> np.ndarray:
        """Distinct and rising. An id comes before a name; in a name, letter case and spacing do not count."""
        texts = [] if products is None else as_ids(products)
        if not 0 < len(texts) <= LARGEST_CART:
            raise BasketryError(f"{len(texts):,} products are named: give from 1 to {LARGEST_CART:,}, by id or name.")
        codes = self.data.product_ids.codes(texts).tolist()
        found = {code if code >= 0 else self._by_name(text) for code, text in zip(codes, texts, strict=True)}
        return np.array(sorted(found), dtype=np.int32)

    @cached_property
    def _table(self) -> pl.DataFrame:
        """Best sellers first."""
        plain = pl.col("product", "name").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
        table = self.data.products.select(plain, code=pl.int_range(pl.len()))
        return table[np.argsort(-self._sales, kind="stable")]

    def _by_name(self, text: str) -> int:
        plain, table = " ".join(text.lower().split()), self._table
        codes = table["code"].filter(table["product"] == plain)
        codes = codes if len(codes) else table["code"].filter(table["name"] == plain)
        if codes.is_empty():
            raise UnknownProduct(f"There is no product {text[:LONGEST_NAME]!r}: {self._cure(plain[:LONGEST_NAME])}.")
        if len(codes) > 1:
            chosen = self.data.products["product"][codes[0]]
            log.info(f"{len(codes):,} products are called {text!r}: taking their best seller, id {chosen}.")
        return codes[0]

    def _cure(self, text: str) -> str:
        """The best sellers with all of the words; failing that, the closest of those that share most triples."""
        name, table = pl.col("name"), self._table
        close = table.filter(name.str.contains(word, literal=True) for word in text.split() or [""])["code"]
        if close.is_empty():
            triples = list({text[at : at + 3] for at in range(max(len(text) - 2, 1))})
            shared = name.str.find_many(triples, overlapping=True).list.len() / (name.str.len_chars() + len(text))
            some = table.sort(shared, descending=True, maintain_order=True).head(CONSIDERED)
            codes = dict(some.select("name", "code").reverse().iter_rows())
            close = pl.Series([codes[one] for one in get_close_matches(text, codes, SUGGESTED)], dtype=pl.Int64)
        rows = self.data.products[close.head(SUGGESTED)].select("product", "name").rows()
        shown = [repr(name) + f" (id {product})" * (name != product) for product, name in rows]
        return f"try {' or '.join(shown)}" if shown else "give its id or its whole name, as in the sales export"
