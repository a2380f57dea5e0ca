"""A candidate's signals, from what the market holds of the product and what the walk kept of the customer."""

import numpy as np

from basketry.compute.jit import inline
from basketry.reorder.layout import AISLE, KEPT, WEIGHT
from basketry.reorder.market import COLUMN
from basketry.reorder.names import SIGNAL


@inline
def product_signals(out: np.ndarray, row: np.ndarray, recent: np.ndarray, kind: np.ndarray, totals: np.ndarray) -> None:
    """By a few made-up trials, a product's rates are drawn toward those of its `kind`, and those toward the shop's."""
    baskets, clock, sales, buyers = totals[0], totals[1], row[COLUMN.sales], row[COLUMN.buyers]
    for k in range(3):
        trials, hits = COLUMN.trials + 2 * k, COLUMN.hits + 2 * k
        usual = out[SIGNAL.category_next_rate + k] = (kind[hits] + 20 * totals[3 + k]) / (kind[trials] + 20)
        out[SIGNAL.next_basket_rate + k] = (row[hits] + 15 * usual) / (row[trials] + 15)
    out[SIGNAL.popularity], out[SIGNAL.category_popularity] = sales / baskets, kind[COLUMN.sales] / baskets
    out[SIGNAL.category_usual_days] = np.exp(kind[COLUMN.log_gaps] / (kind[COLUMN.sales] - kind[COLUMN.buyers] + 1))
    out[SIGNAL.sales_last_day] = row[COLUMN.today] * (row[COLUMN.last] == clock) / totals[6]
    out[SIGNAL.burstiness] = (2 * row[COLUMN.bursts] + 3) / (sales * max(sales - 1, 0) * totals[7] + 3)
    out[SIGNAL.repeat_buyers] = (row[COLUMN.second_buyers] + 1) / (buyers + 4)
    out[SIGNAL.sales_per_buyer] = (sales + 3) / (buyers + 2)
    out[SIGNAL.product_place] = (row[COLUMN.places] + 2) / (sales + 4)
    out[SIGNAL.bought_alone] = (row[COLUMN.alone] + 0.3) / (sales + 3)
    if sales > buyers:
        out[SIGNAL.product_days] = np.exp(row[COLUMN.log_gaps] / (sales - buyers))
    for k in range(4):
        out[SIGNAL.sales_today + k] = recent[k]
    noise = 1 / totals[2]
    out[SIGNAL.category_swell] = (kind[COLUMN.decayed + 1] + noise) / (kind[COLUMN.decayed + 3] + noise)
    out[SIGNAL.surge] = (recent[0] + noise) / (recent[3] + noise)
    out[SIGNAL.swell] = (recent[1] + 0.3 * noise) / (recent[3] + 0.3 * noise)
    if sales > 0:
        newcomers = (row[COLUMN.fresh_buyers] + buyers / sales) / (row[COLUMN.decayed + 1] + 1)
        out[SIGNAL.new_buyers_lately] = recent[1] * newcomers
        out[SIGNAL.return_lately] = (recent[1] * (1 - newcomers) + 0.1 * noise) * baskets / (buyers + 3)
        out[SIGNAL.days_unsold] = clock - row[COLUMN.last]
        usual = row[COLUMN.price_usual] / row[COLUMN.decayed + 3]
        out[SIGNAL.discount] = np.exp(row[COLUMN.price_now] / row[COLUMN.decayed] - usual)


@inline
def pair_signals(out: np.ndarray, own: np.ndarray, sums: np.ndarray, row: np.ndarray) -> None:
    count = out[SIGNAL.bought] = own[KEPT.count]
    if count == 0:
        return
    n, since, span = out[SIGNAL.baskets], own[KEPT.last], own[KEPT.first]
    out[SIGNAL.share], out[SIGNAL.share_since_first] = count / n, count / (span + 1)
    out[SIGNAL.baskets_since_last], out[SIGNAL.baskets_since_first] = since, span
    out[SIGNAL.streak] = -since if since else own[KEPT.running]
    out[SIGNAL.last_five], out[SIGNAL.last_five_share] = own[KEPT.recent], own[KEPT.recent] / min(n, 5)
    out[SIGNAL.in_second_last], out[SIGNAL.in_third_last] = (
        int(own[KEPT.pattern]) >> 1 & 1,
        int(own[KEPT.pattern]) >> 2 & 1,
    )
    first_weight = 0.95**span
    hits, chances = max(own[WEIGHT.b14] - first_weight, 0), (1 - first_weight) / 0.05
    out[SIGNAL.expected_share] = (hits + 4 * out[SIGNAL.next_basket_rate]) / (chances + 4)
    out[SIGNAL.last_quantity] = own[KEPT.quantity]
    out[SIGNAL.quantity_ratio] = own[KEPT.quantity] * count / own[KEPT.quantities]
    out[SIGNAL.cart_place] = 0.5 + own[KEPT.place] / (own[WEIGHT.b14] + 0.5)
    out[SIGNAL.purchases_since_last] = own[KEPT.lines_then] / out[SIGNAL.basket_size]
    out[SIGNAL.size_then] = own[KEPT.size_then] / out[SIGNAL.basket_size]
    out[SIGNAL.typical_then], out[SIGNAL.mates_bought_since] = own[KEPT.typical_then], own[KEPT.mates_since]

    for k in range(WEIGHT.stock):
        out[SIGNAL.recent_2_baskets + k] = own[k] / sums[k]
    for k in range(3):
        out[SIGNAL.in_typical_baskets + k] = own[WEIGHT.typical + k] / sums[WEIGHT.typical + k]
    out[SIGNAL.stock] = own[WEIGHT.stock]
    out[SIGNAL.in_small_baskets] = own[WEIGHT.small] / sums[WEIGHT.small]
    out[SIGNAL.in_large_baskets] = own[WEIGHT.large] / sums[WEIGHT.large]
    out[SIGNAL.after_this_gap] = own[WEIGHT.gap] / sums[WEIGHT.gap]
    if out[SIGNAL.weekday] >= 0:
        out[SIGNAL.on_this_weekday] = own[WEIGHT.weekday] / sums[WEIGHT.weekday]
    if out[SIGNAL.hour] >= 0:
        out[SIGNAL.at_this_hour] = own[WEIGHT.hour] / sums[WEIGHT.hour]
    out[SIGNAL.own_surge] = out[SIGNAL.recent_14_baskets] * out[SIGNAL.surge]

    days = out[SIGNAL.days_since_last] = max(own[KEPT.last_day], 0)
    if out[SIGNAL.product_days] > 0:
        out[SIGNAL.overdue_for_product] = (days + 1) / out[SIGNAL.product_days]
    if own[KEPT.price] > 0 and row[COLUMN.sales] > 0:
        out[SIGNAL.dearer_than_paid] = np.exp(row[COLUMN.price_now] / row[COLUMN.decayed]) / own[KEPT.price]
    if count > 1:
        mean = out[SIGNAL.usual_days] = (own[KEPT.first_day] - own[KEPT.last_day]) / (count - 1)
        out[SIGNAL.last_days], out[SIGNAL.overdue] = own[KEPT.last_gap], (days + 0.5) / (mean + 0.5)
        out[SIGNAL.overdue_in_baskets] = (since + 1) * (count - 1) / (span - since)
        out[SIGNAL.beyond_longest_gap] = (since + 1) / own[KEPT.longest_gap]
        out[SIGNAL.bought_twice_running] = own[KEPT.twice] / (count - (since == 0))
        if count > 2:
            variance = max(own[KEPT.gap_squares] / (count - 1) - mean * mean, 0.0)
            out[SIGNAL.irregularity] = np.sqrt(variance) / (mean + 0.5)


@inline
def category_signals(out: np.ndarray, own: np.ndarray, aisle: np.ndarray, sums: np.ndarray) -> None:
    out[SIGNAL.category_share] = aisle[AISLE.share] / sums[WEIGHT.b14]
    out[SIGNAL.category_lately] = aisle[AISLE.recent] / sums[WEIGHT.b2]
    out[SIGNAL.category_products] = aisle[AISLE.products]
    if aisle[AISLE.baskets]:
        out[SIGNAL.category_days], out[SIGNAL.category_baskets] = max(aisle[AISLE.last_day], 0), aisle[AISLE.last]
    if aisle[AISLE.baskets] > 1:
        mean = (aisle[AISLE.first_day] - aisle[AISLE.last_day]) / (aisle[AISLE.baskets] - 1)
        out[SIGNAL.category_overdue] = (out[SIGNAL.category_days] + 0.5) / (mean + 0.5)
    if own[KEPT.count]:
        out[SIGNAL.share_of_category] = own[WEIGHT.b14] / aisle[AISLE.lines]
        out[SIGNAL.category_since_last] = aisle[AISLE.baskets] - own[KEPT.category_then]
