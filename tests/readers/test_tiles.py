"""A large file is read in blocks and tiles, on several threads. None of that may show in the dataset."""

import csv
import io
import random
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from basketry import read
from basketry.compute import gather, native
from basketry.errors import BasketryError
from basketry.readers.cleaning import returns
from basketry.readers.columns.coder import Coder
from basketry.readers.formats import textfile
from basketry.readers.formats.scan import cells_of, scan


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


def test_the_scanner_agrees_with_the_csv_module():
    rng, cell = random.Random(0), r'(?:"(?:[^"\0]|"")*"|[^",\r\n\0]*)'
    cells = ["", '""', "a", '"a"', "é", "12345678", "123456789", "0123456789" * 7, '"x,\r\n""y"""', '"\r"', " a"]
    regular = 0
    for _ in range(200):
        rows = [",".join(rng.choices(cells, k=rng.choice([0, 3, 3, 3]))) for _ in range(rng.randint(1, 12))]
        text = "".join(row + rng.choice(["\n", "\r\n"]) for row in rows)
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", "", "", '"', ",", "\n", "\r", "\0", "z"]) + text[at:]
        lines = io.BytesIO(text.encode())
        blocks = iter(lambda: lines.read(rng.randint(0, 200)) + lines.readline(), b"")  # noqa: B023
        coded, is_whole = scan(cells_of(blocks, ",", 3), {"c": 2, "a": 0, "b": 1}, "text", 0)
        assert is_whole == bool(re.fullmatch(rf"(?:(?:{cell},{cell},{cell})?\r?\n)+", text))
        if is_whole:
            regular += 1
            expected = [[one or None for one in row or [""] * 3] for row in csv.reader(io.StringIO(text, newline=""))]
            assert [list(row) for row in pl.concat(coded).select("a", "b", "c").rows()] == expected
            assert all(values.n_unique() == len(values) for values, _ in coded.columns.values())
    assert 80 < regular < 180


def test_the_scanner_tells_many_like_values_apart():
    moments = pl.from_epoch(pl.Series("time", np.random.default_rng(0).integers(400_000, size=300_000)), "s")
    text = moments.dt.to_string().to_frame()
    blocks = (part.write_csv(include_header=False).encode() for part in text.iter_slices(30_000))
    coded, is_whole = scan(cells_of(blocks, ",", 1), {"time": 0}, "text", 0)
    assert is_whole and len(coded.columns["time"][0]) == moments.n_unique()
    assert_frame_equal(pl.concat(coded), text)


def test_a_bad_byte_far_down_is_named(tmp_path):
    (path := tmp_path / "sales.csv").write_bytes(
        "basket,product\n1,thé\n".encode() + b"2,jam\n" * 150_000 + b"3,\xe9\n"
    )
    with pytest.raises(BasketryError, match="Line 150,003 "):
        read(path)


def test_compiled_kernels_need_no_numba(save):
    path = save("basket,product\n" + "1,tea\n" * 100_000)
    read(path)
    script = f"import sys, basketry; basketry.read({str(path)!r}); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_damaged_machine_code_is_not_run(tmp_path):
    (tmp_path / "file").touch()
    places = [tmp_path / "file" / "unwritable.o", tmp_path / "kernel.o"]
    native._keep(places, b"machine code")
    assert native._recall(places) == b"machine code"
    places[1].write_bytes(places[1].read_bytes()[:-1])
    assert native._recall(places) is None
