"""What the whole shop knows of each product, as of a cut.

Baskets fall into periods, and a market takes them in one period after another, so it never holds a later one. On a
calendar a period is a day. Without one, customers share no time line: period −d is everyone's d-th basket from last.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basketry.compute.held import Held
from basketry.compute.jit import kernel
from basketry.compute.pool import INLINE
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.shard import Shard
from basketry.reorder.layout import columns

STEP = DAY
EVERYTHING = 1 << 40
"""A period after all others."""
HALF_LIVES = np.array([0.7, 3.0, 14.0, 60.0])
"""In days, of the decayed sales."""
BLEND = np.array([0.4, 0.3, 0.2, 0.1], dtype=np.float32)
SOON = 5
"""A product counts as bought again soon if that is within this many baskets."""
BASKETS_PER_STRETCH, FEWEST_STRETCHES = 400_000, 8
"""A market fetches a cluster's baskets in stretches of periods."""

COLUMN = columns(
    "sales buyers second_buyers trials hits soon_trials soon_hits first_trials first_hits log_gaps places alone last "
    "today bursts fresh_buyers price_now price_usual decayed"
)
"""A product's row. Decayed sums stand as of its `last` period with a sale."""
WIDTH = COLUMN.decayed + len(HALF_LIVES)

STOPPED_DAYS, STOPPED_SALES, FORGOTTEN_DAYS = 14, 10.0, 400
"""A product has stopped selling after that many days and expected sales without one, or after that many days."""


@dataclass(frozen=True, eq=False)
class Ledger:
    """One shard's baskets in the order of their periods, and how each line follows the customer's earlier ones."""

    order: np.ndarray
    period: np.ndarray
    """Of each basket in `order`."""
    lines: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, shard: Shard, data: Dataset) -> Ledger:
        customer = ragged.owners(shard.customer_start)
        period = shard.periods(data.clock.has_dates)
        order = np.argsort(period, kind="stable")
        n = len(shard.product)
        earlier, until, log_gap = np.zeros(n, np.uint8), np.full(n, 255, np.uint8), np.zeros(n, np.float32)
        latest = np.full((len(data.products), 2), -1)
        follow(shard.customer_start, shard.basket_start, shard.time, shard.product, latest, earlier, until, log_gap)
        number = np.arange(shard.n_baskets) - shard.customer_start[customer]
        return cls(order, period[order], (number, shard.basket_start, *line_values(shard), earlier, until, log_gap))

    def due(self, first: int, last: int) -> slice:
        """The part of `order` in these periods and between them."""
        return slice(*self.period.searchsorted((first, last + 1)))

    def during(self, first: int, last: int) -> Ledger:
        """Only what `take_in` reads for those periods. The baskets that it looks back over are there, but empty."""
        (number, start, *columns), due = self.lines, self.due(first, last)
        near = np.maximum(self.order[due, None] - np.arange(SOON + 1), 0)
        kept, read = np.unique(near), np.unique(near[:, [0, 1, SOON]])
        lines, sizes = ragged.take(start, read)[1], np.diff(start)[kept] * np.isin(kept, read)
        columns = [column[lines] if len(column) else column for column in columns]
        return Ledger(
            kept.searchsorted(self.order[due]), self.period[due], (number[kept], ragged.starts_of(sizes), *columns)
        )


def line_values(shard: Shard) -> tuple[np.ndarray, ...]:
    """Each line's product, quantity, money and place in the cart; the last is empty where the data has none."""
    return (
        shard.product,
        shard.quantity,
        shard.amount,
        np.zeros(0, np.float32) if shard.position is None else shard.position,
    )


class Market:
    """The products' state after all baskets before some period. It only moves forward."""

    def __init__(self, data: Dataset, final: np.ndarray | None = None) -> None:
        """Before the first basket; or after the last, given the `products` that such a market had."""
        self.has_dates = data.clock.has_dates
        self.products = np.zeros((len(data.products), WIDTH), np.float32) if final is None else final
        self.periods, sizes = data.periods
        self._fetched: tuple[int, list[Ledger]] = 0, []
        self._sizes = np.append(1, sizes)
        self.rates = np.log(2) / HALF_LIVES * STEP / DAY * self.has_dates
        self.done = 0 if final is None else len(self.periods)
        """How many of `periods` have been taken in."""
        # Row k: the baskets of the first k periods, plain and then decayed. Row 0 has one, so that shares are finite.
        self._baskets = np.ones((len(self.periods) + 1, 1 + len(HALF_LIVES)))
        fading = np.exp(-np.diff(self.periods, prepend=self.periods[:1])[:, None] * np.append(0, self.rates))
        for k, size in enumerate(sizes):
            self._baskets[k + 1] = self._baskets[k] * fading[k] + size
        # The other products' rows stay zero, and what is worked out for each period passes over them.
        self._sold = np.flatnonzero(data.baskets_per_product if final is None else final[:, COLUMN.sales])

    def steps_before(self, period: np.ndarray) -> np.ndarray:
        """The value of `done` that holds everything before each period."""
        return np.searchsorted(self.periods, period)

    def advance(self, done: int, ledgers: Sequence[Ledger]) -> Market:
        if done > self.done:
            for period, at_hand in self._stretches(done, ledgers):
                for ledger in at_hand:
                    if len(baskets := ledger.order[ledger.due(period, period)]):
                        take_in(baskets, ledger.lines, float(period - self.periods[0]), self.rates, self.products)
            self.done = done
            for name in "recent", "best_sellers", "stopped", "totals":
                vars(self).pop(name, None)
        return self

    def fork(self, done: int, ledgers: Sequence[Ledger]) -> Market:
        """A market that has gone on from this one, which stays as it is."""
        later = copy(self)
        later.products = self.products.copy()
        return later.advance(done, ledgers)

    def milestones(self, n: int) -> list[int]:
        """Values of `done` that cut the baskets into about n equal stretches."""
        before = self._sizes.cumsum()
        return sorted(set(before.searchsorted(np.arange(1, n) * before[-1] / n).tolist()))

    def _stretches(self, done: int, ledgers: Sequence[Ledger]) -> Iterator[tuple[int, Sequence[Ledger]]]:
        """Each period up to `done`, with ledgers that hold it."""
        before = self._sizes.cumsum()
        for step, period in enumerate(self.periods[self.done : done].tolist(), self.done):
            if isinstance(ledgers, Held) and step >= self._fetched[0]:
                most = min(BASKETS_PER_STRETCH, before[-1] // FEWEST_STRETCHES)
                end = max(int(before.searchsorted(before[step] + most, "right")) - 1, step + 1)
                self._fetched = end, INLINE.map(Ledger.during, ledgers, period, self.periods[end - 1])
            yield period, self._fetched[1] or ledgers
        if done == len(self.periods):
            self._fetched = 0, []

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_fetched": (0, [])}

    @property
    def now(self) -> int:
        """The last period taken in."""
        return int(self.periods[max(self.done - 1, 0)]) if len(self.periods) else 0

    @property
    def clock(self) -> float:
        """`now`, as the products' `last` counts periods."""
        return float(self.now - self.periods[0]) if len(self.periods) else 0.0

    @property
    def baskets(self) -> np.ndarray:
        """How many baskets there have been, and then that decayed at each half-life."""
        return self._baskets[self.done]

    @cached_property
    def totals(self) -> np.ndarray:
        """The baskets, `clock`, the most recent baskets, and the shop's rates of buying again next, soon, and soon
        after a first purchase; then the last period's baskets, and the chance that two baskets share a period."""
        add_trials(self.products, self._sold, sums := np.zeros(COLUMN.first_hits + 1 - COLUMN.trials))
        trials, hits = sums.reshape(3, 2).T
        sizes = self._sizes[: self.done + 1].astype(float)
        periods = sizes[-1], sizes @ sizes / sizes.sum() ** 2
        return np.array([self.baskets[0], self.clock, self.baskets[1], *(hits / (trials + 1)), *periods])

    def pooled(self, category: np.ndarray) -> np.ndarray:
        """Each category's sums of its products' rows, with their shares of recent baskets for the decayed sales."""
        sums = np.zeros((category.max(initial=0) + 1, WIDTH), np.float32)
        add_up(self.products, self._sold, self.recent, category, sums)
        return sums

    @cached_property
    def recent(self) -> np.ndarray:
        """Products × half-lives: the share of recent baskets that held each."""
        silence = self.clock - np.arange(self.clock + 1, dtype=np.float32)[:, None]
        fading = np.exp(np.maximum(-silence * self.rates.astype(np.float32), -40))
        recent = np.zeros((len(self.products), len(HALF_LIVES)), np.float32)
        fade(self.products, self._sold, fading, self.baskets[1:].astype(np.float32), recent)
        return recent

    @cached_property
    def best_sellers(self) -> np.ndarray:
        """Each product's share of baskets, with recent ones weighing most."""
        blend(self.recent, self._sold, shares := np.zeros(len(self.products), np.float32))
        return shares

    @cached_property
    def stopped(self) -> np.ndarray:
        """Which products have plainly stopped selling. Only a calendar can tell."""
        sold = self.products[:, COLUMN.sales] > 0
        if not self.has_dates or not self.done:
            return np.zeros(len(sold), dtype=bool)
        last = self.products[:, COLUMN.last]
        then = self._baskets[self.periods.searchsorted(self.periods[0] + last) + 1]
        expected = (self.products[:, -1] - 1) / then[:, -1] * (self.baskets[0] - then[:, 0])
        days = (self.clock - last) * STEP / DAY
        return sold & (((days >= STOPPED_DAYS) & (expected >= STOPPED_SALES)) | (days >= FORGOTTEN_DAYS))


@kernel
def follow(
    customer_start: np.ndarray,
    basket_start: np.ndarray,
    time: np.ndarray,
    product: np.ndarray,
    latest: np.ndarray,
    earlier: np.ndarray,
    until: np.ndarray,
    log_gap: np.ndarray,
) -> None:
    """For each line: the customer's earlier purchases of it (up to 2), the baskets until the next, and log(1 + days
    since the previous). `latest` holds each product's latest line and basket so far."""
    for customer in range(len(customer_start) - 1):
        for basket in range(customer_start[customer], customer_start[customer + 1]):
            for line in range(basket_start[basket], basket_start[basket + 1]):
                before, basket_before = latest[product[line]]
                if basket_before >= customer_start[customer]:
                    earlier[line] = min(earlier[before] + 1, 2)
                    until[before] = min(basket - basket_before, 255)
                    log_gap[line] = np.log1p((time[basket] - time[basket_before]) / DAY)
                latest[product[line], 0], latest[product[line], 1] = line, basket


@kernel
def fade(state: np.ndarray, sold: np.ndarray, fading: np.ndarray, baskets: np.ndarray, recent: np.ndarray) -> None:
    """`fading` has a row for each period in which a product may have last sold."""
    for j in sold:
        last = min(int(state[j, COLUMN.last]), len(fading) - 1)
        for k in range(len(HALF_LIVES)):
            recent[j, k] = state[j, COLUMN.decayed + k] * fading[last, k] / baskets[k]


@kernel
def blend(recent: np.ndarray, sold: np.ndarray, shares: np.ndarray) -> None:
    for j in sold:
        for k in range(len(BLEND)):
            shares[j] += recent[j, k] * BLEND[k]


@kernel
def add_trials(state: np.ndarray, sold: np.ndarray, sums: np.ndarray) -> None:
    for j in sold:
        for k in range(len(sums)):
            sums[k] += state[j, COLUMN.trials + k]


@kernel
def add_up(state: np.ndarray, sold: np.ndarray, recent: np.ndarray, category: np.ndarray, sums: np.ndarray) -> None:
    for j in sold:
        for k in range(COLUMN.log_gaps + 1):
            sums[category[j], k] += state[j, k]
        for k in range(recent.shape[1]):
            sums[category[j], COLUMN.decayed + k] += recent[j, k]


@kernel
def take_in(
    baskets: np.ndarray, lines: tuple[np.ndarray, ...], now: float, rates: np.ndarray, state: np.ndarray
) -> None:
    """Add baskets of one period to the products' rows.

    A purchase is a trial of "bought again" only once the baskets that decide it have come, so `until` shows no future.
    """
    number, basket_start, product, quantity, amount, position, earlier, until, log_gap = lines
    for basket in baskets:
        size = basket_start[basket + 1] - basket_start[basket]
        for line in range(basket_start[basket], basket_start[basket + 1]):
            j = product[line]
            if state[j, COLUMN.last] != now:
                for k in range(len(rates)):
                    fading = max(np.exp((state[j, COLUMN.last] - now) * rates[k]), 1e-12)
                    state[j, COLUMN.decayed + k] *= fading
                    if k == 1:
                        state[j, COLUMN.fresh_buyers] *= fading
                    if k == 0 or k == len(rates) - 1:
                        state[j, COLUMN.price_usual if k else COLUMN.price_now] *= fading
                state[j, COLUMN.last], state[j, COLUMN.today] = now, 0
            state[j, COLUMN.bursts] += state[j, COLUMN.today]
            state[j, COLUMN.today] += 1
            usual = state[j, COLUMN.price_usual] / max(state[j, COLUMN.decayed + len(rates) - 1], 1e-30)
            price = np.log(amount[line] / quantity[line]) if amount[line] > 0 else usual
            state[j, COLUMN.price_now] += price
            state[j, COLUMN.price_usual] += price
            for k in range(len(rates)):
                state[j, COLUMN.decayed + k] += 1
            state[j, COLUMN.sales] += 1
            state[j, COLUMN.buyers] += earlier[line] == 0
            state[j, COLUMN.fresh_buyers] += earlier[line] == 0
            state[j, COLUMN.alone] += 1 / size
            state[j, COLUMN.second_buyers] += earlier[line] == 1
            state[j, COLUMN.log_gaps] += log_gap[line]
            if len(position):
                state[j, COLUMN.places] += position[line] / (size + 1) if position[line] > 0 else 0.5
        for back, trials, hits in (1, COLUMN.trials, COLUMN.hits), (SOON, COLUMN.soon_trials, COLUMN.soon_hits):
            if number[basket] >= back:
                for line in range(basket_start[basket - back], basket_start[basket - back + 1]):
                    state[product[line], trials] += 1
                    state[product[line], hits] += until[line] <= back
                    if back == SOON and earlier[line] == 0:
                        state[product[line], COLUMN.first_trials] += 1
                        state[product[line], COLUMN.first_hits] += until[line] <= back
