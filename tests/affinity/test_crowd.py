"""Nothing that a stranger is shown rests on one customer, or on two."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.affinity.crowd import within_share
from basketry.affinity.pairs import Pairs
from basketry.compute.ballot import BALLOT, cast, counted
from basketry.compute.jit import kernel
from basketry.data import ragged
from tests.affinity.stores import grocer

RARE = ["Quinine", "Wig", "Snorkel", "Oboe", "Tarragon", "Monocle"]
ORDINARY = [f"Thing {number}" for number in (5, 21, 38, 47, 64, 83, 99, 112)]
SHARED = ["Kite", "Zither"]
TRIO = ["Anvil", "Lute"]


@pytest.fixture(scope="module")
def shop():
    """The loner buys what nobody else does, and the regular always the same mix of what others buy apart.

    Two customers share another taste, and three a third. All of them are the shop's latest and keenest.
    """
    sales, products, customers = grocer()
    products = products.with_columns(pl.col("category").str.replace("Thing.*", "Thing"))
    habits = {"loner": RARE, "regular": ORDINARY, "a": SHARED, "b": SHARED} | dict.fromkeys("xyz", TRIO)
    rows = [
        (who, f"{who}-{day}", datetime(2025, 11, 17, 10) + timedelta(days=day), name)
        for who, names in habits.items()
        for day in range(40)
        for name in names
    ]
    new = [*RARE, *SHARED, *TRIO]
    ids = dict(products.select("name", "product").rows()) | {name: f"p{7 * at}x" for at, name in enumerate(new)}
    more = pl.DataFrame(rows, sales.columns[:4], orient="row").with_columns(product=pl.col("name").replace(ids))
    listed = pl.DataFrame({"product": [ids[name] for name in new], "name": new, "category": new})
    alone = pl.DataFrame({"customer": ["loner", "regular"], "region": ["island", "moor"]})
    sides = {"products": pl.concat([products, listed]), "customers": pl.concat([customers, alone])}
    return bk.fit(pl.concat([sales, more]), only="affinity,discovery", effort="quick", **sides)


def names(shop, *arguments, **options):
    return shop.related(*arguments, **options)["name"].to_list()


@pytest.mark.parametrize("by", ["cart", "lift", "llr", "next", "similar"])
@pytest.mark.parametrize("secret", [RARE, SHARED])
def test_part_of_a_unique_basket_does_not_give_the_rest(shop, secret, by):
    for size in range(1, len(secret)):
        assert not set(names(shop, secret[:size], by)) & set(secret)


@pytest.mark.parametrize("by", ["cart", "lift", "llr"])
def test_nor_does_part_of_a_routine_among_ordinary_products(shop, by):
    """By chance, a list of 10 among 120 such products holds a given one once in twelve."""
    hits = [one in names(shop, [other for other in ORDINARY if other != one], by) for one in ORDINARY]
    assert sum(hits) <= 2


@pytest.mark.parametrize("by", ["cart", "lift", "llr"])
def test_a_segment_of_one_gives_nothing_away(shop, by):
    assert not set(names(shop, RARE[0], by, segment="region=island")) & set(RARE)
    assert names(shop, ORDINARY[0], by, segment="region=moor") == names(shop, ORDINARY[0], by, segment="region=island")


@pytest.mark.parametrize("by", ["cart", "lift", "llr", "next", "similar"])
def test_reasons_do_not_tell_a_unique_purchase_from_none(shop, by):
    table = shop.related(RARE[:3], by, 1_000).filter(pl.col("name").is_in(RARE))
    assert len(table) == 3 and table["reason"].str.ends_with("in the catalogue, with few buyers or none").all()


def test_the_customer_gets_their_own_and_three_customers_are_a_crowd(shop):
    assert set(names(shop, RARE[:3], k=3, customer="loner")) == set(RARE[3:])
    assert not set(names(shop, RARE[:3], customer="c7")) & set(RARE)
    for by in "cart", "lift", "llr":
        assert names(shop, TRIO[0], by, 1) == TRIO[1:]


def test_nor_does_a_made_up_history_or_rating(shop):
    ids = dict(shop.data.products.select("name", "product").rows())

    def shown(known):
        given = [ids[name] for name in known]
        asked = {"history": [given]}, {"ratings": dict.fromkeys(given, 5)}
        return [shop.recommend(shelf="discover", k=1_000, **one)["name"].to_list() for one in asked]

    # A product of one or two customers says no more of their others than a stranger's product does.
    for secret, stranger in (RARE, SHARED), (SHARED, RARE):
        for after_own, after_other in zip(shown(secret[:1]), shown(stranger[:1]), strict=True):
            assert after_own.index(secret[1]) >= after_other.index(secret[1]) - 2
    routine = [shown([other for other in ORDINARY if other != one])[0][:10].count(one) for one in ORDINARY]
    assert sum(routine) <= 2 and shown(TRIO[:1])[0].index(TRIO[1]) < shown(RARE[:1])[0].index(TRIO[1])


@kernel
def count(votes):
    ballots = np.zeros((1, BALLOT), np.float32)
    for vote in votes:
        cast(ballots, 0, vote)
    return counted(ballots, 0)


@pytest.mark.parametrize("n", [0, 1, 2, 3, 4, 30])
def test_no_vote_counts_for_more_than_the_third_largest(n):
    votes = np.random.default_rng(n).lognormal(0, 8, n)
    assert count(votes) == pytest.approx(np.minimum(votes, np.sort(votes)[-3]).sum() if n >= 3 else 0, rel=1e-5)


def test_caps_and_public_pairs_match_brute_force():
    random = np.random.default_rng(0)
    columns = {"customer": random.geometric(0.25, 900), "basket": random.integers(12, size=900)}
    sales = pl.DataFrame(columns | {"product": random.geometric(0.12, 900)})
    data = bk.read(sales.with_columns(basket=pl.col("customer") * 100 + pl.col("basket")))
    pairs, n = Pairs.public(data), len(data.products)
    lines = ragged.starts_of(np.concatenate([np.diff(shard.basket_start) for shard in data.shards]))
    holds, whose = np.zeros((len(lines) - 1, n), dtype=int), pairs.owner[lines[:-1]]
    holds[ragged.owners(lines), pairs.member] = 1
    each = np.array([holds[whose == one].T @ holds[whose == one] for one in np.unique(whose)])
    public = each.sum(axis=0) * (2 * each.max(axis=0) < each.sum(axis=0)) * (1 - np.eye(n, dtype=int))
    found, listed = pairs.neighbours(None, "count"), np.zeros_like(public)
    listed[ragged.owners(found.start), found.product] = found.count
    assert (listed == public).all() and (np.array([pairs.row(one) for one in range(n)]) == public).all()

    bought = each.diagonal(axis1=1, axis2=2)
    kept = within_share(ragged.starts_of(np.bincount(pairs.owner)), pairs.member, n, 2)
    buyers = (bought > 0).sum(axis=0)
    assert (
        np.bincount(pairs.member[kept], minlength=n) == bought.clip(max=(buyers // 20).clip(1) * (buyers > 1)).sum(0)
    ).all()
