"""From what a customer bought to a row of numbers. Columns go by their labels, so any catalogue can be read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from basketry.segments.customers import Customers

LEVELS = "category", "department"
ENOUGH_LABELS = 12
"""With fewer categories than this, single products count too."""
MAX_LABELS = 5_000
DENSE = 0.12
"""A table with this share of its cells filled multiplies faster as a plain array."""

Matrix: TypeAlias = np.ndarray | sparse.csr_array


class Motives(Protocol):
    """What segments read of a fitted motivation model."""

    @property
    def names(self) -> list[str]: ...
    @property
    def items(self) -> pl.DataFrame: ...
    @property
    def counts(self) -> np.ndarray: ...


def motive_mixes(motivations: Motives, products: pl.DataFrame) -> np.ndarray:
    """Products × motivations: why each product is bought. A rare one has the mix of its pool, or zeros."""
    items = motivations.items.with_row_index("row").with_columns(shelf=pl.coalesce(*LEVELS))
    own, pools = items.filter(~pl.col("pooled")), items.filter("pooled")
    row = pl.coalesce(
        pl.col("product").replace_strict(own["product"], own["row"], default=None),
        pl.coalesce(*LEVELS).replace_strict(pools["shelf"], pools["row"], default=None),
        len(items),
    )
    counts = np.pad(motivations.counts, ((0, 1), (0, 0))).astype(np.float32)
    return (counts / np.maximum(counts.sum(1, keepdims=True), 1e-9))[products.select(row).to_series().to_numpy()]


def grouping(values: pl.Series, labels: pl.Series) -> sparse.csr_array:
    """Values × labels, with a one where they are the same."""
    column = values.cast(pl.String).cast(pl.Enum(labels), strict=False).to_physical()
    row = np.flatnonzero(column.is_not_null())
    cells = np.ones(len(row), np.float32), (row.astype(np.int32), column.drop_nulls().cast(pl.Int32).to_numpy())
    return sparse.csr_array(cells, shape=(len(values), len(labels)))


def labels_at(level: str, products: pl.DataFrame, sales: np.ndarray) -> pl.Series:
    """The best-selling values of a column of the catalogue; none unless they tell most purchases apart."""
    table = pl.DataFrame({"label": products[level].cast(pl.String), "sales": sales}).drop_nulls()
    table = table.filter(pl.col("sales") > 0).group_by("label").sum().sort(-pl.col("sales"), "label")
    tells = level == "product" or (len(table) > 1 and 2 * table["sales"].sum() >= sales.sum())
    return table["label"].head(MAX_LABELS * tells)


@dataclass(frozen=True, eq=False)
class Profiler:
    columns: pl.DataFrame
    """`level` and `label`, level by level."""
    mixes: np.ndarray
    """The shop's products × motivations; without columns unless motivations count."""
    habits: np.ndarray
    """2 × 3: the centre and the weight of log trips, log gap and log basket size; without columns unless they count."""
    raw: bool
    """Whether a row holds plain counts, trips and the mean gap."""

    @classmethod
    def of(cls, products: pl.DataFrame, customers: Customers, mixes: np.ndarray | None, raw: bool) -> Profiler:
        buyers = np.bincount(customers.bought.indices, minlength=len(products))
        found = {level: labels for level in LEVELS if len(labels := labels_at(level, products, buyers))}
        if max(map(len, found.values()), default=0) < (1 if raw else ENOUGH_LABELS):
            found["product"] = labels_at("product", products, buyers)
        tables = [labels.to_frame().select(level=pl.lit(level), label="label") for level, labels in found.items()]
        mixes = np.zeros((len(products), 0), np.float32) if mixes is None else mixes
        return cls(tables[0] if raw else pl.concat(tables), mixes, np.zeros((2, 0)), raw)

    def with_habits(self, customers: Customers, spread: float) -> Profiler:
        """Let each habit vary between these customers by `spread`."""
        values = _habits(customers.facts)
        centre, deviation = (one.fill_null(0).to_numpy()[0] for one in (values.mean(), values.std()))
        return replace(self, habits=np.array([centre, spread * (deviation > 1e-6) / np.maximum(deviation, 1e-6)]))

    def rows(self, customers: Customers, products: pl.DataFrame, codes: np.ndarray | None = None) -> Matrix:
        """Customers × columns: the square roots of their shares, which make rare and common categories equally noisy.

        `products` describes the columns of `customers.bought`, and `codes` gives the shop's code for each, or −1.
        """
        levels = self.columns.partition_by("level", maintain_order=True)
        blocks = [customers.bought @ grouping(products[one["level"][0]], one["label"]) for one in levels]
        if self.mixes.size:
            codes = np.arange(len(products)) if codes is None else codes
            mixes = self.mixes.take(codes, 0, mode="clip") * ((codes >= 0) & (codes < len(self.mixes)))[:, None]
            blocks.append(sparse.csr_array(customers.bought @ mixes))
        if self.raw:
            blocks.append(sparse.csr_array(customers.facts.select("orders", "usual_gap").fill_null(0).to_numpy()))
        for block in () if self.raw else blocks:
            block.data = np.sqrt(block.data / block.sum(1).repeat(np.diff(block.indptr)))
        if self.habits.size:
            habits = (_habits(customers.facts).to_numpy() - self.habits[0]) * self.habits[1]
            blocks.append(sparse.csr_array(np.nan_to_num(habits)))
        return sparse.hstack(blocks or [sparse.csr_array((len(customers), 1))], format="csr", dtype=np.float32)


def packed(rows: Matrix) -> Matrix:
    """The same table in the form that multiplies fastest."""
    return rows.toarray() if not isinstance(rows, np.ndarray) and rows.nnz > DENSE * np.prod(rows.shape) else rows


def _habits(facts: pl.DataFrame) -> pl.DataFrame:
    return facts.select(pl.col("orders", "usual_gap").log(), (pl.col("products") / pl.col("orders")).log1p())
