"""What every ranked list promises."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import basketry as bk
from tests.contract.lists import COVERED, CUSTOMER_IDS, LISTS, ODD, POSTAGE, PRODUCT_IDS, SOLD_OUT, every_list
from tests.contract.models import MODELS, assert_same, methods

each_list = pytest.mark.parametrize("name", LISTS)


@pytest.fixture
def ask(shop, alone, name):
    return lambda who="7", what="007", **more: LISTS[name].ask(shop, alone, who, what, **more)


def expected(sales, name, who="7", what="007"):
    products, own = set(PRODUCT_IDS) - {SOLD_OUT}, set(sales.filter(customer=who)["product"])
    kinds = {"all": products, "bought": products & own, "new": products - own, "others": products - {what}}
    return kinds[LISTS[name].holds] if own else kinds["others" if LISTS[name].holds == "others" else "all"]


def check(table, k, eligible):
    assert table.columns[-5:] == ["rank", "product", "name", "score", "reason"]
    assert table["rank"].to_list() == list(range(1, min(k, len(eligible)) + 1))
    assert table["product"].is_unique().all() and set(table["product"]) <= eligible
    assert (table["name"] == "Thing " + table["product"]).all()
    assert table["score"].is_finite().all(ignore_nulls=False) and table["score"].is_sorted(descending=True)
    assert (table["reason"].str.len_chars() > 3).all(ignore_nulls=False)


def test_every_method_that_lists_products_is_covered():
    kinds = bk.Shop, *MODELS.values()
    assert {name for kind in kinds for name, taken in methods(kind).items() if {"k", "exclude"} <= {*taken}} == COVERED


@each_list
def test_a_list_is_distinct_finite_eligible_and_as_long_as_it_can_be(ask, sales, name):
    for who, what in zip([*ODD, "nobody"], [*ODD[::-1], "7"], strict=True):
        for k in (1, 10, 1_000_000) if who in ("7", "nobody") else (1_000,):
            check(ask(who, what, k=k), k, expected(sales, name, who, what))


@each_list
def test_filters_leave_out_what_they_name_and_nothing_else(ask, sales, name):
    usual, aisle = expected(sales, name), set(sales.filter(category="Aisle 4")["product"])
    best = ask(k=3)["product"].to_list()
    for k in 5, 1_000:
        check(ask(k=k, exclude=[*best, "no such"]), k, usual - {*best})
        check(ask(k=k, category=" aisle 4"), k, usual & aisle)
    check(ask(k=10, exclude=PRODUCT_IDS), 10, set())
    assert set(ask(k=1_000, in_stock=False)["product"]) - usual <= {SOLD_OUT} and POSTAGE not in usual
    assert LISTS[name].holds != "all" or SOLD_OUT in ask(k=1_000, in_stock=False)["product"]


@each_list
def test_a_number_is_the_id_with_that_spelling_and_never_a_position(ask, name):
    assert ask(7, 7, k=20, exclude=0).equals(ask("7", "7", k=20, exclude="0"))
    assert ask(np.int64(0), np.int32(0), k=np.int64(20)).equals(ask("0", "0", k=20))
    assert not ask("7", "7", k=20).drop("customer", strict=False).equals(ask("007", "007", k=20)[:, -5:])
    assert "3" not in CUSTOMER_IDS + PRODUCT_IDS
    assert ask(3, k=20)[:, -5:].equals(ask("nobody", k=20, exclude=3)[:, -5:])
    if LISTS[name].holds == "others":
        with pytest.raises(bk.UnknownProduct, match="'3'"):
            ask(what=3)


@each_list
def test_a_stranger_gets_popular_products_and_is_told(ask, name):
    table = ask("nobody", k=5)
    assert ask("caf\udce9", k=5)[:, -5:].equals(table[:, -5:]) and ask(10**400, k=5)[:, -5:].equals(table[:, -5:])
    if "customer" in table.columns and LISTS[name].is_personal:
        assert table["reason"].str.contains("(?i)^popular").all() and set(table["customer"]) == {"nobody"}
        assert not ask(k=5)["reason"].str.contains("(?i)^popular").all()
    else:
        assert len(table) == 5


@each_list
@pytest.mark.parametrize("mistake", [{"k": 0}, {"k": -1}, {"k": 2.5}, {"k": "3"}, {"k": 10**30}, {"category": "Moon"}])
def test_a_mistake_is_refused(ask, mistake):
    with pytest.raises(bk.BasketryError):
        ask(**mistake)


def test_a_customers_list_is_the_same_alone_and_among_all(shop, alone):
    some = ODD[::-1]
    shelves = [lambda who, s=shelf: shop.recommend(who, s) for shelf in ("next-basket", "buy-again", "discover")]
    for recommend in *shelves, *(model.recommend for model in alone.values()):
        everyone = recommend(None)
        assert set(everyone["customer"]) == set(CUSTOMER_IDS)
        assert recommend([*some, some[0]]).equals(pl.concat([everyone.filter(customer=one) for one in some]))
        assert pl.concat(map(recommend, some)).equals(recommend(pl.Series(some)))
        assert recommend([]).is_empty() and recommend([]).schema == everyone.schema


def test_a_loaded_shop_gives_the_same_lists_to_many_threads_at_once(shop, alone, folder):
    loaded = bk.load(folder)  # Its parts are still to be read, which the threads race for.
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda one: every_list(loaded, alone, one, one), ODD[:6]))
    for one, lists in zip(ODD[:6], found, strict=True):
        assert_same(lists, every_list(shop, alone, one, one))


def test_changing_an_answer_changes_no_later_one(shop, alone):
    first = every_list(shop, alone)
    kept = {name: table.clone() for name, table in first.items()}
    for table in first.values():
        table[0, "rank"], table[0, "product"] = 99, "changed"
    assert_same(every_list(shop, alone), kept)
