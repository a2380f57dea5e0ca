"""The motivation model's public face."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from basketry.compute.device import on_device
from basketry.compute.pool import Pool
from basketry.compute.settings import DeviceSettings
from basketry.data.dataset import Dataset, require_dataset
from basketry.errors import require_fitted, require_whole
from basketry.motivations import describe, structure
from basketry.motivations.fitted import Fit
from basketry.motivations.settings import MotivationSettings
from basketry.storage.bundle import Bundle

if TYPE_CHECKING:
    from basketry.motivations.answers import Answers

Customers = Iterable[object] | str | int | None
History = Sequence[Any] | Dataset | None
Profile = Mapping[str, Any] | None


@dataclass(kw_only=True)
class Motivations(MotivationSettings, DeviceSettings):
    """Why people shop: the model of Jacobs, Fok and Donkers, "Understanding Large-Scale Dynamic Purchase Behavior".

    Each purchase has one of M motivations, and each motivation leads to its own products (φ). A trip's mix of
    motivations, softmax(α), depends on the customer's tastes (κ), on covariates of the trip (β) and of the customer
    (γ), and on the previous trip (ρ). Motivations are numbered from 1, by falling share of purchases at the fit.

    The settings are those of `MotivationSettings` and `DeviceSettings`.
    """

    def __post_init__(self) -> None:
        MotivationSettings.__post_init__(self)
        DeviceSettings.__post_init__(self)
        self._adopt(None, None)

    def fit(self, data: Dataset) -> Self:
        """Learn the motivations afresh from a dataset, as `basketry.read` gives it."""
        require_dataset(data)
        from basketry.motivations.fitting import fit_motivations

        with on_device(self.device), Pool(self.threads) as pool:
            self._adopt(fit_motivations(data, self, pool, self.seed), lambda _: data)
        if self.diagnose:
            self.comparison()
            self.stability()
        return self

    def update(self, data: Dataset) -> Self:
        """A new model for a dataset that has grown, in which each motivation keeps its number and its name.

        Products, the course over time and the effects are counted again. Tastes and carry-over stay as they were.
        """
        from basketry.motivations.updating import recounted

        return self._going_on(recounted, data)

    def relearn(self, data: Dataset) -> Self:
        """The same, but all is learnt again, starting from these motivations."""
        from basketry.motivations.updating import relearnt

        return self._going_on(relearnt, data)

    def _going_on(self, work: Callable[..., Fit], data: Dataset) -> Self:
        model = replace(self)
        with on_device(self.device), Pool(self.threads) as pool:
            model._adopt(work(self._fit, data, self, pool), lambda _: data)
        return model

    def _adopt(self, fit: Fit | None, part: Any) -> None:
        self._fitted, self._part = fit, part
        self._answers: Answers | None = None

    @property
    def _fit(self) -> Fit:
        return require_fitted(self._fitted)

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
        table = pl.DataFrame({"name": self.names, "share": self._shares})
        table = table.insert_column(0, pl.Series("motivation", np.arange(1, len(table) + 1)))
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

    def effects(self) -> pl.DataFrame:
        """How each covariate moves each motivation's share of a trip, in percentage points, with a 95% interval.

        A level is set against the covariate's other levels, and a number is raised by the step in `contrast`. `clear`
        marks intervals that leave out zero. An effect is null where the data cannot tell it apart.
        """
        clear = ((pl.col("low") > 0) | (pl.col("high") < 0)).fill_null(False)
        return self._named(self._fit.effects).with_columns(clear=clear)

    def coefficients(self) -> pl.DataFrame:
        """β and γ, on the log scale of α, for the features of `effects`; centred, since only differences matter."""
        dynamics = self._fit.dynamics
        both = np.hstack([dynamics.mean_of("beta"), dynamics.mean_of("gamma")])
        table = self._fit.effects.select("scope", "covariate", "level", "motivation")
        return self._named(table).with_columns(coefficient=(both - both.mean(axis=0)).T.ravel())

    def correlations(self) -> pl.DataFrame:
        """Which motivations go together in a person: the correlations of κ, for each ordered pair. LDA_X has none."""
        dynamics = self._fit.dynamics
        if not dynamics.has_tastes or len(dynamics.tau) == 1:
            return self._pairs("other", correlation=np.eye(len(dynamics.tau))).clear()
        return self._pairs("other", correlation=structure.taste_correlations(dynamics))

    def carry_over(self) -> pl.DataFrame:
        """Which motivations lead to which, in the FULL variant; `coefficient` is ρ.

        `effect` is the points of share that `next` gains on the following trip, when this trip leans one standard
        deviation more toward `motivation`.
        """
        dynamics = self._fit.dynamics
        effect = structure.carry_over(dynamics, self._shares)
        table = self._pairs("next", effect=effect, coefficient=dynamics.mean_of("rho").T)
        return table if dynamics.has_carry_over else table.clear()

    def journey(self, customer: object = None, *, history: History = None, profile: Profile = None) -> pl.DataFrame:
        """One customer's motivations, trip by trip: each one's `share` of the trip, and its expected `purchases`.

        Parameters
        ----------
        history
            Baskets to read in place of a customer's, or after them: each a list of product ids, or (time, list).
            Or a dataset of newer sales, which holds the customer.
        profile
            The customer covariates of a new customer, by column name.
        """
        return self._answer(history).journey(customer, _listed(history), profile)

    def of_basket(self, products: Sequence[object], customer: object = None, at: object = None) -> pl.DataFrame:
        """The motivations of one basket, in the light of the customer's earlier trips if one is given."""
        return self._answer().of_basket(products, customer, at)

    def forecast(
        self, customers: Customers = None, at: object = None, *, history: History = None, profile: Profile = None
    ) -> pl.DataFrame:
        """Each motivation's expected share of each customer's next trip, from their trips before `at`.

        By default for everyone, in the season at the end of the data. An unknown customer is taken to be new.
        `history` and `profile` are as in `journey`.
        """
        return self._answer(history).forecast(customers, at, _listed(history), profile)

    def forecast_products(
        self,
        customers: Customers = None,
        at: object = None,
        k: int = 10,
        *,
        history: History = None,
        profile: Profile = None,
    ) -> pl.DataFrame:
        """The k likeliest products of that trip, each with the probability that one purchase is of it."""
        require_whole("k", k, 1)
        return self._answer(history).forecast_products(customers, at, _listed(history), profile, k)

    def selection(self) -> pl.DataFrame:
        """Held-out likelihood by number of motivations, where that was "auto"."""
        columns = {"n_motivations": pl.Int64, "held_out": pl.Float64, "error": pl.Float64, "chosen": pl.Boolean}
        return self._fit.diagnoses.get("selection", pl.DataFrame(schema=columns))

    def comparison(self) -> pl.DataFrame:
        """FULL, NO_VAR, LDA_X, plain LDA and popularity on held-out last trips. The first call takes five fits."""
        return self._diagnosis("comparison")

    def stability(self) -> pl.DataFrame:
        """Each motivation's mean and lowest cosine with its match from three other seeds. The first call refits."""
        return self._named(self._diagnosis("stability"))

    @property
    def diagnosed(self) -> bool:
        """Whether `comparison` and `stability` are ready."""
        return {"comparison", "stability"} <= self._fit.diagnoses.keys()

    @property
    def _shares(self) -> np.ndarray:
        return describe.shares(self._fit.counts.sum(axis=0, dtype=np.float64))

    def _diagnosis(self, name: str) -> pl.DataFrame:
        if name not in self._fit.diagnoses:
            from basketry.motivations.fitting import diagnose

            with on_device(self.device), Pool(self.threads) as pool:
                self._fit.diagnoses[name] = diagnose(name, self._fit, self._part("data"), self, pool, self.seed)
        return self._fit.diagnoses[name]

    def _answer(self, history: History = None) -> Answers:
        from basketry.motivations.answers import Answers

        if isinstance(history, Dataset):
            return Answers(self._fit, history, self.threads)
        self._answers = self._answers or Answers(self._fit, self._part("data"), self.threads)
        return self._answers

    def _named(self, table: pl.DataFrame, number: str = "motivation", title: str = "name") -> pl.DataFrame:
        names = pl.Series(title, self._fit.names).gather(table[number] - 1)
        return table.clone().insert_column(table.get_column_index(number) + 1, names)

    def _pairs(self, second: str, **matrices: np.ndarray) -> pl.DataFrame:
        first, other = np.indices((len(self._fit.names),) * 2).reshape(2, -1) + 1
        table = pl.DataFrame(
            {"motivation": first, second: other} | {name: one.ravel() for name, one in matrices.items()}
        )
        return self._named(self._named(table), second, f"{second}_name")

    def to_bundle(self) -> Bundle:
        return {"settings": asdict(self) | {"threads": None, "device": None}, "fit": self._fit.to_bundle()}

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Self:
        model = cls(**bundle["settings"])
        model._adopt(Fit.from_bundle(bundle["fit"]), part)
        return model


def _listed(history: History) -> Sequence[Any] | None:
    return None if isinstance(history, Dataset) else history
