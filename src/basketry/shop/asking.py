"""Who a shelf is for, and when: from the caller's ids, times and histories to queries."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from basketry.data.dataset import Dataset
from basketry.data.history import is_timed, shard_of_history
from basketry.data.ids import UNKNOWN, as_ids
from basketry.data.lists import Some
from basketry.data.shard import Shard
from basketry.data.visits import NO_CUT, Visits, usual_next_times
from basketry.discovery.interest import Session
from basketry.errors import BasketryError
from basketry.reorder.signals import Queries, Signals
from basketry.storage.files import expanded


@dataclass(frozen=True, eq=False)
class Asked:
    customers: pl.Series
    """The id of each visit's customer, or null for a history without one."""
    queries: list[Queries]
    gaps: bool
    """Whether the days between the customers' baskets are real."""
    today: bool
    """Whether the days from them to the visit are."""
    session: Session | None = None


def session_of(data: Dataset, shelf: str, viewed: Some, carted: Some) -> Session:
    """Products that the shop does not know are passed over, as in a history."""
    if shelf == "buy-again":
        raise BasketryError("What was viewed or carted has no effect on buy-again: choose another shelf.")
    ids = [[] if some is None else as_ids(some) for some in (viewed, carted)]
    for some, name, kinds in zip(ids, Session._fields, ({"view"}, {"cart", "like"}), strict=True):
        if some and not data.events["event"].is_in(kinds).any():
            raise BasketryError(
                f"This shop's data has nothing that was {name}, so it has not learnt what that means: "
                "fit it on an event log, or ask related about these products."
            )
    return Session(*(codes[codes != UNKNOWN] for codes in map(data.product_ids.codes, ids)))


@dataclass(frozen=True, eq=False)
class Question:
    """As the caller put it, with any files read. A customer stands in it once."""

    customers: pl.Series
    times: np.ndarray | int | None
    history: Mapping[str | None, Sequence[Any]] | None
    session: Session | None

    def at(self, rows: np.ndarray | range) -> Question:
        times = self.times[rows] if isinstance(self.times, np.ndarray) else self.times
        return replace(self, customers=self.customers.gather(np.asarray(rows)), times=times)


def question(
    data: Dataset, customers: Some, as_of: Any, history: Any, date_format: str | None, session: Session | None
) -> Question:
    history = [] if session and customers is None and history is None else history
    ids = None if customers is None else list(dict.fromkeys(as_ids(customers)))
    if history is not None and not isinstance(history, list | tuple):
        history = _histories(data, history, date_format)
        ids = list(history) if ids is None and not is_table(as_of) else ids
    elif history is not None:
        if (ids is not None and len(ids) != 1) or (ids is None and is_table(as_of)):
            raise BasketryError("A history is of one customer: name one, or none.")
        ids = ids or [None]  # type: ignore[list-item]
        history = {ids[0]: history}
    spelt, times = _when(data, ids, as_of, date_format)
    if session and len(spelt) != 1:
        raise BasketryError("What was viewed or carted is of one customer: name one, or none.")
    return Question(spelt, times, history, session)


def ask(signals: Signals, question: Question) -> Asked:
    data, spelt, times, history = signals.data, question.customers, question.times, question.history
    codes = data.customer_ids.codes(spelt if len(spelt) > 1_000 else spelt.to_list())
    if history and spelt.null_count():
        codes[[one is None for one in spelt]] = UNKNOWN
    visits = _next(data, codes) if times is None else Visits.at(data, codes, times)
    gaps, today = data.clock.has_gaps, data.clock.has_dates or times is not None
    if not history:
        return Asked(spelt, signals.locate(visits), gaps, today, question.session)

    passed = np.array([one in history for one in spelt])
    queries = signals.locate(visits[~passed], np.flatnonzero(~passed))
    for number in np.flatnonzero(passed):
        baskets, own = history[spelt[int(number)]], next(data.of_customers(codes[[number]]), None)
        shard, gaps = shard_of_history(data, baskets, own), gaps and all(map(is_timed, baskets))
        visit = visits[number : number + 1] if times is not None or not shard.n_baskets else _after(data, shard)
        queries.append(signals.of_shard(shard, np.array([len(shard.customer) - 1]), visit, np.array([number])))
    return Asked(spelt, queries, gaps, today, question.session)


def _next(data: Dataset, codes: np.ndarray) -> Visits:
    """As `Visits.next`. One customer's gaps are read where they lie, which saves a server a tenth of its answer."""
    if len(codes) != 1 or data.clock.has_dates:
        return Visits.next(data, codes)
    time, (number, at) = np.zeros(1, np.int64), data.places(codes)[:, 0].tolist()
    if number >= 0:
        shard = data.shards[number]
        first, end = shard.customer_start[at : at + 2, None]
        time = usual_next_times(shard.time, first, end, data.clock.has_gaps)
    return Visits(codes, time, np.array([NO_CUT]), exact=False)


def _after(data: Dataset, shard: Shard) -> Visits:
    if data.clock.has_dates:
        time = np.maximum(shard.time[-1:], data.span[1])
    else:
        time = usual_next_times(shard.time, shard.customer_start[:1], shard.customer_start[1:], data.clock.has_gaps)
    return Visits(shard.customer, time, np.array([NO_CUT]), exact=False)


def is_table(as_of: Any) -> bool:
    if isinstance(as_of, str):
        return not re.fullmatch(r"[\d\s:./,+TZ-]*([AaPp][Mm])?\s*", as_of) or Path(as_of[:200]).is_file()
    return not (as_of is None or isinstance(as_of, date | Real | np.datetime64))


def _when(data: Dataset, ids: list[str] | None, as_of: Any, date_format: str | None) -> tuple[pl.Series, Any]:
    """The customers, and their visits' times if those are given."""
    if not is_table(as_of):
        time = None if as_of is None else data.clock.read(as_of)
        return data.customer_ids.ids if ids is None else pl.Series(ids, dtype=pl.String), time
    from basketry.readers.visits import read_visits

    if isinstance(as_of, str | PathLike) and "://" not in str(as_of) and not expanded(str(as_of)[:200]).exists():
        raise BasketryError(f"{str(as_of)[:200]!r} is neither a time nor a file: write a date as 2025-03-14.")
    listed, times = read_visits(as_of, data.clock, date_format)
    if ids is None:
        return listed, times
    places = {one: place for place, one in enumerate(listed)}
    if absent := [one for one in ids if one not in places]:
        raise BasketryError(f"The table of visits has no time for the customer {absent[0]!r}: add a row for them.")
    return pl.Series(ids, dtype=pl.String), times[[places[one] for one in ids]]


def _histories(data: Dataset, source: Any, date_format: str | None) -> dict[str | None, Sequence[Any]]:
    """Each customer's baskets in a sales export, apart from those that the shop already has."""
    from basketry.readers.merge.read import read_beside

    newer = source if isinstance(source, Dataset) else read_beside(data, source, date_format)
    timed = newer.clock is data.clock and data.clock.has_order
    lines = newer.to_frame().filter(pl.col("customer").is_not_null() | (newer.n_customers == 0))
    baskets = (
        lines.group_by("customer", "basket", "time", maintain_order=True)
        .agg("product")
        .sort("time", maintain_order=True)
    )
    histories: dict[str | None, Sequence[Any]] = {}
    for (customer,), rows in sorted(baskets.group_by("customer"), key=lambda group: group[0]):
        own = next(data.of_customers(data.customer_ids.codes([customer] if customer else [])), None)
        time = rows["time"].dt.epoch("s") if newer.clock.has_dates else rows["time"]
        if own:
            seen = set(zip(own.baskets["basket"], own.time.tolist(), strict=True))
            is_new = pl.Series([pair not in seen for pair in zip(rows["basket"], time, strict=True)])
            rows, time = rows.filter(is_new), time.filter(is_new)
        products = rows["product"].to_list()
        moments = data.clock.show(time.to_numpy()).tolist()
        histories[customer] = list(zip(moments, products, strict=True)) if timed else products
    return histories
