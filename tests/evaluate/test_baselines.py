"""The baselines, against hand counts, a plain twin, and the figures of other implementations."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.data.splits import cut_in_time, given_split
from basketry.data.visits import Visits
from basketry.evaluate.counting import personal_frequency, popularity, trending
from basketry.evaluate.marking import Key
from basketry.evaluate.tifu import TifuKnn
from tests.evaluate.shops import answers, habits, shop_of
from tests.shared import shared

SALES = shop_of(("ann", 0, "ab"), ("bob", 0, "b"), (None, 0, "b"), ("ann", 3, "ac"), ("bob", 6, "d"), ("ann", 9, "e"))


def asked(scorer, customer, day):
    data = bk.read(SALES)
    visits = Visits.at(data, data.customer_ids.codes([customer]), data.clock.read(f"2025-01-{day + 1:02}"))
    return answers(data, scorer(data, visits))[0]


def test_the_counts_by_hand():
    assert asked(popularity, "ann", 9) == {"a": 2, "b": 3, "c": 1, "d": 1}
    assert asked(trending, "ann", 9) == {"a": 0.25 + 0.5, "b": 0.75, "c": 0.5, "d": 1}
    own = asked(personal_frequency, "ann", 9)
    assert sorted(own, key=own.get, reverse=True) == ["a", "b", "c", "d"]


def test_a_stranger_gets_the_best_sellers():
    own = asked(personal_frequency, "nobody", 4)
    assert sorted(own, key=own.get, reverse=True) == ["b", "a", "c"]


def plain_tifu(histories, n_products, model):
    profiles = []
    for baskets in histories:
        vectors = [
            np.isin(np.arange(n_products), one) * model.basket_decay**age for age, one in enumerate(baskets[::-1])
        ]
        groups = np.array_split(np.array(vectors), min(model.groups, len(baskets)))
        profiles.append(np.mean([group.mean(axis=0) * model.group_decay**age for age, group in enumerate(groups)], 0))
    profiles = np.array(profiles)
    for one, own in enumerate(profiles):
        others = np.delete(profiles, one, axis=0)
        nearest = np.argsort(np.linalg.norm(others - own, axis=1))[: model.neighbours]
        yield model.own_share * own + (1 - model.own_share) * others[nearest].mean(axis=0)


@pytest.mark.parametrize(
    "model", [TifuKnn(), TifuKnn(neighbours=5, groups=3, own_share=0.4, basket_decay=0.8, threads=2)]
)
def test_tifu_knn_agrees_with_a_plain_twin(model):
    data = bk.read(habits(40))
    lines = data.to_frame().drop_nulls("customer")
    lines = lines.with_columns(code=data.product_ids.codes(lines["product"]))
    histories = lines.group_by("customer", "time").agg("code").sort("time").group_by("customer").agg("code")
    scored = model(data, Visits.next(data, data.customer_ids.codes(histories["customer"])))
    twins = plain_tifu(histories["code"].to_list(), len(data.products), model)
    for ours, twin in zip(answers(data, scored), twins, strict=True):
        assert [ours.get(one, 0) for one in data.products["product"]] == pytest.approx(twin, abs=1e-6)


def test_tifu_knn_learns_how_fast_to_forget():
    """Steady customers have a fixed taste under much noise; the others change theirs every five trips."""

    def decay(span):
        random, letters = np.random.default_rng(0), [chr(0x4E00 + code) for code in range(200)]
        baskets = []
        for customer in range(60):
            for day in range(58):
                if day % span == 0:
                    taste = random.permutation(letters)[:10]
                baskets.append((f"c{customer}", day, [*random.choice(taste, 2), *random.choice(letters, 3)]))
        return TifuKnn().fit(bk.read(shop_of(*baskets))).basket_decay

    assert decay(span=5) <= 0.9 < decay(span=100)


def test_what_is_not_merchandise_counts_in_no_list_or_basket():
    sales = shop_of(("ann", 0, "aP"), ("ann", 1, "P"), ("bob", 1, "bP"), ("ann", 5, "aP"))
    split = cut_in_time(bk.read(sales, not_merchandise=["P"]), "2025-01-04")
    marks = Key(split.known, split.dated, split.truth).mark(personal_frequency(split.known, split.dated)).lists(1)
    assert (marks["precision"], marks["recall"]) == (1, 1)


def test_the_figures_on_ta_feng_are_near_those_of_other_implementations():
    data = bk.read(shared("tafeng/baskets.parquet"), trip_columns=["part"])
    split = given_split(replace(data, products=data.products.with_columns(merchandise=pl.lit(True))), "part")
    key = Key(split.known, split.dated, split.truth)
    for scorer, figures in ((personal_frequency, (0.1455, 0.1252)), (TifuKnn().fit(split.learn), (0.1360, 0.1179))):
        marks = key.mark(scorer(split.known, split.dated)).lists(10)
        assert (marks["recall"].mean(), marks["ndcg_whole"].mean()) == pytest.approx(figures, rel=0.05)
