"""Products that have never sold, tied by name and category to products that have."""

import numpy as np
import polars as pl

from basketry.data import ragged

MOST_PAIRS = 2_000_000
KIN = 5
"""An unsold product is tied to this many others at most, and so is a sold one."""
SAME_CATEGORY = 0.3


def kin_of_unsold(
    start: np.ndarray, word: np.ndarray, weight: np.ndarray, category: np.ndarray, reach: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of a sold product and a `wanted` one without `reach`, with their likeness from 0 to 1.

    Each product has a run of weighted words. For each word or category, only its best sellers are looked at.
    """
    listed = np.flatnonzero(category > 0)
    labels = pl.DataFrame(
        {
            "product": (product := np.append(ragged.owners(start), listed).astype(np.int64)),
            "label": np.append(word, -category[listed]),
            "weight": np.append(weight * (1 - SAME_CATEGORY) ** 0.5, np.full(len(listed), SAME_CATEGORY**0.5)),
            "reach": reach[product],
        }
    )
    unsold = labels.filter((reach == 0)[product] & wanted[product])
    most = int(np.clip(MOST_PAIRS // max(len(unsold), 1), 1, 20))
    sold = labels.filter(pl.col("reach") > 0).sort("reach", descending=True, maintain_order=True)
    pairs = (
        unsold.join(sold.group_by("label").head(most), on="label", suffix="_sold")
        .group_by("product_sold", "product")
        .agg(likeness=(pl.col("weight") * pl.col("weight_sold")).sum().round(5))
        .sort("likeness", "product_sold", "product", descending=[True, False, False])
    )
    for side in "product", "product_sold":
        pairs = pairs.filter(pl.int_range(pl.len()).over(side) < KIN)
    return pairs["product_sold"].to_numpy(), pairs["product"].to_numpy(), pairs["likeness"].to_numpy()
