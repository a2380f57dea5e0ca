"""The section on how good the predictions are, and the test behind it."""

import re

import polars as pl
import pytest

import basketry as bk
from basketry.report.page import render_section
from basketry.shop.quality import Quality
from tests.evaluate.shops import habits, in_order_only, shop_of
from tests.report.test_report import fits_its_width

SETTINGS = {"effort": "quick", "beta": 1.5, "seed": 2}
ALL = "comparison confusion trade-off calibration importance"


@pytest.fixture(scope="module")
def data():
    return bk.read(habits(customers=300))


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    bk.fit(data, only="reorder", **SETTINGS).save(folder := tmp_path_factory.mktemp("predictions") / "shop")
    return folder


def shown(html):
    """The panels' names. No missing value may be spelt out in them."""
    assert not re.search(r"\b(None|nan|inf|null)\b", re.sub(r"<script.*?</script>", "", html))
    return " ".join(re.findall(r'id="predictions-([a-z-]+)"', html))


def test_the_saved_figures_are_those_of_the_honest_test(data, folder):
    saved, fresh = bk.load(folder).quality.evaluation, bk.evaluate(data, {"ranker": "reorder"}, **SETTINGS)
    assert saved.metrics.equals(fresh.metrics) and saved.curves.equals(fresh.curves) and saved.verdict == fresh.verdict


def test_the_page_states_and_draws_the_figures(visit, folder):
    test, page = bk.load(folder).quality.evaluation, visit((folder / "report.html").as_uri(), 360)

    def value(metric, products="pairs"):
        return test.figure("ranker", metric, products)["value"]

    assert shown(page.locator("#predictions").inner_html()) == ALL and fits_its_width(page)
    opening = {"better": "Yes", "unclear": "Not clearly", "worse": "No"}[test.outcome("ranker")]
    assert page.locator("#predictions-comparison h3").inner_text().startswith(opening + ":")
    assert page.locator("#predictions .ours .value").inner_text() == f"{100 * value('ndcg', 'all'):.1f}"
    cells = "true_positives", "false_positives", "false_negatives", "true_negatives"
    assert page.locator(".confusion b").all_inner_texts() == [f"{value(cell):,.0f}" for cell in cells]
    dot = page.locator("#predictions-trade-off .chart").evaluate("chart => [chart.data[2].x[0], chart.data[2].y[0]]")
    assert dot == [value("recall"), value("precision")]
    plots = page.locator("#predictions .chart").evaluate_all("all => all.map(one => one._fullLayout._size.w)")
    assert len(plots) == 2 and min(plots) > 200
    assert not re.search(r"\b[cb]\d+\b", page.locator("#predictions").inner_text())


@pytest.mark.parametrize(
    "make, panels, words",
    [
        (lambda: in_order_only(habits(40)), ALL.removesuffix(" importance"), "decayed frequency"),
        (lambda: habits(10), "comparison", "Too few to tell"),
        (lambda: shop_of(("ann", 0, "ab"), ("ann", 0, "bc")), "", "could not be tested"),
        (lambda: habits(150).with_columns(product=pl.int_range(pl.len())), "comparison", "Not clearly"),
    ],
)
def test_a_shop_that_cannot_fill_the_section_says_why(make, panels, words):
    shop = bk.fit(make(), only="reorder")
    html = render_section("predictions", shop)["html"]
    assert shown(html) == panels and words in html
    assert (Quality.from_bundle(shop.quality.to_bundle()).reason is None) == bool(panels)
