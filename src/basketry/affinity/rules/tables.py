"""`basketry.itemsets` and `basketry.rules`: what stands together in baskets, as tables under the user's own names."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from itertools import chain
from os import PathLike
from os.path import expanduser, isfile, join
from typing import Any, NoReturn, TypeVar

import numpy as np
import polars as pl

from basketry.affinity.rules.association import Shape, count_tests, find_rules, measures, most_rules
from basketry.affinity.rules.mining import Miner, Tree, least_count
from basketry.affinity.rules.settings import ItemsetSettings, Level, RuleSettings
from basketry.compute.progress import log
from basketry.data.dataset import Dataset
from basketry.data.ids import spell
from basketry.data.labels import among_fitted, customers_of
from basketry.errors import BasketryError, require_known
from basketry.readers.source import READ_OPTIONS, as_dataset, read_options
from basketry.storage.files import expanded
from basketry.storage.manifest import MANIFEST

MAX_ROWS = 5_000_000
SUPPORTS = [float(f"{digit}e{power}") for power in range(-9, 0) for digit in (1, 1.5, 2, 3, 5, 7)] + [1.0]
"""The round figures that a message may suggest."""
Settings = TypeVar("Settings", bound=ItemsetSettings)


def itemsets(data: Any, min_support: float = ItemsetSettings.min_support, **settings: Any) -> pl.DataFrame:
    """Every set of items that stands in at least this share of the baskets, single items included.

    Parameters
    ----------
    data
        A dataset, a shop or its folder, a list of baskets that are lists of ids, or anything `basketry.read` takes.
    settings
        `max_length`, `level`, `segment`, `only_merchandise` and `threads`, and the options of `basketry.read`.

    Returns
    -------
    polars.DataFrame
        `itemset` (a list of ids), `names`, `length`, `count` and `support`; by length, then the commonest first.
    """
    search = Search(*_arguments(ItemsetSettings, data, settings | {"min_support": min_support}))
    tree = search.tree()
    orders = [np.argsort(-layer.count, kind="stable") for layer in tree.layers]
    ids, names = search.spelt(tree, list(enumerate(orders))[1:])
    count = np.concatenate([layer.count[order] for layer, order in zip(tree.layers, orders, strict=True)])[1:]
    length = np.repeat(np.arange(len(orders)), tree.sizes)[1:]
    search.mention_charges(tree, list(enumerate(orders))[1:])
    columns = {"itemset": ids, "names": names, "length": length, "count": count, "support": count / tree.n_baskets}
    return pl.DataFrame(columns)


def rules(
    data: Any,
    min_support: float = RuleSettings.min_support,
    min_confidence: float = RuleSettings.min_confidence,
    **settings: Any,
) -> pl.DataFrame:
    """Every rule "baskets with these items hold that one too" that reaches the support and the confidence.

    Parameters
    ----------
    data
        A dataset, a shop or its folder, a list of baskets that are lists of ids, or anything `basketry.read` takes.
    settings
        `max_consequents`, and those of `basketry.itemsets`.

    Returns
    -------
    polars.DataFrame
        `antecedent` and `consequent` (lists of ids), `antecedent_names`, `consequent_names`, `count`, `support`,
        `confidence`, `lift`, `leverage`, `conviction`, `p_value` and `p_adjusted`; the highest lift first.
    """
    settings |= {"min_support": min_support, "min_confidence": min_confidence}
    data, asked = _arguments(RuleSettings, data, settings)
    if asked.max_length == 1:
        raise BasketryError("A rule has at least two items: give a --max-length of 2 or more, or ask for --itemsets.")
    search = Search(data, asked)
    tree, found, shapes = search.tree(), 0, []
    for shape in find_rules(tree, asked.min_confidence, asked.max_consequents):
        shapes.append(shape)
        if (found := found + len(shape.whole)) > MAX_ROWS:
            search.refuse("rules")
    table = search.table(tree, shapes)
    if not found and len(tree.layers) > 1:
        _explain_no_rule(tree)
    search.mention_charges(tree, [(shape.left + shape.right, shape.whole) for shape in shapes])
    return table


class Search:
    """The chosen baskets of a dataset, and its items at the chosen level."""

    def __init__(self, data: Dataset, settings: ItemsetSettings) -> None:
        self.settings = settings
        if settings.segment is not None:
            members = np.append(customers_of(data, settings.segment), False)
            data = data.select(lambda shard: shard.with_customers(members[shard.customer]))
        self._sells = sells = data.products["merchandise"].to_numpy()
        if settings.only_merchandise:
            data = data.select(lambda shard: shard.with_lines(sells[shard.product]))
        if not data.n_baskets:
            raise BasketryError("No basket is left to count: choose another --segment, or allow all that was sold.")
        self.ids, self.names, self._code_of = items_at(data, settings.level)
        self.least = least_count(settings.min_support, data.n_baskets)
        self.miner = Miner(data.shards, self._code_of, len(self.ids), self.least)
        self._consequents = getattr(settings, "max_consequents", 0)

    def tree(self) -> Tree:
        tree = self.miner.mine(self.least, self.settings.max_length, MAX_ROWS, self.settings.threads)
        if tree is None:
            self.refuse("itemsets")
        if len(tree.layers) == 1:
            share = self.miner.most / tree.n_baskets
            log.info(f"Nothing is that frequent: the commonest item has a support of {share:.2g}. Lower --min-support.")
        return tree

    def refuse(self, what: str) -> NoReturn:
        """Name a support, or else a length, at which the answer fits whatever the confidence."""
        asked, n = self.settings, self.miner.n_baskets

        def fits(support: float, longest: int | None) -> bool:
            tree = self.miner.mine(least_count(support, n), longest, MAX_ROWS // 5, asked.threads)
            return tree is not None and most_rules(tree, self._consequents) <= MAX_ROWS

        higher = [one for one in SUPPORTS if least_count(one, n) > self.least]
        place = bisect_left(higher, True, key=lambda one: fits(one, asked.max_length))
        cures = [f"--min-support {np.format_float_positional(one, trim='-')}" for one in higher[place : place + 1]]
        if not cures or least_count(higher[place], n) > self.miner.most / 2:
            lengths = [one for one in (3, 2) if one < (asked.max_length or 4) and fits(asked.min_support, one)]
            cures = [f"--max-length {one}" for one in lengths[:1]] or cures or ["--itemsets --max-length 1"]
        raise BasketryError(
            f"A support of {asked.min_support:g} ({self.least:,} of {n:,} baskets) gives more than {MAX_ROWS:,} "
            f"{what}, too many to hold in memory: {cures[0]} would work."
        )

    def spelt(self, tree: Tree, sets: Iterable[tuple[int, np.ndarray]]) -> tuple[pl.Series, pl.Series]:
        """The ids and the names of itemsets, given as lengths with rows of their layers; commonest item first."""
        blocks = [(pl.Series(tree.items(n, rows)[:, ::-1].ravel().view(np.uint32)), n) for n, rows in sets if len(rows)]

        def lists(texts: pl.Series) -> pl.Series:
            parts = [texts.gather(items).reshape((-1, n)).cast(pl.List(pl.String)) for items, n in blocks]
            return pl.concat(parts or [pl.Series(dtype=pl.List(pl.String))])

        code = pl.Series(tree.code.astype(np.uint32))
        ids, names = self.ids.gather(code), self.names.gather(code)
        spelt = lists(ids)
        return spelt, spelt if names.equals(ids) else lists(names)

    def table(self, tree: Tree, shapes: list[Shape]) -> pl.DataFrame:
        """These rules with their measures, the highest lift first."""
        counts = np.hstack([np.zeros((3, 0), dtype=np.int64), *(shape.counts(tree) for shape in shapes)])
        tests = count_tests(tree, self.settings.max_length, self._consequents)
        before, before_names = self.spelt(tree, [(shape.left, shape.antecedent) for shape in shapes])
        after, after_names = self.spelt(tree, [(shape.right, shape.consequent) for shape in shapes])
        sides = {"antecedent": before, "consequent": after}
        sides |= {"antecedent_names": before_names, "consequent_names": after_names}
        table = pl.DataFrame(sides | measures(counts, tree.n_baskets, tests))
        return table.sort("lift", "count", "confidence", descending=True, maintain_order=True)

    def mention_charges(self, tree: Tree, sets: list[tuple[int, np.ndarray]]) -> None:
        """Say so if many of these itemsets hold something that is not merchandise."""
        is_charge = np.bincount(self._code_of, self._sells, len(self.ids) + 1)[tree.code] == 0
        if not is_charge.any():
            return
        marks = [np.zeros(1, dtype=bool)]
        for layer in tree.layers[1:]:
            marks.append(marks[-1][layer.parent] | is_charge[layer.last])
        marked = sum(np.count_nonzero(marks[length][rows]) for length, rows in sets)
        if (share := marked / max(sum(len(rows) for _, rows in sets), 1)) >= 0.1:
            example = self.names[int(tree.code[is_charge][0])]
            log.info(f"{share:.0%} of the rows hold charges such as {example!r}: --only-merchandise leaves those out.")


def items_at(data: Dataset, level: Level) -> tuple[pl.Series, pl.Series, np.ndarray]:
    """The ids and the names of a level's items, and each product's item: one past the last, if it has none."""
    if level == "product":
        return data.products["product"], data.products["name"], np.arange(len(data.products))
    column = data.products[level]
    if column.null_count() == len(column):
        raise BasketryError(f"No product has a {level}: add --products FILE, or name it with --column {level}=NAME.")
    groups = column.drop_nulls().unique().sort()
    return groups, groups, (column.rank("dense") - 1).fill_null(len(groups)).to_numpy()


def _explain_no_rule(tree: Tree) -> None:
    if len(tree.layers) == 2:
        log.info("No two items stand together that often: lower --min-support.")
        return
    best = max(np.max(np.divide(*shape.counts(tree)[:2]), initial=0) for shape in find_rules(tree, 0, 1))
    log.info(f"No rule is that sure: the highest confidence is {best:.3g}. Lower --min-confidence or --min-support.")


def _arguments(kind: type[Settings], data: Any, given: dict[str, Any]) -> tuple[Dataset, Settings]:
    own = [field.name for field in fields(kind)]
    require_known(given, [*own, *READ_OPTIONS])
    settings = kind(**{name: given[name] for name in own if name in given})
    return _open(data, read_options(given), settings), settings


def _open(source: Any, options: dict[str, Any], settings: ItemsetSettings) -> Dataset:
    """The dataset. A shop's own segment, if the settings name one, is looked up on the way."""
    if isinstance(source, str | PathLike) and isfile(join(expanduser(source), MANIFEST)):  # noqa: PTH111, PTH113, PTH118
        from basketry.storage.saved import SavedShop

        saved = SavedShop(expanded(source))
        source = Dataset.from_bundle(saved.read("data"))
        if settings.segment is not None and "segments" in saved.names:
            fitted = saved.read("segments")
            settings.segment = among_fitted(source, settings.segment, fitted["names"], fitted["numbers"])
    elif isinstance(getattr(type(source), "data", None), property) and isinstance(source.data, Dataset):
        if settings.segment is not None and "segments" in source.parts:
            fitted = source.segments
            settings.segment = among_fitted(source.data, settings.segment, fitted.names, fitted.numbers)
        source = source.data
    source = _lines(source) if isinstance(source, list | tuple) else source
    return as_dataset(source, options, threads=settings.threads)


def _lines(baskets: Any) -> pl.DataFrame:
    kinds = set(map(type, baskets))
    if not all(issubclass(kind, Collection) and not issubclass(kind, str | bytes | Mapping) for kind in kinds):
        raise BasketryError('Each basket must be a list of ids, as in [["milk", "bread"], ["milk"]].')
    items = list(chain.from_iterable(baskets))
    if set(map(type, items)) == {int}:
        items = list(map(str, items))
    elif set(map(type, items)) != {str}:
        items = [None if one is None or one != one else spell(one) for one in items]
    basket = np.repeat(np.arange(len(baskets)), list(map(len, baskets)))
    return pl.DataFrame({"basket": basket, "product": pl.Series(items, dtype=pl.String)})
