"""Exact draws from P(A | B) ∝ p(A) max(0, 1 − bias + bias × similarity(A, B)), without a table of all pairs.

A is proposed by popularity and accepted with that factor, which is at most 1. Once the proposals after some B have
cost as much as listing its possible followers, the list is made and kept. Users are proposed only from those who
share a whole block of B's features: with more blocks than the bias allows mismatches, every possible follower does.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from basketry.compute.jit import inline, kernel
from basketry.compute.random import random_bits

KEPT = 12_000_000
"""Room for the lists of followers. Only what is used takes memory."""
TINY = 1e-6
NOBODY = -1
DRAWS, TICKS, LAST_BUYER, ACTIVE = range(4)


class Crowd(NamedTuple):
    """The users, or the items. A run is a stretch of `member`, with the running total of its weights in `total`."""

    features: np.ndarray
    is_discrete: bool
    popularity: np.ndarray
    peers: np.ndarray
    """Members × blocks × 2: the run of those who share a block of features."""
    followers: np.ndarray
    """Members × 3: the run of followers, or −1, and the proposals spent so far."""
    member: np.ndarray
    """It opens with the run of everyone."""
    total: np.ndarray
    guide: np.ndarray
    """Where to start looking for each of as many equal shares of a run's total as it has members."""
    used: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, is_discrete: bool, popularity: np.ndarray, bias: float) -> "Crowd":
        n, width = features.shape
        blocks = int(np.ceil(width / bias)) if is_discrete and bias > 1 and width else 0
        edges = np.linspace(0, width, blocks + 1).astype(np.int64)
        used = n * (blocks + 1)
        member, total = np.empty(used + KEPT + n, dtype=np.int32), np.empty(used + KEPT + n)
        member[:n], total[:n] = np.arange(n), np.cumsum(popularity)
        _guide_all(total, guide := np.empty_like(member), np.array([0, n]))
        peers = np.tile(np.array([0, n]), (n, max(blocks, 1), 1))
        for block, base in enumerate(range(n, used, n)):
            shared = features[:, edges[block] : edges[block + 1]]
            order = np.lexsort(shared.T)
            is_first = np.append(True, (shared[order[1:]] != shared[order[:-1]]).any(1))
            start, run = np.append(np.flatnonzero(is_first), n), np.cumsum(is_first) - 1
            running = np.append(0, np.cumsum(popularity[order]))
            member[base : base + n], total[base : base + n] = order, running[1:] - running[start[run]]
            _guide_all(total, guide, base + start)
            peers[order, block] = base + np.column_stack([start[run], start[run + 1]])
        followers = np.tile(np.array([NOBODY, NOBODY, 0]), (n, 1))
        features = features.astype(np.float32)
        return cls(features, is_discrete, popularity, peers, followers, member, total, guide, np.array([used]))


class World(NamedTuple):
    """What has happened so far, and the rules of staples and series."""

    key: np.uint64
    counters: np.ndarray
    owned: np.ndarray
    """A hash set of users with their items."""
    n_owned: np.ndarray
    last_item: np.ndarray
    before: np.ndarray
    """The volume before each item, or −1."""
    after: np.ndarray
    rhythm: np.ndarray
    """Days, or 0 for an item that is bought once."""
    lifetime: np.ndarray


@inline
def _chance(world: World) -> float:
    world.counters[DRAWS] += 1
    return np.int64(random_bits(world.key, world.counters[DRAWS]) >> np.uint64(11)) * 2.0**-53


@inline
def _slot(owned: np.ndarray, entry: int) -> int:
    """Where an entry is, or the empty place where it would go."""
    at = np.int64(random_bits(np.uint64(0), entry) >> np.uint64(1)) & (len(owned) - 1)
    while owned[at] != 0 and owned[at] != entry:
        at = (at + 1) & (len(owned) - 1)
    return at  # type: ignore[return-value]


@inline
def _entry(user: int, item: int) -> int:
    return (np.int64(user) << 32) + item + 1  # type: ignore[return-value]


@inline
def _allowed(world: World, buyer: int, one: int) -> bool:
    """Whether the buyer may buy this item or, without a buyer, whether this user has anything left to buy."""
    if buyer == NOBODY:
        return world.n_owned[one] < len(world.before)
    if world.owned[_slot(world.owned, _entry(buyer, one))]:
        return False
    return world.before[one] == NOBODY or world.owned[_slot(world.owned, _entry(buyer, world.before[one]))] != 0


@inline
def _factor(crowd: Crowd, source: int, other: int, block: int, bias: float) -> float:
    """0 for the source itself, and for one who shares an earlier block, so that nobody is counted twice."""
    features, alike = crowd.features, 0.0
    if crowd.is_discrete:
        same = 0
        for feature in range(features.shape[1]):
            same += features[source, feature] == features[other, feature]
        alike = same / max(features.shape[1], 1)
    else:
        for feature in range(features.shape[1]):
            alike += features[source, feature] * features[other, feature]
    factor = 1 - bias + bias * alike
    if factor < TINY or other == source:
        return 0.0
    for earlier in range(block):
        if crowd.peers[source, earlier, 0] == crowd.peers[other, earlier, 0]:
            return 0.0
    return factor


@inline
def _guide(total: np.ndarray, guide: np.ndarray, low: int, high: int) -> None:
    at = low
    for step in range(high - low):
        while at < high - 1 and total[at] <= step / (high - low) * total[high - 1]:
            at += 1
        guide[low + step] = at


@kernel
def _guide_all(total: np.ndarray, guide: np.ndarray, start: np.ndarray) -> None:
    for run in range(len(start) - 1):
        _guide(total, guide, start[run], start[run + 1])


@inline
def _at(crowd: Crowd, low: int, high: int, share: float) -> int:
    """The member of a run in whose weight this share of its total falls."""
    at = crowd.guide[min(low + int(share * (high - low)), high - 1)]
    while at < high - 1 and crowd.total[at] <= share * crowd.total[high - 1]:
        at += 1
    return crowd.member[at]


@inline
def _from_run(crowd: Crowd, world: World, buyer: int, low: int, high: int) -> int:
    """An allowed member of a run, by weight, or nobody."""
    for _ in range((high - low + 7) // 8):
        one = _at(crowd, low, high, _chance(world))
        if _allowed(world, buyer, one):
            return one
    chosen, mass = NOBODY, 0.0
    for at in range(low, high):
        if _allowed(world, buyer, crowd.member[at]):
            weight = crowd.total[at] - (crowd.total[at - 1] if at > low else 0.0)
            mass += weight
            if _chance(world) * mass <= weight:
                chosen = crowd.member[at]
    return chosen


@inline
def _follower(crowd: Crowd, world: World, buyer: int, source: int, bias: float) -> int:
    """An allowed member under the source's influence, or nobody if all their chances are zero."""
    peers, followers = crowd.peers, crowd.followers
    low, high = followers[source, 0], followers[source, 1]
    if low == NOBODY:
        size, mass = 0, 0.0
        for block in range(peers.shape[1]):
            size += peers[source, block, 1] - peers[source, block, 0]
            mass += crowd.total[peers[source, block, 1] - 1]
        while followers[source, 2] < size // 8:
            followers[source, 2] += 1
            block, left = 0, _chance(world) * mass
            while block < peers.shape[1] - 1 and left >= crowd.total[peers[source, block, 1] - 1]:
                left -= crowd.total[peers[source, block, 1] - 1]
                block += 1
            one = _at(crowd, peers[source, block, 0], peers[source, block, 1], _chance(world))
            if _chance(world) < _factor(crowd, source, one, block, bias) and _allowed(world, buyer, one):
                return one
        low, high, mass, followers[source, 2] = crowd.used[0], crowd.used[0], 0.0, 0
        for block in range(peers.shape[1]):
            for at in range(peers[source, block, 0], peers[source, block, 1]):
                one = crowd.member[at]
                factor = _factor(crowd, source, one, block, bias)
                if factor > 0:
                    mass += crowd.popularity[one] * factor
                    crowd.member[high], crowd.total[high] = one, mass
                    high += 1
        _guide(crowd.total, crowd.guide, low, high)
        if high + len(followers) <= len(crowd.member):
            followers[source, 0], followers[source, 1], crowd.used[0] = low, high, high
    return _from_run(crowd, world, buyer, low, high)


@kernel
def _draw(crowd: Crowd, world: World, buyer: int, source: int, bias: float) -> int:
    one = _follower(crowd, world, buyer, source, bias) if source != NOBODY and bias > 0 else NOBODY
    return one if one != NOBODY else _from_run(crowd, world, buyer, np.int64(0), len(crowd.popularity))  # type: ignore[arg-type]


@kernel
def rehash(old: np.ndarray, new: np.ndarray) -> None:
    for entry in old:
        if entry:
            new[_slot(new, entry)] = entry


@kernel
def buy(
    users: Crowd,
    items: Crowd,
    world: World,
    pending: np.ndarray,
    bias: float,
    tout: bool,
    follow: float,
    pace: float,
    out: np.ndarray,
    days: np.ndarray,
) -> tuple[int, np.ndarray]:
    """Fill `out` with (user, item, whether it is a repeat) and `days`. Return their number, and the new `pending`.

    Something new is bought every `pace` days. A row of `pending` is a repeat: its day, its user, its item, and the
    day when that user's need ends.
    """
    due: Any = [(row[0], row[1], row[2], row[3]) for row in pending]
    counters, n = world.counters, 0
    while n < len(out) and (counters[ACTIVE] or len(due)):
        day = counters[TICKS] * pace
        is_repeat = len(due) > 0 and (due[0][0] <= day or not counters[ACTIVE])
        if is_repeat:
            day, whose, which, end = heapq.heappop(due)
            user, item = int(whose), int(which)
        else:
            tout_of = counters[LAST_BUYER] if tout else NOBODY
            user = _draw(users, world, np.int64(NOBODY), tout_of, bias)  # type: ignore[arg-type]
            source = world.last_item[user]
            item = NOBODY if source == NOBODY else world.after[source]
            if item == NOBODY or _chance(world) >= follow:
                if source == NOBODY and tout_of != NOBODY:
                    source = world.last_item[tout_of]
                item = _draw(items, world, user, source, bias)
            world.owned[_slot(world.owned, _entry(user, item))] = _entry(user, item)
            world.n_owned[user] += 1
            world.last_item[user], counters[LAST_BUYER], end = item, user, day + world.lifetime[item]
            counters[TICKS] += 1
            counters[ACTIVE] -= world.n_owned[user] == len(world.before)
        again = day + world.rhythm[item] * (0.8 + 0.4 * _chance(world))
        if day < again <= end:
            heapq.heappush(due, (again, float(user), float(item), end))
        out[n, 0], out[n, 1], out[n, 2], days[n] = user, item, is_repeat, day
        n += 1
    pending = np.empty((len(due), 4))
    for at in range(len(due)):
        pending[at, 0], pending[at, 1], pending[at, 2], pending[at, 3] = due[at]
    return n, pending
