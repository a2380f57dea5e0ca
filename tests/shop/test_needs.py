"""With no customer or no time, `fit` does the parts that can be done, and says which cannot and why."""

from dataclasses import replace

import pytest

import basketry as bk
from basketry.shop.needs import CUSTOMERS
from basketry.shop.parts import PARTS, plan, possible


def said(data, *words):
    return any(all(word in note for word in words) for note in data.audit.notes)


@pytest.mark.parametrize(
    "column, lost, cure",
    [("customer", "customers' tastes", "--column customer="), ("time", "carry-over", "--column time=")],
)
def test_a_part_goes_without_what_the_data_lacks(small_sales, column, lost, cure, tmp_path):
    shop = bk.fit(small_sales.drop(column), n_motivations=3, max_iterations=3, effort="quick")
    assert len(shop.motivations.summary()) == 3
    assert said(shop.data, "motivations part goes without", lost, cure)
    for name in set(plan(None)) - set(shop.parts):
        assert PARTS[name].is_check or said(shop.data, f"The {name} part is not fitted, since")
    shop.save(tmp_path / "shop")
    assert lost.split()[-1] in (tmp_path / "shop" / "report.html").read_text(encoding="utf-8")


def test_reordering_needs_customers(small_sales):
    allowed, notes = possible(plan("reorder"), bk.read(small_sales.drop("customer")))
    assert "reorder" not in allowed
    assert f"The reorder part is not fitted, since {CUSTOMERS.lack}." in notes


def test_whole_data_needs_no_excuse(small_shop):
    assert possible(plan(None), small_shop.data) == (plan(None), [])


def test_a_part_that_cannot_be_done_is_left_out_unless_it_was_asked_for(small_sales, tmp_path):
    lone = small_sales.drop("customer").unique("basket")
    shop = bk.fit(lone)
    assert "motivations" not in shop.parts
    shop.save(tmp_path / "shop")
    assert said(bk.load(tmp_path / "shop").data, "The motivations part is not fitted", "two purchases")
    with pytest.raises(bk.BasketryError, match=r"motivations part cannot be fitted, since .*--only"):
        bk.fit(lone, only="motivations")


def test_a_part_is_left_out_with_the_part_that_it_needs(small_sales, monkeypatch):
    plain = replace(PARTS["motivations"], prefers=())
    monkeypatch.setitem(PARTS, "first", replace(plain, requires=(CUSTOMERS,)))
    monkeypatch.setitem(PARTS, "second", replace(plain, needs=("first",)))
    monkeypatch.setitem(PARTS, "third", plain)
    allowed, notes = possible(["first", "second", "third"], bk.read(small_sales.drop("customer")))
    assert allowed == ["third"]
    assert notes == [
        f"The first part is not fitted, since {CUSTOMERS.lack}.",
        "The second part is not fitted, since it needs the first part.",
    ]
