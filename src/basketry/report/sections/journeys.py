"""A few customers' motivations, trip by trip. They are shown without ids, basket numbers or days."""

from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.pool import INLINE
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.report.profiles import profiles
from basketry.shop.shop import Shop

TITLE = "Trip by trip"
QUANTILES = (0.3, 0.6, 0.9)
MIN_TRIPS = 4
MAX_TRIPS = 40
HUES, LEAST = 5, 0.005


def context(shop: Shop) -> dict[str, Any] | None:
    if len(profiles(shop)) < 2 or shop.motivations.variant == "LDA_X":
        return None
    tables = []
    for customer in _examples(shop.data):
        with suppress(BasketryError):  # Someone who bought only rare products has no journey.
            tables.append(shop.motivations.journey(customer))
    journeys = [journey(table) for table in tables if table["trip"].n_unique() > 1]
    return {"journeys": journeys} if journeys else None


def _examples(data: Dataset) -> list[str]:
    """An occasional, a regular and a frequent customer, among those who came back a few times."""
    codes = np.concatenate(data.shoppers)
    trips = np.concatenate(INLINE.map(lambda shard: np.diff(shard.customer_start), data.shards))
    returning = np.flatnonzero((codes >= 0) & (trips >= MIN_TRIPS))
    if not len(returning):
        return []
    ranked = codes[returning[np.argsort(trips[returning], kind="stable")]]
    places = sorted({int(quantile * len(ranked)) for quantile in QUANTILES})
    return data.customer_ids.spellings(ranked[places]).to_list()


def journey(table: pl.DataFrame) -> dict[str, Any]:
    """What the macro of this name draws, from the table of `Motivations.journey`."""
    total = table["trip"].n_unique()
    table = table.filter(pl.col("trip").rank("dense") > total - MAX_TRIPS)
    table = table.with_columns(share=pl.col("purchases") / pl.col("purchases").sum().over("trip"))
    sizes = table.group_by("motivation", "name").agg(pl.col("share").sum())
    sizes = sizes.with_columns(pl.col("share") / pl.col("share").sum())
    main = (
        sizes.filter(pl.col("share") >= LEAST).sort("share", "motivation", descending=[True, False])[:HUES].to_dicts()
    )
    hues = {row["motivation"]: hue for hue, row in enumerate(main)}
    trips = table.with_columns(hue=pl.col("motivation").replace_strict(hues, default=None, return_dtype=pl.Int64)).sort(
        "trip", "hue"
    )
    ends = [trips.row(place, named=True) for place in (0, -1)]
    return {
        "total": total,
        "main": main,
        "others": len(sizes) > len(main),
        "trips": [trip.drop_nulls("hue").select("hue", "name", "share").rows() for trip in trips.partition_by("trip")],
        "ends": [f"{end['time']:%b %Y}" if isinstance(end["time"], date) else f"trip {end['trip']}" for end in ends],
    }
