"""The motivation model's public face."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.settings import RunSettings
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError, require_whole
from basketry.motivations import describe
from basketry.motivations.fitted import Fit
from basketry.motivations.settings import MotivationSettings
from basketry.storage.bundle import Bundle


@dataclass(kw_only=True)
class Motivations(MotivationSettings, RunSettings):
    """Why people shop: the model of Jacobs, Fok and Donkers, "Understanding Large-Scale Dynamic Purchase Behavior".

    Each purchase has one of M motivations, and each motivation leads to its own products (φ). A trip's mix of
    motivations, softmax(α), depends on the customer's tastes (κ), on covariates of the trip (β) and of the customer
    (γ), and on the previous trip (ρ). Motivations are numbered from 1, by falling share of purchases.

    The settings are those of `MotivationSettings` and `RunSettings`.
    """

    def __post_init__(self) -> None:
        MotivationSettings.__post_init__(self)
        RunSettings.__post_init__(self)
        self._fitted: Fit | None = None

    def fit(self, data: Dataset) -> Self:
        """Learn the motivations afresh from a dataset, as `basketry.read` gives it."""
        if not isinstance(data, Dataset):
            raise BasketryError(f"fit takes a dataset, not a {type(data).__name__}: make one with basketry.read.")
        from basketry.motivations.fitting import fit_motivations

        with Pool(self.threads) as pool:
            self._fitted = fit_motivations(data, self, pool, self.seed)
        return self

    @property
    def _fit(self) -> Fit:
        if self._fitted is None:
            raise BasketryError("This model has not been fitted: call fit(data) first.")
        return self._fitted

    @property
    def names(self) -> list[str]:
        """A readable name for each motivation."""
        return list(self._fit.names)

    @property
    def items(self) -> pl.DataFrame:
        """What is modelled: products, then pools of rare ones."""
        return self._fit.design.vocabulary.items

    @property
    def counts(self) -> np.ndarray:
        """Expected purchases of each of `items` for each motivation."""
        return self._fit.counts.copy()

    @property
    def coverage(self) -> dict[str, int]:
        """How many products, and purchases, were modelled, pooled, set aside as rare, not merchandise or anonymous."""
        return dict(self._fit.coverage)

    @property
    def bound(self) -> float:
        """The evidence lower bound of the fitted state, which is the best of `history`."""
        return float(self._fit.history.max())

    @property
    def history(self) -> pl.DataFrame:
        """The bound after each iteration."""
        return pl.DataFrame({"bound": self._fit.history}).with_row_index("iteration", 1)

    @property
    def converged(self) -> bool:
        return self._fit.converged

    def summary(self) -> pl.DataFrame:
        """A row for each motivation: its name, its share of purchases, and some typical products and categories."""
        sizes = self._fit.counts.sum(axis=0, dtype=np.float64)
        table = pl.DataFrame(
            {"motivation": np.arange(1, len(sizes) + 1), "name": self.names, "share": sizes / sizes.sum()}
        )
        for title, rows, column in (
            ("products", self.typical_products(10), "name"),
            ("categories", self.typical_categories(3), "category"),
        ):
            listed = pl.col(column).unique(maintain_order=True).head(3).str.join("; ").alias(title)
            table = table.join(
                rows.group_by("motivation").agg(listed), on="motivation", how="left", maintain_order="left"
            )
        return table

    def typical_products(self, k: int = 10) -> pl.DataFrame:
        """Each motivation's k most telling products, with their probability in it and their lift over the shop."""
        require_whole("k", k, 1)
        return describe.typical_products(self.items, self._fit.counts, k)

    def typical_categories(self, k: int = 5) -> pl.DataFrame:
        """Each motivation's k most telling categories, with their share of it and their lift over the shop."""
        require_whole("k", k, 1)
        return describe.typical_categories(self.items, self._fit.counts, k)

    def timeline(self) -> pl.DataFrame:
        """Each motivation's purchases and share by period: a date, or without a calendar a trip number."""
        return self._fit.timeline

    def to_bundle(self) -> Bundle:
        return {"settings": asdict(self) | {"threads": None}, "fit": self._fit.to_bundle()}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        model = cls(**bundle["settings"])
        model._fitted = Fit.from_bundle(bundle["fit"])
        return model
