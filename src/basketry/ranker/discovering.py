"""Fitting discovery: links from earlier sales give the signals of later labels, and then links from all."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap

import numpy as np
import polars as pl

from basketry.affinity.catalogue import Catalogue
from basketry.compute.memory import release
from basketry.compute.pool import Pool
from basketry.compute.progress import progress
from basketry.data.dataset import Dataset
from basketry.discovery.layout import NAMES
from basketry.ranker.base import signals_of
from basketry.ranker.ceiling import ceiling_of
from basketry.ranker.discovery import Discovery
from basketry.ranker.examples import Examples, gather_examples, label_queries
from basketry.ranker.fitted import Fit, Inputs
from basketry.ranker.fitting import by_rule, held_out, hold_out, learn, too_few
from basketry.ranker.learner import Recipe
from basketry.ranker.links import Links
from basketry.ranker.proposer import Proposer, knowledge
from basketry.ranker.settings import DiscoverySettings
from basketry.ranker.tradeoff import tradeoff
from basketry.ranker.windows import LATE_SHARE, Window, windows
from basketry.reorder.names import GROUP_OF
from basketry.reorder.signals import Choice, Queries, Signals
from basketry.storage.bundle import Bundle

RECIPES = {
    "quick": (1, Recipe(100_000, 2, (32, 16), 2, 0)),
    "default": (2, Recipe(450_000, 4, (64, 32), 4, 0)),
    "thorough": (4, Recipe(1_600_000, 8, (96, 32), 5, 150)),
}
"""How many windows give labels, and what is learnt from them."""
SAMPLING = 8.0
PER_VISIT = 12
"""However small the baskets, there is at most one visit to learn from for this many of a recipe's purchases."""
USED = ("customer", "category", "product", "trend")


def learn_ranker(data: Dataset, model: Discovery) -> tuple[Bundle, pl.DataFrame, float, np.ndarray]:
    """The fit, what the long tail costs, the ceiling, and the products' rows in the market after all the data."""
    signals = signals_of(data)
    with Pool(model.threads) as pool:
        fit, table, ceiling = _ranker(data, model, pool, model.seed)
    release()
    return fit.to_bundle(), table, ceiling, signals.present.products


def learn_links(data: Dataset, model: Discovery) -> tuple[Links, dict[str, Bundle]]:
    with Pool(model.threads) as pool, progress("Linking products"):
        links, sources = knowledge(data, Catalogue.of(data.products), model.discover_with, pool, model.seed)
    return links, {name: source.to_bundle() for name, source in sources.items()}


def _ranker(data: Dataset, settings: DiscoverySettings, pool: Pool, seed: int) -> tuple[Fit, pl.DataFrame, float]:
    count, recipe = RECIPES[settings.effort]
    count *= 1 if data.clock.has_order else 3  # Such a window has only one purchase of each customer.
    # A shop with few purchases learns from more of its calendar, which is then cheap to go through.
    more = data.clock.has_dates and data.n_purchases * LATE_SHARE < recipe.purchases / 2
    count, share = (count * 2 + 1, 2 * LATE_SHARE) if more else (count, LATE_SHARE)
    catalogue, marks = Catalogue.of(data.products), held_out(data, seed)
    size = min(data.n_purchases / max(data.n_baskets, 1) / PER_VISIT, 1) if data.clock.has_order else 1 / 4
    sampling = SAMPLING * (3 if data.clock.has_order and data.n_purchases < recipe.purchases else 1)
    names = [name for name in signals_of(data).usable if GROUP_OF[name] in USED or name.startswith("size_a")]
    inputs = Inputs(names, proposed=[*NAMES, *settings.discover_with])

    know = partial(knowledge, catalogue=catalogue, sources=settings.discover_with, pool=pool, seed=seed)
    parts: tuple[list[Examples], list[Examples]] = [], []

    def gather(number: int, window: Window) -> tuple[Signals, Sequence[Queries], Choice]:
        """Add the window's examples to the parts. The result asks about its held-out customers, with no thinning."""
        signals, proposer = signals_of(window.whole), Proposer(*know(window.early), window.whole, catalogue)
        choice = Choice(Discovery.CANDIDATES, sampling=sampling, seed=seed + number, proposer=proposer)
        labels = label_queries(window.whole, int(recipe.purchases * size / count), seed + number, window.labels)
        queries, columns = hold_out(labels, marks), partial(inputs.of, data=window.whole)
        for found, some in zip(parts, queries, strict=True):
            found.append(gather_examples(signals, pool, some, choice, columns))
        step("candidates")
        return signals, queries[1], replace(choice, sampling=0.0)

    with progress("Finding new products", count + 1) as step:
        trials = starmap(gather, enumerate(windows(data, count, seed, share)))
        latest = next(trials)
        deque(trials, maxlen=0)
        train, check = map(Examples.join, parts)
        if note := too_few(train, check, "first"):
            fit = by_rule(inputs, Examples.join([train, check]), f"New products are ranked by a fixed rule: {note}.")
        else:
            fit = learn(inputs, train, check, recipe, data, pool, seed)
        table, best = tradeoff(fit, *latest, pool)
        return fit, table, ceiling_of(best)
