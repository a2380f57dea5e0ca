import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.data import ragged
from basketry.data.visits import Visits, after_usual_gap
from basketry.ranker.forecasts import Forecasts
from basketry.ranker.learners import compare_learners
from basketry.ranker.windows import windows
from tests.habits import habit_sales


@pytest.fixture(scope="module")
def habits():
    sales, truth = habit_sales()
    return bk.read(sales), truth


@pytest.fixture(scope="module")
def quick(habits):
    return bk.Ranker(effort="quick", threads=1).fit(habits[0])


def score(ranker, data):
    return ranker(data, Visits.next(data, np.arange(len(data.customers))))


def test_it_learns_the_true_chances_where_counting_cannot(habits):
    data, truth = habits
    ranker = bk.Ranker(threads=1).fit(data)
    customers = np.arange(len(data.customers))
    scored = ranker(data, Visits.at(data, customers, after_usual_gap(data, customers)[1]))
    true = np.stack([truth[one] for one in data.customer_ids.ids])[ragged.owners(scored.start), scored.product]
    assert ranker.learnt and ranker.note is None
    assert scored.chance[scored.is_repeat].mean() == pytest.approx(true[scored.is_repeat].mean(), rel=0.12)
    assert np.corrcoef(scored.chance, true)[0, 1] > 0.9
    assert scored.chance[true == 0].mean() < 0.08  # Just bought, of a kind that is never bought twice running.
    assert ranker.importance()["importance"].sum() == pytest.approx(1)


def test_a_higher_beta_lowers_the_threshold(habits, quick):
    assert quick.beta == 2
    assert 0.5 > bk.Ranker(effort="quick", beta=1).fit(habits[0]).threshold > quick.threshold > 0.05


def test_a_small_shop_falls_back_and_says_so():
    sales = habit_sales(6, 8)[0]
    shop = bk.fit(sales, "reorder")
    assert not shop.reorder.learnt
    assert any("decayed frequency" in note for note in shop.data.audit.notes)
    counts = sales.filter(customer="c0")["product"].value_counts()
    top = shop.recommend("c0", "buy-again", 1)["product"].item()
    assert counts.filter(product=top)["count"].item() >= counts["count"].max() - 1


@pytest.mark.parametrize("drop", [["time"], ["category"], ["basket", "category", "price", "quantity"]])
def test_it_fits_whatever_the_data_lacks(drop):
    data = bk.read(habit_sales(120, 10)[0].drop(drop))
    ranker = bk.Ranker(effort="quick").fit(data)
    scored = score(ranker, data)
    assert ranker.learnt
    assert ((scored.score > 0) & (scored.score < 1)).all()
    assert scored.score[scored.is_repeat].mean() > 5 * scored.score[~scored.is_repeat].mean()
    groups = set(ranker.importance()["group"])
    assert ("trend" in groups, "category" in groups) == ("time" not in drop, "category" not in drop)


def test_one_basket_each_gives_popular_products():
    data = bk.read(pl.DataFrame({"customer": ["a", "b", "b"], "product": ["x", "x", "y"], "time": "2025-01-01"}))
    scored = score(bk.Ranker().fit(data), data)
    assert scored.product[: scored.start[1]].tolist() == [0, 1]
    assert np.isfinite(scored.score).all()


def test_tuning_keeps_the_best_trial_and_stops(habits):
    trials = bk.Ranker(effort="quick", tune=0.02, threads=1).fit(habits[0]).trials
    assert len(trials) > 1 and trials["loss"].is_sorted()


def test_the_motivations_behind_the_signal_have_seen_no_label(habits):
    data, _ = habits
    window = next(windows(data, 1, 0))
    forecasts, late = Forecasts.of(window.early, 1, 0), window.labels
    early = sum(np.diff(shard.basket_start)[~marks].sum() for shard, marks in zip(data.shards, late, strict=True))
    assert 0.95 * early < forecasts.fit.counts.sum() < early + 1
    ranker = bk.Ranker(effort="quick", motivation_signal=True).fit(data)
    assert set(ranker.importance().filter(group="motivation")["signal"]) == set(Forecasts.NAMES)
    loaded = bk.Ranker.from_bundle(ranker.to_bundle(), lambda _: data)
    assert (score(loaded, data).score == score(ranker, data).score).all()


def test_learners_are_compared_by_folds_of_customers(monkeypatch):
    monkeypatch.setattr("basketry.ranker.learners.FOLDS", 3)
    table = compare_learners(bk.read(habit_sales(40, 8)[0]), threads=1)
    assert {"Basketry", "logistic regression", "random forest", "LightGBM"} <= set(table["learner"])
    assert table["auc"].is_between(0.65, 0.95).all()
    with pytest.raises(bk.BasketryError, match="25 customers"):
        compare_learners(bk.read(habit_sales(5, 8)[0]))


@pytest.mark.parametrize("settings", [{"effort": "hard"}, {"beta": 0}, {"beta": float("nan")}, {"tune": -1}])
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(bk.BasketryError, match=next(iter(settings))):
        bk.Ranker(**settings)


def test_the_next_basket_leans_toward_what_is_a_whole_trip():
    """Half of all trips are for a paper alone, and the others for the week's shopping."""
    random, rows = np.random.default_rng(0), []
    for basket in range(3_000):
        products = ["paper"] if random.random() < 0.5 else [f"food {j}" for j in range(8)]
        rows += [(basket % 200, basket, product) for product in products]
    data = bk.read(
        pl.DataFrame(rows, ["customer", "order_number", "product"], orient="row"), columns={"time": "order_number"}
    )
    scored = score(bk.Ranker(effort="quick").fit(data), data)
    paper = scored.product == data.product_ids.codes(["paper"])
    assert scored.chance[paper].mean() == pytest.approx(scored.chance[~paper].mean(), abs=0.08)
    assert scored.score[paper].mean() > scored.score[~paper].mean() + 0.2
