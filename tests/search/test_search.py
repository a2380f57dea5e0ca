import subprocess
import sys
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import basketry as bk
from tests.search.grocer import PRODUCTS, SALES


@pytest.fixture(scope="module")
def shop():
    return bk.fit(SALES, only="search", products=PRODUCTS)


def ids(shop, query, **options):
    return shop.search(query, **options)["product"].to_list()


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("soda", "2"),
        ("baking soda", "1"),
        ("MILK", "5"),
        ("milk chocolate", "7"),
        ("choclate milk", "8"),
        ("2 percent milk", "6"),
        ("chiken breast", "9"),
        ("poultry", "9"),
        ("coco", "7"),
        ("icecream", "10"),
        ("ice cream", "10"),
        ("cheese cake", "14"),
        ("jalapeno", "13"),
        ("12oz jalapenos", "12"),
        ("yoghurt", "Y3"),
        ("knives", "18"),
        ("batter", "17"),
    ],
)
def test_what_a_shopper_means_comes_first(shop, query, first):
    assert ids(shop, query)[0] == first


def test_the_table_says_what_matched_and_what_was_corrected(shop):
    table = shop.search("chiken soup")
    assert table.columns == ["rank", "product", "name", "score", "reason"]
    assert table.drop("score").rows() == [
        (1, "9", "Chicken Breasts", "matches chicken (corrected from chiken); not soup")
    ]
    assert shop.search("xqzv").schema == table.schema


@pytest.mark.parametrize("query", ["", " ", "xqzv wkkp", "asdfgh", "the", "?!", '""', "postage", "POST", "zzz"])
def test_nonsense_and_fees_find_nothing(shop, query):
    assert ids(shop, query) == []


@pytest.mark.parametrize("code", ["9", 9, " 9 ", "0036000291452", "036000291452", "0 36000 29145 2"])
def test_an_id_or_a_barcode_finds_its_product(shop, code):
    assert ids(shop, code)[0] == "9"


def test_an_id_leads_the_words_but_not_while_typing(shop):
    assert (ids(shop, "7"), ids(shop, "7", k=1), ids(shop, "7", prefix=True)) == (["7", "15"], ["7"], ["15"])
    assert ids(shop, "y2")[0] == "Y2" and ids(shop, "7", exclude="7") == ["15"]


def names_for(query, *names):
    return ids(bk.Search().fit(pl.DataFrame({"name": names})), query)


def test_an_amount_is_found_in_another_unit_and_says_less_than_the_words():
    assert names_for("6 ft counter", "Counter 48 in", "Counter 72 in", "Counter 96 in")[0] == "Counter 72 in"
    assert names_for("milk 1.5l", "Milk 150 ml", "Milk 1500 ml", "Milk 500 ml")[0] == "Milk 1500 ml"
    assert names_for("12oz coffee", "Lager 12 oz", "Dark Coffee", "Iced Coffee", "Mild Coffee")[-1] == "Lager 12 oz"


def test_a_missing_word_is_made_up_for_by_its_company():
    assert names_for("garden hose", "Brake Hose", "Lawn Hose", "Garden Lawn Rake")[:2] == ["Lawn Hose", "Brake Hose"]


def test_a_word_covers_a_name_once():
    assert names_for("coffee", "Coffee Cake Coffee", "Dark Coffee")[0] == "Dark Coffee"


def test_a_brand_that_is_not_sold_is_no_slip():
    assert names_for("haagen dazs", "Sunny Days") == names_for("ben and jerrys", "Beef Jerky", "Berry Jam") == []


def test_a_short_table_is_the_same_whichever_way_polars_builds_it(shop, monkeypatch):
    quick = shop.search("milk")
    monkeypatch.setattr("basketry.data.lists._can_skip_checks", lambda: False)
    assert (slow := shop.search("milk")).equals(quick) and slow.schema == quick.schema == shop.search("zzz").schema


def test_quotes_ask_for_a_phrase(shop):
    assert ids(shop, '"ice cream"') == ["10"] and ids(shop, "“chocolate milk”") == ["8"]
    assert ids(shop, '"cream vanilla"') == ids(shop, '"ice xqzv cream"') == []


def test_search_as_you_type(shop):
    firsts = [ids(shop, text, prefix=True)[0] for text in ["m", "mi", "chocolate m", "chi", "chikc", "ice cre"]]
    assert firsts == ["5", "5", "8", "9", "9", "10"]
    assert ids(shop, "mi ", prefix=True) == ids(shop, "mi") == []


def test_filters(shop):
    assert ids(shop, "soda") == ["2", "1"] and "3" in ids(shop, "soda", in_stock=False)
    assert ids(shop, "milk", category="Baking") == ["4"] and ids(shop, "soda", exclude=["2"]) == ["1"]


def test_a_customers_own_products_rise_if_they_match(shop):
    assert shop.search("milk", customer="ann").select("product", "reason").row(0) == (
        "6",
        "matches milk; bought 4 times",
    )
    assert ids(shop, "whole milk", customer="ann")[0] == "5"
    stranger = shop.search("milk", customer="nobody")
    assert stranger["product"].to_list() == ids(shop, "milk") and "no earlier baskets" in stranger["reason"][0]


def test_what_stopped_selling_sinks_but_is_found():
    rows = [(f"a{at}", date(2023, 1, 1), "Red Tea") for at in range(20)]
    rows += [(f"b{at}", date(2025, 1, 1), "Green Tea") for at in range(5)]
    model = bk.Search().fit(pl.DataFrame(rows, ["basket", "time", "product"], orient="row"))
    assert ids(model, "tea") == ["Green Tea", "Red Tea"]


@pytest.mark.parametrize(
    ("language", "names", "query", "first"),
    [
        ("de", ["Äpfel rot", "Apfelsaft"], "apfel", "Äpfel rot"),
        ("german", ["Frische Vollmilch", "Butter"], "milch", "Frische Vollmilch"),
        ("french", ["Chocolat au lait", "Lait entier frais"], "laits", "Lait entier frais"),
        ("russian", ["Молоко свежее", "Хлеб"], "молока", "Молоко свежее"),
        ("none", ["纯牛奶", "奶牛玩具"], "牛奶", "纯牛奶"),
    ],
)
def test_other_languages(language, names, query, first):
    assert ids(bk.Search(language=language).fit(pl.DataFrame({"name": names})), query)[0] == first


def test_an_update_is_a_new_index_with_the_same_settings():
    old = bk.Search(language="de").fit(pl.DataFrame({"name": ["Frische Vollmilch"]}))
    rows = [("1", "Frische Vollmilch"), ("2", "Frische Ziegenmilch"), ("3", "Frische Ziegenmilch")]
    new = old.update(bk.read(pl.DataFrame(rows, ["basket", "product"], orient="row")))
    assert ids(new, "milch") == ["Frische Ziegenmilch", "Frische Vollmilch"]
    assert ids(old, "milch") == ["Frische Vollmilch"]


PIECES = st.sampled_from(
    ['"', "milk", "ice", "cream", "in", "a", "2", "1/0", "%", " ", " ", ",", "\ud800", "\0", "x" * 999]
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text() | st.lists(PIECES, max_size=80).map("".join), st.booleans(), st.integers(1, 60))
def test_any_query_gives_a_sound_list(shop, query, prefix, k):
    table = shop.search(query, k, prefix=prefix)
    assert len(table) == table["product"].n_unique() <= k and not {"POST", "3"} & set(table["product"])
    assert table["score"].is_sorted(descending=True) and table["score"].is_finite().all()


def test_mistakes_are_sentences(shop):
    for mistake, message in [
        (lambda: shop.search("milk", k=0), "k is 0"),
        (lambda: shop.search(["milk"]), "give one text"),
        (lambda: shop.search("milk", category="bakng"), "try 'baking'"),
        (lambda: bk.Search().search("milk"), "not been fitted"),
        (lambda: bk.Search(language="klingon"), "no language 'klingon'"),
        (lambda: bk.Search(semantic_model="nowhere").fit(PRODUCTS), "holds no sentence model"),
    ]:
        with pytest.raises(bk.BasketryError, match=message):
            mistake()


def test_the_kernel_runs_without_being_compiled_again(shop, tmp_path):
    shop.search("milk")
    shop.save(tmp_path / "shop")
    code = "import sys, basketry; basketry.load(sys.argv[1]).search('milk'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "shop"], text=True).split()
    assert "basketry.search.scoring" in modules and "basketry.search.kernels" not in modules


@pytest.mark.parametrize("query", ["oat milk", "oatmilk"])
def test_a_shelf_of_milks_says_what_an_oat_beverage_is(query):
    names = {
        "dairy-free": ["Soy Milk", "Rice Milk", "Almond Milk", "Oat Beverage"],
        "milk": ["Whole Milk", "Skim Milk", "Goat Milk"],
        "bath": ["Oat Milk Soap", "Oatmilk Shampoo"],
        "cereal": ["Oat Flakes"],
    }
    catalogue = pl.DataFrame({"category": list(names), "name": list(names.values())}).explode("name")
    search = bk.Search().fit(catalogue).search
    reasons = dict(search(query, 3).select("name", "reason").rows())
    assert reasons["Oat Beverage"] == "matches oat; shelved with milk" and "Oat Flakes" not in reasons
    assert "Oat Beverage" not in search(query, category="bath")["name"]
    assert not search("soy milk")["reason"].str.contains("shelved").any()
