from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.visits import Visits
from basketry.reorder import walk
from basketry.reorder.market import Market
from basketry.reorder.names import ABSENT, NAMES
from basketry.reorder.signals import Choice, Signals
from tests.habits import START, habit_sales


@pytest.fixture(scope="module")
def sales():
    return habit_sales(25, 12)[0]


def rows_of(data, visits, choice=Choice(novel=5)):  # noqa: B008
    def table(rows):
        named = {"visit": rows.queries.number[ragged.owners(rows.start)], "product": rows.product.copy()}
        return pl.DataFrame(named | dict(zip(NAMES, rows.signals.T.copy(), strict=True)))

    signals = Signals(data)
    return pl.concat(signals.each(Pool(1), signals.locate(visits), choice, table)).sort("visit", "product")


def twin(sales, customer, product, now):
    """Plain counts, straight from the table."""
    past = sales.filter(pl.col("time") < now)
    own = past.filter(customer=customer).group_by("time").agg("product", "category").sort("time")
    baskets, n = [set(one) for one in own["product"]], len(own)
    ages = np.array([(now - time) / timedelta(days=1) for time in own["time"]])
    held, back = np.array([product in one for one in baskets]), np.arange(n)[::-1]
    aisle = np.array([f"Aisle {int(product) % 6}" in set(one) for one in own["category"]])
    market = past.filter(pl.col("time").dt.date() < now.date())
    days = market.with_columns(age=(pl.col("time").dt.date().max() - pl.col("time").dt.date()).dt.total_days())
    fading = (0.5 ** (pl.col("age") / 14)).sum()
    first_day = 1.0  # The market starts with one made-up basket, which fades like the others.
    all_recent = days.unique("basket").select(fading).item() + first_day * 0.5 ** (days["age"].max() / 14)
    expected = {
        "bought": held.sum(),
        "baskets": n,
        "products": len(set().union(*baskets)),
        "gap": ages[-1],
        "last_basket_size": len(baskets[-1]),
        "popularity": len(market.filter(product=product)) / (market["basket"].n_unique() + 1),
        "sales_2_weeks": days.filter(product=product).select(fading).item() / all_recent,
        "category_share": 0.95**back @ aisle / (0.95**back).sum(),
        "weekday": now.weekday(),
        "hour": now.hour,
    }
    if not held.any():
        return expected | {"streak": ABSENT, "days_since_last": ABSENT}
    since, month = back[held].min(), 0.5 ** (ages / 30)
    mates = baskets[n - 1 - since]
    expected |= {
        "share": held.mean(),
        "streak": -since if since else next((k for k, one in enumerate(held[::-1]) if not one), n),
        "last_five": held[-5:].sum(),
        "in_second_last": int(n > 1 and held[-2]),
        "recent_4_baskets": 0.5 ** (back / 4) @ held / (0.5 ** (back / 4)).sum(),
        "recent_month": month @ held / month.sum(),
        "stock": 0.5 ** (ages / 14) @ held,
        "days_since_last": ages[held].min(),
        "category_since_last": aisle[n - since :].sum(),
        "mates_bought_since": len(mates & set().union(*baskets[n - since :])) / len(mates),
    }
    if held.sum() > 1:
        gaps = -np.diff(ages[held])
        expected |= {"usual_days": gaps.mean(), "overdue": (ages[held].min() + 0.5) / (gaps.mean() + 0.5)}
    return expected


def test_signals_agree_with_a_plain_twin(sales):
    data, random = bk.read(sales), np.random.default_rng(0)
    customers = random.choice(25, 6)
    moments = [START + timedelta(days=int(day), hours=13) for day in random.integers(20, 90, 6)]
    table = rows_of(data, Visits.at(data, customers, np.array([data.clock.read(one) for one in moments])))
    assert (table["bought"] == 0).sum() == 6 * 5
    for row in table.iter_rows(named=True):
        ids = data.customer_ids.ids[int(customers[row["visit"]])], data.product_ids.ids[row["product"]]
        expected = twin(sales, *ids, moments[row["visit"]])
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_nothing_from_the_cut_on_reaches_a_signal(sales):
    cut = START + timedelta(days=50)
    later = pl.col("time") >= cut
    scrambled = sales.with_columns(
        pl.when(later).then(pl.col(name).shuffle(1)).otherwise(name).alias(name) for name in ("product", "quantity")
    ).with_columns(category="Aisle " + (pl.col("product").cast(int) % 6).cast(str))
    tables = []
    for data in map(bk.read, (sales, scrambled)):
        table = rows_of(data, Visits.at(data, np.arange(25), data.clock.read(cut)))
        tables.append(table.with_columns(product=data.product_ids.spellings(table["product"].to_numpy())))
    assert tables[0].equals(tables[1])


def test_a_visit_has_the_same_rows_alone_and_among_others(sales):
    data = bk.read(sales)
    visits = Visits.at(data, np.arange(25), data.span[0] + np.arange(25) * 3 * DAY)
    together = rows_of(data, visits)
    for visit in 4, 11, 24:
        assert rows_of(data, visits[visit : visit + 1]).drop("visit").equals(together.filter(visit=visit).drop("visit"))
    assert np.isfinite(together.to_numpy()).all()


def test_only_the_latest_baskets_of_a_very_long_history_are_walked():
    times = [datetime(2020, 1, 1) + timedelta(hours=7 * k) for k in range(walk.LONGEST + 500)]
    data = bk.read(pl.DataFrame({"customer": "a", "basket": range(len(times)), "time": times, "product": "milk"}))
    table = rows_of(data, Visits.next(data, np.zeros(1, int)))
    assert table.select("baskets", "bought", "share").rows() == [(walk.LONGEST, walk.LONGEST, 1)]
    assert np.isfinite(table.to_numpy()).all()


def test_a_product_has_stopped_only_when_its_silence_is_telling(sales):
    late = pl.col("time") > START + timedelta(days=45)
    rare = sales.head(1).with_columns(product=pl.lit("rare"))
    best = sales["product"].mode().min()
    data = bk.read(pl.concat([sales.filter(~late | (pl.col("product") != best)), rare]))
    stopped = data.products.filter(Signals(data).present.stopped)["product"].to_list()
    assert stopped == [best]


def test_a_past_market_is_the_same_whatever_was_asked_before(sales):
    signals = Signals(data := bk.read(sales))
    for done in np.random.default_rng(0).permutation(signals.present.done).tolist()[:25]:
        plain = Market(data).advance(done, signals.ledgers())
        assert np.array_equal(signals.market(done).products, plain.products)
        assert np.array_equal(signals.market(done).best_sellers, plain.best_sellers)
