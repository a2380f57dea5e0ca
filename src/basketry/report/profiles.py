"""What several sections say about each motivation, gathered once from the model's public tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import polars as pl

from basketry.motivations.describe import course, trends
from basketry.report.wording import Periods

if TYPE_CHECKING:
    from basketry.shop.shop import Shop

PRODUCTS = 12
CATEGORIES = 4
STABLE = 0.9
FAIRLY_STABLE = 0.7


@dataclass(frozen=True)
class Profile:
    number: int
    name: str
    share: float
    products: list[dict[str, Any]]
    categories: list[dict[str, Any]]
    course: pl.DataFrame
    """A row for each period: see `basketry.motivations.describe.course`."""
    periods: Periods
    peak: Any
    peak_ratio: float | None
    early: float | None
    late: float | None
    effects: pl.DataFrame
    """Its rows of `Motivations.effects`, with a `strength`: how far a clear effect's interval stays from zero."""
    stability: float | None

    @property
    def steadiness(self) -> str | None:
        """`stability` in words."""
        if self.stability is None:
            return None
        return (
            "Stable" if self.stability >= STABLE else "Fairly stable" if self.stability >= FAIRLY_STABLE else "Unstable"
        )

    @property
    def shift(self) -> float:
        """The gain in share from the first half of the periods to the second; zero unless it is clear."""
        return (self.late or 0) - (self.early or 0)


def strongest(effects: pl.DataFrame) -> pl.DataFrame:
    """The clear effects, strongest first, for use in words.

    Two levels mirror each other, so only the gain is kept. Nobody can act on the level "unknown".
    """
    mirrored = pl.col("level").is_not_null() & (pl.col("level").drop_nulls().n_unique().over("scope", "covariate") == 2)
    known = pl.col("level").ne_missing("unknown")
    clear = effects.filter(pl.col("strength") > 0, known, ~mirrored | (pl.col("effect") > 0))
    return clear.sort("strength", descending=True, maintain_order=True)


_gathered: WeakKeyDictionary[Shop, list[Profile]] = WeakKeyDictionary()


def profiles(shop: Shop) -> list[Profile]:
    """The shop's motivations by falling share; none if that part was not fitted."""
    if shop not in _gathered:
        _gathered[shop] = _gather(shop) if "motivations" in shop.parts else []
    return _gathered[shop]


def _gather(shop: Shop) -> list[Profile]:
    model = shop.motivations
    timeline = model.timeline()
    # Sizes and flavours often share one name, which is listed once.
    products = model.typical_products(5 * PRODUCTS).unique(["motivation", "name"], keep="first", maintain_order=True)
    categories = model.typical_categories(CATEGORIES).filter((pl.col("rank") == 1) | (pl.col("lift") >= 1))
    courses = course(timeline)
    periods = Periods.of(courses["period"].unique().to_list())
    summary = model.summary().join(trends(timeline), on="motivation", how="left", maintain_order="left")
    strength = pl.when("clear").then(pl.min_horizontal(pl.col("low").abs(), pl.col("high").abs())).otherwise(0)
    effects = model.effects().with_columns(strength=strength)
    stability = dict(model.stability().select("motivation", "stability").iter_rows()) if model.diagnosed else {}
    return [
        Profile(
            row["motivation"],
            row["name"],
            row["share"],
            products.filter(motivation=row["motivation"]).head(PRODUCTS).to_dicts(),
            categories.filter(motivation=row["motivation"]).to_dicts(),
            courses.filter(motivation=row["motivation"]),
            periods,
            row["peak"],
            row["peak_ratio"],
            row["early"],
            row["late"],
            effects.filter(motivation=row["motivation"]),
            stability.get(row["motivation"]),
        )
        for row in summary.iter_rows(named=True)
    ]
