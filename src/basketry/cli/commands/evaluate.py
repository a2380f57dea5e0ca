"""`basketry evaluate`: does it beat counting, on this data?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from basketry.cli.options import Computing, DeviceComputing, Reading, flags
from basketry.cli.tables import Output, print_table
from basketry.cli.terminal import printable
from basketry.compute.progress import log
from basketry.errors import BasketryError
from basketry.evaluate.settings import EvaluationSettings
from basketry.ranker.settings import RankerSettings
from basketry.shop.parts import settings_for

if TYPE_CHECKING:
    from basketry.evaluate.carts import CartEvaluation
    from basketry.evaluate.evaluation import Evaluation


@flags("Testing", 0)
@dataclass(kw_only=True)
class Testing(EvaluationSettings):
    k: Annotated[int, Parameter(name="-k")] = EvaluationSettings.k


@flags("Ranker", 2)
@dataclass(kw_only=True)
class Ranking(RankerSettings):
    pass


def evaluate(
    input: str,
    /,
    *,
    model: Annotated[list[str] | None, Parameter(negative="")] = None,
    learners: bool = False,
    testing: Testing | None = None,
    reading: Reading | None = None,
    ranking: Ranking | None = None,
    computing: DeviceComputing | None = None,
    output: Output | None = None,
) -> None:
    """
    Parameters
    ----------
    input
        The sales export.
    model
        What to test: ranker (the default), reorder, discovery, bprh, ratings or neural. Repeat it to test several.
    learners
        In place of the test, compare logistic regression, random forest, XGBoost (if installed) and LightGBM on the
        ranker's signals, by 5-fold validation grouped by customer.
    """
    beta = (ranking or Ranking()).beta
    if learners and (model or testing or ranking not in (None, Ranking(beta=beta))):
        raise BasketryError(
            "--learners has a test of its own: leave out --model, the flags of testing, and the ranker's but --beta."
        )
    if learners and computing and computing.device == "cuda":
        raise BasketryError("--learners compares learners on the CPU: leave out --device.")
    output = output or Output()
    output.check()
    if learners:
        from basketry.ranker.learners import compare_learners

        data = (reading or Reading()).read(input)
        output.deliver(compare_learners(data, beta=beta, **settings_for(Computing, vars(computing or Computing()))))
        return

    from basketry.shop import evaluation

    groups = testing, reading, ranking, computing
    settings = {name: one for group in groups if group for name, one in vars(group).items()}
    result = evaluation.evaluate(input, list(dict.fromkeys(one.lower() for one in model or ["ranker"])), **settings)
    log.info(f"Tested {result.description} (baskets: {result.n_visits:,}, customers: {result.n_customers:,}).")
    for note in result.notes:
        log.info(note)
    if output.out is None:
        _print(result)
    else:
        output.deliver(result.metrics)
    print("\n".join(map(printable, result.verdict.splitlines())))


def _print(result: Evaluation | CartEvaluation) -> None:
    import polars as pl

    from basketry.evaluate.evaluation import TASKS, Evaluation

    lists = result.summary()
    if not isinstance(result, Evaluation):
        print(f"Lists of {result.k} for the product that was taken out of each basket")
        print_table(lists, dict.fromkeys(lists.columns[2:], ".3f"))
        print()
        return
    if result.task == "next-basket":
        apart = {f"{part}_recall": result.summary(part)["recall"] for part in ("repeat", "new")}
        lists = lists.with_columns(**apart)
    tables = {
        f"Lists of {result.k} for {TASKS[result.task][1]}, as means over customers": lists,
        f"Buying again, yes or no, over all earlier purchases (beta = {result.beta:g})": result.buy_again(),
    }
    for title, table in tables.items():
        if len(table):
            print(title)
            print_table(
                table.rename({"visit_date": "date"}), dict.fromkeys(table.select(pl.col(pl.Float64)).columns, ".3f")
            )
            print()
