"""A shop without sales."""

import polars as pl
import pytest

import basketry as bk
from tests.search.grocer import PRODUCTS, SALES
from tests.shared import shared


def test_a_catalogue_alone_gives_search_and_a_report(basketry, visit, tmp_path):
    products = PRODUCTS.with_columns(pl.col("category").replace("baking", "<script>alert(1)</script>"))
    products.write_csv(tmp_path / "products.csv", separator=";")
    done = basketry("fit", tmp_path / "products.csv", "--only", "search", "--out", tmp_path / "shop")
    assert done.status == 0 and "a catalogue of 27 products" in done.err
    assert "corrected from chiken" in basketry("search", tmp_path / "shop", "chiken", "breast").out
    assert "Chicken" in basketry("search", tmp_path / "shop", "036000291452").out
    nothing = basketry("search", tmp_path / "shop", "xqzv", "--customer", "ann")
    assert nothing.status == 0 and "No product matches" in nothing.err
    assert basketry("search", tmp_path / "shop").status == basketry("recommend", tmp_path / "shop").status == 2
    text = visit((tmp_path / "shop/report.html").as_uri()).inner_text("main")
    assert "27 products from 27 rows" in text and "<script>" in text


@pytest.mark.parametrize(
    ("table", "columns", "product"),
    [
        ({"Title": ["Oak Door", "Tub"]}, {}, "Oak Door"),
        ({"product": ["Oak Door", "Tub"]}, {}, "Oak Door"),
        ({"id": ["007", "7"], "Description": ["Oak Door", "Tub"], "price": [1, 2]}, {}, "007"),
        ({"A": ["x1", "x2", "x1"], "B": ["Oak Door", "Tub", "Oak Door"]}, {"product": "A", "name": "B"}, "x1"),
        ({"B": ["Oak Door", "Tub"], "C": [1, 2]}, {"name": "B"}, "Oak Door"),
    ],
)
def test_the_columns_of_a_catalogue(table, columns, product):
    shop = bk.fit(pl.DataFrame(table), only=["search"], columns=columns)
    assert shop.search("doors").select("product", "name").rows() == [(product, "Oak Door")]
    assert (shop.data.n_baskets, shop.data.audit.lines, shop.data.audit.rows) == (0, 2, len(pl.DataFrame(table)))


def test_sales_are_still_read_as_sales():
    assert bk.fit(SALES, only="search").data.n_baskets == len(SALES)


def test_a_catalogue_that_cannot_be_searched_is_refused():
    with pytest.raises(bk.BasketryError, match="known as the name"):
        bk.fit(pl.DataFrame({"sku": ["a1", "a2"], "Wording": ["Oak Door", "Tub"]}), only="search")
    with pytest.raises(bk.BasketryError, match="no column 'Titel'"):
        bk.fit(PRODUCTS, only="search", columns={"name": "Titel"})


def test_a_catalogue_of_nothing_but_fees_finds_nothing():
    assert bk.fit(pl.DataFrame({"name": ["Postage"]}), only="search").search("postage").is_empty()


def test_everyday_words_on_instacart():
    model = bk.Search().fit(bk.read(shared("instacart")))
    category = dict(model.to_bundle()["catalogue"].select("product", "category").rows())
    wanted = {"soda": "soft drinks", "milk": "milk", "yoghurt": "yogurt", "icecream": "ice cream ice", "eggs": "eggs"}
    wanted |= {"beer": "beers coolers"}
    found = {query: {category[one] for one in model.search(query, 3)["product"]} for query in wanted}
    assert found == {query: {aisle} for query, aisle in wanted.items()}
