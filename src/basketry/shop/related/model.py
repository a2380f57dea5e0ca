"""Related products: the affinity part of a shop, which also works alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.settings import RunSettings
from basketry.data.dataset import Dataset, require_dataset
from basketry.data.lists import MAX_K, Filters, Some
from basketry.errors import BasketryError, require_choice, require_fitted, require_whole
from basketry.shop.kinds import RelatedBy
from basketry.storage.bundle import Bundle

if TYPE_CHECKING:
    from basketry.ranker.cart import CartRanker
    from basketry.shop.related.lists import RelatedLists


@dataclass(kw_only=True)
class Affinity(RunSettings):
    """What goes with a product or a cart, what is bought afterwards, and what could take its place.

    The settings are those of `RunSettings`.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._fitted: tuple[CartRanker, np.ndarray] | None = None

    def fit(self, data: Dataset) -> Self:
        """Learn afresh from a dataset, as `basketry.read` gives it."""
        require_dataset(data)
        from basketry.ranker.cart import CartRanker

        with Pool(self.threads) as pool:
            self._fitted = CartRanker.fit(data, pool, self.seed), _stopped(data, pool)
        vars(self).pop("_lists", None)
        return self

    def update(self, data: Dataset) -> Self:
        """A new model for a dataset that has grown: fresh counts, under the weights that this one has learnt."""
        model = replace(self)
        with Pool(self.threads) as pool:
            model._fitted = self._fit[0].update(data, pool, self.seed), _stopped(data, pool)
        return model

    def related(
        self,
        products: Some,
        by: RelatedBy = "cart",
        k: int = 10,
        *,
        customer: object = None,
        segment: object = None,
        category: Some = None,
        exclude: Some = None,
        in_stock: bool = True,
        include_stopped: bool = False,
    ) -> pl.DataFrame:
        """The k products most related to these, each with its reason: see `Shop.related`."""
        require_choice("way to relate products called", by, RelatedBy)
        require_whole("k", k, 1, MAX_K)
        if customer is not None and by != "cart":
            raise BasketryError(f"A customer has no effect on --by {by}: leave one of them out.")
        if segment is not None and by == "similar":
            raise BasketryError("A segment has no effect on --by similar: leave one of them out.")
        filters = Filters.of(category, exclude, in_stock)
        return self._lists.answer(products, by, k, customer, segment, filters, bool(include_stopped))

    def complete(
        self, start: np.ndarray, product: np.ndarray, customer: np.ndarray, time: np.ndarray | None, k: int
    ) -> list[np.ndarray]:
        """Scored candidates for many carts, in codes: the `Completer` of `basketry.evaluate.carts`."""
        with Pool(self.threads) as pool:
            return self._fit[0].complete(start, product, customer, time, k, pool)

    @property
    def _fit(self) -> tuple[CartRanker, np.ndarray]:
        return require_fitted(self._fitted)

    @cached_property
    def _lists(self) -> RelatedLists:
        from basketry.shop.related.lists import RelatedLists

        return RelatedLists(*self._fit)

    def to_bundle(self) -> Bundle:
        return {"seed": self.seed, "cart": self._fit[0].to_bundle(), "stopped": self._fit[1]}

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Self:
        from basketry.ranker.cart import CartRanker

        model = cls(seed=bundle["seed"])
        model._fitted = CartRanker.from_bundle(bundle["cart"], part("data")), bundle["stopped"]
        return model


def _stopped(data: Dataset, pool: Pool) -> np.ndarray:
    from basketry.ranker.base import signals_of

    if not data.clock.has_dates:
        return np.zeros(len(data.products), dtype=bool)
    signals = signals_of(data)
    signals.ledgers(pool)
    return signals.present.stopped
