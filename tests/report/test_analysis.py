"""The report's analysis, on a shop where the truth is known."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.report import wording
from basketry.report.sections.checks import MODELS, answer
from tests.conftest import AISLES
from tests.report.test_report import HOSTILE, fits_its_width, report_of


@pytest.fixture(scope="module")
def export():
    """Parents buy Baby and Breakfast, the others Pets; Christmas sells in December."""
    random = np.random.default_rng(0)
    rows = []
    for customer in range(150):
        taste = np.exp(random.normal(0, 1.2))
        for trip, day in enumerate(np.sort(random.choice(365, 8 + customer % 7, replace=False))):
            time = datetime(2025, 1, 1, 9) + timedelta(days=int(day))
            weights = np.array([taste, taste * (3 if customer % 2 else 0.5), 1 / taste, 9 * (time.month == 12) + 0.1])
            for aisle in random.choice(4, 2, p=weights / weights.sum()):
                category, names = list(AISLES.items())[aisle]
                for name in random.choice(names, 3, replace=False):
                    rows.append((f"who{customer}", f"till{customer}-{trip}", time, str(name), category))
    sales = pl.DataFrame(rows, ["customer", "basket", "time", "product", "category"], orient="row")
    people = pl.DataFrame({"customer": [f"who{n}" for n in range(150)], "family": ["single", "parent"] * 75})
    return sales, people


@pytest.fixture(scope="module")
def shop(export):
    return bk.fit(export[0], "motivations", customers=export[1], n_motivations=4, diagnose=True)


@pytest.fixture(scope="module")
def address(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysis") / "shop"
    shop.save(folder)
    return (folder / "report.html").as_uri()


def drawn(page, where):
    """The first trace of a chart, once Plotly has it."""
    return page.locator(f"{where} .chart").evaluate("chart => chart.data[0]")


@pytest.mark.parametrize("width", [360, 1280])
def test_the_true_effects_lead_with_their_intervals(visit, shop, address, width):
    page = visit(address, width, read_only=True)
    for scope, name, level in [("trip", "Christmas", "December"), ("customer", "Baby", "parent")]:
        row = shop.motivations.effects().filter(name=name, level=level).row(0, named=True)
        text = page.locator(f"#drivers-{scope} li").first.inner_text()
        assert text.startswith(name)
        assert f"{level} → a larger share" in text
        assert f"+{row['effect']:.1f} points" in text
        assert f"+{row['low']:.1f} to +{row['high']:.1f}" in text
    assert fits_its_width(page)


def test_unclear_effects_fade_in_the_map(visit, shop, address):
    trace = drawn(visit(address, read_only=True), "#drivers-trip")
    cells = {
        tuple(pair): z
        for pairs, zs in zip(trace["customdata"], trace["z"], strict=True)
        for pair, z in zip(pairs, zs, strict=True)
    }
    effects = shop.motivations.effects().filter(scope="trip")
    assert set(effects["clear"]) == {True, False}
    for row in effects.to_dicts():
        colour = cells[row["name"], wording.condition(row)]
        if row["clear"]:
            assert colour == pytest.approx(np.clip(row["effect"], trace["zmin"], trace["zmax"]), abs=1e-3)
        else:
            assert abs(colour) <= abs(row["effect"]) / 5 + 1e-3


def test_the_maps_of_links_hold_each_pair_under_its_names(visit, shop, address):
    page, model = visit(address, read_only=True), shop.motivations
    assert set(page.locator("#together li").first.locator("a").all_inner_texts()) == {"Baby", "Breakfast"}
    for where, table in [
        (
            "#together",
            model.correlations()
            .filter(pl.col("motivation") != pl.col("other"))
            .select("name", "other_name", "correlation"),
        ),
        ("#onward", model.carry_over().select("name", "next_name", "effect")),
    ]:
        trace = drawn(page, where)
        order = [pairs[0][0] for pairs in trace["customdata"]]
        assert abs(order.index("Baby") - order.index("Breakfast")) == 1
        for row, column, value in table.rows():
            assert trace["z"][order.index(row)][order.index(column)] == pytest.approx(value, abs=1e-3)


def test_journeys_name_no_customer_or_basket(visit, address):
    page = visit(address, read_only=True)
    journeys = page.locator(".journey")
    assert [text.split()[1] for text in journeys.locator("h3").all_inner_texts()] == ["A", "B", "C"]
    for journey in journeys.all():
        assert f"{journey.locator('.trips div').count()} trips" in journey.locator("h3").inner_text()
    html = page.locator("main").inner_html()
    assert not re.search(r"who\d|till\d", html)


def test_a_diagnosed_shop_shows_the_comparison_and_stability(visit, shop, address):
    page = visit(address, read_only=True)
    # This shop has a season and no carry-over. Whether plain LDA is clearly behind is a close call.
    assert page.locator("#comparison .answer b").inner_text() in {"Partly.", "Not clearly."}
    assert page.locator("#comparison li").count() == 5
    assert page.locator("#comparison li", has_text="popularity").locator(".value").inner_text() == "1.00×"
    for number, stability in shop.motivations.stability().select("motivation", "stability").rows():
        assert page.locator(f"#motivation-{number} .stability b").inner_text() == f"{stability:.2f}"
    assert "--diagnose" not in page.locator("#checks").inner_text()


def test_other_shops_are_told_how_to_get_them(visit, small_folder):
    page = visit((small_folder / "report.html").as_uri())
    assert page.locator("#checks code").all_inner_texts() == ["--diagnose", "--motivations auto"]
    assert page.locator("#comparison, #selection, .stability").count() == 0
    assert page.locator("nav a").count() <= 6


def test_the_curve_and_its_table_mark_the_chosen_number(visit, basketry, small_csv, tmp_path):
    assert basketry("fit", small_csv, "--out", tmp_path, "--motivations", "auto", "--only", "motivations").status == 0
    page = visit((tmp_path / "report.html").as_uri())
    trace, chosen = drawn(page, "#selection"), page.locator(".motivation").count()
    assert page.locator("#selection .answer b").inner_text() == f"{chosen}."
    assert trace["x"][np.argmax(trace["marker"]["size"])] == chosen
    assert len(trace["x"]) > 1
    lines = basketry("motivations", tmp_path, "--show", "selection").out.splitlines()
    assert [line.split()[0] for line in lines if "True" in line] == [str(chosen)]


@pytest.mark.parametrize(
    "behind, enough",
    [
        ("NO_VAR LDA_X LDA popularity", "FULL"),
        ("LDA_X LDA popularity", "NO_VAR"),
        ("FULL LDA_X LDA popularity", "NO_VAR"),
        ("NO_VAR LDA_X popularity", "LDA"),
        ("FULL NO_VAR", "popularity"),
    ],
)
def test_dynamics_matter_only_if_simpler_models_are_clearly_behind(behind, enough):
    verdicts = ["clearly worse" if model in behind.split() else "as good as the best" for model in MODELS]
    assert answer(pl.DataFrame({"model": list(MODELS), "verdict": verdicts})) == enough


@pytest.mark.parametrize(
    "settings, present",
    [
        ({"variant": "NO_VAR"}, {"drivers-trip", "drivers-customer", "together", "journeys"}),
        ({"variant": "LDA_X"}, {"drivers-customer"}),
        ({"n_motivations": 1}, set()),
    ],
)
def test_a_model_shows_only_what_it_has(visit, export, tmp_path, settings, present):
    page = visit(report_of(tmp_path, export[0], customers=export[1], **{"n_motivations": 4} | settings))
    parts = ["drivers-trip", "drivers-customer", "together", "onward", "journeys"]
    assert {part for part in parts if page.locator(f"#{part}").count()} == present


def test_nothing_is_said_of_people_where_no_customer_is_known(visit, export, tmp_path):
    page = visit(report_of(tmp_path, export[0].drop("customer"), n_motivations=4))
    assert page.locator("#drivers-trip").count() == 1
    assert page.locator("#drivers-customer, #links, #journeys").count() == 0


def test_covariates_and_their_levels_stay_text(visit, export, tmp_path):
    people = export[1].select("customer", pl.col("family").replace({"parent": HOSTILE[1]}).alias(HOSTILE[0]))
    sales = export[0].with_columns(pl.col("category").replace({"Baby": HOSTILE[1]}))
    page = visit(report_of(tmp_path, sales, customers=people, n_motivations=4))
    assert HOSTILE[1] in page.locator("#drivers-customer li").first.inner_text()
    for where in ("#drivers-customer", "#together"):
        chart = page.locator(f"{where} .chart")
        chart.evaluate("chart => Plotly.Fx.hover(chart, {xval: 1, yval: 0})")
        chart.locator(".hovertext").wait_for()
        assert page.locator("img, a:not([href^='#'])").count() == 0
