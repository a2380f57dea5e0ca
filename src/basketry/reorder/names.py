"""The signals, by group. A signal that the data cannot give, or that does not apply to a row, is `ABSENT`."""

from collections import namedtuple
from typing import Any

ABSENT = -1.0

GROUPS = {
    "pair": "bought share share_since_first baskets_since_last baskets_since_first streak last_five last_five_share "
    "expected_share last_quantity cart_place",
    "decay": "recent_2_baskets recent_4_baskets recent_14_baskets recent_week recent_month recent_4_months stock "
    "in_small_baskets in_large_baskets",
    "rhythm": "days_since_last usual_days last_days overdue overdue_for_product irregularity overdue_in_baskets "
    "bought_twice_running",
    "occasion": "on_this_weekday at_this_hour after_this_gap size_at_this_hour hour weekday",
    "customer": "baskets basket_size last_basket_size gap usual_gap gap_ratio repeat_rate days_as_customer",
    "category": "category_share category_days category_baskets share_of_category category_since_last category_products",
    "product": "popularity repeat_buyers next_basket_rate soon_rate product_days sales_per_buyer product_place",
    "trend": "sales_today sales_3_days sales_2_weeks sales_2_months surge swell days_unsold staleness own_surge "
    "discount dearer_than_paid",
}

NAMES = [name for names in GROUPS.values() for name in names.split()]
GROUP_OF = {name: group for group, names in GROUPS.items() for name in names.split()}
SIGNAL: Any = namedtuple("Signal", NAMES)(*range(len(NAMES)))
"""Each signal's column."""

NEED_DAYS = (
    "recent_week recent_month recent_4_months stock days_since_last usual_days last_days overdue overdue_for_product "
    "irregularity on_this_weekday at_this_hour after_this_gap size_at_this_hour hour gap usual_gap gap_ratio "
    "days_as_customer category_days product_days"
)
NEED_DATES = "weekday " + GROUPS["trend"]
