"""What the chances are learnt from: made-up offers at cuts in the shop's past, and who went on to buy."""

from __future__ import annotations

import numpy as np

from basketry.campaigns.offers import Offers
from basketry.campaigns.signals import AT_ONCE, Past, Signals, final_cut
from basketry.campaigns.walk import SIGNAL
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.ranker.examples import Examples
from basketry.ranker.network import expit

BACK = np.array([5, 10, 16, 23, 31, 39, 48, 60, 76, 99])
"""The cuts, in days before the end. They move closer together where the data is short."""
CUSTOMERS, ROUNDS, LONGEST_LEAD, WIDEST = 1_500, 3, 45, 15_000
SURE = 0.4
"""Where the rule's chance is below this, only some of the rows without a purchase are kept."""


def cuts_back(data: Dataset) -> np.ndarray:
    """How many days before the end each cut lies."""
    if data.clock.has_dates:
        span = data.span[1] - np.quantile(np.concatenate([shard.time for shard in data.shards]), 0.01)
    else:
        span = np.median(final_cut(data)[np.concatenate([s.customer[s.customer >= 0] for s in data.shards])])
    back = (BACK * min(0.6 * span / DAY / BACK[-1], 1)).astype(int)
    return np.unique(back[back > 0])


def earlier_cut(data: Dataset, back: int, random: np.random.Generator) -> np.ndarray:
    """A cut with this many days of sales after it.

    Without a calendar a question is asked just after a customer's visit, so a cut follows one too. Any that is early
    enough may be drawn: the latest of them would tend to precede a long gap.
    """
    cut = final_cut(data) - back * DAY
    for shard in () if data.clock.has_dates else data.shards:
        first, midnight = shard.customer_start[:-1], (shard.time // DAY + 1) * DAY
        early = ragged.search(midnight, first, shard.customer_start[1:], cut[shard.customer]) - first
        drawn = first + (random.random(len(first)) * early).astype(int)
        cut[shard.customer] = np.where(early > 0, midnight[drawn], 0)
    return cut


def made_up_offers(past: Past, back: int, random: np.random.Generator) -> Offers:
    """Single products, some or all of a group, and mixtures of any size, with windows that end within the data."""
    sold = np.flatnonzero(past.sales > 0)
    sales, groups = past.sales[sold], past.groups[sold]
    seeds = random.choice(len(sold), AT_ONCE, p=(weight := sales**0.8) / weight.sum())
    sets = []
    for seed, toss in zip(seeds, random.random(AT_ONCE), strict=True):
        if toss < 0.5:
            sets.append(sold[[seed]])
            continue
        if toss < 0.85:
            level = random.integers(3)
            members = sold[groups[:, level] == groups[seed, level]]
        elif toss < 0.93:
            members = sold[np.isin(groups[:, 0], groups[seeds[: random.integers(2, AT_ONCE)], 0])]
        else:
            members = sold
        most = min(len(members), WIDEST)
        size = most if toss < 0.65 else round(most ** np.sqrt(random.random()))
        sets.append(random.choice(members, size, replace=False))
    days = np.ceil(back * np.sqrt(random.random(AT_ONCE)))
    lead = np.floor(np.minimum(back - days, LONGEST_LEAD) * random.random(AT_ONCE)) * (random.random(AT_ONCE) < 0.5)
    return Offers.of(sets, days, lead)


def gather_examples(data: Dataset, groups: np.ndarray, pool: Pool, seed: int) -> tuple[Examples, np.ndarray] | None:
    """Rows from every cut, and the plain rule's log odds for them; None if the data is too short to cut."""

    def at_cut(back: int) -> list[tuple[np.ndarray, ...]]:
        random = np.random.default_rng((seed, back))
        parts: list[tuple[np.ndarray, ...]] = []
        past = Past(data, groups, earlier_cut(data, back, random))
        for _ in range(int(np.clip(len(past.customer) // 300 + 1, 1, ROUNDS)) if len(past.customer) else 0):
            signals = Signals(past, made_up_offers(past, back, random))
            for shoppers in past.shoppers:
                chosen = np.flatnonzero(random.random(len(shoppers.customer)) < CUSTOMERS / len(past.customer))
                (rows, rule), label = signals.of(shoppers, chosen), signals.labels(shoppers, chosen)
                kept = np.minimum((expit(rule) / SURE) ** 0.75, 1)
                at = np.flatnonzero(label | (random.random(len(rule)) < kept))
                rows, customer = rows[at], shoppers.customer[chosen[at // AT_ONCE]]
                parts.append((rule[at], rows, label[at], kept[at], customer, rows[:, SIGNAL.times] > 0))
        return parts

    parts = [part for found in pool.map(at_cut, cuts_back(data).tolist()) for part in found]
    if not parts:
        return None
    rule, *columns = map(np.concatenate, zip(*parts, strict=True))
    return Examples(*columns), rule
