"""A history that a caller passes in, for someone who is not in the dataset or has bought since."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN
from basketry.data.shard import Shard
from basketry.data.visits import USUAL_GAP
from basketry.errors import BasketryError

MAX_PURCHASES = 1_000_000
SHAPE = "give a list of baskets, each a list of product ids or a pair of a time and such a list"


def shard_of_history(data: Dataset, history: Sequence[Any], earlier: Shard | None = None) -> Shard:
    """One customer's baskets: those of `earlier`, and those of the history, in time order.

    Each basket is a list of product ids, or (time, list). Baskets without a time count as a week apart, the last one
    at the end of the data. Products that the dataset does not know are passed over.
    """
    if not _is_list(history):
        raise BasketryError(f"The history is a {type(history).__name__}: {SHAPE}.")
    step = USUAL_GAP if data.clock.has_gaps else int(data.clock.has_order)
    after = int(earlier.time[-1]) if earlier else 0
    end = max(data.span[1], after) if data.clock.has_dates else after + step * (len(history) - (earlier is None))
    times: list[int] = []
    sizes: list[int] = []
    products: list[int] = []
    quantities: list[int] = []
    for back, basket in enumerate(history, 1 - len(history)):
        moment, ids = basket if _is_pair(basket) else (None, basket)
        if not _is_list(ids):
            raise BasketryError(f"The history holds {basket!r:.60} in place of a basket: {SHAPE}.")
        units = sorted(pair for pair in Counter(data.product_ids.codes(ids).tolist()).items() if pair[0] != UNKNOWN)
        if units:
            times.append(max(end + back * step, after) if moment is None else data.clock.read(moment))
            sizes.append(len(units))
            products += [code for code, _ in units]
            quantities += [count for _, count in units]
        if len(products) > MAX_PURCHASES:
            raise BasketryError(f"The history has more than {MAX_PURCHASES:,} purchases: pass its latest part.")

    time, size = np.array(times, dtype=np.int64), np.array(sizes, dtype=np.int64)
    lines = [np.array(products, np.int32), np.array(quantities, np.float32), np.full(len(products), np.nan, np.float32)]
    baskets = pl.Series("basket", [None] * len(time), pl.String).to_frame()
    if earlier:
        time, size = np.append(earlier.time, time), np.append(np.diff(earlier.basket_start), size)
        if earlier.position is not None:
            lines.append(np.full(len(products), np.nan, np.float32))
        lines = [np.append(*pair) for pair in zip(earlier.line_columns.values(), lines, strict=True)]
        baskets = pl.concat([earlier.baskets, baskets], how="diagonal")
    customer = earlier.customer if earlier else np.full(min(len(time), 1), UNKNOWN, dtype=np.int32)
    start = ragged.starts_of(size)
    if (np.diff(time) < 0).any():
        order = np.argsort(time, kind="stable")
        start, positions = ragged.take(start, order)
        time, baskets, lines = time[order], baskets[order], [values[positions] for values in lines]
    return Shard(customer, np.array([0, len(time)][: len(customer) + 1]), time, baskets, start, *lines)


def is_timed(basket: Any) -> bool:
    return _is_pair(basket) and basket[0] is not None


def _is_pair(basket: Any) -> bool:
    return isinstance(basket, tuple | list) and len(basket) == 2 and _is_list(basket[1])


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and hasattr(value, "__len__") and not isinstance(value, str | bytes | dict)
