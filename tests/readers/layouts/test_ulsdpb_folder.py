import pytest

from basketry import BasketryError, read
from tests.shared import shared

TABLES = {"y": "0,0,0 / 0,0,0 / 0,0,1 / 0,1,2 / 1,2,1", "x": "0.5 / 1.5 / 2.5", "w": "1,7 / 0,8"}


def test_purchases_come_with_their_covariates(folder, bought):
    path = folder(**TABLES)
    data = read(path)
    assert bought(data, "customer", "basket", "product", "quantity", "x1") == [
        ("0", "0", "0", 2, 0.5),
        ("0", "0", "1", 1, 0.5),
        ("0", "1", "2", 1, 1.5),
        ("1", "2", "1", 1, 2.5),
    ]
    assert data.customers.rows() == [("0", 1, 7), ("1", 0, 8)]
    assert (data.clock.value, data.audit.lines) == ("order", 5)
    assert read(path.rename(path.with_name("data")).parent).to_frame().equals(data.to_frame())


def test_covariates_of_another_length_are_refused(folder):
    with pytest.raises(BasketryError, match=r"x\.csv"):
        read(folder(**TABLES | {"x": "0.5 / 1.5"}))


def test_the_packages_own_sample():
    data = read(shared("ulsdpb/synthetic"))
    assert (data.n_customers, data.n_baskets, data.n_products, data.audit.lines) == (1_000, 15_463, 500, 38_528)
