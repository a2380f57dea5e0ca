"""What customers did besides buying: views, likes, carts and ratings."""

import numpy as np
import polars as pl

EVENT = pl.Enum(["view", "like", "cart", "rating"])
SCHEMA = pl.Schema(
    {"customer": pl.Int32(), "product": pl.Int32(), "time": pl.Int64(), "event": EVENT, "rating": pl.Float32()}
)
"""Codes (the customer may be `UNKNOWN`), a time in the dataset's clock, and a rating where the event is one."""


def no_events() -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMA)


def in_order(events: pl.DataFrame) -> pl.DataFrame:
    """By customer and time, in an order that the order of a file's rows cannot change."""
    return events.select(SCHEMA.names()).cast(SCHEMA).sort("customer", "time", "product", "event", "rating")


def without_ratings(events: pl.DataFrame, customer: np.ndarray, product: np.ndarray) -> pl.DataFrame:
    """When these purchases are hidden their views and carts may stay, but a rating would give them away."""
    hidden = pl.Series(customer.astype(np.int64) << 32 | product).implode()
    pair = pl.col("customer").cast(pl.Int64) * 2**32 + pl.col("product")
    return events.filter((pl.col("event") != "rating") | ~pair.is_in(hidden))
