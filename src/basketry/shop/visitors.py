"""New visitors: the ratings model that goes with discovery, and a shelf from a few ratings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np
import polars as pl

from basketry.data.dataset import Dataset
from basketry.data.ids import as_ids
from basketry.data.lists import Lists
from basketry.discovery.ratings.model import Ratings
from basketry.errors import BasketryError, UnknownProduct
from basketry.ranker.longtail import balance
from basketry.shop.wish import USUAL_K, Wish
from basketry.storage.bundle import Bundle

TAIL_LIKING = 0.2
"""The tail's share of all purchases, which is all that xQuAD knows of a new visitor's."""


class Visitors:
    def __init__(self, *, seed: int = 0, threads: int | None = None) -> None:
        self.model, self.errors = Ratings(seed=seed, threads=threads), pl.DataFrame()

    def fit(self, data: Dataset, discovery: object) -> Visitors:
        self.model = copy(self.model).fit(data)
        with suppress(BasketryError):  # Too few ratings to hold any out.
            self.errors = self.model.errors()
        return self

    def update(self, data: Dataset, discovery: object) -> Visitors:
        visitors = copy(self)
        visitors.model = self.model.update(data)
        return visitors

    def shelf(self, ratings: Mapping[Any, float], wish: Wish, lists: Lists, stopped: np.ndarray) -> pl.DataFrame:
        data, rated = lists.data, as_ids(ratings) if isinstance(ratings, Mapping) else []
        if ((codes := data.product_ids.codes(rated)) < 0).any():
            raise UnknownProduct(f"There is no product {rated[codes.argmin()][:100]!r}: rate products by their ids.")
        k, score = wish.k or USUAL_K, self.model.scores_for(ratings)
        eligible = lists.eligible(wish.filters) & self.model.known_products & ~(stopped & wish.selling)
        eligible[codes] = False
        whole, products = np.array([0, len(score)]), np.arange(len(score))
        sides = (True,) if wish.long_tail is None else (~data.long_tail, data.long_tail)
        best = np.concatenate(
            [lists.best(whole, products, np.where(eligible & one, score, -np.inf), k)[1] for one in sides]
        )
        best = best[np.lexsort((best, -score[best]))]
        if wish.long_tail is not None and len(best):
            above, run = score[best] - score[best].min() + 1e-9, np.array([0, len(best)])
            best = best[
                balance(run, above, data.long_tail[best], np.array([TAIL_LIKING]), k, wish.long_tail, wish.tail_by)
            ]
        reason = "liked by customers with tastes like theirs" if ratings else "popular, since they have rated nothing"
        nobody = pl.Series([None], dtype=pl.String)
        return lists.table(np.array([0, len(best)]), best, score[best], [reason] * len(best), nobody)

    def to_bundle(self) -> Bundle:
        return {"model": self.model.to_bundle(), "errors": self.errors}

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Visitors:
        visitors = cls()
        visitors.model, visitors.errors = Ratings.from_bundle(bundle["model"], part), bundle["errors"]
        return visitors
