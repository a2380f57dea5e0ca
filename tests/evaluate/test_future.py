"""Nothing after a cut reaches a score or a threshold: scramble the future, and the answers stay the same."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.data import splits
from basketry.data.visits import Scored
from basketry.evaluate.counting import popularity
from basketry.evaluate.trial import baselines
from tests.evaluate.shops import answers, habits, in_order_only

SALES = habits(customers=400, products=80, trips=8).with_columns(
    is_last=(pl.col("time") == pl.col("time").max().over("customer"))
    & (pl.col("basket").n_unique().over("customer") > 1)
    & pl.col("customer").is_not_null()
)
CUT, LATER = datetime(2025, 5, 25), datetime(2025, 6, 18)


def scrambled(future, *, since=None, keep=None, products=100):
    """Other products (some unheard of), quantities and prices in the `future` rows.

    With `since`, other customers (some unheard of) and other times from then on too, but for the baskets to `keep`.
    """
    random, rows = np.random.default_rng(1), SALES.filter(future)
    product = random.integers(products, size=len(rows))
    rows = rows.with_columns(
        product=pl.Series([f"p{one}" for one in product]),
        category=pl.Series([f"k{one % 7}" for one in product]),
        quantity=random.integers(1, 50, len(rows)),
        price=random.uniform(0, 90, len(rows)),
    )
    if since:
        baskets = rows.filter(~pl.col("basket").is_in([] if keep is None else keep.implode()))["basket"].unique().sort()
        who = {basket: f"c{random.integers(450)}" for basket in baskets}
        when = {basket: since + timedelta(hours=int(random.integers(900))) for basket in baskets}
        rows = rows.with_columns(
            customer=pl.col("basket").replace_strict(who, default=pl.col("customer")),
            time=pl.col("basket").replace_strict(when, default=pl.col("time")),
        )
    return pl.concat([rows, SALES.filter(~future)])


def first_from(moment):
    """The ids of half of the customers' first baskets from then on."""
    later = SALES.drop_nulls("customer").filter(pl.col("time") >= moment).sort("time")
    return later.unique("customer", keep="first", maintain_order=True)["basket"][::2]


def fold(data):
    """The first of two, on the cuts of the true sales: where cuts fall is the tester's choice, and no model's input."""
    first, second = (int(one.dated.cut[0]) for one in splits.folds(bk.read(SALES), 2))
    return splits.cut_in_time(data, data.clock.show(np.array(first)).item(), until=second)


after, last = pl.col("time") >= CUT, pl.col("is_last")
CASES = {
    "time": (bk.read, lambda data: splits.cut_in_time(data, CUT), scrambled(after, since=CUT, keep=first_from(CUT))),
    "folds": (
        bk.read,
        fold,
        scrambled(pl.col("time") >= (FOLD := datetime(2025, 5, 28)), since=FOLD, keep=first_from(FOLD)),
    ),
    "last": (bk.read, splits.last_baskets, scrambled(last)),
    "last, no calendar": (in_order_only, splits.last_baskets, scrambled(last)),
    "given": (
        bk.read,
        lambda data: splits.given_split(data, first_from(CUT)),
        scrambled(
            after
            & pl.col("customer")
            .is_in(SALES.filter(pl.col("basket").is_in(first_from(CUT).implode()))["customer"].implode())
            .fill_null(False)
        ),
    ),
    "learn before": (
        bk.read,
        lambda data: splits.given_split(data, pl.concat([first_from(CUT), first_from(LATER)]), learn_before=CUT),
        scrambled(pl.col("time") >= LATER, since=LATER),
    ),
}
MODELS = {
    "baselines": lambda data: baselines(data, 10),
    "ranker": lambda data: {"ranker": learnt(bk.Ranker(effort="quick").fit(data))},
}


def learnt(ranker):
    assert ranker.learnt, "the fallback would prove nothing about the ranker"
    return ranker


def said(case, sales, fit):
    """All that the models say about visits that come no later than the scrambled part."""
    read, make, _ = CASES[case]
    split, found = make(read(sales)), {}
    for name, scorer in fit(split.learn).items():
        found[name] = getattr(scorer, "threshold", None)
        for visits in (split.dated, split.undated):
            scores = answers(split.known, scorer(split.known, visits))
            for customer, time, cut, one in zip(split.customers, visits.time, visits.cut, scores, strict=True):
                if case != "learn before" or cut <= split.known.clock.read(LATER) > time:
                    found[name, customer, time, cut, visits.exact] = one
    return found


def compared(case, fit):
    true, false = said(case, SALES, fit), said(case, CASES[case][2], fit)
    shared = true.keys() & false.keys()
    assert len(shared) > 100
    return [key for key in shared if true[key] != false[key]]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("case", CASES)
def test_a_scrambled_future_changes_no_score_or_threshold(case, model):
    assert compared(case, MODELS[model]) == []


@pytest.mark.parametrize("case", ["last, no calendar", "learn before"])
def test_nor_any_of_discovery(case, monkeypatch):
    monkeypatch.setattr("basketry.ranker.fitting.FEWEST_PURCHASES", 100)
    assert compared(case, lambda data: {"discovery": learnt(bk.Discovery(effort="quick").fit(data))}) == []


def test_the_scramble_catches_a_model_that_ignores_its_cuts():
    def peeking(data, visits):
        honest = popularity(data, visits)
        return Scored(honest.start, honest.product, data.baskets_per_product[honest.product], honest.is_repeat)

    assert compared("learn before", lambda data: {"peeking": peeking})
