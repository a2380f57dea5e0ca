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

    @property
    def shift(self) -> float:
        """The gain in share from the first half of the periods to the second; zero unless it is clear."""
        return (self.late or 0) - (self.early or 0)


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
        )
        for row in summary.iter_rows(named=True)
    ]
