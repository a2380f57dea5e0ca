"""A large file is read in blocks and tiles, on several threads. None of that may show in the dataset."""

import random
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from basketry import read
from basketry.compute import gather
from basketry.readers import quoting, returns, textfile
from basketry.readers.coder import Coder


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


def test_codes_outgrow_a_narrow_type():
    series = pl.Series(np.random.default_rng(0).integers(150_000, size=200_000))
    coder = Coder()
    for low in range(0, len(series), 20_000):
        coder.add(series[low : low + 20_000])
    values, codes = coder.finish()
    assert (len(values), codes.dtype) == (series.n_unique(), np.int32)
    assert values.gather(codes).equals(series)


def test_marks_agree_with_a_plain_reading(monkeypatch):
    monkeypatch.setattr(quoting, "STEP", 64)
    rng, cell = random.Random(0), r'(?:"(?:[^"]|"")*"|[^",\r\n]*)'
    pieces = ["a,", ",", "abcdefg\n", "\r\n", '"x,\n""y""",', '"\r"\n', '"', "\r", "b"]
    regular = 0
    for _ in range(500):
        text = "".join(rng.choices(pieces, [9, 9, 9, 9, 9, 3, 0.5, 0.5, 1], k=rng.randint(0, 60))) + "\n"
        marks = quoting.Marks(text.encode(), ",")
        bare = "".join("q" * len(part) if at % 2 else part for at, part in enumerate(re.split('("[^"]*"?)', text)))
        assert marks.last_row_end() == bare.rfind("\n") + 1
        assert marks.is_regular() == bool(re.fullmatch(rf"(?:{cell}(?:,{cell})*\r?\n)+", text))
        if marks.is_regular():
            regular += 1
            rows = bare.splitlines()
            assert marks.sizes() == (len(rows), rows.count(""), bare.count(","))
    assert 100 < regular < 400


@pytest.mark.parametrize("start", ["x^", "\n1", "é"])
def test_a_block_may_start_with_anything(save, start):
    assert read(save(f"basket,product\n{start},tea\n2,jam\n")).n_purchases == 2
