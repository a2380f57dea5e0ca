"""The model of docs/contributing.md, added to a copy of the package as that page says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.shop.parts import PARTS, Part, plan

ROOT = Path(__file__).parents[2]
USE = """
import basketry as bk
from basketry.cli.main import main

assert main(["fit", "--help"]) == 0
assert main("fit old.csv --out none --only favourites --favourites 0".split()) == 2
for command in "fit old.csv --out shop --only favourites --favourites 3", "update shop new.csv", "forget shop c1":
    assert main(command.split()) == 0
    bk.load("shop").favourites.table.write_parquet(command.split()[0])
"""


def add_model(home):
    """All else is a link to the real package."""
    package, real = home / "basketry", Path(bk.__file__).parent
    for folder in "favourites", "shop":
        (package / folder).mkdir(parents=True)
    (package / "favourites" / "__init__.py").touch()
    page = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"^```py\n# src/basketry/(\S+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        before = (real / name).read_text(encoding="utf-8") if (real / name).exists() else ""
        (package / name).write_text(before + code, encoding="utf-8")
    for path in *real.iterdir(), *(real / "shop").glob("[!_]*"), real / "shop" / "__init__.py":
        if not (link := package / path.relative_to(real)).exists():
            link.symlink_to(path)


def test_one_folder_and_one_registration_add_a_model(small_sales, tmp_path):
    add_model(tmp_path)
    early = pl.col("time").dt.month() < 3
    small_sales.filter(early).write_csv(tmp_path / "old.csv")
    small_sales.filter(~early).write_csv(tmp_path / "new.csv")
    environment = os.environ | {"COLUMNS": "200"}
    done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search("--favourites .* How many favourites to keep", done.stdout)
    assert "the number of favourites is 0" in done.stderr
    for step, rows in ("fit", early), ("update", True), ("forget", pl.col("customer") != "c1"):
        buyers = small_sales.filter(rows).group_by("product").agg(buyers=pl.col("customer").n_unique())
        expected = buyers.sort("buyers", "product", descending=[True, False]).head(3)
        assert_frame_equal(pl.read_parquet(tmp_path / step), expected)
    with pytest.raises(bk.BasketryError, match="'favourites' from a newer release"):
        bk.load(tmp_path / "shop")


class Echo:
    def __init__(self, **run):
        pass

    def fit(self, data, search):
        self.found = search.search("oats")["name"][0]


def test_a_part_is_given_the_parts_that_it_needs(small_shop, monkeypatch):
    monkeypatch.setitem(PARTS, "echo", Part(f"{__name__}:Echo", None, needs=("search",)))
    assert (plan("Echo"), plan(["search"])) == (["search", "echo"], ["search"])
    assert bk.fit(small_shop.data, "echo").echo.found == "Oats"
    with pytest.raises(bk.BasketryError, match="has no echo part"):
        _ = small_shop.echo
    assert not hasattr(small_shop, "ehco")
