"""The ratings model's settings, its search, and what it tells a new visitor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product as combinations
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from scipy import sparse

from basketry.compute.pool import Pool
from basketry.data.dataset import Dataset
from basketry.data.ids import as_ids
from basketry.data.lists import MAX_K, Filters, Some
from basketry.discovery.factors.blocks import without_divergence
from basketry.discovery.factors.model import FactorModel, dots
from basketry.discovery.ratings.appeal import appeal_of, learn_appeal, liking
from basketry.discovery.ratings.pairs import HeldOut, ratings_of
from basketry.discovery.ratings.steps import Descent
from basketry.errors import BasketryError, require_choice, require_number, require_whole
from basketry.storage.bundle import Bundle

Source = Literal["auto", "counts", "ratings"]
SEARCHED = ("n_factors", "epochs", "step", "penalty", "bias_penalty")
GRID = {"n_factors": (14, 62), "epochs": (20, 40), "penalty": (0.03, 0.07, 0.15)}
MAX_TRIALS = 1_000
MAX_SAMPLE = 200
PRIOR_RATINGS = 1.0, 3.0
"""What holds a visitor's factors, and their bias, near zero until they have rated much."""


@dataclass(kw_only=True)
class Ratings(FactorModel):
    """Predicts how each customer would rate each product: by real ratings, or by how often they buy it.

    Parameters
    ----------
    source
        "ratings", "counts" of baskets, or "auto": ratings if there is one for every ten products bought.
    cap
        A count above this is taken as this.
    n_factors, epochs
        The length of the vectors, and the passes over the data.
    step
        The first step. It falls in a straight line toward zero.
    penalty, bias_penalty
        The L2 penalties on factors and on biases, for ratings in standard deviations.
    search
        True, or a dict from those five settings to lists of values: fit with whichever combination, or the settings
        as given, has the least error on a held-out tenth of the ratings.
    """

    source: Source = "auto"
    cap: int = 5
    n_factors: int = 30
    epochs: int = 20
    step: float = 0.02
    penalty: float = 0.07
    bias_penalty: float = 0.02
    search: bool | Mapping[str, Sequence[float]] = False
    REASON = "Rated highly by customers with similar tastes"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("source", self.source, Source)
        for name, low, high in ("cap", 2, 10**6), ("n_factors", 1, 1_024), ("epochs", 1, 100_000):
            require_whole(name, getattr(self, name), low, high)
        require_number("step", self.step, 1e-6, 10)
        for name in "penalty", "bias_penalty":
            require_number(name, getattr(self, name), 0, 100)
        if not isinstance(self.search, bool):
            self.search = self._checked(self.search)

    def _checked(self, grid: Any) -> dict[str, list[float]]:
        if not isinstance(grid, Mapping) or any(name not in SEARCHED or np.ndim(grid[name]) != 1 for name in grid):
            raise BasketryError(f"search is {grid!r}: give True, or lists of values for {', '.join(SEARCHED)}.")
        if np.prod([float(len(values)) for values in grid.values()]) > MAX_TRIALS:
            raise BasketryError(f"The search has over {MAX_TRIALS:,} combinations: give fewer values.")
        for name, values in grid.items():
            for value in values:
                replace(self, search=False, **{name: value})
        return {name: list(values) for name, values in grid.items()}

    def _learn(self, data: Dataset) -> Bundle:
        ratings, real = ratings_of(data, self.source, self.cap)
        low, high = (float(ratings.data.min()), float(ratings.data.max())) if real else (1.0, float(self.cap))
        chosen, descent = {name: getattr(self, name) for name in SEARCHED}, Descent(ratings, self.seed)
        trials = pl.DataFrame([chosen | {"rmse": 0.0}]).clear()
        if self.search:
            trials = self._search(HeldOut(ratings, self.seed), chosen)
            chosen = trials.drop("rmse").row(0, named=True)
        customers, products = self._descend(descent, chosen)

        likings = ratings.copy()
        likings.data = liking(ratings.data, low, high) if real else ratings.data
        fans = np.bincount(likings.indices, likings.data.clip(0, 1), len(products))
        saved = learn_appeal(likings, fans, products, descent.scale, self.seed)
        saved |= {"customers": appeal_of(customers, likings, saved), "fans": fans, "limits": [low, high]}
        saved |= {"known_customers": descent.rated[0], "known_products": descent.rated[1], "real": real}
        return saved | {"raters": customers, "rated": products, "chosen": chosen, "trials": trials}

    def update(self, data: Dataset) -> Self:
        """A new model, fitted to these sales with the settings that this one's search chose."""
        model = replace(self, search=False, **self._fit.saved["chosen"]).fit(data)
        model._fit.saved["trials"] = self.trials
        vars(model).update({name: getattr(self, name) for name in (*SEARCHED, "search")})
        return model

    def _descend(self, descent: Descent, settings: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        with Pool(self.threads, calls_blas=False) as pool:
            attempt = partial(descent.fit, pool, **{name: settings[name] for name in SEARCHED if name != "step"})
            return without_divergence(attempt, settings["step"])[0]

    def _search(self, held: HeldOut, given: dict[str, Any]) -> pl.DataFrame:
        grid, descent = self.search if isinstance(self.search, Mapping) else GRID, Descent(held.rest, self.seed)
        others = (given | dict(zip(grid, values, strict=True)) for values in combinations(*grid.values()))
        tried = [given, *(one for one in others if one != given)]
        rows = [one | {"rmse": held.rmse(*self._descend(descent, one))} for one in tried]
        return pl.DataFrame(rows, infer_schema_length=None).sort("rmse", maintain_order=True)

    @property
    def trials(self) -> pl.DataFrame:
        """The settings that the search tried, with their `rmse`, best first."""
        return self._fit.saved["trials"]

    @property
    def real(self) -> bool:
        """Whether it learnt from real ratings, and not from counts."""
        return self._fit.saved["real"]

    @property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        return tuple(self._fit.saved["limits"])

    def errors(self) -> pl.DataFrame:
        """For each `rating`: how many `ratings` were held out, their mean `predicted`, `rmse` and `mae`.

        The first call fits again, without a tenth of the ratings. Over ten levels are pooled into ten even bands.
        """
        saved = self._fit.saved
        if "errors" not in saved:
            held = HeldOut(ratings_of(self._fit.data, self.source, self.cap)[0], self.seed)
            saved["errors"] = held.errors(*self._descend(Descent(held.rest, self.seed), saved["chosen"]))
        return saved["errors"]

    def predict(self, customers: Some, products: Some) -> np.ndarray:
        """The rating for each pair of ids, or one customer's for each product. A stranger gets the average's."""
        saved, who, what = self._fit.saved, self._fit.data.customer_ids.codes(as_ids(customers)), self._codes(products)
        if len(who) not in (1, len(what)):
            raise BasketryError(f"There are {len(who):,} customers for {len(what):,} products: give one, or one each.")
        who = np.broadcast_to(who, what.shape)
        own = dots(saved["raters"], who, saved["rated"], what)
        return np.where(who < 0, saved["rated"][what, -1], own).clip(*self.scale)

    def sample(self, n: int = 10, *, category: Some = None, exclude: Some = None) -> pl.DataFrame:
        """Products for a new visitor to rate: well known, and each as unlike the ones before it as can be."""
        require_whole("n", n, 1, MAX_SAMPLE)
        fit = self._fit
        fans = np.where(
            fit.lists.eligible(Filters.of(category, exclude, True)) & self.known_products, fit.saved["fans"], -np.inf
        )
        codes = fit.lists.best(np.array([0, len(fans)]), np.arange(len(fans)), fans, 10 * n)[1]
        axes = fit.saved["into"][codes, :n]  # The leading axes are the broadest tastes.
        axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-12
        picked, likeness = np.zeros(min(n, len(codes)), dtype=np.int64), np.full(len(codes), -1.0)
        for turn in range(len(picked)):
            picked[turn] = codes[place := likeness.argmin()]
            likeness = np.maximum(likeness, axes @ axes[place])
            likeness[place] = np.inf
        return fit.lists.table(np.array([0, len(picked)]), picked, fans[picked], ["Well known"] * len(picked))

    def predict_for(self, ratings: Mapping[Any, float]) -> np.ndarray:
        """The rating of each row of `data.products`, for a visitor who gave these: product id → rating."""
        return (self._fit.saved["rated"] @ self._fold_in(ratings)[0][0]).clip(*self.scale)

    def scores_for(self, ratings: Mapping[Any, float]) -> np.ndarray:
        """That visitor's score for each row of `data.products`, those that they rated included. Higher comes first."""
        return np.einsum("ij,j->i", self.product_factors, appeal_of(*self._fold_in(ratings), self._fit.saved)[0])

    def recommend_for(
        self,
        ratings: Mapping[Any, float],
        k: int = 10,
        *,
        category: Some = None,
        exclude: Some = None,
        in_stock: bool = True,
    ) -> pl.DataFrame:
        """That visitor's k best products among those that they have not rated."""
        require_whole("k", k, 1, MAX_K)
        row, likings = self._fold_in(ratings)
        index = self._fit.allowing(True, Filters.of(category, exclude, in_stock))
        start, product, score = index.best(appeal_of(row, likings, self._fit.saved), k, likings)
        return self._fit.lists.table(start, product, score, [self.REASON if ratings else "Popular"] * len(product))

    def _fold_in(self, ratings: Mapping[Any, float]) -> tuple[np.ndarray, sparse.csr_matrix]:
        """A visitor's row, by ridge regression on the products' rows, and their likings."""
        if not isinstance(ratings, Mapping):
            raise BasketryError(f"The ratings are a {type(ratings).__name__}: give a dict from product ids to ratings.")
        for name, rating in ratings.items():
            require_number(f"The rating of {str(name)[:100]}", rating, *self.scale)
        codes, first = np.unique(self._codes(list(ratings)), return_index=True)
        given, saved = np.array(list(ratings.values()), dtype=np.float64)[first], self._fit.saved
        rows = saved["rated"][codes].astype(np.float64)
        rows[~saved["into"][codes].any(axis=1), :-2] = 0  # Too few have rated these: see `learn_appeal`.
        prior = np.append(np.full(rows.shape[1] - 2, PRIOR_RATINGS[0]), PRIOR_RATINGS[1])
        ridge, inputs = np.diag(prior + saved["chosen"]["penalty"] * len(codes)), rows[:, :-1]
        own = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ (given - rows[:, -1]))
        entries = liking(given, *self.scale).astype(np.float32), codes, [0, len(codes)]
        return np.append(own, 1).astype(np.float32)[None], sparse.csr_matrix(entries, (1, len(saved["rated"])))
