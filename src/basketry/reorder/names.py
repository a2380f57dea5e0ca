"""The signals, by group. A signal that the data cannot give, or that does not apply to a row, is `ABSENT`."""

from basketry.reorder.layout import columns

ABSENT = -1.0

POOLED = "category_next_rate category_soon_rate category_first_rate category_usual_days category_popularity"
GROUPS = {
    "pair": "bought share share_since_first baskets_since_last baskets_since_first streak last_five last_five_share "
    "in_second_last in_third_last expected_share last_quantity quantity_ratio cart_place",
    "decay": "recent_2_baskets recent_4_baskets recent_14_baskets recent_week recent_month recent_4_months stock "
    "in_small_baskets in_large_baskets",
    "rhythm": "days_since_last usual_days last_days overdue overdue_for_product irregularity overdue_in_baskets "
    "beyond_longest_gap bought_twice_running purchases_since_last",
    "company": "in_typical_baskets in_baskets_like_latest after_baskets_like_latest size_then typical_then "
    "mates_bought_since latest_is_typical like_the_one_before like_two_before",
    "occasion": "on_this_weekday at_this_hour after_this_gap size_at_this_hour size_after_this_gap hour weekday",
    "customer": "baskets products basket_size small_basket_size last_basket_size gap gap_before usual_gap gap_ratio "
    "repeat_rate running_rate take_up_rate typicality mainstream days_as_customer",
    "category": "category_share category_lately category_days category_baskets category_overdue share_of_category "
    "category_since_last category_products",
    "product": "popularity repeat_buyers next_basket_rate soon_rate first_time_rate product_days sales_per_buyer "
    "product_place bought_alone " + POOLED,
    "trend": "sales_today sales_3_days sales_2_weeks sales_2_months surge swell new_buyers_lately return_lately "
    "days_unsold staleness own_surge discount dearer_than_paid sales_last_day burstiness category_swell",
}

NAMES = [name for names in GROUPS.values() for name in names.split()]
GROUP_OF = {name: group for group, names in GROUPS.items() for name in names.split()}
SIGNAL = columns(" ".join(NAMES))
"""Each signal's column."""

NEED_DAYS = (
    "recent_week recent_month recent_4_months stock days_since_last usual_days last_days overdue overdue_for_product "
    "irregularity gap gap_before usual_gap gap_ratio days_as_customer category_days category_overdue product_days "
    "category_usual_days "
) + GROUPS["occasion"]
NEED_DATES = "weekday " + GROUPS["trend"]
NEED_CATEGORIES = f"{GROUPS['category']} {POOLED} category_swell"
