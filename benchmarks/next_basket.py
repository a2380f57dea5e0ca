"""The next basket: accuracy beside the baselines, and speed beside an XGBoost recipe. Needs the extra `bench`.

python benchmarks/next_basket.py [instacart] [journey] [tafeng] [retail] [speed] [--effort quick] [--threads 1]
"""

import argparse
from time import process_time

import numpy as np
import polars as pl
import protocols
from harness import in_own_process, peak_megabytes, show, timed

import basketry as bk
from basketry.data import ragged
from basketry.data.visits import Scored
from basketry.evaluate.marking import Key
from basketry.evaluate.settings import EvaluationSettings
from basketry.evaluate.trial import run_trial
from basketry.shop.evaluation import MODELS

SETS = {
    "instacart": (protocols.instacart, 10, "ndcg"),
    "journey": (protocols.journey, 20, "ndcg"),
    "tafeng": (protocols.tafeng, 10, "ndcg_whole"),
    "retail": (protocols.online_retail, 10, "ndcg"),
}
RECIPE = {"colsample_bytree": 0.8, "min_child_weight": 9, "n_estimators": 400, "max_depth": 7, "learning_rate": 0.009}
RECIPE_THRESHOLD = 0.12


def accuracy(name, effort, threads):
    protocol, k, ndcg = SETS[name]
    models = {"ranker": MODELS["ranker"]({"effort": effort, "threads": threads})}
    result = run_trial([protocol()], models, EvaluationSettings(k=k), threads=threads)
    print(f"\n{name}: {result.n_visits:,} tests, {result.description}")
    for date, model in result.summary().select("visit_date", "model").rows():
        if date == "known" or model in ("ranker", "TIFU-KNN"):
            recall, gain = (result.figure(model, metric, visit_date=date)["value"] for metric in ("recall", ndcg))
            ratio = gain / result.figure("TIFU-KNN", ndcg, visit_date=date)["value"]
            show(f"  {model}, date {date}: Recall / NDCG@{k}", f"{recall:.4f} / {gain:.4f}, {ratio:.3f} × TIFU-KNN")
    for row in result.buy_again().to_dicts():
        figures = "{f_beta:.4f} at {threshold:.3f}, AUC {auc:.4f}, calibration error {calibration_error:.4f}"
        show(f"  buying again, date {row['visit_date']}: F2", figures.format(**row))


def recipe_features(lines, visits):
    """The eleven features of the recipe for each (customer, product) of `lines`, before each one's visit."""
    orders = lines.group_by("customer", "back").agg(pl.first("time"), size=pl.len())
    customers = orders.group_by("customer").agg(
        order_size=pl.mean("size"),
        usual_gap=(pl.max("time") - pl.min("time")) / (pl.len() - 1).clip(1),
        last_time=pl.max("time"),
        last_cart=pl.col("size").filter(back=0).first(),
    )
    pairs = lines.sort("back").group_by("customer", "product")
    pairs = pairs.agg(
        bought=pl.len(),
        since=pl.min("back"),
        running=(pl.col("back") == pl.int_range(pl.len())).sum(),
        last_five=(pl.col("back") < 5).sum(),
    )
    products = pairs.group_by("product").agg(sales=pl.sum("bought"), reorders=pl.sum("bought") - pl.len())
    rows = pairs.join(products, on="product").join(customers, on="customer").join(visits, on="customer")
    rows = rows.sort("visit", "product")
    features = rows.select(
        "sales",
        "reorders",
        "order_size",
        "usual_gap",
        "last_cart",
        "last_five",
        reorder_share=pl.col("reorders") / pl.col("sales"),
        gap=pl.col("time") - pl.col("last_time"),
        in_last_cart=pl.col("since") == 0,
        streak=pl.when(pl.col("since") == 0).then("running").otherwise(-pl.col("since")),
        last_five_share=pl.col("last_five") / 5,
    )
    return rows.select("visit", "customer", "product"), features.cast(pl.Float32).to_numpy()


def lines_of(data):
    """Each purchase, with how many baskets `back` from its customer's last it lies."""
    tables = []
    for shard in data.shards:
        basket = ragged.owners(shard.basket_start)
        owner = ragged.owners(shard.customer_start)[basket]
        columns = {"customer": shard.customer[owner], "product": shard.product, "time": shard.time[basket]}
        tables.append(pl.DataFrame(columns | {"back": shard.customer_start[owner + 1] - 1 - basket}))
    return pl.concat(tables)


def fit_recipe(data, threads):
    """Learn each customer's last basket from those before it."""
    from xgboost import XGBClassifier

    lines = lines_of(data)
    last, earlier = lines.filter(back=0), lines.filter(pl.col("back") > 0).with_columns(pl.col("back") - 1)
    keys, features = recipe_features(earlier, last.unique("customer").select("customer", "time", visit="customer"))
    label = keys.join(last, on=["customer", "product"], how="left", maintain_order="left")["back"].is_not_null()
    model = XGBClassifier(**RECIPE, n_jobs=threads).fit(features, label.to_numpy())

    def score(data, visits):
        asked = pl.DataFrame({"customer": visits.customer, "time": visits.time}).with_row_index("visit")
        keys, features = recipe_features(lines, asked)
        start = ragged.starts_of(np.bincount(keys["visit"], minlength=len(visits)))
        return Scored(start, keys["product"].to_numpy(), model.predict_proba(features)[:, 1], np.ones(len(keys), bool))

    score.threshold = RECIPE_THRESHOLD
    return score


def fit_and_mark(contender, threads):
    """Wall and CPU seconds of a fit with its features, the peak memory so far, and what it then scores."""
    split = protocols.instacart()
    fit = lambda data: fit_recipe(data, threads)  # noqa: E731
    if contender != "XGBoost recipe":
        fit = bk.Ranker(effort=contender, threads=threads).fit
    began = process_time()
    seconds, scorer = timed(fit, split.learn)
    costs = seconds, process_time() - began, peak_megabytes()
    marked = Key(split.known, split.dated, split.truth).mark(scorer(split.known, split.dated))
    lists = marked.lists(10)
    return *costs, marked.pairs().at(scorer.threshold, 2)["f_beta"], lists["recall"].mean(), lists["ndcg"].mean()


def speed(threads):
    print("\nspeed on Instacart: the fit with its features")
    bk.Ranker(effort="quick").fit(protocols.tafeng().learn)  # Kernels compile once, on first use: that is not timed.
    peer = None
    for contender in ("XGBoost recipe", "default", "quick"):
        seconds, cpu, memory, *marks = in_own_process(fit_and_mark, contender, threads)
        peer = peer or seconds
        costs = f"{seconds:.1f} s ({seconds / peer:.2f} × the recipe), {cpu:.1f} s of CPU, {memory:,.0f} MB"
        show(f"  {contender}", costs + "; F2 {:.4f}, Recall / NDCG@10 {:.4f} / {:.4f}".format(*marks))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(SETS)} and speed; by default all")
    parser.add_argument("--effort", default="default", choices=["quick", "default", "thorough"])
    parser.add_argument("--threads", type=int)
    asked = parser.parse_args()
    if unknown := set(asked.parts) - {*SETS, "speed"}:
        parser.error(f"there is no part {min(unknown)}")
    for part in asked.parts or [*SETS, "speed"]:
        if part == "speed":
            speed(asked.threads)
        else:
            accuracy(part, asked.effort, asked.threads)
