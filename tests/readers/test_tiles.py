"""A large file is read in blocks and tiles, on several threads. None of that may show in the dataset."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from basketry import read
from basketry.compute import gather
from basketry.readers import returns, textfile


@pytest.mark.parametrize("shuffled", [False, True])
def test_tiles_and_threads_leave_no_trace(save, monkeypatch, shuffled):
    rng = np.random.default_rng(0)
    basket = np.sort(rng.integers(200, size=2_000))
    product = rng.integers(30, size=len(basket))
    sales = pl.DataFrame(
        {
            "basket": basket % 170,
            "customer": pl.Series(basket % 13).replace(0, None),
            "time": pl.Series(19_000 + basket // 3).cast(pl.Date),
            "product": product,
            "name": [f"Lantern {one + (rng.random() < 0.1)}" for one in product],
            "quantity": rng.integers(-1, 5, len(basket)),
        }
    )
    expected = read(save(sales.write_csv()), threads=1)
    monkeypatch.setattr(gather, "TILE", 32)
    monkeypatch.setattr(textfile, "FIRST_BLOCK", 500)
    monkeypatch.setattr(textfile, "BLOCK", 5_000)
    data = read(save(sales.sample(fraction=1, shuffle=shuffled, seed=0).write_csv()), threads=3)
    assert_frame_equal(data.to_frame(), expected.to_frame())
    assert_frame_equal(data.products, expected.products)
    assert data.audit == expected.audit


@pytest.mark.parametrize("combine", [np.add, np.minimum])
def test_running_values_start_again_in_each_run(combine):
    runs = [np.random.default_rng(size).integers(-9, 9, size) for size in (1, 2, 37, 8, 1)]
    found = returns._running(combine, np.concatenate(runs), np.concatenate([np.arange(len(run)) for run in runs]))
    assert found.tolist() == np.concatenate([combine.accumulate(run) for run in runs]).tolist()
