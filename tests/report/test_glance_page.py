"""The shop at a glance: its headlines, and its panels in a browser."""

import re
from datetime import date, timedelta

import polars as pl
import pytest

import basketry as bk
from basketry.report import wording
from basketry.report.panels import panels
from basketry.shop.shop import Shop
from tests.report.test_report import HOSTILE, fits_its_width

ALL = "sales best-category best-product sizes gaps week head reorders reorders-by"


@pytest.fixture(scope="module")
def sales(small_sales):
    """Every product costs 2, and every tenth basket has three products and dear postage."""
    postage = (pl.int_range(pl.len()) % 40) == 0
    return small_sales.with_columns(
        pl.when(postage).then(pl.lit("Postage")).otherwise(pl.col("product", "name")).name.keep(),
        amount=pl.when(postage).then(500.0).otherwise(2.0),
    )


def page_of(visit, tmp_path, sales, width=1280):
    """The report of a shop that has no fitted part."""
    Shop({"data": bk.read(sales)}).save(tmp_path / "shop")
    return visit((tmp_path / "shop" / "report.html").as_uri(), width)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_states_and_draws_the_figures(visit, sales, tmp_path, width):
    page = page_of(visit, tmp_path, sales, width)
    assert page.locator(".tile dd").last.inner_text() == "9,360"
    assert "120 purchases, worth 60k," in page.locator("#glance-read").inner_text()
    share = sales.filter(category="Breakfast", amount=2).height / 4_680
    assert page.locator("#glance-best-category h3").inner_text() == f"The best is Breakfast, with {share:.1%} of sales"
    assert "Postage" not in page.locator("#glance-best-product").inner_text()
    assert page.locator("#glance-sizes h3").inner_text() == "A typical basket holds 4 products"
    assert page.locator("#glance-sizes .chart").evaluate("chart => chart.data[0].y") == [0, 0, 0.1, 0.9]
    assert page.locator("#glance-sales .point").count() == 51
    assert page.locator("#glance-week .ytick").count() == 7
    assert page.locator("nav a").all_inner_texts() in (["At a glance"], ["At a glance", "Together"])
    assert not re.search(r"motivation|[$£€]|\b[cb]\d+\b", page.locator("main").inner_text())
    assert fits_its_width(page)


@pytest.mark.parametrize(
    "change, missing",
    [
        (lambda sales: sales, ""),
        (lambda sales: sales.drop("amount"), ""),
        (lambda sales: sales.drop("category"), "best-category"),
        (lambda sales: sales.drop("customer"), "gaps reorders reorders-by"),
        (lambda sales: sales.drop("time"), "sales gaps week reorders reorders-by"),
        (lambda sales: sales.with_columns(pl.col("time").dt.date()), ""),
        (lambda sales: sales.with_columns(pl.col("time").dt.replace(month=1, day=1)), "sales gaps"),
        (lambda sales: sales.filter(basket="b1"), ALL.replace("best-product", "")),
        (lambda sales: sales.filter(product="Postage"), ALL),
    ],
)
def test_a_panel_vanishes_when_the_data_cannot_fill_it(visit, sales, tmp_path, change, missing):
    page = page_of(visit, tmp_path, change(sales))
    shown = page.locator("#glance .finding").evaluate_all("all => all.map(one => one.id.replace('glance-', ''))")
    assert shown == ["read", *(name for name in ALL.split() if name not in missing.split())]
    assert page.locator(".chart").count() == page.locator(".chart.js-plotly-plot").count()
    assert not re.search(r"\b(None|nan|inf|null)\b", page.locator("main").inner_text())


@pytest.mark.parametrize(
    "baskets, headline",
    [
        (lambda day: 1, "Purchases show no strong peak or trend from week to week"),
        (lambda day: 1 + 2 * (day // 7 == 3), "Purchases peaked in the week of 27 Jan 2025, at 3.0× a typical week"),
        (lambda day: 5 - (day >= 49), "Purchases fell 20% from the first half to the second"),
    ],
)
def test_the_headline_on_sales_ignores_part_weeks(baskets, headline):
    times = [date(2025, 1, 6) + timedelta(day) for day in range(5, 93) for _ in range(baskets(day))]
    panel = panels(bk.read(pl.DataFrame({"basket": range(len(times)), "time": times, "product": "Tea"})))[0]
    assert panel.headline == headline
    assert (panel.figure["data"][0]["x"][0], len(panel.figure["data"][0]["x"])) == ("2025-01-13", 12)
    assert "2 weeks that the export covers only in part" in panel.note


def test_all_that_a_customer_bought_is_not_called_a_basket(sales):
    sizes = next(one for one in panels(bk.read(sales.select("customer", "product"))) if one.name == "sizes")
    assert sizes.headline.startswith("A typical customer bought")


def test_names_stay_text(visit, sales, tmp_path):
    names = dict(zip(["Breakfast", "Baby", "Pets"], HOSTILE, strict=True))
    sales = sales.with_columns(pl.col("category").replace(names), pl.col("name").replace({"Oats": "W" * 500}))
    page = page_of(visit, tmp_path, sales, 360)
    assert page.locator("#glance-best-category .label").all_text_contents()[:3] == HOSTILE
    assert page.locator("img, a:not([href^='#'])").count() == 0
    assert fits_its_width(page)


def test_every_link_of_a_fitted_shop_leads_somewhere(visit, small_folder):
    page = visit((small_folder / "report.html").as_uri())
    assert page.locator("nav a").all_inner_texts()[:2] == ["At a glance", "Motivations"]
    assert page.locator("a").evaluate_all("all => all.filter(a => !document.querySelector(a.hash)).length") == 0


def test_without_an_order_no_motivation_leads_to_another(visit, small_sales, tmp_path):
    bk.fit(small_sales.select("customer", "product"), n_motivations=4).save(tmp_path / "shop")
    page = visit((tmp_path / "shop" / "report.html").as_uri())
    assert (page.locator("#onward").count(), page.locator(".highlight").count()) == (0, 3)


def test_large_sums_are_shortened():
    values = [4.5, 950, 9_360, 22_730, 999_600, 4_183_908, 2.5e9]
    assert list(map(wording.compact, values)) == ["4.50", "950", "9,360", "22.7k", "1M", "4.18M", "2.5bn"]
