"""What is typical of each motivation: its products, its categories and its course over time.

`items` has a row for each modelled item (`product`, `name`, `brand`, `category`, `department`, `pooled`), and
`counts` holds their expected purchases, items × motivations. Motivations are numbered from 1.
"""

import numpy as np
import polars as pl

from basketry.errors import require_whole

NOTICEABLE = 0.5
"""An item with fewer expected purchases in a motivation than this is the prior's doing, and is not listed."""

STEADYING = 10.0
"""Purchases added to both sides of a ratio."""
MEDIAN_STEP_TO_SD = 1.048
MIN_CLUMPING = 2.0
CERTAINTY = 4.0
"""Standard errors. Many periods of many motivations are searched, so the usual two would raise false alarms."""
MARKED_PEAK = 1.5
MARKED_CHANGE = 1.2


def typicality(probability: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """p · log(p / q): what an item adds to the divergence of a motivation from the shop as a whole.

    By probability alone, best sellers would head every list; by lift alone, products that hardly sell.
    """
    return probability * np.log(np.maximum(probability, 1e-300) / np.maximum(overall, 1e-300))


def shares(counts: np.ndarray) -> np.ndarray:
    """Counts as fractions of their sum; all zero where there are none."""
    return counts / max(counts.sum(dtype=np.float64), 1e-300)


def largest(values: np.ndarray, k: int) -> np.ndarray:
    """The positions of the k largest values, largest first, ties in order of position."""
    cut = np.partition(values, -k)[-k] if k < len(values) else -np.inf
    contenders = np.flatnonzero(values >= cut)
    return contenders[np.argsort(-values[contenders], kind="stable")[:k]]


def category_labels(items: pl.DataFrame) -> pl.Series:
    """Each item's category, or its department in a shop that has only those."""
    column = "category" if items["category"].is_not_null().any() else "department"
    return items[column].cast(pl.String).rename("category")


def typical_products(items: pl.DataFrame, counts: np.ndarray, k: int = 10) -> pl.DataFrame:
    """Up to k products for each motivation: motivation, rank, product, name, category, probability, lift."""
    table = _rank(counts, ~items["pooled"].to_numpy(), k)
    products = items.select(pl.col("product", "name").cast(pl.String), category_labels(items))[table["row"]]
    return table.hstack(products).select("motivation", "rank", *products.columns, "probability", "lift")


def typical_categories(items: pl.DataFrame, counts: np.ndarray, k: int = 5) -> pl.DataFrame:
    """Up to k categories for each motivation: motivation, rank, category, share, lift."""
    from scipy.sparse import csr_array

    labels = category_labels(items)
    categories = labels.unique().sort()  # Items without a category come first, as one that is never listed.
    row = labels.rank("dense").fill_null(0).cast(pl.Int64).to_numpy() - (not labels.has_nulls())
    members = csr_array((np.ones(len(row), counts.dtype), (row, np.arange(len(row)))), (len(categories), len(row)))
    table = _rank(members @ counts, categories.is_not_null().to_numpy(), k)
    return table.select("motivation", "rank", categories.gather(table["row"]), share="probability", lift="lift")


def _rank(counts: np.ndarray, eligible: np.ndarray, k: int) -> pl.DataFrame:
    """The k most typical eligible rows of each column."""
    require_whole("k", k, 1)
    overall = shares(counts.sum(axis=1, dtype=np.float64))
    tables = []
    for number, column in enumerate(counts.T, 1):
        rows = np.flatnonzero(eligible & (column > 0) & (column >= min(NOTICEABLE, column.max(initial=0) / 10)))
        probability = shares(column.astype(np.float64))[rows]
        # Rows that are no commoner here than elsewhere follow the others, by their probability.
        score = typicality(probability, overall[rows])
        best = largest(np.where(score > 1e-9, score, probability - 2), k)
        columns = {
            "motivation": np.full(len(best), number),
            "rank": np.arange(1, len(best) + 1),
            "row": rows[best],
            "probability": probability[best],
            "lift": probability[best] / overall[rows[best]],
        }
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables)


def course(timeline: pl.DataFrame) -> pl.DataFrame:
    """A timeline with `usual`, the motivation's share over all periods, and `ratio`, the period's share over it.

    In a period with few purchases the ratio is drawn toward one.
    """
    purchases = pl.col("purchases").cast(pl.Float64)
    return (
        timeline.filter(purchases.sum().over("period") > 0)
        .sort("motivation", "period")
        .with_columns(usual=purchases.sum().over("motivation") / purchases.sum())
        .with_columns(expected=pl.col("usual") * purchases.sum().over("period"))
        .with_columns(ratio=(purchases + STEADYING) / (pl.col("expected") + STEADYING))
    )


def trends(timeline: pl.DataFrame) -> pl.DataFrame:
    """For each motivation: its `peak` period and the `peak_ratio` of its share then to its usual share; and its share
    in the `early` and the `late` half of the periods. Each pair is null where the movement is slight or may be noise.
    """
    purchases, expected = pl.col("purchases"), pl.col("expected")
    surprise = 2 * ((purchases + STEADYING).sqrt() - (expected + STEADYING).sqrt())
    # Purchases come in clumps, so counting alone understates the noise; steps between periods show how much.
    noise = pl.max_horizontal(MEDIAN_STEP_TO_SD * surprise.diff().abs().median(), MIN_CLUMPING)
    top = surprise.arg_max()
    late = pl.int_range(pl.len()) >= pl.len() / 2
    halves = [(purchases.filter(half).sum(), expected.filter(half).sum() + STEADYING) for half in (~late, late)]
    before, after = ((bought + STEADYING) / due for bought, due in halves)
    table = (
        course(timeline)
        .group_by("motivation", maintain_order=True)
        .agg(
            peak=pl.col("period").get(top),
            peak_ratio=pl.col("ratio").get(top),
            change=after / before,
            early=(purchases * pl.col("usual")).filter(~late).sum() / expected.filter(~late).sum(),
            late=(purchases * pl.col("usual")).filter(late).sum() / expected.filter(late).sum(),
            peak_z=surprise.max() / noise,
            change_z=(after - before).abs() / (1 / halves[0][1] + 1 / halves[1][1]).sqrt() / noise,
        )
    )
    peaks = (pl.col("peak_z") > CERTAINTY) & (pl.col("peak_ratio") >= MARKED_PEAK)
    changes = (pl.col("change_z") > CERTAINTY) & (pl.col("change").log().abs() >= np.log(MARKED_CHANGE))
    return table.select(
        "motivation", pl.when(peaks).then(pl.col("peak", "peak_ratio")), pl.when(changes).then(pl.col("early", "late"))
    )
