"""What each group of signals adds: the ranker's networks without it, on baskets before those of the protocols' tests.

python benchmarks/signals.py [instacart] [journey] [tafeng] [retail]
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import protocols
from harness import show

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.splits import cut_in_time, last_baskets
from basketry.data.visits import Scored
from basketry.evaluate.marking import Key
from basketry.ranker.examples import gather_examples, label_queries
from basketry.ranker.fitted import Inputs
from basketry.ranker.forecasts import Forecasts
from basketry.ranker.learner import Learner, Recipe
from basketry.ranker.windows import windows
from basketry.reorder.signals import Choice, Signals

SETS = {
    "instacart": lambda: last_baskets(protocols.instacart().learn),
    "journey": lambda: last_baskets(protocols.journey().learn, min_baskets=3),
    "tafeng": lambda: last_baskets(protocols.tafeng().learn, learn_before="2001-01-15"),
    "retail": lambda: cut_in_time(protocols.online_retail().learn),
}
RECIPE = Recipe(300_000, 2, (48, 16), 3, 0)
PLAIN = ("pair", "customer", "product")


def ablate(name, pool):
    split = SETS[name]().sample(10_000)
    window = next(windows(split.learn, 1, 0))
    signals, known = Signals(split.learn), Signals(split.known)
    inputs = Inputs(signals.usable, Forecasts.of(window.early, pool.threads, 0))
    queries = label_queries(split.learn, RECIPE.purchases, 0, window.labels)
    examples = gather_examples(signals, pool, queries, Choice(sampling=2.0), partial(inputs.of, data=split.learn))

    def keep(rows):
        return rows.queries.number, np.diff(rows.start), rows.product.copy(), inputs.of(rows, split.known)

    parts = known.each(pool, known.locate(split.dated), Choice(), keep)
    number, sizes, product, table = map(np.concatenate, zip(*parts, strict=True))
    start, rows = ragged.take(ragged.starts_of(sizes), np.argsort(number))
    key, groups = Key(split.known, split.dated, split.truth), np.array(list(inputs.groups.values()))

    def ndcg(used):
        train = replace(examples, signals=examples.signals.compress(used, axis=1))
        score = Learner.train(train, train, RECIPE, pool, 0).log_odds(table.compress(used, axis=1), pool)
        return np.nanmean(key.mark(Scored(start, product[rows], score[rows], rows < 0)).lists(10)["ndcg"])

    usual = groups != "motivation"
    base = ndcg(usual)
    show(f"{name}: NDCG@10", f"{base:.4f}")
    for group in dict.fromkeys(groups[usual]):
        show(f"  {group} adds", f"{base - ndcg(usual & (groups != group)):+.4f}")
    show("  motivation adds", f"{ndcg(usual | ~usual) - base:+.4f}")
    show("  all beyond pair, customer and product add", f"{base - ndcg(np.isin(groups, PLAIN)):+.4f}")


if __name__ == "__main__":
    with Pool() as pool:
        for name in sys.argv[1:] or SETS:
            ablate(name, pool)
