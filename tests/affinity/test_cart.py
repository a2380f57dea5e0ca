"""The signals of a cart against plain counts, what a label may see, and the test of completing carts."""

from dataclasses import replace

import numpy as np
import pytest

import basketry as bk
from basketry.affinity import links as link
from basketry.affinity.baskets import Baskets, Holders, Tastes
from basketry.affinity.catalogue import Catalogue
from basketry.affinity.knowledge import Knowledge
from basketry.affinity.pairs import measure
from basketry.affinity.signals import NAMES, Memory, candidates
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.evaluate.cart_baselines import baseline_lists
from basketry.evaluate.carts import CartTest
from basketry.ranker.cart import CartRanker
from basketry.ranker.cart_examples import held_baskets, training_carts
from tests.affinity.stores import grocer

SALES, PRODUCTS, _ = grocer(300)
DATA = bk.read(SALES, products=PRODUCTS)
BASKETS = Baskets.of(DATA)
HOLDS = np.zeros((DATA.n_baskets, len(PRODUCTS)))
HOLDS[ragged.owners(BASKETS.start), BASKETS.product] = 1


@pytest.fixture(scope="module")
def ranker():
    return CartRanker.fit(DATA, Pool(1), 0)


def test_links_hold_true_counts_and_their_weights_approach_least_squares(ranker):
    links, gram = ranker.known.links, HOLDS.T @ HOLDS
    source = ragged.owners(links.start)
    assert (links.together == gram[source, links.partner]).all()
    inverse = np.linalg.inv(gram + link.RIDGE * np.eye(len(gram)))
    exact = -inverse / np.diag(inverse)
    assert np.corrcoef(links.values[:, link.WEIGHT], exact[source, links.partner])[0, 1] > 0.8


def test_a_customer_s_signals_are_their_plain_counts(ranker):
    cart, allowed = np.flatnonzero(HOLDS[BASKETS.shopper_start[6] - 1])[:2], np.ones(len(PRODUCTS), dtype=bool)
    rows, _ = ranker.rows(np.arange(1), ranker.carts(np.array([0, 2]), cart, BASKETS.customer[5:6]), allowed, 10)
    own = HOLDS[slice(*BASKETS.shopper_start[5:7])][::-1, rows.product]
    signal, bought, fading = dict(zip(NAMES, rows.signals.T, strict=True)), own.any(axis=0), 0.95 ** np.arange(len(own))
    assert (signal["own_count"] == np.where(bought, own.sum(axis=0), -1)).all()
    assert signal["own_recency"][bought] == pytest.approx(1 / (own.argmax(axis=0)[bought] + 1))
    assert (signal["own_streak"][bought] == own.cumprod(axis=0).sum(axis=0)[bought]).all()
    assert signal["own_slow"] == pytest.approx(fading @ own / fading.sum(), abs=1e-6)
    category = DATA.products["category"].to_numpy()
    assert (signal["same_category"] == (category[rows.product, None] == category[cart]).sum(axis=1)).all()


@pytest.mark.parametrize("dated", [True, False])
def test_a_label_s_signals_do_not_depend_on_its_basket_or_later_ones(dated):
    baskets = BASKETS if dated else Baskets.of(bk.read(SALES.drop("time"), products=PRODUCTS))
    stages, n = held_baskets(baskets, 0), len(PRODUCTS)
    chosen = stages[0][np.argsort(baskets.day[stages[0]])[:1]]
    carts, _ = training_carts(baskets, chosen.repeat(40), 100, 0)
    later = baskets.day >= baskets.day[chosen] if dated else baskets.shopper == baskets.shopper[chosen]
    changed = (later & np.isin(np.arange(len(later)), np.concatenate(stages))).repeat(baskets.sizes)

    def signals(product):
        own = baskets._replace(product=product)
        past, known = next(Knowledge.in_stages(own, stages, Catalogue.of(DATA.products), Pool(1), 0))
        memory = Memory(own, Holders.of(own), Tastes.of(past, known.links.sales))
        return candidates(np.arange(len(carts.hidden)), carts, known, memory, np.ones(n, dtype=bool), 100, 0).signals

    assert changed[baskets.start[chosen]].all()
    assert np.array_equal(
        signals(baskets.product), signals(np.where(changed, n - 1 - baskets.product, baskets.product))
    )


def test_baselines_match_brute_force():
    test = CartTest.at_random(DATA, 60, 0)
    lists = dict(baseline_lists(DATA, test.start, test.product, test.customer, 5, Pool(1)))
    gram, sales = HOLDS.T @ HOLDS, HOLDS.sum(axis=0)
    for number, cart in enumerate(np.split(test.product, test.start[1:-1])):
        table, shopper = (
            (gram[cart], sales[cart, None], sales, len(HOLDS)),
            list(BASKETS.customer).index(test.customer[number]),
        )
        own = HOLDS[slice(*BASKETS.shopper_start[shopper : shopper + 2])]
        scores = {
            "popularity": sales.copy(),
            "confidence": (gram[cart] / sales[cart, None]).max(axis=0),
            "lift": (measure("lift", *table) * (gram[cart] >= 5)).max(axis=0),
            "LLR": np.maximum(measure("llr", *table), 0).sum(axis=0),
            "own frequency": 0.9 ** np.arange(len(own))[::-1] @ own,
        }
        for name, score in scores.items():
            score[cart] = -1
            assert score[lists[name][number]] == pytest.approx(np.sort(score)[::-1][:5], rel=1e-4), name


def test_a_test_cart_is_a_held_out_basket_less_one_product():
    data = replace(DATA, products=DATA.products.with_columns(merchandise=DATA.products["name"] != "Bananas"))
    test = CartTest.at_random(data, 10_000, 0)
    sold = HOLDS * data.products["merchandise"].to_numpy()
    baskets = {frozenset(np.flatnonzero(row)) for row in sold}
    for cart, hidden in zip(np.split(test.product, test.start[1:-1]), test.hidden, strict=True):
        assert hidden not in cart and frozenset([*cart, hidden]) in baskets
    assert 150 < len(test.hidden) <= DATA.n_baskets - test.learn.n_baskets


def test_the_ranker_beats_counting():
    result = bk.evaluate(DATA, task="cart", k=5, split="last")
    rates = {(view, model): rate for view, model, rate, *_ in result.summary().rows()}
    assert rates["known", "ranker"] > rates["unknown", "ranker"] > rates["unknown", "popularity"] + 0.03
    assert ("unknown", "own frequency") not in rates
    assert "Customer known: Yes, ranker beats counting" in result.verdict


def test_the_command_needs_no_customers(basketry, tmp_path):
    SALES.select("basket", "product").write_csv(tmp_path / "sales.csv")
    done = basketry("evaluate", tmp_path / "sales.csv", "--task", "cart")
    assert done.status == 0 and "confidence" in done.out and "Customer known" not in done.out
    assert basketry("evaluate", tmp_path / "sales.csv", "--task", "cart", "--effort", "quick").status == 2
