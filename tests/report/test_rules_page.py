"""What goes together: which rules are chosen, and the section in a browser."""

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.affinity.rules.highlights import Highlights
from basketry.report.sections import rules as section
from basketry.shop.shop import Shop
from tests.report.test_glance_page import page_of
from tests.report.test_report import HOSTILE as HOSTILES
from tests.report.test_report import fits_its_width

HOSTILE = HOSTILES[0]
AISLES = {
    "Snacks": ["Chips", "Nuts"],
    "Sauces": ["Salsa", HOSTILE],
    "Baking": ["Flour", "Yeast", "Icing"],
    "Dairy": ["Eggs", "Milk"],
    "Drinks": ["Gin", "Tonic", "Tea"],
}


@pytest.fixture(autouse=True)
def as_if_fitted(monkeypatch):
    monkeypatch.setattr(Shop, "parts", ["affinity"])


def planted(links=True):
    """Salsa brings chips and postage, gin tonic, nuts a hostile name, and only flour with eggs brings icing."""
    random, aisle = np.random.default_rng(0), {name: group for group, names in AISLES.items() for name in names}
    rows = []
    for number in range(4_000):
        basket = {"Bread", *(name for name in aisle if random.random() < (0.25 if name in ("Flour", "Eggs") else 0.1))}
        steps = [({"Salsa"}, "Chips"), ({"Salsa"}, "Postage"), ({"Gin"}, "Tonic"), ({"Nuts"}, HOSTILE)]
        for before, after in [*steps, ({"Flour", "Eggs"}, "Icing")] * links:
            basket |= {after} if before <= basket and random.random() < 0.8 else set()
        rows += [(number, f"{name}{number % 2}", name, aisle.get(name)) for name in basket]
    return pl.DataFrame(rows, ["basket", "product", "name", "category"], orient="row")


def baskets_with(sales, column, *values):
    return len(set.intersection(*(set(sales.filter(pl.col(column) == one)["basket"]) for one in values)))


def test_the_planted_rules_are_chosen_and_no_others():
    found = Highlights(bk.read(sales := planted()))

    def sides(kind):
        return {(*sorted(rule["before"]), rule["after"]) for rule in found.rules(kind, 9)}

    assert sides("pairs") == {("Gin", "Tonic"), ("Icing", "Flour")} and sides("triples") == {("Eggs", "Flour", "Icing")}
    # Both of the first two link the same categories, so only one is listed.
    assert sides("across") in [{one, ("Icing", "Eggs")} for one in [("Salsa", "Chips"), ("Nuts", HOSTILE)]]
    assert found.rules("pairs", 1)[0]["count"] == baskets_with(sales, "name", "Gin", "Tonic")
    lifts = found.lift_map(4)
    both, first, second = (baskets_with(sales, "category", *lifts.names[one]) for one in np.s_[:2, :1, 1:2])
    assert len(lifts.names) == 4 and lifts.lifts[0, 1] == pytest.approx(both * 4_000 / (first * second))


def test_unrelated_products_give_no_rules_and_single_products_no_section():
    context = section.context(Shop({"data": bk.read(planted(links=False))}))
    assert not context["lists"] and [panel.headline[:6] for panel in context["panels"]] == ["No two"]
    assert section.context(Shop({"data": bk.read(planted().unique("basket", keep="last"))})) is None


@pytest.mark.parametrize("width", [1280, 360])
def test_the_section_in_a_browser(visit, tmp_path, width):
    page = page_of(visit, tmp_path, planted(), width)
    text = page.locator("#rules").inner_text()
    assert "Gin\n→ Tonic" in text and "Postage" not in text and "“Sauces”" in text
    assert page.locator("#rules-lifts .ytick").count() == 5
    labels = page.locator("#rules-network .textpoint")
    boxes = np.array([list(label.bounding_box().values()) for label in labels.all()])
    low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    assert len(boxes) == 9 and ((low[:, None] < high) & (low < high[:, None])).all(2).sum() == 9
    assert fits_its_width(page)
