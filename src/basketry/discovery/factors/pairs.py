"""A dataset as sparse tables of customers × products."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy import sparse

from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.visits import NO_CUT


def table(row: np.ndarray, column: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """How often each pair occurs, with rising indices."""
    keys = np.sort(row.astype(np.int64) << 32 | column)
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    keys, counts = keys[first], np.diff(first, append=len(keys)).astype(np.float32)
    start = np.searchsorted(keys, np.arange(shape[0] + 1) << 32)
    return sparse.csr_matrix((counts, (keys & 0xFFFFFFFF).astype(np.int32), start), shape=shape)


def lines_before(data: Dataset, customers: np.ndarray, cut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The purchases of each of these customers before their cut, oldest first: the runs' starts, and the products."""
    home, position = data.places(customers)
    asked, sizes, products = [np.flatnonzero(home < 0)], [np.zeros((home < 0).sum(), np.int64)], [np.zeros(0, np.int32)]
    for number in np.unique(home[home >= 0]):
        shard, rows = data.shards[number], np.flatnonzero(home == number)
        first, stop = shard.customer_start[position[rows]], shard.customer_start[position[rows] + 1]
        ends = np.column_stack([first, ragged.search(shard.time, first, stop, cut[rows])])
        start, lines = ragged.take(shard.basket_start[ends.ravel()], 2 * np.arange(len(rows)))
        asked, sizes, products = [*asked, rows], [*sizes, np.diff(start)], [*products, shard.product[lines]]
    start, lines = ragged.take(ragged.starts_of(np.concatenate(sizes)), np.argsort(np.concatenate(asked)))
    return start, np.concatenate(products)[lines]


def bought_before(data: Dataset, customers: np.ndarray, cut: np.ndarray | None = None) -> sparse.csr_matrix:
    """These customers × products: in how many baskets before the cut, if any, each bought each."""
    start, product = lines_before(data, customers, np.full(len(customers), NO_CUT) if cut is None else cut)
    return table(ragged.owners(start), product, (len(customers), len(data.products)))


def purchases(data: Dataset) -> sparse.csr_matrix:
    """In how many baskets each known customer bought each product."""
    owner = np.concatenate([s.customer.repeat(np.diff(s.basket_start[s.customer_start])) for s in data.shards])
    product = np.concatenate([shard.product for shard in data.shards])
    if (owner < 0).any():
        owner, product = owner[owner >= 0], product[owner >= 0]
    return table(owner, product, (len(data.customers), len(data.products)))


def events_of(data: Dataset, kind: str) -> pl.DataFrame:
    """Known customers' events of one kind."""
    return data.events.filter(pl.col("event") == kind, pl.col("customer") >= 0)
