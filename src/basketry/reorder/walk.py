"""The compiled pass: walk a customer's baskets up to a visit, then write a row of signals for each candidate."""

from collections import namedtuple
from typing import Any

import numpy as np

from basketry.compute.jit import inline, kernel
from basketry.compute.random import uniform
from basketry.data.clock import DAY, HOUR
from basketry.reorder.market import COLUMN
from basketry.reorder.names import ABSENT, SIGNAL

LONGEST = 1_000
"""Only a customer's latest baskets, this many, are walked."""
KEPT_AT_LEAST = 0.02

# Each basket has these weights. A product's sum of one, over the customer's sum, is a weighted share of baskets.
WEIGHT: Any = namedtuple("Weight", "b2 b4 b14 week month months small large weekday hour gap stock")(*range(12))
N_WEIGHTS = 12
# What is kept of each product, and of each category, that the customer has bought: the weights' sums, and then these.
_KEPT = (
    "count first last last_day first_day last_gap gap_squares running recent quantity place price category_then twice"
)
KEPT: Any = namedtuple("Kept", _KEPT)(*range(N_WEIGHTS, N_WEIGHTS + 14))
WIDTH = 32
AISLE: Any = namedtuple("Aisle", "baskets lines last last_day share products")(*range(6))


@kernel
def walk(
    visits: np.ndarray,
    shard: tuple[np.ndarray, ...],
    market: tuple[np.ndarray, ...],
    novel: tuple[np.ndarray, np.ndarray, int],
    sampling: tuple[float, np.uint64],
    scratch: tuple[np.ndarray, ...],
    signals: np.ndarray,
    rows: tuple[np.ndarray, ...],
) -> int:
    """Write the rows of as many visits as fit in `signals`, and return how many visits that is.

    A row of `visits` is: the customer's first basket, the end of their known baskets, the visit's time, whether that is
    exact, the periods since the market's last, and the basket that gives the labels, or −1. The candidates are the
    eligible products bought before, and the best `novel[2]` others of the pool `novel[0]`, which sell as `novel[1]`.
    With `sampling[0]` above zero, a product that is not in the label is kept with a chance of that times a rough guess.
    """
    time, basket_start, product, quantity, amount, position = shard
    state, recent, category, totals, eligible = market
    pool, pool_sales, n_novel = novel
    slot_of, kept, slot_product, aisles, weight, summary, merit, is_label = scratch
    row_start, row_product, row_label, row_chance = rows
    row = 0
    for visit in range(len(visits)):
        first, end, now, exact, staleness, label = visits[visit]
        first = max(first, end - LONGEST)
        if row + min(basket_start[end] - basket_start[first], len(state)) + n_novel > len(signals):
            return visit
        n = end - first
        gap = (now - time[end - 1]) / DAY if n else 0.0
        exact_hour = exact and now % DAY != 0
        sums, n_slots = summary, 0
        sums[:] = 0
        size_sum = repeat_sum = size_by_hour = 0.0

        for basket in range(first, end):
            back, age = end - 1 - basket, (now - time[basket]) / DAY
            lag = (time[end - 1] - time[basket]) / DAY
            size = basket_start[basket + 1] - basket_start[basket]
            slow = 0.95**back
            apart = abs((now - time[basket] + DAY // 2) % DAY - DAY // 2) / (2.5 * HOUR)
            other_gap = np.log1p((time[basket] - time[basket - 1]) / DAY) - np.log1p(gap) if basket > first else 1.0
            weight[WEIGHT.b2], weight[WEIGHT.b4], weight[WEIGHT.b14] = (
                max(0.6**back, 1e-20),
                max(0.84**back, 1e-20),
                slow,
            )
            weight[WEIGHT.week], weight[WEIGHT.month] = _half(lag / 7), _half(lag / 30)
            weight[WEIGHT.months], weight[WEIGHT.stock] = _half(lag / 120), _half(age / 14)
            weight[WEIGHT.small], weight[WEIGHT.large] = slow / size, slow * size
            weight[WEIGHT.weekday] = slow * (1.0 if (now // DAY - time[basket] // DAY) % 7 == 0 else 0.1)
            weight[WEIGHT.hour] = slow * (0.05 + np.exp(-apart * apart))
            weight[WEIGHT.gap] = slow * (0.05 + np.exp(-2 * other_gap * other_gap))
            for k in range(N_WEIGHTS):
                sums[k] += weight[k]
            size_by_hour += weight[WEIGHT.hour] * size
            size_sum += weight[WEIGHT.b4] * size * (basket > first)

            for line in range(basket_start[basket], basket_start[basket + 1]):
                j = product[line]
                slot, aisle = slot_of[j], category[j]
                if slot < 0:
                    slot = slot_of[j] = n_slots
                    slot_product[slot] = j
                    n_slots += 1
                    kept[slot] = 0
                    kept[slot, KEPT.first], kept[slot, KEPT.first_day] = back, age
                    aisles[aisle, AISLE.products] += 1
                else:
                    repeat_sum += weight[WEIGHT.b4]
                    kept[slot, KEPT.last_gap] = kept[slot, KEPT.last_day] - age
                    kept[slot, KEPT.gap_squares] += kept[slot, KEPT.last_gap] ** 2
                follows = kept[slot, KEPT.count] > 0 and kept[slot, KEPT.last] == back + 1
                kept[slot, KEPT.running] = kept[slot, KEPT.running] * follows + 1
                kept[slot, KEPT.twice] += follows
                for k in range(N_WEIGHTS):
                    kept[slot, k] += weight[k]
                kept[slot, KEPT.count] += 1
                kept[slot, KEPT.last], kept[slot, KEPT.last_day] = back, age
                kept[slot, KEPT.recent] += back < 5
                kept[slot, KEPT.quantity], kept[slot, KEPT.price] = quantity[line], amount[line] / quantity[line]
                if len(position):
                    place = position[line] / (size + 1) if position[line] > 0 else 0.5
                    kept[slot, KEPT.place] += (place - 0.5) * slow
                if aisles[aisle, AISLE.baskets] == 0 or aisles[aisle, AISLE.last] != back:
                    aisles[aisle, AISLE.baskets] += 1
                    aisles[aisle, AISLE.share] += slow
                    aisles[aisle, AISLE.last], aisles[aisle, AISLE.last_day] = back, age
                aisles[aisle, AISLE.lines] += slow
                kept[slot, KEPT.category_then] = aisles[aisle, AISLE.baskets]

        # New products: the pool's best sellers, raised where the customer buys their category.
        n_bought = n_slots
        for at in range(len(pool)):
            liking = aisles[category[pool[at]], AISLE.share] / max(sums[WEIGHT.b14], 1.0)
            merit[at] = -pool_sales[at] * (1 + 3 * np.sqrt(liking)) * (slot_of[pool[at]] < 0)
        floor = _kth(merit, len(pool), n_novel)
        for at in range(len(pool)):
            if merit[at] <= floor and merit[at] < 0 and n_slots < n_bought + n_novel:
                slot_product[n_slots] = pool[at]
                kept[n_slots] = 0
                n_slots += 1

        for k in range(N_WEIGHTS):
            sums[k] = max(sums[k], 1e-30)
        labels = range(basket_start[label], basket_start[label + 1]) if label >= 0 else range(0)
        for line in labels:
            is_label[product[line]] = True
        usual_gap = (time[end - 1] - time[first]) / DAY / (n - 1) if n > 1 else ABSENT
        for slot in range(n_slots):
            j, own = slot_product[slot], kept[slot]
            if not eligible[j]:
                continue
            chance = 1.0
            if sampling[0] > 0:
                guess = 0.5 * own[WEIGHT.b4] / sums[WEIGHT.b4] + 0.5 * own[WEIGHT.b14] / sums[WEIGHT.b14] + recent[j, 0]
                chance = min(max(guess * sampling[0], KEPT_AT_LEAST), 1.0)
                if not is_label[j] and uniform(sampling[1], label * len(state) + j) >= chance:
                    continue
            row_product[row], row_label[row], row_chance[row] = j, is_label[j], chance
            out = signals[row]
            row += 1
            out[:] = ABSENT
            _product_signals(out, state[j], recent[j], totals, staleness)
            _pair_signals(out, own, sums, n, exact, exact_hour, state[j])
            _category_signals(out, own, aisles[category[j]], sums[WEIGHT.b14])
            out[SIGNAL.baskets] = n
            if exact:
                out[SIGNAL.weekday] = (now // DAY + 3) % 7
            if exact_hour:
                out[SIGNAL.hour], out[SIGNAL.size_at_this_hour] = now % DAY / HOUR, size_by_hour / sums[WEIGHT.hour]
            if n:
                out[SIGNAL.basket_size] = sums[WEIGHT.large] / sums[WEIGHT.b14]
                out[SIGNAL.last_basket_size] = basket_start[end] - basket_start[end - 1]
                out[SIGNAL.gap], out[SIGNAL.days_as_customer] = gap, (now - time[first]) / DAY
            if n > 1:
                out[SIGNAL.usual_gap], out[SIGNAL.gap_ratio] = usual_gap, (gap + 0.5) / (usual_gap + 0.5)
                out[SIGNAL.repeat_rate] = repeat_sum / max(size_sum, 1e-30)
        row_start[visit + 1] = row

        for line in labels:
            is_label[product[line]] = False
        for slot in range(n_bought):
            slot_of[slot_product[slot]] = -1
            aisles[category[slot_product[slot]]] = 0
    return len(visits)


@inline
def _half(half_lives: float) -> float:
    return np.exp2(-min(half_lives, 60.0))


@inline
def _kth(values: np.ndarray, n: int, k: int) -> float:
    """A value that about k of the first n are at or below, by bisection; they are all zero or negative."""
    low = 0.0
    for at in range(n):
        low = min(low, values[at])
    high = low * 1e-6
    for _ in range(14):
        middle, below = -np.sqrt(low * high), 0
        for at in range(n):
            below += values[at] <= middle
        low, high = (middle, high) if below < k else (low, middle)
    return high


@inline
def _product_signals(out: np.ndarray, row: np.ndarray, recent: np.ndarray, totals: np.ndarray, staleness: int) -> None:
    baskets, clock, hit_rate, soon_rate = totals[0], totals[1], totals[2], totals[3]
    sales, buyers = row[COLUMN.sales], row[COLUMN.buyers]
    out[SIGNAL.popularity] = sales / baskets
    out[SIGNAL.next_basket_rate] = (row[COLUMN.hits] + 8 * hit_rate) / (row[COLUMN.trials] + 8)
    out[SIGNAL.soon_rate] = (row[COLUMN.soon_hits] + 8 * soon_rate) / (row[COLUMN.soon_trials] + 8)
    out[SIGNAL.repeat_buyers] = (row[COLUMN.second_buyers] + 1) / (buyers + 4)
    out[SIGNAL.sales_per_buyer] = (sales + 3) / (buyers + 2)
    out[SIGNAL.product_place] = (row[COLUMN.places] + 2) / (sales + 4)
    if sales > buyers:
        out[SIGNAL.product_days] = np.exp(row[COLUMN.log_gaps] / (sales - buyers))
    for k in range(4):
        out[SIGNAL.sales_today + k] = recent[k]
    noise = 1 / totals[4]
    out[SIGNAL.surge] = (recent[0] + noise) / (recent[3] + noise)
    out[SIGNAL.swell] = (recent[1] + 0.3 * noise) / (recent[3] + 0.3 * noise)
    out[SIGNAL.staleness] = staleness
    if sales > 0:
        out[SIGNAL.days_unsold] = clock - row[COLUMN.last]
        usual = row[COLUMN.price_usual] / row[COLUMN.decayed + 3]
        out[SIGNAL.discount] = np.exp(row[COLUMN.price_now] / row[COLUMN.decayed] - usual)


@inline
def _pair_signals(
    out: np.ndarray, own: np.ndarray, sums: np.ndarray, n: int, exact: bool, exact_hour: bool, row: np.ndarray
) -> None:
    count = out[SIGNAL.bought] = own[KEPT.count]
    if count == 0:
        return
    since, span = own[KEPT.last], own[KEPT.first]
    out[SIGNAL.share], out[SIGNAL.share_since_first] = count / n, count / (span + 1)
    out[SIGNAL.baskets_since_last], out[SIGNAL.baskets_since_first] = since, span
    out[SIGNAL.streak] = -since if since else own[KEPT.running]
    out[SIGNAL.last_five], out[SIGNAL.last_five_share] = own[KEPT.recent], own[KEPT.recent] / min(n, 5)
    chances = (1 - 0.95**span) / 0.05
    out[SIGNAL.expected_share] = (own[WEIGHT.b14] - 0.95**span + 4 * out[SIGNAL.next_basket_rate]) / (chances + 4)
    out[SIGNAL.last_quantity], out[SIGNAL.cart_place] = (
        own[KEPT.quantity],
        0.5 + own[KEPT.place] / (own[WEIGHT.b14] + 0.5),
    )
    for k in range(WEIGHT.small):
        out[SIGNAL.recent_2_baskets + k] = own[k] / sums[k]
    out[SIGNAL.stock] = own[WEIGHT.stock]
    out[SIGNAL.in_small_baskets] = own[WEIGHT.small] / sums[WEIGHT.small]
    out[SIGNAL.in_large_baskets] = own[WEIGHT.large] / sums[WEIGHT.large]
    usual = own[WEIGHT.b14] / sums[WEIGHT.b14] + 1e-9
    out[SIGNAL.after_this_gap] = own[WEIGHT.gap] / sums[WEIGHT.gap]
    if exact:
        out[SIGNAL.on_this_weekday] = own[WEIGHT.weekday] / sums[WEIGHT.weekday]
    if exact_hour:
        out[SIGNAL.at_this_hour] = own[WEIGHT.hour] / sums[WEIGHT.hour]
    out[SIGNAL.own_surge] = usual * out[SIGNAL.surge]
    days = out[SIGNAL.days_since_last] = own[KEPT.last_day]
    if out[SIGNAL.product_days] > 0:
        out[SIGNAL.overdue_for_product] = (days + 1) / out[SIGNAL.product_days]
    if own[KEPT.price] > 0 and row[COLUMN.sales] > 0:
        out[SIGNAL.dearer_than_paid] = np.exp(row[COLUMN.price_now] / row[COLUMN.decayed]) / own[KEPT.price]
    if count > 1:
        mean = out[SIGNAL.usual_days] = (own[KEPT.first_day] - days) / (count - 1)
        out[SIGNAL.last_days], out[SIGNAL.overdue] = own[KEPT.last_gap], (days + 0.5) / (mean + 0.5)
        out[SIGNAL.overdue_in_baskets] = (since + 1) * (count - 1) / (span - since)
        out[SIGNAL.bought_twice_running] = own[KEPT.twice] / (count - (since == 0))
        if count > 2:
            out[SIGNAL.irregularity] = np.sqrt(max(own[KEPT.gap_squares] / (count - 1) - mean * mean, 0.0)) / (
                mean + 0.5
            )


@inline
def _category_signals(out: np.ndarray, own: np.ndarray, aisle: np.ndarray, total: float) -> None:
    out[SIGNAL.category_share], out[SIGNAL.category_products] = aisle[AISLE.share] / total, aisle[AISLE.products]
    if aisle[AISLE.baskets]:
        out[SIGNAL.category_days], out[SIGNAL.category_baskets] = aisle[AISLE.last_day], aisle[AISLE.last]
    if own[KEPT.count]:
        out[SIGNAL.share_of_category] = own[WEIGHT.b14] / aisle[AISLE.lines]
        out[SIGNAL.category_since_last] = aisle[AISLE.baskets] - own[KEPT.category_then]
