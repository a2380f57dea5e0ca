"""A model whose score is a customer's vector times a product's: its lists, its answers to a test, and its saving."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse

from basketry.compute.device import on_device
from basketry.compute.settings import DeviceSettings
from basketry.data import ragged
from basketry.data.dataset import Dataset, require_dataset
from basketry.data.ids import as_ids
from basketry.data.lists import MAX_K, Filters, Lists, Some
from basketry.data.visits import Scored, Visits
from basketry.discovery.factors.pairs import bought_before, purchases
from basketry.discovery.factors.top import Index
from basketry.errors import BasketryError, UnknownProduct, require_fitted, require_whole
from basketry.storage.bundle import Bundle

POPULAR = "Popular, as nothing is known of this customer"


class Fitted:
    """What a fit leaves, and the lookups that are built from it when first needed.

    `saved` holds `customers` and `products`, the factors; `known_customers` and `known_products`, marks for the rows
    that were learnt; and whatever else the model keeps.
    """

    def __init__(self, saved: Bundle, data: Callable[[], Dataset]) -> None:
        self.saved, self._data = saved, data
        self.allowing = lru_cache(16)(self._allowing)

    @cached_property
    def data(self) -> Dataset:
        return self._data()

    @cached_property
    def lists(self) -> Lists:
        return Lists(self.data)

    @cached_property
    def bought(self) -> sparse.csr_matrix:
        """With a last, empty row, for `UNKNOWN`."""
        bought = purchases(self.data)
        bought.resize(bought.shape[0] + 1, bought.shape[1])
        return bought

    @cached_property
    def personal(self) -> Index:
        customers = self.saved["customers"][self.saved["known_customers"]]
        return Index(customers, self.saved["products"]).only(self.saved["known_products"])

    @cached_property
    def popular(self) -> Index:
        """The score is the share of baskets."""
        share = (self.data.baskets_per_product / max(self.data.n_baskets, 1)).astype(np.float32)
        return Index(np.ones((1, 1), dtype=np.float32), share[:, None]).only(self.saved["known_products"])

    def _allowing(self, personal: bool, filters: Filters) -> Index:
        return (self.personal if personal else self.popular).only(self.lists.eligible(filters))


@dataclass(kw_only=True)
class FactorModel(DeviceSettings):
    """Parameters
    ----------
    depth
        How many products that are new to the customer the model scores when it is called with visits.
    """

    depth: int = 100
    REASON: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("depth", self.depth, 1, MAX_K)
        self._fitted: Fitted | None = None

    def fit(self, data: Dataset) -> Self:
        """Learn afresh from a dataset, as `basketry.read` gives it."""
        require_dataset(data)
        if not data.n_customers:
            raise BasketryError(
                "No basket has a customer, so there are no tastes to learn: add --column customer=NAME."
            )
        with on_device(self.device):
            self._fitted = Fitted(self._learn(data), lambda: data)
        return self

    def _learn(self, data: Dataset) -> Bundle:
        raise NotImplementedError

    @property
    def _fit(self) -> Fitted:
        return require_fitted(self._fitted)

    @property
    def customer_factors(self) -> np.ndarray:
        """float32, a row for each row of `data.customers`. Times a row of `product_factors`, it is a score."""
        return self._fit.saved["customers"]

    @property
    def product_factors(self) -> np.ndarray:
        """float32, a row for each row of `data.products`. The last column is the product's bias."""
        return self._fit.saved["products"]

    @property
    def known_customers(self) -> np.ndarray:
        """Marks on the customers whose factors were learnt. The others get popular products."""
        return self._fit.saved["known_customers"]

    @property
    def known_products(self) -> np.ndarray:
        """Marks on the products whose factors were learnt. The others are never listed."""
        return self._fit.saved["known_products"]

    def recommend(
        self,
        customers: Some = None,
        k: int = 10,
        *,
        category: Some = None,
        exclude: Some = None,
        in_stock: bool = True,
    ) -> pl.DataFrame:
        """For one customer, several or everyone, the k best products that they have never bought.

        Someone the model knows nothing of gets popular products. The filters are those of `Shop.recommend`.
        """
        require_whole("k", k, 1, MAX_K)
        data = self._fit.data
        if customers is None:
            ids, codes = data.customer_ids.ids, np.arange(len(data.customers))
        else:
            spelt = list(dict.fromkeys(as_ids(customers)))
            ids, codes = pl.Series(spelt, dtype=pl.String), data.customer_ids.codes(spelt)
        vectors, known, seen = self._customers(ids, codes)
        start, product, score = self._best(vectors, known, seen, k, Filters.of(category, exclude, in_stock))
        reasons = _reasons(self.REASON).gather(pl.Series(known.repeat(np.diff(start)).astype(np.uint32)))
        return self._fit.lists.table(start, product, score, reasons, ids)

    def _customers(self, ids: pl.Series, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, sparse.csr_matrix]:
        """Their vectors, whether those mean anything, and what they have bought."""
        bought = self._fit.bought[int(codes[0]) if len(codes) == 1 else codes]  # SciPy is far quicker with a number.
        return self.customer_factors[codes], self.known_customers[codes] & (codes >= 0), bought

    def _visitors(self, data: Dataset, visits: Visits) -> tuple[np.ndarray, np.ndarray]:
        """The vector for each visit, and whether it means anything."""
        return self.customer_factors[visits.customer], self.known_customers[visits.customer] & (visits.customer >= 0)

    def _best(
        self, vectors: np.ndarray, known: np.ndarray, seen: sparse.csr_matrix, k: int, filters: Filters
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if known.all():
            with on_device(self.device):
                return self._fit.allowing(True, filters).best(vectors, k, seen, self.threads)
        ones = np.ones(((~known).sum(), 1), dtype=np.float32)
        parts = (
            self._best(vectors[known], known[known], seen[known], k, filters),
            self._fit.allowing(False, filters).best(ones, k, seen[~known], self.threads),
        )
        sizes, product, score = map(np.concatenate, zip(*((np.diff(s), *rest) for s, *rest in parts), strict=True))
        start, rows = ragged.take(ragged.starts_of(sizes), np.argsort(np.argsort(~known, kind="stable")))
        return start, product[rows], score[rows]

    def __call__(self, data: Dataset, visits: Visits) -> Scored:
        """Score all that each customer bought before the cut, and the `depth` best of the rest."""
        (vectors, known), seen = self._visitors(data, visits), bought_before(data, visits.customer, visits.cut)
        start, product, score = self._best(vectors, known, seen, self.depth, Filters(in_stock=False))
        owner = ragged.owners(seen.indptr)
        again = dots(vectors, owner, self.product_factors, seen.indices)
        shares = self._fit.data.baskets_per_product / max(self._fit.data.n_baskets, 1)
        again = np.where(known[owner], again, shares[seen.indices]).astype(np.float32)
        order = np.argsort(np.append(ragged.owners(start), owner), kind="stable")
        columns = np.append(product, seen.indices)[order], np.append(score, again)[order], order >= len(product)
        return Scored(start + seen.indptr, *columns)

    def to_bundle(self) -> Bundle:
        return {"settings": asdict(self) | {"threads": None, "device": None}, "fit": self._fit.saved}

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Self:
        """`part("data")` gives the dataset of the fit."""
        model = cls(**bundle["settings"])
        own = {name: bundle["fit"][name].copy() for name in ("customers", "known_customers")}  # An update writes them.
        model._fitted = Fitted(bundle["fit"] | own, lambda: part("data"))
        return model

    def _codes(self, products: Some) -> np.ndarray:
        """The codes of these product ids, all of which the shop must have."""
        spelt = [] if products is None else as_ids(products)
        codes = self._fit.data.product_ids.codes(spelt)
        if (codes < 0).any():
            raise UnknownProduct(
                f"There is no product {spelt[codes.argmin()][:100]!r}: give ids as the data spells them."
            )
        return codes


@cache
def _reasons(personal: str) -> pl.Series:
    return pl.Series([POPULAR, personal])


def dots(left: np.ndarray, rows: np.ndarray, right: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`left[rows[n]] · right[others[n]]` for each n, in bounded memory."""
    result = np.empty(len(rows), dtype=np.float32)
    for at in range(0, len(rows), 4_096):
        tile = slice(at, at + 4_096)
        result[tile] = np.einsum("ij,ij->i", left[rows[tile]], right[others[tile]])
    return result
