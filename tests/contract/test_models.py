"""What every model promises, whatever it learns."""

from datetime import datetime, timedelta

import polars as pl
import pytest

import basketry as bk
from basketry.storage.bundle import read_bundle, write_bundle
from tests.contract.lists import every_list
from tests.contract.models import (
    ALONE,
    EXPORTED,
    MODELS,
    QUICK,
    answers,
    assert_no_nan,
    assert_same,
    earlier,
    make,
    outcome,
    questions,
)

each_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture
def model(shop, alone, name):
    return alone[name] if name in alone else shop.part(name)


@pytest.fixture(scope="module")
def shuffled(sales):
    return bk.read(sales.sample(fraction=1, shuffle=True, seed=0))


@pytest.fixture(scope="module")
def other_shop(sales):
    return bk.fit(sales.head(150), **QUICK)


@each_model
def test_threads_row_order_and_an_earlier_fit_change_nothing(name, model, shop, shuffled, other_shop):
    again = make(name, threads=3)
    again.fit(other_shop.data, **earlier(name, other_shop))
    answers(again)
    assert again.fit(shuffled, **earlier(name, shop)) is again
    assert_same(again.to_bundle(), model.to_bundle(), but=("threads", "seconds"))
    assert_same(answers(again), answers(model), but=("seconds",))


@each_model
def test_saving_changes_nothing(name, model, shop, tmp_path):
    write_bundle(model.to_bundle(), tmp_path / "model")
    loaded = MODELS[name].from_bundle(read_bundle(tmp_path / "model"), shop.part)
    assert_same(loaded.to_bundle(), model.to_bundle(), but=("threads",))
    assert_same(answers(loaded), answers(model))
    assert_no_nan(answers(loaded))


def test_a_saved_shop_keeps_its_ids(shop, folder, sales):
    data = bk.load(folder).data
    assert_same(data.to_bundle(), shop.data.to_bundle())
    assert set(data.to_frame().select("customer", "product").rows()) == set(sales.select("customer", "product").rows())


@pytest.mark.parametrize("kind", EXPORTED.values(), ids=EXPORTED)
def test_mistakes_in_using_a_model_are_named(kind, sales):
    for question in "to_bundle", *questions(kind):
        with pytest.raises(bk.BasketryError, match="not been fitted"):
            getattr(kind(), question)()
    found = outcome(kind().fit, sales)
    assert isinstance(found, kind) or "make one with basketry.read" in found
    for setting in {"seed": -1}, {"seed": 1.5}, {"threads": 0}:
        with pytest.raises(bk.BasketryError, match="whole number"):
            kind(**setting)


def lines(rows, **constant):
    table = pl.DataFrame(rows, ["customer", "day", "product"], orient="row")
    time = pl.lit(datetime(2025, 1, 1, 9)) + pl.col("day") * timedelta(days=1)
    return table.select("customer", "product", time=time, name="Thing " + pl.col("product"), **constant)


VARIED = [
    (f"{i + 7}", 9 * day + i % 5, f"00{(i * k + day) % 9}") for i in range(12) for day in range(6) for k in (1, 2)
]
THIN = {
    "one line": lines([("7", 0, "007")]),
    "one basket": lines([("7", 0, f"00{j}") for j in range(9)]),
    "one customer": lines([("7", day, product) for _, day, product in VARIED]),
    "one product": lines([(who, day, "007") for who, day, _ in VARIED]),
    "one moment": lines([(who, 0, product) for who, _, product in VARIED]),
    "identical baskets": lines([(who, day, f"00{j}") for who, day, _ in VARIED for j in (5, 6, 7)]),
    "constant columns": lines(VARIED, price=0.0, category=pl.lit("All"), store=1, rating=3),
    "five regulars": lines([(f"{n % 5 + 7}", n // 5, f"00{(n + k) % 9}") for n in range(400) for k in (0, 1, n)]),
    "no customers": lines(VARIED, basket=pl.format("{} {}", "customer", "day")).drop("customer"),
    "no times": lines(VARIED, basket=pl.format("{} {}", "customer", "day")).drop("time"),
    "nothing on sale": lines(VARIED, in_stock=False),
}
COMPILES_FOR_EACH_SHAPE = {"Neural": ("one line",)}
WITH_A_REPORT = "one line", "identical baskets", "constant columns"


@pytest.mark.parametrize("case", THIN)
def test_thin_data_gives_numbers_or_a_sentence(case, tmp_path):
    sales, sides = THIN[case], {}
    if case == "constant columns":
        sides = {"customers": sales.select("customer", age=40, town=pl.lit("Ely")).unique(), "trip_columns": ["store"]}
    shop = bk.fit(sales, **sides, **QUICK | {"n_motivations": None})
    if case in WITH_A_REPORT:
        shop.save(tmp_path)
        shop = bk.load(tmp_path)
    names = [name for name in ALONE if case in COMPILES_FOR_EACH_SHAPE.get(name, THIN)]
    models = {name: outcome(make(name).fit, shop.data) for name in names}
    models = {name: model for name, model in models.items() if not isinstance(model, str)}
    lists = every_list(shop, models)
    assert isinstance(lists["related by cart"], pl.DataFrame)
    assert_no_nan(lists | {name: answers(model) for name, model in models.items()})
    assert_no_nan({name: answers(shop.part(name)) for name in shop.parts} | answers(shop.data.glance()))
    campaign = outcome(shop.audience, "007")
    assert_no_nan({"audience": getattr(campaign, "table", None), "rules": bk.rules(shop.data).drop("conviction")})
