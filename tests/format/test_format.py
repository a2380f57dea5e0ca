"""Every release opens the shops of all format versions so far, and they answer as when they were saved."""

import json
import tarfile

import polars as pl
import pytest

import basketry as bk
from basketry.storage.manifest import VERSION
from tests.format.make import HERE, answers

PARTS = {"motivations", "reorder", "discovery", "affinity", "segments", "search", "campaigns"}


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_saved_shop_opens_whole_answers_the_same_and_goes_on(version, tmp_path):
    with tarfile.open(HERE / f"v{version}" / "shop.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    shop = bk.load(tmp_path, lazy=False)
    assert set(shop.parts) == PARTS

    found = answers(shop)
    for name, rows in json.loads((HERE / f"v{version}" / "answers.json").read_bytes()).items():
        assert len(found[name]) == len(rows) > 0, name
        for row, recorded in zip(found[name], rows, strict=True):
            for column, value in recorded.items():
                assert row[column] == (pytest.approx(value, 1e-3, 1e-5) if isinstance(value, float) else value), name

    newer = shop.data.to_frame().head(1).with_columns(customer=pl.lit("new"), basket=pl.lit("new"))
    shop.update(newer.drop("amount")).save(tmp_path)
    assert bk.load(tmp_path).recommend("new", "buy-again")["product"].equals(newer["product"])
    assert (tmp_path / "report.html").exists()
