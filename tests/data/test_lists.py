import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.data.lists import Lists


@pytest.mark.parametrize("customer", ["c1", None])
def test_a_single_list_is_what_it_would_be_among_others(small_sales, customer):
    lists, random = Lists(bk.read(small_sales)), np.random.default_rng(0)
    for size, k in random.integers((0, 1), 24, (60, 2)).tolist():
        product, score = random.permutation(24)[:size], random.choice([0.5, 0.25, 0, -1, -np.inf, np.nan], size)
        tables = []
        for start in np.array([0, size]), np.array([0, size, size]):
            list_start, rows = lists.best(start, product, score, k)
            customers = pl.Series([customer] * (len(start) - 1), dtype=pl.String)
            tables.append(lists.table(list_start, product[rows], score[rows], list(map(str, rows)), customers))
        assert tables[0].schema == tables[1].schema
        assert tables[0].equals(tables[1])
        assert len(tables[0]) == min(k, np.isfinite(score).sum())
