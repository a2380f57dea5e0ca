"""What the long tail costs in accuracy, measured on baskets that neither the links nor the ranker have seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.ranker.fitted import Fit
from basketry.ranker.longtail import METHODS, appetite, balance
from basketry.reorder.signals import Choice, Queries, Rows, Signals

K, MOST_VISITS = 10, 1_500
AMOUNTS = np.arange(11) / 10
SCHEMA = {"method": pl.String} | dict.fromkeys(("amount", "recall", "tail_share", "coverage"), pl.Float64)


def tradeoff(
    fit: Fit, signals: Signals, queries: Sequence[Queries], choice: Choice, pool: Pool
) -> tuple[pl.DataFrame, np.ndarray]:
    """The table, and each visit's best score.

    The first row, whose method is "none", is for plain lists. Both are empty where no basket has a new product.
    """
    data, stride = signals.data, sum(len(one.end) for one in queries) // MOST_VISITS + 1
    queries = [one[np.arange(0, len(one.end), stride)] for one in queries]
    numbers = ragged.starts_of(np.array([len(one.end) for one in queries]))
    queries = [replace(one, number=np.arange(len(one.end)) + low) for one, low in zip(queries, numbers, strict=False)]
    wanted = np.concatenate([_first_purchases(one, signals.merchandise) for one in queries])
    if not wanted.any():
        return pl.DataFrame(schema=SCHEMA), np.zeros(0)

    def best(rows: Rows) -> tuple[np.ndarray, ...]:
        score = fit.scores(rows, data)[1]
        start, picked = top_k(score, rows.start, K)
        return rows.queries.number[ragged.owners(start)], rows.product[picked], score[picked], rows.label[picked]

    sides = (replace(choice, eligible=signals.merchandise & side) for side in (~data.long_tail, data.long_tail))
    parts = [part for side in sides for part in signals.each(pool, queries, side, best)]
    columns = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    visit, product, score, hit = (column[np.lexsort((-columns[2], columns[0]))] for column in columns)
    start, in_tail = visit.searchsorted(np.arange(len(wanted) + 1)), data.long_tail[product]
    liking = np.concatenate([appetite(one, data.long_tail) for one in queries])

    def row(method: str, amount: float) -> tuple[object, ...]:
        marks = balance(start, score, in_tail, liking, K, amount, "binary" if method == "none" else method)
        recall = (np.bincount(visit[marks], hit[marks], len(wanted))[wanted > 0] / wanted[wanted > 0]).mean()
        share = in_tail[marks].sum() / max(marks.sum(), 1)
        return method, amount, recall, share, len(np.unique(product[marks])) / max(data.n_products, 1)

    rows = [row("none", 0), *(row(m, amount) for m in METHODS for amount in AMOUNTS)]
    return pl.DataFrame(rows, SCHEMA, orient="row"), score[np.diff(visit, prepend=-1) > 0]


def _first_purchases(queries: Queries, merchandise: np.ndarray) -> np.ndarray:
    start, product = queries.shard.basket_start, queries.shard.product
    counts = (
        merchandise[np.setdiff1d(product[start[label] : start[label + 1]], product[start[first] : start[end]])].sum()
        for first, end, label in zip(queries.first, queries.end, queries.label, strict=True)
    )
    return np.fromiter(counts, np.int64)
