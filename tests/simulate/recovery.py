"""Fit a simulated store, and set what was found beside the truth."""

from types import SimpleNamespace

import numpy as np
import polars as pl

import basketry as bk
from basketry.motivations.diagnosis import match


def read(store):
    return bk.read(store.sales, customers=store.customers, trip_columns=["promotion", "trip_noise"])


def recover(**size):
    store = bk.simulate_store(**size)
    m = store.truth["products"]["motivation"].max()
    model = bk.Motivations(n_motivations=m).fit(read(store))
    wide = store.truth["products"].pivot("motivation", index="product", values="probability")
    true = model.items.join(wide, on="product", how="left", maintain_order="left")
    partners, cosines = match(model.counts, true.select(str(k + 1) for k in range(m)).fill_null(0).to_numpy())

    def beside(fitted, name, *keys):
        numbers = [column for column in ("motivation", "other") if column in fitted.columns]
        renumbered = fitted.with_columns(pl.col(numbers).replace_strict(np.arange(1, m + 1), partners + 1))
        return renumbered.join(store.truth[name], on=[*numbers, *keys], nulls_equal=True, suffix="_true")

    def correlation(table, column):
        return table.select(pl.corr(column, f"{column}_true")).item()

    effects = beside(model.effects(), "effects", "covariate", "level")
    coefficients = beside(model.coefficients(), "coefficients", "covariate", "level")
    tastes = beside(model.correlations(), "pairs").filter(pl.col("motivation") < pl.col("other"))
    carried = beside(model.carry_over().rename({"next": "other"}), "pairs").rename({"carry_over": "effect_true"})
    covered = pl.col("effect_true").is_between("low", "high").mean()
    figures = {
        "cosine": cosines.mean(),
        "effects correlation": correlation(effects, "effect"),
        "coefficients correlation": correlation(coefficients, "coefficient"),
        "tastes correlation": correlation(tastes, "correlation"),
        "carry-over correlation": correlation(carried, "effect"),
        "coverage": effects.select(covered).item(),
        "coverage, trip covariates": effects.filter(scope="trip").select(covered).item(),
        "coverage, customer covariates": effects.filter(scope="customer").select(covered).item(),
        "noise flagged": effects.filter(pl.col("covariate").str.ends_with("noise"))["clear"].mean(),
    }
    return SimpleNamespace(store=store, model=model, figures=figures, effects=effects, partners=partners)
