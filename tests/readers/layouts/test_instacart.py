import numpy as np
import polars as pl
import pytest

from basketry import read
from basketry.data.clock import DAY, HOUR
from basketry.data.dataset import Dataset
from basketry.data.history import shard_of_history
from basketry.errors import BasketryError
from tests.shared import shared

LINES = "order_id,product_id,add_to_cart_order,reordered"
ORDERS = "order_id,user_id,eval_set,order_number,order_dow,order_hour_of_day,days_since_prior_order"
FILES = {
    "orders": f"{ORDERS} / 7,1,train,3,4,08,0.0 / 90,1,prior,1,1,09, / 80,1,prior,2,4,18,3.0 / 5,2,prior,1,0,13, "
    "/ 6,2,test,2,1,10,30.0",
    "order_products__prior": f"{LINES} / 90,2,1,0 / 90,1,2,0 / 80,1,1,1 / 5,3,1,0",
    "order_products__train": f"{LINES} / 7,3,1,0 / 7,2,2,1 / 7,1,3,1",
    "products": "product_id,product_name,aisle_id,department_id / 1,Banana,24,4 / 2,Milk,84,16 / 3,Odd,100,21 "
    "/ 4,Unsold,24,4",
    "aisles": "aisle_id,aisle / 24,fresh fruits / 84,milk / 100,missing",
    "departments": "department_id,department / 4,produce / 16,dairy eggs / 21,missing",
}


def test_orders_of_one_day_follow_their_numbers_and_not_their_hours(folder):
    data = read(folder(**FILES))
    [own] = data.of_customers(data.customer_ids.codes(["1"]))
    assert own.baskets.rows() == [("90", "day 1", "morning"), ("80", "day 4", "evening"), ("7", "day 4", "morning")]
    assert own.time.tolist() == [9 * HOUR, 3 * DAY + 18 * HOUR, 3 * DAY + 18 * HOUR + 1]
    assert (data.clock, data.n_baskets, data.audit.lines, data.audit.dropped) == ("relative", 4, 7, {})
    assert "Orders without lines, such as the test orders, are no baskets: 1." in data.audit.notes


def test_aisles_and_departments_are_named(folder):
    assert read(folder(**FILES)).products.select("name", "category", "department").rows() == [
        ("Banana", "fresh fruits", "produce"),
        ("Milk", "milk", "dairy eggs"),
        ("Odd", None, None),
        ("Unsold", "fresh fruits", "produce"),
    ]


def test_cart_order_is_sliced_and_saved_with_the_lines(folder):
    data = Dataset.from_bundle(read(folder(**FILES)).to_bundle())
    [own] = data.of_customers(data.customer_ids.codes(["1"]))
    assert own.position.tolist() == [2, 1, 1, 3, 2, 1]
    assert own.with_lines(own.product != 0).position.tolist() == [1, 2, 1]
    np.testing.assert_array_equal(shard_of_history(data, [["2"]], own).position, [2, 1, 1, 3, 2, 1, np.nan])


def test_a_repeated_product_keeps_its_first_place_and_other_data_has_none(parse):
    data = parse("order_id,product,add_to_cart_order", "1,a,3", "1,b,2", "1,a,1")
    assert np.concatenate([shard.position for shard in data.shards]).tolist() == [1, 2]
    assert all(shard.position is None for shard in parse("order_id,product", "1,a").shards)


def test_parquet_and_csv_may_be_mixed(folder):
    path = folder(**FILES)
    expected = read(path).to_frame()
    for name in "orders", "order_products__prior":
        pl.read_csv(path / f"{name}.csv").write_parquet(path / f"{name}.parquet")
        (path / f"{name}.csv").unlink()
    assert read(path).to_frame().equals(expected)


def test_lines_of_an_unknown_order_are_counted(folder):
    data = read(folder(**FILES | {"order_products__train": f"{LINES} / 7,3,1,0 / 999,2,1,1"}))
    assert (data.audit.lines, data.audit.dropped) == (5, {"no time": 1})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"orders": f"{ORDERS} / 7,1,prior,1,4,8, / 7,1,prior,2,4,8,1"}, "same order_id on line 2 and line 3"),
        ({"orders": f"{ORDERS} / 7,1,prior,1,4,8, / 5,1,prior,2,4,8,"}, "line 3 of orders.csv lacks"),
        ({"orders": f"{ORDERS} / 7,1,prior,1,4,25,"}, "'25' on line 2, which is not from 0 to 23"),
        ({"order_products__train": f"{LINES} / 7,3,first,0"}, "line 2 of order_products__train.csv"),
        ({"aisles": "aisle_id,title / 24,fruit"}, "aisles.csv has no column aisle"),
    ],
)
def test_faults_are_named(folder, change, message):
    with pytest.raises(BasketryError, match=message):
        read(folder(**FILES | change))


def test_the_real_data():
    path = shared("instacart")
    data = read(path)
    assert (data.n_customers, data.n_baskets, data.n_products) == (25_833, 405_023, 41_196)
    assert (data.audit.lines, data.audit.dropped) == (4_039_737, {})
    orders = pl.read_parquet(path / "orders.parquet").with_columns(basket=pl.col("order_id").cast(pl.String))
    for shard in data.shards:
        numbers = shard.baskets.join(orders, on="basket", maintain_order="left")["order_number"].to_numpy()
        assert (
            numbers - 1 == np.arange(len(numbers)) - shard.customer_start[:-1].repeat(np.diff(shard.customer_start))
        ).all()
