"""Segments in a shop: saved, on the command line, in rules and related products, and in the report."""

import subprocess
import sys

import polars as pl
import pytest

import basketry as bk
from basketry.shop.shop import Shop
from tests.report.test_report import HOSTILE, fits_its_width
from tests.segments.planted import planted


@pytest.fixture(scope="module")
def sales():
    return planted(4, 120, categories=14)[0].with_columns(pl.col("category").replace("Aisle 0", HOSTILE[0]))


@pytest.fixture(scope="module")
def shop(sales):
    people = sales.select("customer").unique().with_columns(segment=pl.col("customer").str.tail(1).replace("0", "gold"))
    people = people.filter(pl.col("segment").is_in(["gold", "4"]))
    return bk.fit(sales, "motivations,affinity,segments", customers=people, n_motivations=4, sweeps=20)


@pytest.fixture(scope="module")
def folder(shop, tmp_path_factory):
    shop.save(path := tmp_path_factory.mktemp("segments") / "shop")
    return path


def test_a_saved_shop_answers_the_same_without_scikit_learn(shop, folder, sales):
    saved = bk.load(folder).segments
    for table in "summary", "members", "map", "selection", "typical_motivations":
        assert getattr(saved, table)().equals(getattr(shop.segments, table)()) and len(getattr(saved, table)())
    assert saved.place(sales).equals(shop.segments.members()[:, :9])
    code = "import sys, basketry as bk; s = bk.load(sys.argv[1]).segments; s.summary(), s.map(), s.place(['p1-1'])"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'sklearn' not in sys.modules", folder], check=True)


def test_motivations_name_segments_without_categories_and_can_join_the_profile(shop, sales):
    data = bk.read(sales.drop("category"))
    assert {*bk.Segments().fit(data, shop.motivations).names} == {*shop.motivations.names}
    model = bk.Segments(segment_motivations=True).fit(data, shop.motivations)
    assert model.place(sales.filter(pl.col("product") != "p0-0"))["segment"].eq(model.members()["segment"]).mean() > 0.9
    assert bk.fit(data, "segments").parts == ["segments"]


def test_rules_and_related_take_a_segment_by_name_or_number(shop, folder, sales):
    members, name = shop.segments.members(), shop.segments.names[1]

    def counted(is_in):
        return bk.itemsets(sales.join(members.filter(is_in), on="customer", how="semi"), 0.1)

    own = counted(pl.col("segment") == 2)
    for source, segment in (shop, 2), (folder, "2"), (folder, name.upper()), (shop, "segment=2"):
        assert bk.itemsets(source, 0.1, segment=segment).equals(own)
    # The user's own column keeps its values, numbers included.
    for value, digit in ("gold", "0"), (4, "4"):
        assert bk.itemsets(folder, 0.1, segment=value).equals(counted(pl.col("customer").str.ends_with(digit)))
    assert bk.load(folder).data.customers["segment"].drop_nulls().unique().sort().to_list() == ["4", "gold"]
    favourites = set(shop.segments.typical_products(16).filter(segment=2)["product"])
    assert shop.related("p13-0", k=3, segment=name).equals(shop.related("p13-0", k=3, segment=2))
    inside, outside = (len(favourites & set(shop.related("p13-0", segment=one)["product"])) for one in (2, 1))
    assert inside > outside
    for segment, message in ("9", "from 1 to 4"), ("town=Ely", "no column"):
        with pytest.raises(bk.BasketryError, match=message):
            shop.related("p13-0", segment=segment)


def test_the_command(basketry, shop, folder, sales, tmp_path):
    assert all(name in basketry("segments", folder).out for name in shop.segments.names)
    sales.rename({"customer": "zz"}).write_csv(tmp_path / "new.csv")
    for flags in ["--members"], ["--place", tmp_path / "new.csv", "--column", "customer=zz"]:
        assert basketry("segments", folder, *flags, "--out", tmp_path / "members.parquet").status == 0
        assert pl.read_parquet(tmp_path / "members.parquet")[:, :9].equals(shop.segments.members()[:, :9])
    assert "Aisle 5" in basketry("segments", folder, "--product", "p1-0", "--product", "p5-0").out
    assert len(basketry("segments", folder, "--show", "products", "-k", 2).out.splitlines()) == 9
    tried = basketry("segments", folder, "--segments", 9)
    assert len(tried.out.splitlines()) == 10 and "not saved" in tried.err
    for flags in ["--members", "--show", "map"], ["--segments", "0"], ["--product", "nothing"]:
        assert basketry("segments", folder, *flags).status == 2


def test_the_report_shows_the_segments_and_names_no_customer(visit, shop, tmp_path):
    Shop({"data": shop.data, "segments": shop.segments}).save(tmp_path / "shop")
    page = visit((tmp_path / "shop" / "report.html").as_uri(), 360)
    assert "c000" not in page.locator("#segments").inner_html()
    assert all(name in page.locator("#segments-power").inner_text() for name in shop.segments.names)
    assert page.locator("#segments-tastes .ytick").count() == 14 and fits_its_width(page)
    assert page.locator("#segments-map .scatterlayer .point").count() == 120
    page.locator("#segments-map .updatemenu-button").last.press("Enter")
    page.locator("#segments-map canvas").wait_for()
    assert page.locator("#segments-map .scatterlayer .point").count() == 0
