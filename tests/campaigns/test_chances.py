from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.campaigns.examples import cuts_back, earlier_cut, made_up_offers
from basketry.campaigns.model import Chances
from basketry.campaigns.offers import Offers
from basketry.campaigns.signals import Past, Signals, final_cut, product_groups
from basketry.campaigns.walk import SIGNAL
from basketry.data.clock import DAY
from tests.campaigns.stores import DAYS, PRODUCTS, START, fitted, numbers, store


def relative():
    sales = store().sales(0, DAYS, 1)
    return bk.read(sales.with_columns(day=(pl.col("time") - START).dt.total_days()).drop("time"))


def rows_of(past, offers, what):
    signals = Signals(past, offers)
    return np.concatenate([what(signals, one, np.arange(len(one.customer))) for one in past.shoppers])


@pytest.mark.parametrize("size, days", [(1, 7), (1, 42), (10, 14), (40, 7), (1, 200)])
def test_chances_are_near_the_truth(size, days):
    shop = fitted()
    sets = [np.arange(low, low + size) for low in range(0, PRODUCTS - size + 1, max(size // 2, 1))]
    found = shop.part("campaigns").forecast(Offers.of(sets, days))
    who = numbers(shop.data.customer_ids.spellings(found.customer))
    truth = np.column_stack([store().chance(one, days)[who] for one in sets])
    assert found.chance.mean() == pytest.approx(truth.mean(), rel=0.15)
    assert np.corrcoef(found.chance.ravel(), truth.ravel())[0, 1] > 0.85
    slack = 0.09 if days < 100 else 0.15  # Beyond the longest window learnt, the rule extrapolates.
    for band in np.array_split(np.argsort(found.chance, axis=None), 5):
        assert found.chance.ravel()[band].mean() == pytest.approx(truth.ravel()[band].mean(), abs=slack)


def test_learning_beats_the_rule_and_sees_who_has_lapsed():
    model, rule = fitted().part("campaigns"), Chances()
    rule.data = model.data
    offers = Offers.of(np.arange(PRODUCTS).reshape(6, 10), 28)
    ours, plain = model.forecast(offers), rule.forecast(offers)
    who = numbers(model.data.customer_ids.spellings(ours.customer))
    truth = np.column_stack([store().chance(one, 28)[who] for one in offers.product.reshape(6, 10)])
    assert np.mean((ours.chance - truth) ** 2) < 0.7 * np.mean((plain.chance - truth) ** 2)
    assert ours.chance[store().last_day[who] < DAYS].mean() < 0.05 < 0.4 < ours.chance.mean()


@pytest.mark.parametrize("read", [lambda: fitted().data, relative])
def test_signals_hold_nothing_after_the_cut_and_labels_nothing_before(read):
    data, random = read(), np.random.default_rng(0)
    cut, groups = earlier_cut(data, 30, random), product_groups(data.products)
    whole, early = Past(data, groups, cut), Past(data.before(cut), groups, cut)
    offers = made_up_offers(whole, 30, random)
    assert (offers.lead + offers.days <= 30).all() and (cut + 30 * DAY <= final_cut(data))[whole.customer].all()
    seen, blind = (rows_of(one, offers, lambda *parts: Signals.of(*parts)[0]) for one in (whole, early))
    np.testing.assert_array_equal(seen, blind)

    lines = data.to_frame().with_columns(pl.col("time").dt.epoch("s") if data.clock.has_dates else "time")
    customer, product = data.customer_ids.codes(lines["customer"]), data.product_ids.codes(lines["product"])
    day, labels = (lines["time"].to_numpy() - cut[customer]) / DAY, rows_of(whole, offers, Signals.labels)
    for o in range(len(offers)):
        covered = np.isin(product, offers[np.array([o])].product)
        bought = customer[covered & (day >= offers.lead[o]) & (day < offers.lead[o] + offers.days[o])]
        np.testing.assert_array_equal(labels[o :: len(offers)], np.isin(whole.customer, bought))
        trips = np.unique(np.column_stack([customer, day])[covered & (day < 0)], axis=0)[:, 0].astype(int)
        times = np.bincount(trips, minlength=len(cut))[whole.customer]
        np.testing.assert_array_equal(seen[o :: len(offers), SIGNAL.times], times)


def test_relative_days_are_learnt_from():
    data = relative()
    model = Chances().fit(data)
    found = model.forecast(Offers.of(np.arange(PRODUCTS)[:, None], 21))
    who = numbers(data.customer_ids.spellings(found.customer))
    active = store().last_day[who] >= DAYS
    truth = np.column_stack([store().chance([j], 21)[who] for j in range(PRODUCTS)])[active]
    assert model.learner and found.chance[active].mean() == pytest.approx(truth.mean(), rel=0.1)
    assert np.corrcoef(found.chance[active].ravel(), truth.ravel())[0, 1] > 0.85


def test_an_offer_scores_the_same_alone_on_any_threads_and_once_saved(tmp_path):
    shop, sets = fitted(), [np.array([j % PRODUCTS, (j + 1 + j // PRODUCTS) % PRODUCTS]) for j in range(70)]
    shop.save(tmp_path / "shop")
    many = shop.part("campaigns").forecast(Offers.of(sets, 14), threads=3).chance
    for model in bk.load(tmp_path / "shop").part("campaigns"), Chances(threads=1).fit(shop.data):
        np.testing.assert_allclose(model.forecast(Offers.of(sets[66:67], 14)).chance[:, 0], many[:, 66], rtol=1e-5)


def test_too_short_a_past_gives_no_cuts():
    data = fitted().data
    day = data.before(data.span[0] + DAY)
    assert not len(cuts_back(day)) and Chances().fit(day).learner is None


def test_too_many_pairs_are_refused_before_any_work():
    offers = Offers.of([np.array([0])], 7)
    with pytest.raises(bk.BasketryError, match="offers are too many"):
        fitted().part("campaigns").forecast(replace(offers, days=np.broadcast_to(7.0, 10**6)))
