from datetime import date

import polars as pl
import pytest

import basketry as bk
from basketry.report import wording

HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    '"><a href="//example.com">link</a>',
    "<!--<script> {{ 7 * 7 }} %{z} &amp;",
]


def report_of(tmp_path, sales, **settings):
    bk.fit(sales, **{"only": "motivations"} | settings).save(tmp_path / "shop")
    return (tmp_path / "shop" / "report.html").as_uri()


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [360, 1280])
def test_each_motivation_has_its_name_share_products_categories_and_course(visit, small_shop, small_folder, width):
    page = visit((small_folder / "report.html").as_uri(), width, read_only=True)
    model = small_shop.motivations
    for row in model.summary().to_dicts():
        card = page.locator(f"#motivation-{row['motivation']}")
        assert card.locator("h3").inner_text() == row["name"]
        assert card.locator(".share b").inner_text() == f"{row['share']:.1%}"
        products = model.typical_products(6).filter(motivation=row["motivation"])["name"].to_list()
        assert card.locator(".products .name").all_text_contents()[:6] == products
        assert card.locator(".chips li").first.inner_text().startswith(row["name"])
        assert card.locator("polyline").is_visible()
    assert sorted(page.locator("#calendar .ytick").all_text_contents()) == ["Baby", "Breakfast", "Christmas", "Pets"]
    assert fits_its_width(page)


def test_the_opening_names_the_true_season(visit, small_folder):
    page = visit((small_folder / "report.html").as_uri(), read_only=True)
    assert page.locator(".tile dd").all_inner_texts() == ["80", "1,200", "24", "4,800"]
    assert page.locator(".highlight.largest strong").inner_text() == "Breakfast"
    assert page.locator(".highlight.peak strong").inner_text() == "Christmas"
    assert "Dec 2025" in page.locator(".highlight.peak").inner_text()
    assert page.locator(".verdict .peak").count() == 1
    assert page.pdf().startswith(b"%PDF")


def test_the_finder_keeps_the_cards_with_a_product(visit, small_sales, tmp_path):
    page = visit(report_of(tmp_path, small_sales, n_motivations=8))
    shown = page.locator(".motivation:visible")
    page.get_by_role("searchbox").fill("TINSÉL")
    assert 0 < shown.count() < 8
    assert all("Tinsel" in text for text in shown.all_text_contents())
    page.get_by_role("searchbox").fill("caviar")
    assert (shown.count(), page.get_by_role("status").inner_text()) == (0, "None of 8")
    page.locator(".ranking a").first.click()
    assert shown.count() == 8


def test_users_text_stays_text(visit, small_sales, tmp_path):
    aisles = dict(zip(["Breakfast", "Baby", "Pets"], HOSTILE, strict=True))
    sales = small_sales.with_columns(
        pl.col("category").replace(aisles),
        pl.col("name").replace({"Oats": HOSTILE[0], "Milk": "W" * 500}),
        pl.col("product").replace("001", HOSTILE[1]),
    )
    sales.write_parquet(tmp_path / "<img src=x>.parquet")
    page = visit(report_of(tmp_path, tmp_path / "<img src=x>.parquet", only=None, n_motivations=4, effort="quick"))
    assert page.locator("img, a:not([href^='#'])").count() == 0
    assert page.locator(".products").get_by_text(HOSTILE[0], exact=True).count() >= 1
    labels = {label.lower() for label in page.locator("#calendar .ytick").all_text_contents()}
    assert labels == {*HOSTILE, "christmas"}
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits_its_width(page)


@pytest.mark.parametrize("columns", [["customer", "basket", "time", "product"], ["basket", "product"]])
def test_a_tiny_shop_with_bare_ids_has_a_report(visit, small_sales, tmp_path, columns):
    sales = small_sales.head(12).with_columns(pl.col("time").first()).select(columns)
    page = visit(report_of(tmp_path, sales, only=None))
    assert page.locator(".motivation h3").count() >= 1
    assert not {"None", "nan", "nan%", "inf"} & set(page.locator("main").inner_text().split())


@pytest.mark.parametrize(
    "periods, phrase",
    [
        ([date(2025, 1, 1), date(2025, 2, 1)], "in Jan 2025"),
        ([date(2025, 1, 6), date(2025, 1, 20)], "in the week of 6 Jan 2025"),
        ([date(2025, 1, 1), date(2025, 1, 2)], "on 1 Jan 2025"),
        ([1, 2], "on trip 1"),
    ],
)
def test_periods_are_spoken_of_in_their_unit(periods, phrase):
    assert wording.Periods.of(periods).during(periods[0]) == phrase


def test_capitals_are_calmed_but_codes_and_chosen_spellings_are_kept():
    texts = ["SET/2 RED TEA TOWELS", "85123A", "A4 PAPER", "iPhone CASE"]
    assert list(map(wording.calm, texts)) == ["Set/2 red tea towels", "85123A", "A4 paper", "iPhone CASE"]
