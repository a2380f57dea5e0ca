import logging

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.readers.offers import read_do_not_contact, read_offers
from tests.campaigns.stores import fitted

CLEAN = "offer,product,start,end,stock,cost\nA,001,2025-08-01,2025-08-14,1200,0.5\nB,025,2025-08-02,2025-08-09,,1.25\n"
PEOPLE = pl.DataFrame(
    {
        "customer": ["007", "8", "Ab", "x", "y"],
        "E-Mail": ["a@example.com", "b@example.com", "c@example.com", "B@example.com", None],
        "Mobile": [None, None, None, None, "07700 900123"],
    }
)


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return tmp_path / "sheet.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "August coupons\n\nCoupon Code;SKU;Valid from;Valid until;Limit;Discount (€)\n"
        "A;001;01.08.2025;14.08.2025;1.200;0,50 €\n;;;;;\nB;025;02.08.2025;09.08.2025;unlimited;1,25 €\n",
        'coupon_upc,product_id,Start Date,Expires,Qty,Value\n A ,001,8/1/25,8/14/25,"1,200",$0.50 off\n'
        "B,025,8/2/25,8/9/25,n/a,-1.25\nTotal,,,,1200,\n",
        CLEAN.replace("2025-08-01", "45870")
        .replace("2025-08-14", "45883")
        .replace("2025-08-02", "45871")
        .replace("2025-08-09", "45878"),
    ],
)
def test_a_sheet_as_people_write_it(file, text):
    clean, found = (read_offers(file(one), coupons=True, budget=True) for one in (CLEAN, text))
    assert clean.offers["stock"].to_list() == [1200, None] and clean.offers["end"][0] - clean.offers["start"][0] == 13
    assert found.offers.equals(clean.offers) and found.covers.equals(clean.covers)


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("product", "thing", "--column product=NAME"),
        ("B,025", "B,", "no product or category on line 3"),
        ("B,025", ",025", "empty on line 3"),
        ("B,025", "A,025", "another start on line 3"),
        ("08-09", "07-09", "line 3 of sheet.csv ends before it starts"),
        ("2025-08-09", "soon", "'soon' on line 3"),
        ("1200", "2.5", "not a whole number"),
        ("1.25", "20%", "a budget needs money"),
        ("1.25", "", "needs the cost of the offer on line 3"),
    ],
)
def test_a_fault_is_named_with_its_line(file, old, new, words):
    with pytest.raises(bk.BasketryError, match=words):
        read_offers(file(CLEAN.replace(old, new)), coupons=True, budget=True)


def test_a_coupon_spelled_in_two_ways_has_one_stock(file):
    sheet = read_offers(file("coupon,product,stock\nBABY,1,5\nbaby,2,5\nＢＡＢＹ.,3,\n"), coupons=True)
    assert sheet.offers.select("offer", "stock").rows() == [("BABY", 5)] and len(sheet.covers) == 3


def test_a_discount_in_words_is_passed_on_without_a_budget(file):
    sheet = read_offers(file(CLEAN.replace("1.25", "2 for 1")), coupons=True)
    assert sheet.others["cost"].to_list() == ["0.5", "2 for 1"] and not sheet.offers["cost"].count()


def test_products_by_name_without_zeros_in_a_list_or_unknown(file, caplog):
    caplog.set_level(logging.INFO, "basketry")
    campaign = fitted().on_sale(file("item,headline\n7,=1+1\n ITEM  12,b\n001; 2,c\nAisle 5,d\nNo such,e\n"))
    assert campaign.trial.offers["products"].to_list()[:3] == [["007"], ["012"], ["001", "002"]]
    assert len(campaign.trial.offers["products"][3]) == 10 and "no such product or category: No such" in caplog.text
    assert set(campaign.table.filter(product="007")["headline"]) == {"=1+1"}


@pytest.mark.parametrize(
    "text, barred",
    [
        ("customer\n7\naB\n", [0, 2]),
        ("7\n8.0\n", [0, 1]),
        ("8\n", [1]),
        ("customer,\n7,\n8,\n", [0, 1]),
        ("Unsubscribed\n007\nnobody\n", [0]),
        ("7,moved away\n8,asked\n", [0, 1]),
        (" B@Example.com\n", [1, 3]),
        ("Member No;Email;Phone;Times asked\n7;;;8\n;Some One <c@example.com>;;8\n;;+44 7700 900123;8\n", [0, 2, 4]),
        ("7, Ab, x\n", [0, 2, 3]),
        ("customer\n", []),
    ],
)
def test_who_must_not_be_contacted(file, text, barred):
    assert np.flatnonzero(read_do_not_contact(file(text), PEOPLE)).tolist() == barred


@pytest.mark.parametrize("text", ["customer\nK-7\n", "who,why\n7,asked\n", "K-7\n"])
def test_a_list_that_bars_nobody_is_refused(file, text):
    with pytest.raises(bk.BasketryError, match="names a customer of this shop"):
        read_do_not_contact(file(text), PEOPLE)
