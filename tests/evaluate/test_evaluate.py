"""`bk.evaluate` and `basketry evaluate`, from the sales to the verdict."""

import subprocess
import sys
from math import log2

import numpy as np
import polars as pl
import pytest

import basketry as bk
from basketry.data.visits import Scored
from basketry.evaluate.counting import personal_frequency
from basketry.evaluate.trial import baselines
from tests.evaluate.shops import habits, in_order_only, scorer_of, shop_of

SALES = shop_of(
    ("ann", 0, "ab"),
    ("ann", 1, "a"),
    ("bob", 1, "ac"),
    ("cat", 2, "ad"),
    ("ann", 8, "bcz"),
    ("bob", 9, "a"),
    ("cat", 9, "d"),
)
LISTS = {"ann": {"a": 0.9, "c": 0.6, "b": 0.2}, "bob": {"a": 0.7, "c": 0.4}}
BY_HAND = {"models": {"mine": lambda data: scorer_of(LISTS, threshold=0.5)}, "cut": "2025-01-06", "k": 2}


@pytest.fixture(scope="module")
def by_hand():
    return bk.evaluate(SALES, **BY_HAND)


@pytest.fixture(scope="module")
def sales():
    return habits(customers=150)


@pytest.mark.parametrize(
    "products, metric, value, customers",
    [
        ("all", "recall", (1 / 3 + 1 + 0) / 3, 3),  # Cat has no list, and z has never sold: both count against it.
        ("all", "ndcg", (1 / log2(3) / (1 + 1 / log2(3)) + 1 + 0) / 3, 3),
        ("repeat", "recall", (1 + 1 + 0) / 3, 3),
        ("new", "recall", 1 / 2, 1),
        ("all", "coverage", 2 / 4, None),
        ("repeat", "coverage", 3 / 4, None),
        ("all", "long_tail_share", 0, 2),
        ("pairs", "precision", 1 / 2, None),
        ("pairs", "recall", 1 / 3, None),
        ("pairs", "true_negatives", 2, None),
    ],
)
def test_a_shop_worked_by_hand(by_hand, products, metric, value, customers):
    for date in ("known", "unknown"):
        row = by_hand.figure("mine", metric, products, date)
        assert (row["value"], row["customers"]) == (pytest.approx(value), customers)


def test_the_lead_is_over_the_best_baseline_and_few_customers_give_no_verdict(by_hand):
    row = by_hand.figure("mine", "recall")
    best = by_hand.summary().filter(pl.col("model") != "mine")["recall"].max()
    assert (
        row["lead"] == pytest.approx(row["value"] - best) and by_hand.figure(row["baseline"], "recall")["value"] == best
    )
    assert by_hand.outcome("mine") == "too few" and "No verdict" in by_hand.verdict


def test_the_verdict_tells_better_from_level_and_worse(sales):
    last = sales.drop_nulls().filter(pl.col("time") == pl.col("time").max().over("customer"))
    oracle = scorer_of({who: dict.fromkeys(some, 1) for who, some in last.group_by("customer").agg("product").rows()})
    best = bk.evaluate(sales, {}, split="last").summary().filter(visit_date="unknown").sort("ndcg")["model"][-1]

    def copy(data):
        return baselines(data, 10)[best]

    models = {"oracle": lambda data: oracle, "copy": copy, "mute": lambda data: scorer_of({})}
    result = bk.evaluate(sales, models, split="last")
    assert [result.outcome(name) for name in models] == ["better", "unclear", "worse"]
    openings = [line.split(",")[0] for line in result.verdict.splitlines()[1::2]]
    assert openings == ["Date unknown: Yes", "Date unknown: Not clearly", "Date unknown: No"]
    assert result.figure("mute", "ndcg")["value"] == 0 and result.buy_again().is_empty()
    assert "later sales" in result.notes[0]


@pytest.mark.parametrize(
    "read, settings, words, dates, counters",
    [
        (bk.read, {}, "first basket from 2025-06", 2, 4),
        (bk.read, {"folds": 3}, "3 folds", 2, 4),
        (bk.read, {"learn_before": "2025-06-01", "task": "discover"}, "last basket from 2025-06-01 on", 2, 4),
        (bk.read, {"split": "held-out", "task": "buy-again"}, "held out", 1, 4),
        (in_order_only, {}, "last basket", 1, 3),
        (in_order_only, {"split": "folds"}, "5 folds", 1, 3),
        (lambda sales: bk.read(sales.select("customer", "product")), {}, "held out", 1, 3),
    ],
)
def test_each_kind_of_data_and_split(sales, read, settings, words, dates, counters):
    result = bk.evaluate(read(sales), {"mine": lambda data: personal_frequency}, **settings)
    assert words in result.description
    assert (len(result.visit_dates), len(result.summary())) == (dates, dates * (counters + 1))
    assert result.figure("mine", "ndcg")["value"] == result.figure("personal frequency", "ndcg")["value"] > 0
    assert len(result.verdict.splitlines()) == dates


def test_the_default_falls_back_to_last_baskets_where_no_one_crosses_the_cut():
    sales = shop_of(
        *((f"c{day // 2}", day, "ab") for day in range(8)), *((f"d{day}", day, "a") for day in range(9, 12))
    )
    assert bk.evaluate(sales, {}).description == "each customer's last basket"


def test_a_model_is_told_the_date_only_in_the_dated_test(sales):
    asked = []

    def spy(data, visits):
        asked.append((visits.exact, len(set(visits.time)) > 1, len(visits), data.span[1] < visits.cut.min()))
        return personal_frequency(data, visits)

    result = bk.evaluate(sales, {"spy": lambda data: spy}, max_tests=25)
    assert asked == [(True, True, 25, True), (False, False, 25, True)]
    assert result.n_visits == 25 and "picked at random" in result.notes[0]


def test_each_fold_is_held_to_its_own_threshold(sales):
    thresholds = iter([0.0, 2.0])

    def fit(data):
        def score(data, visits):
            return personal_frequency(data, visits)

        score.threshold = next(thresholds)
        return score

    row = bk.evaluate(sales, fit, folds=2).buy_again().row(0, named=True)
    assert row["threshold"] == 1 and 0.3 < row["recall"] < 0.7


def test_where_nothing_is_bought_again_no_threshold_is_marked():
    result = bk.evaluate(shop_of(("ann", 0, "ab"), ("bob", 1, "c"), ("ann", 8, "c")), **BY_HAND)
    assert result.n_visits == 1 and result.buy_again().is_empty()


def answering(start, product):
    scored = Scored(np.array(start), np.array(product), np.ones(len(product)), np.zeros(len(product), bool))
    return {"mine": lambda data: lambda data, visits: scored}


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"models": answering([0, 1], [0])}, "answered 1 of 3 visits"),
        ({"models": answering([0, 1, 1, 1], [4])}, "not in its data"),
        ({"models": answering([0, 2, 2, 2], [1, 1])}, "twice"),
        ({"models": {"mine": lambda data: None}}, "gave a NoneType"),
        ({"models": {"popularity": lambda data: personal_frequency}}, "name of a baseline"),
        ({"models": "rankr"}, "no model 'rankr'"),
        ({"models": [lambda data: None, lambda data: None]}, "same name"),
        ({"k": 0}, "k is 0"),
        ({"splits": "last"}, "no setting 'splits'"),
        ({"split": "last"}, "--cut has no effect on --split last"),
        ({"split": "given", "cut": None}, "--test-column or --test-baskets"),
        ({"task": "magic"}, "no task 'magic'"),
    ],
)
def test_a_mistake_names_its_cause(options, cause):
    with pytest.raises(bk.BasketryError, match=cause):
        bk.evaluate(SALES, **BY_HAND | options)


def test_the_function_is_not_hidden_by_the_package_of_its_name():
    code = "from basketry.evaluate import settings; import basketry as bk; assert callable(bk.evaluate)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_prints_tables_and_a_verdict(basketry, small_csv):
    done = basketry("evaluate", small_csv, "-k", "3", "--effort", "quick")
    assert done.status == 0 and "Tested" in done.err
    for words in ("Lists of 3", "ranker", "trending", "TIFU-KNN", "new_recall", "calibration_error", "NDCG@3"):
        assert words in done.out


def test_the_command_writes_the_figures_of_a_given_split(basketry, sales, tmp_path):
    tests = sales.drop_nulls().sort("time").unique("customer", keep="last")["basket"]
    sales.with_columns(part=pl.col("basket").is_in(tests.implode())).write_parquet(path := tmp_path / "sales.parquet")
    (tmp_path / "tests.csv").write_text(
        "\ufeffOrder ID\r\n" + "".join(f" {one}\r\n" for one in [*tests, "b-9"]), encoding="utf-8"
    )
    tables = []
    for flags in (["--test-column", "part=true"], ["--test-baskets", tmp_path / "tests.csv", "--threads", "1"]):
        done = basketry("evaluate", path, *flags, "--effort", "quick", "--out", tmp_path / "figures.parquet")
        assert done.status == 0 and done.out.startswith("Date known: "), done.err
        tables.append(pl.read_parquet(tmp_path / "figures.parquet"))
    assert "such as 'b-9', are left out: 1." in done.err
    assert tables[0].equals(tables[1]) and tables[0]["customers"].max() == len(tests)


@pytest.mark.parametrize(
    "flags", [["--cut", "2030-01-01"], ["--folds", "1"], ["--learners", "--folds", "3"], ["--out", "figures.doc"]]
)
def test_the_command_refuses_in_one_sentence(basketry, small_csv, flags):
    done = basketry("evaluate", small_csv, *flags)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)


def test_the_command_hands_the_learners_their_data(basketry, tmp_path):
    SALES.write_csv(tmp_path / "sales.csv")
    done = basketry("evaluate", tmp_path / "sales.csv", "--learners", "--beta", "1")
    assert done.status == 2 and "Comparing learners takes" in done.err
