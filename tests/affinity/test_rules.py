import json
import re
from collections import Counter
from itertools import combinations
from math import inf

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

import basketry as bk
from basketry.affinity.rules import association, mining
from basketry.affinity.rules import tables as module
from tests.shared import shared


def draw(seed, n_baskets, n_items, size):
    """Baskets of skewed popularity, some of which copy one of a few recipes."""
    random = np.random.default_rng(seed)
    chances = random.dirichlet(np.full(n_items, 0.7))
    recipes = random.choice(n_items, (3, 4))
    baskets = [list(random.choice(n_items, random.integers(1, size + 1), p=chances)) for _ in range(n_baskets)]
    return [{f"p{one}" for one in [*basket, *recipes[n % 3][: 4 * (n % 5 == 0)]]} for n, basket in enumerate(baskets)]


def brute_itemsets(baskets, least, longest=None):
    sizes = range(1, (longest or max(map(len, baskets))) + 1)
    counts = Counter(frozenset(some) for basket in baskets for n in sizes for some in combinations(basket, n))
    return {items: count for items, count in counts.items() if count >= least}


def counted(table):
    found = {frozenset(items): count for items, count in table.select("itemset", "count").rows()}
    assert len(found) == len(table)
    return found


@pytest.mark.parametrize("seed", range(24))
def test_itemsets_agree_with_brute_force(seed, monkeypatch):
    monkeypatch.setattr(mining, "FIRST_WORDS", 2)
    monkeypatch.setattr(mining, "LINES_PER_TASK", 100 if seed % 2 else 10**6)
    n_baskets, n_items, size = [(12, 6, 5), (700, 9, 6), (900, 400, 6), (300, 1_500, 5)][seed // 2 % 4]
    baskets, least, longest = draw(seed, n_baskets, n_items, size), 1 + seed % 3, [None, 3, 1, 2, 4][seed % 5]
    table = bk.itemsets(baskets, least / n_baskets, max_length=longest, threads=1 + seed % 3)
    assert counted(table) == brute_itemsets(baskets, least, longest)
    assert table["support"].to_list() == [count / n_baskets for count in table["count"]]
    assert table.equals(table.sort("length", -pl.col("count"), maintain_order=True))


def test_baskets_of_hundreds_of_products():
    random = np.random.default_rng(0)
    baskets = [set(map(str, random.choice(600, size, replace=False))) for size in (450, 420, 500, 30, 399)]
    assert counted(bk.itemsets(baskets, 0.8, max_length=2)) == brute_itemsets(baskets, 4, 2)


@pytest.mark.parametrize(("seed", "confidence", "consequents"), [(0, 0, 1), (1, 0.5, 1), (2, 0.4, 2), (3, 0, 9)])
def test_rules_and_their_measures_agree_with_brute_force(seed, confidence, consequents, monkeypatch):
    monkeypatch.setattr(association, "TILE", 7)
    baskets, n = draw(seed, 200, 12, 5), 200
    counts = brute_itemsets(baskets, 6)
    wanted = {
        (items - after, after)
        for items, count in counts.items()
        for size in range(1, min(len(items), consequents + 1))
        for after in map(frozenset, combinations(items, size))
        if count / counts[items - after] >= confidence
    }
    table = bk.rules(baskets, 0.03, confidence, max_consequents=consequents)
    sides = [(frozenset(before), frozenset(after)) for before, after in table.select("antecedent", "consequent").rows()]
    assert len(sides) == len(wanted) > 50 and set(sides) == wanted
    both, first, second = np.array([[counts[a | c], counts[a], counts[c]] for a, c in sides]).T
    assert (table["count"] == both).all() and table["lift"].is_sorted(descending=True)
    expected = {
        "support": both / n,
        "confidence": both / first,
        "lift": both / first / (second / n),
        "leverage": both / n - first / n * second / n,
        "conviction": [
            (1 - c / n) / (1 - b / a) if b < a else inf for b, a, c in zip(both, first, second, strict=True)
        ],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, atol=1e-12)
    np.testing.assert_allclose(table["p_value"], hypergeom.sf(both - 1, n, first, second), rtol=1e-8)
    if consequents == 1:
        tests = sum(not one <= items for items in counts for one in counts if len(one) == 1)
        np.testing.assert_allclose(table["p_adjusted"], np.minimum(table["p_value"] * tests, 1))


@pytest.mark.parametrize("total", [1, 7, 300, 2_000_000])
def test_fishers_test_agrees_with_scipy_in_both_tails(total):
    random = np.random.default_rng(total)
    first, second = random.integers(1, total + 1, (2, 60))
    usual = random.hypergeometric(first, total - first, second)
    both = (usual + random.integers(-3, 4, 60) * total**0.5).astype(int)
    both = both.clip(np.maximum(first + second - total, 0), np.minimum(first, second))
    exact = hypergeom.sf(both - 1, total, first, second)
    np.testing.assert_allclose(association.fisher(both, first, second, total), exact, rtol=1e-6, atol=1e-300)


def test_no_rule_among_unrelated_products_is_significant():
    random = np.random.default_rng(0)
    marks = random.random((3_000, 40)) < 0.15
    table = bk.rules([["bread", *np.flatnonzero(row)] for row in marks], 0.002, 0.25)
    assert (table["p_value"] < 0.05).sum() > 100 and table["p_adjusted"].min() > 0.05


def test_a_list_of_baskets_may_hold_numbers_and_gaps_but_not_records():
    table = bk.itemsets([(7, "007"), np.array([7.0, np.nan]), {"7", None}, []], 0.3)
    assert table.select("itemset", "count").rows() == [(["7"], 3), (["007"], 1), (["7", "007"], 1)]
    for baskets in ([{"basket": 1, "product": "tea"}], ["tea", "cake"], [], [[]]):
        with pytest.raises(bk.BasketryError):
            bk.itemsets(baskets)


def test_a_threshold_that_is_met_exactly_counts():
    baskets = [["a", "b"]] * 7 + [["a"]] * 3 + [["c"]] * 90
    assert bk.rules(baskets, 0.07, 0.7)["count"].to_list() == [7, 7]
    assert len(bk.rules(baskets, 0.07, 0.701)) == 1 and len(bk.rules(baskets, 0.0701, 0)) == 0


@pytest.mark.parametrize(
    ("support", "confidence", "sizes"), [(0.01, 0.5, (333, 15)), (0.006, 0.25, (747, 463)), (0.001, 0.8, (13_492, 410))]
)
def test_groceries_gives_the_known_counts(support, confidence, sizes):
    data = bk.read(shared("groceries/groceries.csv"))
    assert (len(bk.itemsets(data, support)), len(bk.rules(data, support, confidence))) == sizes


def test_categories_within_a_segment():
    baskets = draw(5, 400, 30, 6)
    lines = [(f"c{n % 9}" if n % 10 else None, n, one) for n, basket in enumerate(baskets) for one in basket]
    aisle = {f"p{n}": f"aisle {n % 7}" for n in range(28)}
    data = bk.read(
        pl.DataFrame(lines, ["customer", "basket", "product"], orient="row"),
        products=pl.DataFrame({"product": list(aisle), "category": list(aisle.values())}),
        customers=pl.DataFrame({"customer": [f"c{n}" for n in range(9)], "town": ["Rye", "Ely", "Ely"] * 3}),
    )
    theirs = [{aisle[one] for one in basket if one in aisle} for n, basket in enumerate(baskets) if n % 10 and n % 3]
    table = bk.itemsets(data, 0.05, level="category", segment="town=Ely")
    assert len(theirs) == 240 and counted(table) == brute_itemsets(theirs, 12)
    assert table["support"][0] == table["count"][0] / 240


def test_charges_count_unless_asked_and_a_note_says_so(caplog):
    baskets = [["tea", "postage"], ["tea", "cake", "postage"], ["postage"], ["tea", "cake"]]
    with caplog.at_level("INFO", "basketry"):
        assert len(bk.itemsets(baskets, 0.5)) == 5
    assert "40% of the rows" in caplog.text and "--only-merchandise" in caplog.text
    assert bk.itemsets(baskets, 0.5, only_merchandise=True)["support"].to_list() == [1, 2 / 3, 2 / 3]


@pytest.mark.parametrize(
    ("baskets", "flags"),
    [
        (draw(0, 300, 40, 12), ["--itemsets"]),
        (draw(0, 300, 40, 12), ["--min-confidence", 0]),
        (draw(0, 300, 12, 5), ["--min-confidence", 0, "--max-consequents", 5]),
        ([{f"p{n}" for n in range(20)}] * 3, []),
    ],
)
def test_too_many_rows_are_refused_with_a_flag_that_works(basketry, tmp_path, monkeypatch, baskets, flags):
    monkeypatch.setattr(module, "MAX_ROWS", 2_000)
    (path := tmp_path / "sales.csv").write_text(
        "basket,product\n" + "".join(f"{n},{one}\n" for n, basket in enumerate(baskets) for one in basket)
    )
    refusal = basketry("rules", path, "--min-support", 0.001, *flags)
    assert refusal.status == 2 and "more than 2,000" in refusal.err
    cure = re.search(r": (--.*) would work", refusal.err)[1].split()
    answer = basketry("rules", path, *cure, *flags)
    assert answer.status == 0 and answer.out.count("\n") > 100


def test_the_command_reads_an_export_or_a_shop_and_writes_every_format(
    basketry, small_csv, small_shop, small_folder, tmp_path
):
    table = bk.rules(small_shop, 0.05)
    assert len(table) > 20 and table.equals(bk.rules(small_csv, 0.05))
    printed = basketry("rules", small_folder, "--min-support", 0.05).out.splitlines()
    assert len(printed) == len(table) + 1 and printed[1].startswith(" + ".join(table["antecedent_names"][0]))
    for ending in ("json", "csv", "xlsx", "parquet"):
        assert basketry("rules", small_csv, "--min-support", 0.05, "--out", tmp_path / f"rules.{ending}").status == 0
    assert pl.read_parquet(tmp_path / "rules.parquet").equals(table)
    assert json.loads((tmp_path / "rules.json").read_text())[0]["antecedent"] == table["antecedent"][0].to_list()
    written = pl.read_csv(tmp_path / "rules.csv", infer_schema=False)
    assert written["antecedent"].equals(table["antecedent"].list.join(" + "))


def test_products_of_one_name_are_told_apart(basketry, tmp_path):
    (path := tmp_path / "sales.csv").write_text("basket,product,name\n1,A,Milk\n1,B,Milk\n1,C,Tea\n")
    assert "Milk [A] + Milk [B] + Tea" in basketry("rules", path, "--itemsets").out


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--min-support 5", 2, "0.05 for 5%"),
        ("--min-support 0", 2, "above 0"),
        ("--min-support nan", 2, "above 0"),
        ("--min-confidence 50", 2, "from 0 to 1"),
        ("--max-length 1", 2, "at least two items"),
        ("--level department", 2, "No product has a department"),
        ("--segment town=Ely", 2, "--customers FILE"),
        ("--min-support 0.9", 0, "the commonest item has a support of 0.3"),
        ("--min-support 0.9 --itemsets", 0, "Lower --min-support"),
        ("--min-support 0.25", 0, "No two items"),
        ("--min-confidence 0.99", 0, "the highest confidence is 0."),
    ],
)
def test_a_mistake_or_an_empty_answer_is_explained(basketry, small_csv, flags, status, message):
    result = basketry("rules", small_csv, *flags.split())
    assert result.status == status and message in result.err
