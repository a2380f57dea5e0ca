"""The next-basket protocols on outside data. Non-merchandise is left in, as the peers' figures have it."""

from dataclasses import replace

from harness import DATA

import basketry as bk
from basketry.data.splits import cut_in_time, given_split, last_baskets
from basketry.readers.sample import complete_journey


def everything_sells(data):
    return replace(data, products=data.products.with_columns(merchandise=True))


def instacart():
    """Each user's `train` order, which is their last. Measured at k = 10."""
    return last_baskets(everything_sells(bk.read(DATA / "instacart")))


def journey():
    """The last basket of each Complete Journey household that has three or more. Measured at k = 20."""
    return last_baskets(everything_sells(complete_journey()), min_baskets=3)


def tafeng(learn_before="2001-02-01"):
    """The `test` baskets from February on, with labels from before it; with None, all tests, as published.

    Measured at k = 10, with `ndcg_whole`.
    """
    data = bk.read(DATA / "tafeng" / "baskets.parquet", trip_columns=["part"])
    return given_split(everything_sells(data), "part", learn_before=learn_before)


def online_retail():
    """The default split of `basketry evaluate`, a cut in time. Measured at k = 10."""
    return cut_in_time(everything_sells(bk.read(DATA / "online-retail" / "online_retail.parquet")))
