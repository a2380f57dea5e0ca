import pytest

import basketry as bk
from tests.contract import lists
from tests.contract.models import ALONE, QUICK, make


@pytest.fixture(scope="session")
def sales():
    return lists.sales()


@pytest.fixture(scope="session")
def shop(sales):
    return bk.fit(sales, threads=1, **QUICK)


@pytest.fixture(scope="session")
def alone(shop):
    return {name: make(name, threads=1).fit(shop.data) for name in ALONE}


@pytest.fixture(scope="session")
def folder(shop, tmp_path_factory):
    shop.save(path := tmp_path_factory.mktemp("contract") / "Crème brûlée [1] 100% 'shop' *")
    return path
