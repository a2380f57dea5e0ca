"""What sets each segment apart, and what it is worth. Segments are numbered from 1."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy import sparse

from basketry.segments import profiles
from basketry.segments.customers import Customers
from basketry.segments.kmeans import membership

KEPT, KEPT_CATEGORIES = 100, 500


def tables(
    customers: Customers, labels: np.ndarray, k: int, products: pl.DataFrame, motivations: profiles.Motives | None
) -> dict[str, pl.DataFrame]:
    """`categories`, `products` and `motivations`: each one's share of a segment, and its lift over all customers."""
    sums = membership(labels, k).tocsr()
    bought, buyers = sums @ customers.bought, sums @ customers.bought.sign()
    found = ((level, profiles.labels_at(level, products, bought.sum(0))) for level in profiles.LEVELS)
    level, shelves = next(((level, some) for level, some in found if len(some)), ("category", products["name"].clear()))
    shelves = shelves.head(KEPT_CATEGORIES)
    by_shelf = (bought @ profiles.grouping(products[level], shelves)).toarray()
    mixes = profiles.motive_mixes(motivations, products) if motivations else np.zeros((len(products), 0))
    motives = pl.DataFrame({"name": motivations.names if motivations else []}, {"name": pl.String})
    return {
        "categories": _ranked(by_shelf, bought, shelves.to_frame("category")),
        # Each buyer counts once, so that one wholesaler cannot make a product typical.
        "products": _ranked(buyers, buyers, products.select("product", "name"), KEPT),
        "motivations": _ranked(bought @ mixes, bought, motives.with_row_index("motivation", 1)),
    }


def _ranked(
    counts: profiles.Matrix, whole: sparse.csr_array, things: pl.DataFrame, most: int | None = None
) -> pl.DataFrame:
    """Each segment's things by share × log lift, which favours neither best sellers nor flukes."""
    totals = np.maximum(whole.sum(1), 1).astype(float)
    overall, parts = counts.sum(0) / totals.sum(), []
    for number, total in enumerate(totals):
        share = (counts[number] if isinstance(counts, np.ndarray) else counts[[number]].toarray()[0]) / total
        rows = np.flatnonzero((share if most else overall) > 0)
        share, lift = share[rows], share[rows] / overall[rows]
        order = np.lexsort((-share, -(share * np.log(np.maximum(lift, 1))).round(9)))[:most]
        place = pl.DataFrame({"segment": np.full(len(order), number + 1), "rank": np.arange(1, len(order) + 1)})
        parts.append(place.hstack(things[rows[order]]).with_columns(share=share[order], lift=lift[order]))
    return pl.concat(parts)


def buying_power(members: pl.DataFrame) -> pl.DataFrame:
    """Each segment's share of the customers, orders, products and spend, and those per customer."""
    sums = "orders", "products", "spend"
    table = members.group_by("segment").agg(pl.col(*sums).sum(), pl.col("overdue").mean(), customers=pl.len())
    table = table.sort("segment").with_columns(pl.when(members["spend"].is_not_null().any()).then("spend").round(2))
    return table.select(
        "segment",
        pl.col("customers").cast(pl.Int64),
        *((pl.col(one) / pl.col(one).sum()).alias(f"{one.rstrip('s')}_share") for one in ("customers", *sums)),
        *((pl.col(one) / pl.col("customers")).alias(f"{one}_per_customer") for one in sums),
        overdue_share="overdue",
    ).fill_nan(None)
