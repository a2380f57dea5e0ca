from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.data.visits import Visits
from basketry.ranker.ceiling import ceiling_of, under
from basketry.ranker.longtail import balance
from basketry.ranker.proposer import Proposer
from basketry.ranker.windows import windows

THEMES, SIZE = ["Tea", "Garden", "Puzzle", "Candle", "Kite", "Yarn"], 40
CATALOGUE = pl.DataFrame(
    [(f"{theme[0]}{n}", f"{theme} model{n}", theme) for theme in THEMES for n in range(SIZE + 1)],
    ["product", "name", "category"],
    orient="row",
)
"""The last product of each theme never sells."""


def themed_sales(customers=420, seed=0):
    """Each customer keeps to one theme, in which low numbers sell best, and views a product before buying it."""
    random, rows, odds = np.random.default_rng(seed), [], 1 / np.arange(3, SIZE + 3)
    for customer in range(customers):
        letter, days = THEMES[customer % len(THEMES)][0], np.sort(random.choice(200, 5, replace=False))
        picks = random.choice(SIZE, 16, replace=False, p=odds / odds.sum())
        for trip, day in enumerate(days):
            time = datetime(2025, 1, 1, 12) + timedelta(days=int(day))
            rows += [(f"c{customer}", f"{letter}{n}", time, "buy") for n in picks[3 * trip : 3 * trip + 3]]
            rows.append((f"c{customer}", f"{letter}{picks[3 * trip + 3]}", time + timedelta(hours=1), "view"))
    return pl.DataFrame(rows, ["customer", "product", "time", "event"], orient="row")


@pytest.fixture(scope="module")
def sales():
    return themed_sales()


@pytest.fixture(scope="module")
def shop(sales):
    return bk.fit(sales, "reorder,discovery", products=CATALOGUE)


def test_it_finds_each_customers_theme_and_what_they_viewed(shop, sales):
    table = shop.recommend(shelf="discover", k=5).with_columns(number=pl.col("customer").str.slice(1).cast(int))
    assert shop.discovery.learnt
    assert table.join(sales.filter(event="buy"), on=["customer", "product"]).is_empty()
    themes = pl.Series([theme[0] for theme in THEMES]).gather(table["number"] % len(THEMES))
    assert (table["product"].str.head(1) == themes).mean() > 0.97
    viewed = table.join(sales.filter(event="view"), on=["customer", "product"])
    assert (viewed["rank"] == 1).sum() > 400 and viewed["reason"].str.contains("they viewed it").all()
    named = table.with_columns(cause=pl.col("reason").str.extract("goes with (.*), which they bought")).drop_nulls()
    causes = named.select("customer", name="cause").join(CATALOGUE, on="name")
    assert (
        len(named) > 1_000 and causes.join(sales.filter(event="buy"), on=["customer", "product"], how="anti").is_empty()
    )


def test_a_view_counts_only_from_its_time_on(shop, sales):
    _, product, time, _ = sales.filter(customer="c0").row(-1)
    reasons = [
        shop.recommend("c0", "discover", 100, as_of=time + timedelta(minutes=step)).filter(product=product)["reason"][0]
        for step in (-1, 1)
    ]
    assert ["viewed" in reason for reason in reasons] == [False, True]


def test_a_filter_changes_no_score_and_a_list_is_as_long_as_it_can_be(shop):
    whole = shop.recommend("c1", "discover", 10_000, include_stopped=True)
    assert len(whole) == whole["product"].n_unique() == len(CATALOGUE) - 15
    some = shop.recommend("c1", "discover", 5, category="kite", include_stopped=True)
    assert some.drop("rank").equals(whole.filter(pl.col("product").str.starts_with("K")).head(5).drop("rank"))


def test_the_next_basket_takes_its_new_products_from_discovery(shop):
    new = shop.recommend("c2", k=20).filter(pl.col("reason").str.starts_with("new")).drop("rank")
    assert len(new) > 3 and new.equals(shop.recommend("c2", "discover", len(new)).drop("rank"))


def test_an_unsold_product_reaches_those_who_buy_its_like(shop):
    table = shop.recommend([f"c{n}" for n in range(6)], "discover", 4, unsold=1)
    unsold = table.filter(pl.col("reason").str.ends_with("not sold yet"))
    assert len(table) == 24 and unsold["product"].to_list() == [f"{theme[0]}{SIZE}" for theme in THEMES]


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_tail_gets_its_share_with_the_order_kept(shop, share):
    tail = set(shop.data.products.filter(shop.data.long_tail)["product"])
    whole, table = (
        shop.recommend("c3", "discover", 10_000)["product"],
        shop.recommend("c3", "discover", long_tail=share),
    )
    best = [one for one in whole if one in tail][: round(10 * share)] + [one for one in whole if one not in tail]
    assert table["product"].to_list() == [one for one in whole if one in best[:10]]


def test_xquad_by_hand():
    score, in_tail = np.array([1, 0.9, 0.8, 0.7, 0.5, 0.45], np.float32), np.arange(6) > 3

    def picked(amount, method, liking=0.5):
        return np.flatnonzero(balance(np.array([0, 6]), score, in_tail, np.array([liking]), 4, amount, method)).tolist()

    assert picked(0, "binary") == picked(0.9, "smooth", liking=0) == [0, 1, 2, 3]
    assert picked(0.9, "binary") == [0, 1, 2, 4]  # One from the tail covers it.
    assert picked(0.9, "smooth") == [0, 1, 4, 5]


def test_the_tradeoff_trades(shop):
    curve = shop.discovery.tradeoff().filter(method="share")
    assert curve["tail_share"].to_list() == pytest.approx(curve["amount"].to_list())
    assert curve["recall"][3] > curve["recall"][-1] > 0


@pytest.mark.parametrize("clock", ["calendar", "order", "none"])
def test_no_window_holds_its_own_labels(sales, clock):
    order = sales.with_columns(visit_number=pl.col("time").rank("dense").over("customer")).drop("time")
    named = {"time": "visit_number"} if clock == "order" else {}
    data = bk.read({"calendar": sales, "order": order, "none": sales.drop("time")}[clock], columns=named)
    assert data.clock == clock
    seen = []
    for window in windows(data, 3, 0):
        shards = tuple(
            shard.with_baskets(marks) for shard, marks in zip(window.whole.shards, window.labels, strict=True)
        )
        labels = window.whole.select(dict(zip(window.whole.shards, shards, strict=True)).get).to_frame()
        assert len(labels) >= 420 and labels.join(window.early.to_frame(), on=["customer", "product"]).is_empty()
        assert clock != "calendar" or window.early.events["time"].max() < labels["time"].dt.epoch("s").min()
        seen += labels.select("customer", "product").rows()
    assert len(seen) == len(set(seen))


def test_a_log_without_times_fills_the_shelf_without_a_reorder_part(sales):
    shop = bk.fit(sales.drop("time"), "discovery", effort="quick")
    assert shop.recommend("c0", k=3).equals(shop.recommend("c0", "discover", 3))
    assert shop.recommend("c0", k=3)["product"].str.starts_with("T").all()
    with pytest.raises(bk.BasketryError, match="reorder"):
        shop.recommend("c0", "buy-again")


def test_a_small_shop_follows_a_rule_and_says_so():
    shop = bk.fit(themed_sales(36), "discovery")
    assert not shop.discovery.learnt and "fixed rule" in shop.discovery.note
    assert shop.recommend("c0", "discover", 3)["product"].str.starts_with("T").all()


@pytest.mark.parametrize("model", ["bprh", "motivations"])
def test_a_further_model_becomes_a_signal(sales, model, tmp_path):
    shop = bk.fit(sales, "discovery", discover_with=model, effort="quick")
    assert model in shop.discovery.importance()["signal"]
    shop.save(tmp_path)
    assert bk.load(tmp_path).recommend(["c1", "nobody"]).equals(shop.recommend(["c1", "nobody"]))


@pytest.mark.parametrize(
    "wish, cause",
    [
        ({"shelf": "discover", "long_tail": 2}, "from 0 to 1"),
        ({"shelf": "discover", "tail_by": "smooth"}, "without --long-tail"),
        ({"long_tail": 0.5}, "--shelf discover"),
        ({"shelf": "discover", "unsold": -1}, "unsold"),
    ],
)
def test_mistakes(shop, wish, cause):
    with pytest.raises(bk.BasketryError, match=cause):
        shop.recommend("c1", **wish)


def test_a_new_visitor_gets_more_of_what_they_rate_highly(shop, basketry, tmp_path):
    rated = {"K0": 5, "K1": 5, "K2": 4, "T0": 1}
    table = shop.recommend(shelf="discover", k=6, ratings=rated)
    assert table["product"].str.starts_with("K").mean() > 0.6 and not table["product"].is_in(list(rated)).any()
    tail = shop.data.products.filter(shop.data.long_tail)["product"].to_list()
    assert shop.recommend(shelf="discover", ratings=rated, long_tail=0.4)["product"].is_in(tail).sum() == 4
    shop.save(tmp_path)
    flags = [word for pair in rated.items() for word in ("--rate", "{}={}".format(*pair))]
    assert table["name"][0] in basketry("recommend", tmp_path, "--shelf", "discover", *flags).out
    assert "has no rating" in basketry("recommend", tmp_path, "--shelf", "discover", "--rate", "K0").err


def test_the_report_shows_the_tradeoff(shop, visit, tmp_path):
    shop.save(tmp_path)
    page = visit((tmp_path / "report.html").as_uri())
    half = shop.discovery.tradeoff().filter(method="share", amount=0.5)["recall"][0]
    word = "more" if half > shop.discovery.tradeoff()["recall"][0] else "fewer"
    assert f"{word} first purchases" in page.locator("#discovery-tail h3").inner_text()
    page.locator("#discovery-coverage").scroll_into_view_if_needed()
    page.locator("#discovery-coverage .scatterlayer .trace").nth(2).wait_for(state="attached")


def test_an_update_learns_the_links_of_a_new_product(sales):
    later = datetime(2025, 7, 25)
    rows = [(f"c{6 * n}", f"T{SIZE}", later, "buy") for n in range(1, 60)]
    data = bk.read(pl.concat([sales, pl.DataFrame(rows, sales.schema, orient="row")]), products=CATALOGUE)
    model = bk.Discovery(effort="quick").fit(data.before(data.clock.read(later))).update(data)
    scored = model(data, Visits.next(data, data.customer_ids.codes(["c0", "c1"])))
    chances = scored.score[scored.product == data.product_ids.codes([f"T{SIZE}"])[0]]
    assert chances[0] > 3 * chances[1]


def test_a_further_model_copes_with_a_window_that_has_nothing_before_it():
    sales = themed_sales(36).with_columns(time=pl.col("time").dt.truncate("6mo"))
    assert len(bk.fit(sales, "discovery", discover_with="bprh").recommend("c0", k=3)) == 3


def test_the_ceiling_keeps_the_order_and_the_usual_scores():
    scores = np.linspace(0, 1, 1_001, dtype=np.float32)
    pressed = under(scores, ceiling_of(scores / 10))
    assert (np.diff(pressed) > 0).all() and (pressed[:99] == scores[:99]).all() and pressed[-1] < 0.15
    assert (under(scores, ceiling_of(scores[:100])) == scores).all()


def test_skipping_the_search_for_new_products_changes_no_list(small_shop, monkeypatch):
    third = small_shop.recommend(k=3).filter(rank=3)["score"]
    monkeypatch.setattr(bk.Discovery, "ceiling", float(third.median()))
    searched, propose = [], Proposer.__call__
    monkeypatch.setattr(Proposer, "__call__", lambda *given: searched.extend(given[1].number) or propose(*given))
    short = small_shop.recommend(k=3)
    assert 30 < len(searched) < 50 and short.equals(small_shop.recommend(k=24).filter(pl.col("rank") <= 3))


def test_what_a_visitor_has_just_viewed_counts_as_a_logged_view_does(shop, sales):
    _, product, time, _ = sales.filter(customer="c0").row(-1)
    logged = shop.recommend("c0", "discover", as_of=time + timedelta(seconds=1))
    passed = shop.recommend("c0", "discover", as_of=time, viewed=[product, "no such id"])
    assert passed["product"].equals(logged["product"]) and np.allclose(passed["score"], logged["score"], atol=1e-3)
    assert not shop.recommend("c0", "discover", as_of=time)["product"].equals(logged["product"])

    visitor = shop.recommend(viewed=product, k=4)
    assert visitor.row(0)[:3] == (None, 1, product) and (visitor["product"].str.head(1) == product[0]).all()
    for wish, cause in ({"carted": product}, "nothing that was carted"), ({"customers": ["c0", "c1"]}, "one customer"):
        with pytest.raises(bk.BasketryError, match=cause):
            shop.recommend(viewed=product, **wish)
