"""Candidates and their signals for visits, as of each one's cut. Training and serving both come through here."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from operator import call

import numpy as np

from basketry.compute.held import Held, Result
from basketry.compute.pool import INLINE, Pool
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.dataset import KIND, Dataset
from basketry.data.shard import Shard
from basketry.data.visits import Visits
from basketry.reorder import layout, names, walk
from basketry.reorder.market import EVERYTHING, STEP, Ledger, Market, line_values

NOVEL = 60
"""Candidates that are new to the customer."""
POOL_PER_NOVEL = 5
ROWS_AT_ONCE = 1 << 14
VISITS_PER_TASK = 1_000
MILESTONES = 8
STEPS_AHEAD = 8
"""The market runs this far ahead of a cluster's workers."""


@dataclass(frozen=True, eq=False)
class Queries:
    """Visits by customers of one shard, as positions in it."""

    shard: Shard
    first: np.ndarray
    end: np.ndarray
    """The customer's known baskets are `first` up to this."""
    time: np.ndarray
    exact: np.ndarray
    period: np.ndarray
    """The market holds what came before this."""
    label: np.ndarray
    """The basket that the visit turned out to be, or −1."""
    number: np.ndarray
    """The caller's number for each visit."""
    customer: np.ndarray
    cut: np.ndarray
    """The customer's events before this are known."""

    def __getitem__(self, rows: np.ndarray | slice) -> Queries:
        return Queries(self.shard, *(values[rows] for name, values in vars(self).items() if name != "shard"))

    def tasks(self, market: Market) -> list[Queries]:
        """The visits that are asked of the market as it stands, a task's worth at a time."""
        due = self[np.flatnonzero(market.steps_before(self.period) == market.done)]
        return [due[low : low + VISITS_PER_TASK] for low in range(0, len(due.end), VISITS_PER_TASK)]


@dataclass(frozen=True, eq=False)
class Rows:
    """A run of candidates for each of some visits. The arrays are lent: copy what is to be kept."""

    queries: Queries
    market: Market
    start: np.ndarray
    product: np.ndarray
    signals: np.ndarray
    label: np.ndarray
    kept: np.ndarray
    """The chance with which a row like this is kept, if its label is false."""
    further: np.ndarray | None = None
    """The proposer's own columns."""

    @property
    def is_repeat(self) -> np.ndarray:
        return self.signals[:, names.SIGNAL.bought] > 0


@dataclass(frozen=True, eq=False)
class Proposals:
    """A run of eligible products for each visit, none of which the customer has bought."""

    start: np.ndarray
    product: np.ndarray
    kept: np.ndarray
    signals: np.ndarray


@dataclass(frozen=True, eq=False)
class Choice:
    """Which candidates to make."""

    novel: int = NOVEL
    eligible: np.ndarray | None = None
    """Which products may be candidates. By default, merchandise that has sold by the cut."""
    selling: bool = False
    """Whether to leave out products that have stopped selling by the cut."""
    sampling: float = 0.0
    """Above zero, rows that are not in the label are thinned: more so, the lower this is."""
    seed: int = 0
    proposer: Callable[[Queries, Offer, Choice], Proposals] | None = None
    """With one, its products are the only candidates."""


Offer = tuple[np.ndarray, ...]
"""Which products are eligible; the pool from which new ones are drawn; its sales; all sales, over the best; and the
market by category."""


class Signals:
    """One dataset, ready to be asked. `final` is the `products` of its `present` market, if they were saved."""

    def __init__(self, data: Dataset, final: np.ndarray | None = None) -> None:
        self.data, self._final = data, final
        shelf = data.products.select(KIND).to_series()
        self.category = shelf.rank("dense").fill_null(0).to_numpy().astype(np.int32)
        self.merchandise = data.products["merchandise"].to_numpy()
        self._local = threading.local()
        self._ledgers: Sequence[Ledger] = ()
        self._past: Market | None = None
        self._milestones: dict[int, Market] = {}
        self._pooled = lru_cache(1)(lambda market, _: market.pooled(self.category))
        self._usual_offer = lru_cache(16)(self._offer)  # A server asks the same things time after time.

    def __reduce__(self) -> tuple[object, ...]:
        return Signals, (self.data,)

    @cached_property
    def usable(self) -> list[str]:
        """The signals that this data's clock and catalogue can give."""
        clock = self.data.clock
        needs = (names.NEED_DAYS, clock.has_gaps), (names.NEED_DATES, clock.has_dates)
        lacking = " ".join(text for text, met in (*needs, (names.NEED_CATEGORIES, self.category.any())) if not met)
        return [name for name in names.NAMES if name not in lacking.split()]

    def ledgers(self, pool: Pool = INLINE) -> Sequence[Ledger]:
        self._ledgers = self._ledgers or pool.keep(Ledger.of, self.data.shards, self.data)
        return self._ledgers

    @cached_property
    def present(self) -> Market:
        """The market after all the data."""
        market = Market(self.data, self._final)
        return market.advance(len(market.periods), self.ledgers()) if self._final is None else market

    def market(self, done: int) -> Market:
        """The market after that many periods. It is not to be advanced."""
        if done == self.present.done:
            return self.present
        if (past := self._past) is None or past.done != done:
            past = self._past = self._milestone(done).fork(done, self.ledgers())
        return past

    def _milestone(self, done: int) -> Market:
        """A few earlier markets are kept, so that a question about the past need not start from the first basket."""
        market = Market(self.data)
        for step in self.present.milestones(MILESTONES):
            if step <= done:
                market = self._milestones[step] = self._milestones.get(step) or market.fork(step, self.ledgers())
        return market

    def of_shard(self, shard: Shard, positions: np.ndarray, visits: Visits, number: np.ndarray) -> Queries:
        """Visits by the customers at these positions in a shard, which need not be the dataset's. −1 has no baskets."""
        first, last = shard.customer_start[positions], shard.customer_start[np.where(positions < 0, -1, positions + 1)]
        end = ragged.search(shard.time, first, last, visits.cut)
        period = visits.cut // STEP if self.data.clock.has_dates else np.where(end < last, end - last, EVERYTHING)
        flags = np.full(len(end), visits.exact), np.minimum(period, EVERYTHING), np.full(len(end), -1)
        return Queries(shard, first, end, visits.time, *flags, number, visits.customer, visits.cut)

    def locate(self, visits: Visits, number: np.ndarray | None = None) -> list[Queries]:
        """The visits of the dataset's customers, by shard. They are numbered from 0, unless `number` is given."""
        shard, position = self.data.places(visits.customer)
        shard, number = np.maximum(shard, 0), np.arange(len(visits)) if number is None else number
        groups = ((self.data.shards[one], np.flatnonzero(shard == one)) for one in sorted(set(shard.tolist())))
        return [self.of_shard(own, position[rows], visits[rows], number[rows]) for own, rows in groups]

    def each(
        self, pool: Pool, queries: Sequence[Queries], choice: Choice, work: Callable[[Rows], Result]
    ) -> list[Result]:
        """`work` on all the rows, batch by batch, in an order that does not depend on the threads."""

        def run(task: Queries, market: Market, offer: Offer) -> list[Result]:
            return list(map(work, self._rows(task, market, offer, choice)))

        def run_shard(own: Queries, market: Market, offer: Offer) -> list[Result]:
            return [result for task in own.tasks(market) for result in run(task, market, offer)]

        markets, done = self._markets(pool, queries, choice), []
        if isinstance(queries, Held):
            # What the work needs goes to the workers once, and then only one market after another.
            ready, begun = queries.keep(lambda own: partial(run_shard, own)), deque[Callable[[], list]]()
            for market, offer in markets:
                begun.append(ready.start(call, market, offer))
                done += begun.popleft()() if len(begun) > STEPS_AHEAD else []
            done += [results for answers in begun for results in answers()]
        else:
            for market, offer in markets:
                done += pool.map(run, [task for own in queries for task in own.tasks(market)], market, offer)
        return [result for results in done for result in results]

    def _markets(self, pool: Pool, queries: Sequence[Queries], choice: Choice) -> Iterator[tuple[Market, Offer]]:
        """The market of each of the queries, once, from the earliest on. Each holds until the next is asked for."""
        periods = INLINE.map(lambda own: np.unique(own.period) if len(own.period) > 1 else own.period, queries)
        steps = sorted({step for some in periods for step in self.present.steps_before(some).tolist()})
        if len(steps) == 1:
            yield (market := self.market(steps[0])), self._usual_offer(market, choice)
        elif steps:
            market = Market(self.data)
            for step in steps:
                yield market.advance(step, self.ledgers(pool)), self._offer(market, choice)

    def no_rows(self, choice: Choice) -> Rows:
        none, signals = np.zeros(0, np.int64), np.zeros((0, len(names.NAMES)), np.float32)
        queries = Queries(self.data.shards[0], *[none] * 9)
        further = choice.proposer and choice.proposer(queries, self._offer(self.present, choice), choice).signals
        return Rows(
            queries, self.present, ragged.starts_of(none), none, signals, none > 0, np.ones(0, np.float32), further
        )

    def _offer(self, market: Market, choice: Choice) -> Offer:
        sales = market.best_sellers
        eligible = self.merchandise if choice.eligible is None else choice.eligible
        eligible = eligible & ~market.stopped if choice.selling else eligible.copy()
        ranked = np.where(eligible & (sales > 0) if choice.eligible is None else eligible, sales, -np.inf)
        size = choice.novel * POOL_PER_NOVEL
        pool = top_k(ranked, np.array([0, len(ranked)]), max(size, 1))[1][:size]
        floor, best = max(sales[pool].max(initial=0) * 1e-4, 1e-12), sales.max(initial=1e-12, where=self.merchandise)
        return eligible, pool, np.maximum(sales[pool], floor), sales / best, self._pooled(market, market.done)

    def _rows(self, queries: Queries, market: Market, offer: Offer, choice: Choice) -> Iterator[Rows]:
        if choice.proposer is None:
            yield from self._walk(queries, market, offer, choice, None)
            return
        step = max(ROWS_AT_ONCE // choice.novel, 1)
        for some in (queries[low : low + step] for low in range(0, len(queries.end), step)):
            yield from self._walk(some, market, offer, choice, choice.proposer(some, offer, choice))

    def _walk(
        self, queries: Queries, market: Market, offer: Offer, choice: Choice, given: Proposals | None
    ) -> Iterator[Rows]:
        shard, novel = queries.shard, (offer[1], offer[2], min(choice.novel, len(offer[1])))
        stale = np.maximum(queries.time // STEP - market.now, 1) * market.has_dates
        visits = np.column_stack([queries.first, queries.end, queries.time, queries.exact, stale, queries.label])
        first = np.maximum(queries.first, queries.end - walk.LONGEST)
        lines = shard.basket_start[queries.end] - shard.basket_start[first]
        most = int(min(lines.max(), len(self.category))) + choice.novel
        room = len(given.product) if given else max(most, min(ROWS_AT_ONCE, int(lines.sum()) + novel[2] * len(lines)))
        signals = np.empty((room, len(names.NAMES)), dtype=np.float32)
        rows = np.zeros(len(visits) + 1, np.int64), *(np.empty(room, kind) for kind in (np.int32, bool, np.float32))
        slot_of, is_label, aisles = self._tables()
        kept, weights = np.empty((most, layout.WIDTH), np.float32), np.empty((2, layout.N_WEIGHTS), np.float32)
        merit, shared = np.empty(len(novel[0]), np.float32), np.empty(len(names.NAMES), np.float32)
        scratch = slot_of, kept, np.empty(most, np.int32), aisles, *weights, merit, is_label, shared
        known = market.products, market.recent, self.category, market.totals, offer[0], offer[4]
        columns = shard.time, shard.basket_start, *line_values(shard)
        runs = (given.start, given.product) if given else (rows[0][:0], rows[1][:0])
        sampling, low = (0.0 if given else choice.sampling, np.uint64(choice.seed % 2**64)), 0
        while low < len(visits):
            done = walk.walk(visits[low:], columns, known, novel, runs, sampling, scratch, signals, rows)
            n = rows[0][done]
            start, product, label, chance = rows[0][: done + 1], *(values[:n] for values in rows[1:])
            further = (given.kept, given.signals) if given else (chance, None)
            yield Rows(queries[low : low + done], market, start, product, signals[:n], label, *further)
            low += done

    def _tables(self) -> tuple[np.ndarray, ...]:
        """Scratch as large as the catalogue, one for each thread. The kernel leaves it as it found it."""
        if not hasattr(self._local, "tables"):
            n, aisles = len(self.category), np.zeros((self.category.max(initial=0) + 1, len(layout.AISLE)), np.float32)
            self._local.tables = np.full(n, -1, np.int32), np.zeros(n, bool), aisles
        return self._local.tables
