"""Files that are large enough to be scanned stay coded on their way through folders, partitions and archives."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.readers.columns.table import CodedRows
from basketry.readers.formats.opening import open_table

RANDOM = np.random.default_rng(0)
SALES = pl.DataFrame({"basket": np.arange(150_000) // 5, "product": RANDOM.integers(900, size=150_000)}).with_columns(
    customer=pl.col("basket") // 10_000, quantity=pl.col("product") % 3 + 1
)


@pytest.mark.parametrize("packed", [False, True])
def test_a_folder_of_large_files_reads_as_one_table(tmp_path, packed):
    for (customer,), rows in SALES.group_by("customer"):
        (folder := tmp_path / "sales" / f"customer={customer}").mkdir(parents=True)
        rows = rows.drop("customer")
        rows.write_parquet(folder / "part.parquet") if customer == 1 else rows.write_csv(folder / "part.csv")
    source = shutil.make_archive(tmp_path / "sales", "zip", tmp_path / "sales") if packed else tmp_path / "sales"
    assert isinstance(open_table(source).batches(["product", "customer"]), CodedRows)
    assert_frame_equal(bk.read(source).to_frame(), bk.read(SALES).to_frame())


def test_bare_baskets_are_in_the_order_of_their_ids_length_first():
    data = bk.read(
        pl.DataFrame({"basket": ["10", "9", "010", "0", "100", "00", "7", "11"], "product": list("abcdefgh")})
    )
    for shard in data.shards:
        found = shard.baskets["basket"].to_list()
        assert found == sorted(found, key=lambda one: (len(one), one))
