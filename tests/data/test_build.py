from dataclasses import fields

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from basketry.data import build, ragged
from basketry.data.audit import Audit
from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN
from basketry.storage.bundle import read_bundle, write_bundle

DTYPES = {
    "customer": np.int32,
    "customer_start": np.int64,
    "time": np.int64,
    "basket_start": np.int64,
    "product": np.int32,
    "quantity": np.float32,
    "amount": np.float32,
}


def tables(n_lines, seed=0):
    rng = np.random.default_rng(seed)
    baskets = {"customer": rng.integers(UNKNOWN, 9, 60), "time": rng.integers(5, size=60), "rain": rng.random(60)}
    lines = {name: rng.integers(1, high, n_lines) for name, high in [("basket", 60), ("product", 7), ("quantity", 4)]}
    return (
        pl.DataFrame({"product": list("abcdefg")}),
        pl.DataFrame({"customer": [f"c{number}" for number in range(9)]}),
        pl.DataFrame({"basket": [str(number) for number in range(60)]} | baskets),
        pl.DataFrame(lines).with_columns(amount=pl.col("quantity") * 0.5),
    )


def dataset(*parts):
    return build.build_dataset(*parts, Clock.ORDER, Audit("made up", 1, {"empty row": 2}, {"time": "t"}, ["A note."]))


def assert_sound(data):
    for shard in data.shards:
        assert {field.name for field in fields(shard)} == {*DTYPES, "baskets", "position"}
        for name, dtype in DTYPES.items():
            array = getattr(shard, name)
            assert (array.dtype, array.flags.writeable, array.flags.c_contiguous) == (dtype, True, True), name
        assert (np.diff(shard.customer_start) > 0).all() and (np.diff(shard.basket_start) > 0).all()
        assert (shard.customer_start[-1], shard.basket_start[-1]) == (len(shard.baskets), len(shard.product))
        assert (np.diff(ragged.owners(shard.basket_start) * 100 + shard.product) > 0).all()
        assert (np.diff(ragged.owners(shard.customer_start) * 100 + shard.time) >= 0).all()
        anonymous = shard.customer == UNKNOWN
        assert anonymous.tolist() == sorted(anonymous) and (np.diff(shard.customer_start)[anonymous] == 1).all()
    known = [code for shard in data.shards for code in shard.customer if code != UNKNOWN]
    assert len(known) == len(set(known))


@pytest.mark.parametrize("n_lines", [0, 1, 30, 500])
def test_a_dataset_holds_its_lines_summed(n_lines):
    products, customers, baskets, lines = tables(n_lines)
    data = dataset(products, customers, baskets, lines)
    assert_sound(data)
    expected = {}
    for basket, product, quantity, _ in lines.rows():
        _, customer, time, rain = baskets.row(basket)
        key = (None if customer == UNKNOWN else f"c{customer}", str(basket), time, "abcdefg"[product], rain)
        expected[key] = expected.get(key, 0) + quantity
    found = {(*row[:4], row[6]): row[4:6] for row in data.to_frame().rows()}
    assert found == {key: (quantity, quantity / 2) for key, quantity in expected.items()}


def test_the_order_of_rows_has_no_effect():
    products, customers, baskets, lines = tables(300)
    turned = lines.reverse().with_columns(basket=59 - pl.col("basket"))
    assert_frame_equal(
        dataset(products, customers, baskets, lines).to_frame(),
        dataset(products, customers, baskets.reverse(), turned).to_frame(),
    )


@pytest.mark.parametrize("high", [50, 2**62])
def test_keys_sort_whether_or_not_their_rows_fit_beside_them(high):
    key = np.random.default_rng(0).integers(high, size=200)
    order, ordered = build._sort(key)
    assert key[order].tolist() == ordered.tolist() == sorted(key)


def test_similar_ids_spread_evenly_over_shards():
    sizes = np.bincount(build.shard_of(pl.Series([f"c{number}" for number in range(8_000)]), 8))
    assert sizes.min() > 900 and sizes.max() < 1_100


def test_a_selection_drops_what_it_leaves_empty():
    data = dataset(*tables(100))
    part = data.select(lambda shard: shard.with_lines(shard.product == 2))
    assert_sound(part)
    assert_frame_equal(part.to_frame(), data.to_frame().filter(product="c"))


@pytest.mark.parametrize("n_lines", [1, 300])
def test_a_dataset_survives_its_bundle(tmp_path, n_lines):
    data = dataset(*tables(n_lines))
    write_bundle(data.to_bundle(), tmp_path / "data")
    loaded = Dataset.from_bundle(read_bundle(tmp_path / "data"))
    assert_sound(loaded)
    assert_frame_equal(loaded.to_frame(), data.to_frame())
    assert_frame_equal(loaded.products, data.products)
    assert (loaded.clock, loaded.audit) == (data.clock, data.audit)
