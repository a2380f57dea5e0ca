"""The compiled pass: walk a customer's baskets up to a visit, then write a row of signals for each candidate."""

import numpy as np

from basketry.compute.jit import inline, kernel
from basketry.compute.random import uniform
from basketry.compute.simd import load, store
from basketry.data.clock import DAY, HOUR
from basketry.reorder.formulas import category_signals, pair_signals, product_signals
from basketry.reorder.layout import AISLE, KEPT, N_WEIGHTS, WEIGHT, WIDTH
from basketry.reorder.market import COLUMN
from basketry.reorder.names import ABSENT, SIGNAL

LONGEST = 1_000
"""Only a customer's latest baskets, this many, are walked."""
COMPARED = 60
"""And only this many are compared with one another."""
KEPT_AT_LEAST = 0.02
SLOW = 0.95

Arrays = tuple[np.ndarray, ...]


@kernel
def walk(
    visits: np.ndarray,
    shard: Arrays,
    market: Arrays,
    novel: tuple[np.ndarray, np.ndarray, int],
    given: tuple[np.ndarray, np.ndarray],
    sampling: tuple[float, np.uint64],
    scratch: Arrays,
    signals: np.ndarray,
    rows: Arrays,
) -> int:
    """Write the rows of as many visits as fit in `signals`, and return how many visits that is.

    A row of `visits` is: the customer's first basket, the end of their known baskets, the visit's time, whether that is
    exact, the periods since the market's last, and the basket that gives the labels, or −1. The candidates are the
    eligible products bought before, and the best `novel[2]` others of the pool `novel[0]`, which sell as `novel[1]`.
    Or, if `given` has a run of new products for each visit, they are those.
    With `sampling[0]` above zero, a product that is not in the label is kept with a chance of that times a rough guess.
    """
    basket_start, product = shard[1], shard[2]
    state, recent, category, totals, eligible, kinds = market
    slot_of, kept, slot_product, aisles, _, sums, _, is_label, shared = scratch
    row_start, row_product, row_label, row_chance = rows
    row = 0
    for visit in range(len(visits)):
        first, end, now, exact = visits[visit, 0], visits[visit, 1], visits[visit, 2], visits[visit, 3]
        first, label = max(first, end - LONGEST), visits[visit, 5]
        most = min(basket_start[end] - basket_start[first], len(state)) + novel[2]
        if not len(given[0]) and row + most > len(signals):
            return visit
        shared[:], sums[:] = ABSENT, 1e-30
        shared[SIGNAL.staleness] = visits[visit, 4]
        n_bought = _gather(first, end, now, shard, category, scratch)
        _compare(max(first, end - COMPARED), end, shard, scratch)
        _describe(first, end, now, exact, n_bought, shard, market, scratch)
        if len(given[0]):
            low, n_slots = n_bought, n_bought + given[0][visit + 1] - given[0][visit]
            for slot in range(low, n_slots):
                slot_product[slot], kept[slot, : N_WEIGHTS + 1] = given[1][given[0][visit] + slot - low], 0
        else:
            low, n_slots = 0, _add_novel(n_bought, novel, category, scratch)

        labels = range(basket_start[label], basket_start[label + 1]) if label >= 0 else range(0)
        for line in labels:
            is_label[product[line]] = True
        for slot in range(low, n_slots):
            j, own, chance = slot_product[slot], kept[slot], 1.0
            if sampling[0] > 0:
                guess = own[WEIGHT.b4] / sums[WEIGHT.b4] + own[WEIGHT.b14] / sums[WEIGHT.b14]
                chance = min(max((guess / 2 + recent[j, 0]) * sampling[0], KEPT_AT_LEAST), 1.0)
            if eligible[j] and (is_label[j] or uniform(sampling[1], ((now + end - first) << 24) + j) < chance):
                row_product[row], row_label[row], row_chance[row] = j, is_label[j], chance
                out = signals[row]
                for k in range(len(out)):
                    out[k] = shared[k]
                product_signals(out, state[j], recent[j], kinds[category[j]], totals)
                pair_signals(out, own, sums, state[j])
                category_signals(out, own, aisles[category[j]], sums)
                row += 1
        row_start[visit + 1] = row

        for line in labels:
            is_label[product[line]] = False
        for slot in range(n_bought):
            slot_of[slot_product[slot]] = -1
            aisles[category[slot_product[slot]]] = 0
    return len(visits)


@inline
def _gather(first: int, end: int, now: int, shard: Arrays, category: np.ndarray, scratch: Arrays) -> int:
    """Give each product of these baskets a slot in `kept`, fill it, and return how many there are."""
    time, basket_start, product, quantity, amount, position = shard
    slot_of, kept, slot_product, aisles, weight, sums, _, _, shared = scratch
    n_slots, later, repeats, running, at_hour, after_gap = 0, 1e-30, 0.0, 0.0, 0.0, 0.0
    for basket in range(first, end):
        back, age = end - 1 - basket, (now - time[basket]) / DAY
        size = basket_start[basket + 1] - basket_start[basket]
        _weigh(weight, time, basket, first, end, now, size)
        store(sums, 0, load(sums, 0) + load(weight, 0))
        slow = weight[WEIGHT.b14]
        later += weight[WEIGHT.b4] * size * (basket > first)
        at_hour, after_gap = at_hour + weight[WEIGHT.hour] * size, after_gap + weight[WEIGHT.gap] * size
        for line in range(basket_start[basket], basket_start[basket + 1]):
            j = product[line]
            aisle = aisles[category[j]]
            if slot_of[j] < 0:
                slot_of[j], slot_product[n_slots], kept[n_slots] = n_slots, j, 0
                kept[n_slots, KEPT.first], kept[n_slots, KEPT.first_day] = back, age
                aisle[AISLE.products] += 1
                n_slots += 1
            own = kept[slot_of[j]]
            follows = own[KEPT.count] > 0 and own[KEPT.last] == back + 1
            if own[KEPT.count]:
                repeats, running = repeats + weight[WEIGHT.b4], running + weight[WEIGHT.b4] * follows
                own[KEPT.last_gap] = own[KEPT.last_day] - age
                own[KEPT.gap_squares] += own[KEPT.last_gap] ** 2
                own[KEPT.longest_gap] = max(own[KEPT.longest_gap], own[KEPT.last] - back)
            store(kept, slot_of[j] * WIDTH, load(kept, slot_of[j] * WIDTH) + load(weight, 0))
            own[KEPT.running] = own[KEPT.running] * follows + 1
            own[KEPT.twice] += follows
            own[KEPT.count] += 1
            own[KEPT.last], own[KEPT.last_day], own[KEPT.size_then] = back, age, size
            own[KEPT.lines_then] = basket_start[end] - basket_start[basket + 1]
            own[KEPT.pattern] += 1 << back if back < 5 else 0
            own[KEPT.recent] += back < 5
            own[KEPT.quantity], own[KEPT.price] = quantity[line], amount[line] / quantity[line]
            own[KEPT.quantities] += quantity[line]
            if len(position) and position[line] > 0:
                own[KEPT.place] += (position[line] / (size + 1) - 0.5) * slow
            if aisle[AISLE.baskets] == 0:
                aisle[AISLE.first_day] = age
            if aisle[AISLE.baskets] == 0 or aisle[AISLE.last] != back:
                aisle[AISLE.baskets] += 1
                aisle[AISLE.share] += slow
                aisle[AISLE.recent] += weight[WEIGHT.b2]
                aisle[AISLE.last], aisle[AISLE.last_day] = back, age
            aisle[AISLE.lines] += slow
            own[KEPT.category_then] = aisle[AISLE.baskets]
    if end > first:
        shared[SIGNAL.size_at_this_hour] = at_hour / sums[WEIGHT.hour]
        shared[SIGNAL.size_after_this_gap] = after_gap / sums[WEIGHT.gap]
    if end > first + 1:
        shared[SIGNAL.repeat_rate], shared[SIGNAL.running_rate] = repeats / later, running / later
    return n_slots


@inline
def _weigh(weight: np.ndarray, time: np.ndarray, basket: int, first: int, end: int, now: int, size: int) -> None:
    back, lag = end - 1 - basket, (time[end - 1] - time[basket]) / DAY
    slow, gap = SLOW**back, np.log1p(max(now - time[end - 1], 0) / DAY)
    apart = abs((now - time[basket] + DAY // 2) % DAY - DAY // 2) / (2.5 * HOUR)
    other_gap = np.log1p((time[basket] - time[basket - 1]) / DAY) - gap if basket > first else 1.0
    weight[:] = 0
    weight[WEIGHT.b2], weight[WEIGHT.b4], weight[WEIGHT.b14] = _half(back * 0.74), _half(back / 4), slow
    weight[WEIGHT.week], weight[WEIGHT.month], weight[WEIGHT.months] = _half(lag / 7), _half(lag / 30), _half(lag / 120)
    weight[WEIGHT.stock] = _half((now - time[basket]) / DAY / 14)
    weight[WEIGHT.small], weight[WEIGHT.large] = slow / size, slow * size
    weight[WEIGHT.weekday] = slow * (1.0 if (now // DAY - time[basket] // DAY) % 7 == 0 else 0.1)
    weight[WEIGHT.hour] = slow * (0.05 + np.exp(-apart * apart))
    weight[WEIGHT.gap] = slow * (0.05 + np.exp(-2 * other_gap * other_gap))


@inline
def _compare(first: int, end: int, shard: Arrays, scratch: Arrays) -> None:
    """Weigh each basket by how typical of the customer it is, how like their latest, and how like the one before it
    was: a party or another branch says little about an ordinary trip, and some customers take turns."""
    basket_start, product = shard[1], shard[2]
    slot_of, kept, sums, shared = scratch[0], scratch[1], scratch[5], scratch[8]
    alike = 0.0
    for basket in range(first, end):
        back, lines = end - 1 - basket, range(basket_start[basket], basket_start[basket + 1])
        slow, typical, common, since = SLOW**back, 0.0, 0.0, 0.0
        for line in lines:
            own = kept[slot_of[product[line]]]
            typical += max(own[WEIGHT.b14] - slow, 0) / (sums[WEIGHT.b14] - slow + 0.5) / len(lines)
            common, since = common + (own[KEPT.last] == 0), since + (own[KEPT.last] < back) / len(lines)
        before, alike = alike, common / np.sqrt(len(lines) * (basket_start[end] - basket_start[end - 1]))
        weights = slow * (typical + 0.01), slow * (alike + 0.01) * (back > 0), slow * (before * before + 0.005)
        for k in range(3):
            sums[WEIGHT.typical + k] += weights[k]
        for line in lines:
            own = kept[slot_of[product[line]]]
            own[KEPT.typical_then], own[KEPT.mates_since] = typical, since
            for k in range(3):
                own[WEIGHT.typical + k] += weights[k]
        shared[SIGNAL.latest_is_typical] = typical
        if 1 <= back <= 2:
            shared[SIGNAL.like_the_one_before + back - 1] = alike


@inline
def _describe(
    first: int, end: int, now: int, exact: int, n_bought: int, shard: Arrays, market: Arrays, scratch: Arrays
) -> None:
    """The signals that all of a visit's rows share."""
    time, basket_start, state, all_baskets = shard[0], shard[1], market[0], market[3][0]
    kept, slot_product, sums, out = scratch[1], scratch[2], scratch[5], scratch[8]
    n = out[SIGNAL.baskets] = end - first
    if exact:
        out[SIGNAL.weekday] = (now // DAY + 3) % 7
    if exact and now % DAY:
        out[SIGNAL.hour] = now % DAY / HOUR
    else:
        out[SIGNAL.size_at_this_hour] = ABSENT
    if not n:
        return
    gap = out[SIGNAL.gap] = max(now - time[end - 1], 0) / DAY
    out[SIGNAL.basket_size] = sums[WEIGHT.large] / sums[WEIGHT.b14]
    out[SIGNAL.small_basket_size] = sums[WEIGHT.b14] / sums[WEIGHT.small]
    out[SIGNAL.last_basket_size] = basket_start[end] - basket_start[end - 1]
    out[SIGNAL.days_as_customer], out[SIGNAL.products] = max(now - time[first], 0) / DAY, n_bought
    tried, taken_up, mainstream = 1.0, 0.3, 0.0
    for slot in range(n_bought):
        mainstream += np.log1p(state[slot_product[slot], COLUMN.buyers] / all_baskets * 1e4) / n_bought
        if kept[slot, KEPT.first] > 0:
            tried, taken_up = tried + 1, taken_up + (kept[slot, KEPT.count] > 1)
    out[SIGNAL.mainstream] = mainstream
    if n > 1:
        usual = out[SIGNAL.usual_gap] = (time[end - 1] - time[first]) / DAY / (n - 1)
        out[SIGNAL.gap_ratio], out[SIGNAL.gap_before] = (
            (gap + 0.5) / (usual + 0.5),
            (time[end - 1] - time[end - 2]) / DAY,
        )
        out[SIGNAL.take_up_rate] = taken_up / tried
        out[SIGNAL.typicality] = sums[WEIGHT.typical] / sums[WEIGHT.b14]


@inline
def _add_novel(n_bought: int, novel: tuple[np.ndarray, np.ndarray, int], category: np.ndarray, scratch: Arrays) -> int:
    """Add slots for the pool's best sellers, raised where the customer buys their category."""
    pool, pool_sales, n_novel = novel
    slot_of, kept, slot_product, aisles, _, sums, merit, _, _ = scratch
    for at in range(len(pool)):
        liking = aisles[category[pool[at]], AISLE.share] / max(sums[WEIGHT.b14], 1.0)
        merit[at] = -pool_sales[at] * (1 + 3 * np.sqrt(liking)) * (slot_of[pool[at]] < 0)
    floor, n_slots = _kth(merit, n_novel), n_bought
    for at in range(len(pool)):
        if merit[at] <= floor and merit[at] < 0 and n_slots < n_bought + n_novel:
            slot_product[n_slots], kept[n_slots] = pool[at], 0
            n_slots += 1
    return n_slots


@inline
def _half(half_lives: float) -> float:
    return np.exp2(-min(max(half_lives, 0.0), 60.0))


@inline
def _kth(values: np.ndarray, k: int) -> float:
    """A value that about k are at or below, by bisection; they are all zero or negative."""
    low = 0.0
    for value in values:
        low = min(low, value)
    high = low * 1e-6
    for _ in range(14):
        middle, below = -np.sqrt(low * high), 0
        for at in range(len(values)):
            below += values[at] <= middle
        low, high = (middle, high) if below < k else (low, middle)
    return high
