"""Many customers' shelves, a part at a time, so that memory does not grow with them: here, or on a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from basketry.data.ids import IdMap
from basketry.data.lists import Lists
from basketry.shop.asking import Question
from basketry.shop.contents import DATA, Contents
from basketry.shop.shelves import Shelves
from basketry.shop.wish import USUAL_K, Wish

ROWS_AT_ONCE = 200_000
PLACE = "place"


def in_parts(shelves: Shelves, question: Question, wish: Wish) -> Iterator[pl.DataFrame]:
    stretches = _stretches(question, wish)
    return (shelves.fill(question if len(stretches) == 1 else question.at(rows), wish) for rows in stretches)


def joined(parts: Iterator[pl.DataFrame]) -> pl.DataFrame:
    first, *rest = parts
    return pl.concat([first, *rest]) if rest else first


def on_cluster(address: str, contents: Contents, question: Question, wish: Wish) -> Iterator[pl.DataFrame]:
    """Each worker is sent the packed shop, unpacks the shards that it answers for, and keeps the lists until asked."""
    from basketry.compute.cluster.connection import Cluster
    from basketry.compute.cluster.groups import Groups

    cluster, data = Cluster(address), contents.part(DATA)
    bundles = {
        name: contents.part(name).to_bundle() for name in (DATA, "reorder", "discovery") if name in contents.names
    }
    bundles[DATA]["shards"] = {name: one() if callable(one) else one for name, one in bundles[DATA]["shards"].items()}
    home = data.places(data.customer_ids.codes(question.customers))[0]
    by_shard = [np.flatnonzero(home == number) for number in np.unique(home)] or [home]
    lists = Groups.dealt(cluster, by_shard).by_group(_answer, bundles, question, replace(wish, threads=None))

    def part(rows: range) -> pl.DataFrame:
        found = lists.start(lambda table: table.filter(pl.col(PLACE).is_between(rows.start, rows.stop, "left")))()
        return pl.concat(found).sort(PLACE, maintain_order=True).drop(PLACE)

    return map(part, _stretches(question, wish))


def _answer(places: list[np.ndarray], bundles: dict[str, Any], question: Question, wish: Wish) -> pl.DataFrame:
    contents, rows = Contents({}, bundles=bundles), np.concatenate(places)
    shelves, own = Shelves(contents.part, contents.names, Lists(contents.part(DATA))), question.at(rows)
    table = joined(in_parts(shelves, own, wish))
    return table.with_columns(
        pl.Series(PLACE, rows[IdMap(own.customers.fill_null("")).codes(table["customer"].fill_null(""))])
    )


def _stretches(question: Question, wish: Wish) -> list[range]:
    n, size = len(question.customers), max(ROWS_AT_ONCE // (wish.k or USUAL_K), 1)
    return [range(low, min(low + size, n)) for low in range(0, max(n, 1), size)]
