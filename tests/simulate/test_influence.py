import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2, chi2_contingency

import basketry as bk
from basketry.simulate.influence import draws


def assert_drawn_from(chances, drawn):
    """Each draw was possible, and their quantiles are uniform: by likelihood, and by number."""
    chances = chances / chances.sum(1, keepdims=True)
    own = chances[np.arange(len(drawn)), drawn]
    assert own.min() > 0
    jitter = np.random.default_rng(0).random(len(drawn))
    for place in (
        (chances * (chances > own[:, None])).sum(1) + jitter * (chances * (chances == own[:, None])).sum(1),
        chances.cumsum(1)[np.arange(len(drawn)), drawn] - jitter * own,
    ):
        counts = np.histogram(place, 20, (0, 1))[0]
        assert chi2.sf(((counts - counts.mean()) ** 2).sum() / counts.mean(), 19) > 1e-4


def influenced(popularity, factor, allowed):
    """The published formula, or popularity where that leaves nobody."""
    chances = popularity * np.where(factor > 1e-6, factor, 0) * allowed
    return chances if chances.any() else popularity * allowed


@pytest.mark.parametrize(
    ("bias", "law", "tout", "kept"),
    [
        (0, "zipf", True, 9),
        (1, "uniform", False, 0),
        (1.6, "zipf", True, 10**6),
        (2.5, "uniform", True, 0),
        (10, "zipf", True, 10**6),
    ],
)
def test_each_draw_follows_the_formula(bias, law, tout, kept, monkeypatch):
    monkeypatch.setattr(draws, "KEPT", kept)
    simulator = bk.Simulator(500, [2, 3, 2, 4, 2], 120, 5, bias, law, law, tout=tout, seed=1).run(12_000)
    users, items = simulator.user_features, simulator.item_features
    unit = items / np.linalg.norm(items, axis=1, keepdims=True)
    by_user, by_item = (1 - bias + bias * alike for alike in ((users[:, None] == users).mean(2), unit @ unit.T))
    if bias:
        np.fill_diagonal(by_user, 0), np.fill_diagonal(by_item, 0)
    often, popular = (1 / np.arange(1, n + 1) ** (law == "zipf") for n in (500, 120))
    owns, last, buyer, of_user, of_item = np.zeros((500, 120), dtype=bool), {}, None, [], []
    for user, item in simulator.sales.select("customer", "product").rows():
        of_user.append(influenced(often, by_user[buyer] if buyer is not None else 1, ~owns.all(1)))
        source = last.get(user, last.get(buyer))
        of_item.append(influenced(popular, by_item[source] if source is not None else 1, ~owns[user]))
        owns[user, item], last[user], buyer = True, item, user if tout else None
    assert_drawn_from(np.array(of_user), simulator.sales["customer"].to_numpy())
    assert_drawn_from(np.array(of_item), simulator.sales["product"].to_numpy())


def test_item_features_follow_the_double_power_law():
    features, ranks = bk.Simulator(n_items=20_000, item_features=5).item_features, np.arange(1, 6)
    np.testing.assert_allclose(np.bincount(features.argmax(1)) / 20_000, 1 / ranks / (1 / ranks).sum(), atol=0.01)
    np.testing.assert_allclose(-np.sort(-features).mean(0), 1 / ranks, rtol=0.03)


def test_a_seed_fixes_the_purchases_however_they_are_split(monkeypatch):
    def fresh(seed=3):
        return bk.Simulator(50, 4, 200, 6, 4, staples=0.2, series=0.2, seed=seed)

    whole = fresh().run(3_000).sales
    monkeypatch.setattr("basketry.simulate.influence.simulator.STRETCH", 700)
    assert fresh().run(1).run(0).run(999).run(2_000).sales.equals(whole) and not fresh(4).run(3_000).sales.equals(whole)


@pytest.mark.parametrize("features", [0, 3])
def test_the_purchases_end_when_everyone_has_everything(features, caplog):
    sales = bk.Simulator(7, features, 12, features, 10, series=0.7).run(500).sales
    assert len(sales) == sales.n_unique(["customer", "product"]) == 84 and "end at 84" in caplog.text


def test_staples_return_in_rhythm_until_their_lifetime_ends():
    simulator = bk.Simulator(100, staples=0.1, rhythm=10, lifetime=60).run(20_000)
    sales = simulator.sales.with_columns(day=pl.col("time").dt.epoch("s") / 86_400)
    gaps = pl.col("day").diff()
    runs = sales.group_by("customer", "product").agg(
        first=pl.first("day"), span=gaps.sum(), shortest=gaps.min(), longest=gaps.max()
    )
    runs = runs.join(simulator.products, "product")
    staples = runs.filter(pl.col("rhythm") > 0, pl.col("first") + pl.col("lifetime") < sales["day"].max())
    assert len(sales) == 20_000 and sales["time"].is_sorted() and len(staples) > 300
    assert runs.filter(pl.col("rhythm").is_null())["span"].max() == 0
    assert (
        0.799 < (staples["shortest"] / staples["rhythm"]).min() < (staples["longest"] / staples["rhythm"]).max() < 1.201
    )
    assert ((staples["lifetime"] - staples["span"]) / staples["rhythm"]).is_between(0, 1.201).all()


def test_a_series_is_bought_in_order_and_only_the_sequential_list_knows_its_direction():
    simulator = bk.Simulator(2_000, 0, 100, 10, 1, "uniform", "uniform", series=0.4).run(30_000)
    volumes = simulator.sales.join(simulator.products.drop_nulls("series"), "product", maintain_order="left")
    assert volumes.select((pl.col("volume") == pl.int_range(1, pl.len() + 1).over("customer", "series")).all()).item()
    for _, series in simulator.products.drop_nulls("series").sort("volume").group_by("series"):
        first, second, third, _ = series["product"]
        onward = [item for item, _ in simulator.get_sequentials_llr_items(second, 100)]
        assert onward[0] == third and first not in onward and simulator.get_cooccurred_items(second)[0][0] == first


def test_the_lists_agree_with_plain_counting_and_follow_later_runs():
    simulator = bk.Simulator(60, 4, 30, 5, 2, "uniform", staples=0.1).run(10)
    simulator.compute_cooccurrences(), simulator.compute_sequentials()
    sales = simulator.run(900).sales.unique(["customer", "product"], keep="first", maintain_order=True)
    owns, steps, turns = np.zeros((60, 30), dtype=int), np.zeros((30, 30), dtype=int), np.zeros((60, 60), dtype=int)
    owns[sales["customer"], sales["product"]] = 1
    pairs = sales.select("product", next=pl.col("product").shift(-1).over("customer")).drop_nulls()
    np.add.at(steps, tuple(pairs.to_numpy().T), 1)
    np.add.at(turns, (sales["customer"][:-1], sales["customer"][1:]), 1)

    def llr(both, first, second, total):
        table = [[both, first - both], [second - both, total - first - second + both]]
        return np.sign(both * total - first * second) * chi2_contingency(table, False, "log-likelihood")[0] ** 0.5

    for kind, marks, after in (("items", owns, steps), ("users", owns.T, turns)):
        both, own = marks[:, 5] @ marks, marks.sum(0)
        met, later = (set(np.flatnonzero(row)) - {5} for row in (both, after[5]))
        expected = {
            "cooccurred": {one: both[one] for one in met},
            "llr": {one: llr(both[one], own[5], own[one], len(marks)) for one in met},
            "sequentials_llr": {
                one: llr(after[5, one], after[5].sum(), after[:, one].sum(), after.sum()) for one in later
            },
        }
        for name, scores in expected.items():
            found = dict(getattr(simulator, f"get_{name}_{kind}")(5, 100))
            assert found == pytest.approx(scores, abs=1e-4) and list(found.values()) == sorted(found.values())[::-1]
    (item, cosine), (user, share) = simulator.get_similar_items(5)[0], simulator.get_similar_users(5)[0]
    items, users = simulator.item_features, np.delete(simulator.user_features == simulator.user_features[5], 5, 0)
    assert item != 5 and cosine == pytest.approx(
        items[5] @ items[item] / np.linalg.norm(items[[5, item]], axis=1).prod()
    )
    assert user != 5 and share == users.mean(1).max()


@pytest.mark.parametrize("bias", [0, 3])
def test_similarity_is_recovered_only_where_it_has_influence(bias):
    table = bk.Simulator(200, 6, 200, 10, bias, "uniform", "uniform").run(8_000).recovery()
    for of in ("items", "users"):
        precision = dict(table.filter(of=of).select("method", "precision").rows())
        assert precision["truth"] == 1
        assert (
            precision["sequential llr"] - precision["chance"] > 0.2
            if bias
            else abs(precision["llr"] - precision["chance"]) < 0.03
        )


def test_an_export_is_read_back_and_replaces_only_an_earlier_one(basketry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = bk.Simulator(40, n_items=60).run(500).export(separator="\t", print_timestamp=False)
    assert (folder / "sales.csv").read_text().startswith("customer\tproduct\n")
    assert bk.read(folder / "sales.csv").n_purchases == 500
    done = basketry("simulate", "influence", "--users", 40, "--purchases", 700, "--no-tout", "--staples", 0.1)
    data = bk.read(folder / "sales.csv", products=folder / "products.csv", customers=folder / "customers.csv")
    assert done.status == 0 and "sequential llr" in done.out and data.n_baskets == 700 and data.clock.has_dates
    assert "holds other files" in basketry("simulate", "influence", "--out", tmp_path).err


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: bk.Simulator(bias=-1),
        lambda: bk.Simulator(bias=float("nan")),
        lambda: bk.Simulator(user_features="3"),
        lambda: bk.Simulator(users_distribution="normal"),
        lambda: bk.Simulator(n_item=5),
        lambda: bk.Simulator(staples=0.6, series=0.6),
        lambda: bk.Simulator().run(10**9),
        lambda: bk.Simulator().get_llr_items(500),
        lambda: bk.Simulator().export(separator=", "),
    ],
)
def test_a_mistake_is_refused(mistake):
    with pytest.raises(bk.BasketryError):
        mistake()
