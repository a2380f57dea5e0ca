"""What the network reads: products' words, customers' profiles, and histories with the products that came next."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.privacy import is_personal
from basketry.errors import BasketryError

WORDS = 8
MIN_CUSTOMERS, MAX_LEVELS, BANDS = 5, 20, 10
TARGETS, EARLIER, LATEST = 4, 16, 4
RECENT = 14 * DAY


def ages(time: np.ndarray, first: int, last: int) -> np.ndarray:
    """How long before the last sale each moment is: as a share of the whole span, and as a fading weight."""
    ago = last - time.clip(first, last)
    return np.column_stack([ago / max(last - first, 1), np.exp(-ago / RECENT)]).astype(np.float32)


def span_of(data: Dataset) -> tuple[int, int]:
    """Without a calendar, all moments are of one age."""
    return data.span if data.clock.has_dates else (0, 0)


def words_of(products: pl.DataFrame) -> np.ndarray:
    """Products × `WORDS`: numbers from 1 for the category, the brand and the name's words, then zeros.

    A word that only one product has would say no more than its id.
    """
    labels = (pl.lit(f"{name}:") + pl.col(name) for name in ("category", "brand"))
    words = pl.concat_list(*labels, pl.col("name").str.to_lowercase().str.extract_all(r"\w\w+"))
    rows = products.select(word=words.list.unique(maintain_order=True)).with_row_index("row").explode("word")
    rows = rows.drop_nulls().filter(pl.len().over("word") > 1).filter(pl.int_range(pl.len()).over("row") < WORDS)
    row, numbers = rows["row"].to_numpy().astype(np.int64), np.zeros((len(products), WORDS), dtype=np.int32)
    numbers[row, ragged.ranks(row)] = rows["word"].rank("dense").to_numpy()
    return numbers


def traits_of(customers: pl.DataFrame, profile: bool | Sequence[str]) -> np.ndarray:
    """Customers × columns: numbers from 1 for the traits, and 0 for a gap or a rare value.

    Numbers are cut into bands. Names and addresses are left out, and so is a column of mostly rare values.
    """
    names = customers.columns[1:] * profile if isinstance(profile, bool) else profile
    if absent := [name for name in names if name not in customers.columns[1:]]:
        others = f"choose from {', '.join(customers.columns[1:])}" if customers.width > 1 else "add --customers FILE"
        raise BasketryError(f"The customers have no column {absent[0]!r}: {others}.")
    columns, count = [np.zeros((len(customers), 0), dtype=np.int32)], 0
    for column in (customers[name] for name in names if not customers[name].dtype.is_nested()):
        if is_personal(column):
            continue
        values = column.fill_nan(None) if column.dtype.is_float() else column
        if (values.dtype.is_numeric() or values.dtype.is_temporal()) and values.n_unique() > MAX_LEVELS:
            values = (values.rank("min").cast(pl.Int64) - 1) * BANDS // values.count()
        label = pl.first().cast(pl.String)
        common = values.to_frame().select(pl.when(pl.len().over(label) >= MIN_CUSTOMERS).then(label)).to_series()
        if 2 * common.count() > values.count():
            columns.append((common.rank("dense") + count).fill_null(0).to_numpy().astype(np.int32)[:, None])
            count = int(columns[-1].max())
    return np.hstack(columns)


class Examples:
    """Each basket's products that were new to the customer, a few at a time, with what they had bought before it.

    Where a customer's purchases have no order, they are put in a random one.
    """

    def __init__(self, data: Dataset, random: np.random.Generator) -> None:
        shards = [shard.with_customers(shard.customer >= 0) for shard in data.shards]
        parts = (
            (s.customer.repeat(np.diff(s.customer_start)), s.time, np.diff(s.basket_start), s.product) for s in shards
        )
        customer, time, sizes, product = map(np.concatenate, zip(*parts, strict=True))
        owner, time, basket = customer.repeat(sizes), time.repeat(sizes), np.arange(len(sizes)).repeat(sizes)
        opens = np.diff(owner, prepend=-1) != 0
        first = np.flatnonzero(opens)[np.cumsum(opens) - 1]
        self.product = product[np.lexsort((random.random(len(owner)), basket if data.clock.has_order else first))]
        opens |= np.diff(time, prepend=time[0]) != 0 if data.clock.has_order else True
        trip_start, trip = np.flatnonzero(opens), np.cumsum(opens) - 1

        new = np.sort(np.unique(owner.astype(np.int64) << 32 | self.product, return_index=True)[1])
        place = ragged.ranks(trip[new]) % TARGETS
        heads = new[place == 0]
        self.targets = np.full((len(heads), TARGETS), -1, dtype=np.int32)
        self.targets[np.cumsum(place == 0) - 1, place] = self.product[new]
        self.customer, self.first, self.end = owner[heads], first[heads], trip_start[trip[heads]]
        self.latest = np.maximum(trip_start[trip[heads] - 1] * (trip[heads] > 0), self.first)
        self.latest = self.latest if data.clock.has_order else self.end
        self.age = ages(time[heads], *span_of(data))

    def __len__(self) -> int:
        return len(self.customer)

    def history(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """`EARLIER` products drawn from all before each example, then `LATEST` from the last trip; −1 for none."""
        low = np.repeat(np.column_stack([self.first[rows], self.latest[rows]]), [EARLIER, LATEST], axis=1)
        sizes = self.end[rows, None] - low
        return np.where(sizes > 0, self.product[low + (random.random(low.shape) * sizes).astype(np.int64)], -1)
