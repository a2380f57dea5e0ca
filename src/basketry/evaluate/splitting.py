"""From the settings to the splits that they ask for."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import polars as pl

from basketry.compute.progress import log
from basketry.data import splits
from basketry.data.dataset import Dataset
from basketry.data.splits import Split
from basketry.errors import BasketryError
from basketry.evaluate.settings import EvaluationSettings

FOLDS = 5


def make_splits(data: Dataset, settings: EvaluationSettings, seed: int = 0) -> list[Split]:
    """One split, or one for each fold."""
    kind, least, before = settings.split, settings.min_trips or 2, settings.learn_before
    if kind is None and data.clock.has_dates:
        # Customers may come back without any of them doing so across the cut.
        with suppress(BasketryError):
            return [splits.cut_in_time(data, min_baskets=least)]
    match kind or ("last" if data.clock.has_order else "held-out"):
        case "time":
            return [splits.cut_in_time(data, settings.cut, min_baskets=least)]
        case "last":
            return [splits.last_baskets(data, min_baskets=least, learn_before=before)]
        case "folds":
            return splits.folds(data, settings.folds or FOLDS, seed=seed, min_baskets=least)
        case "given":
            tests = (
                _known(_basket_ids(settings.test_baskets), data)
                if settings.test_column is None
                else settings.test_column
            )
            return [splits.given_split(data, tests, learn_before=before)]
    return [splits.held_out(data, seed=seed)]


def _known(ids: pl.Series, data: Dataset) -> pl.Series:
    """A basket may be gone for good reason, as when all of it was returned, so a stray id gets a note only."""
    baskets = pl.concat([shard.baskets["basket"] for shard in data.shards])
    stray = ids.filter(~ids.is_in(baskets.implode())).sort()
    if 0 < len(stray) < ids.count():
        log.info(f"Test ids that name no basket of the data, such as {stray[0][:60]!r}, are left out: {len(stray):,}.")
    return ids


def _basket_ids(source: Any) -> pl.Series:
    from basketry.readers.columns.column import load
    from basketry.readers.columns.roles import recognise
    from basketry.readers.columns.spelling import parse_ids
    from basketry.readers.formats.opening import open_table

    table = open_table(source, frame_name="the table of test baskets")
    roles: dict[str, tuple[str, ...]] = {}
    recognise(table, roles, ["basket"])
    if "basket" not in roles:
        raise BasketryError(f"{table.name} has no column of basket ids among {table.listing()}: name one basket.")
    return parse_ids(load(table, roles["basket"])[roles["basket"][0]])
