"""The ULSDPB package's folder: purchases in y.csv, trips' covariates in x.csv and customers' in w.csv."""

from functools import partial

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.readers.columns.coder import encode
from basketry.readers.columns.column import Column
from basketry.readers.formats.ulsdpb import IDS, read_covariates, read_purchases
from basketry.readers.layouts.folder import Folder
from basketry.readers.layouts.layout import Layout, in_memory, only, spread, widened
from basketry.readers.settings import ReadSettings

NOTES = ("y.csv gives the order of each customer's baskets, but no dates. A repeated line is another unit.",)


def open_ulsdpb(folder: Folder, settings: ReadSettings) -> Layout | None:
    if not folder.files and (folder.path / "data").is_dir():
        folder = Folder(folder.path / "data", folder.name)
    if not (path := folder.find("y")) or path.name.lower() != "y.csv":
        return None
    purchases = read_purchases(folder.path)
    x, w = read_covariates(folder.path, purchases)
    rows = purchases.rows()
    customer, basket = rows[:, 0], ragged.owners(purchases.basket_start)
    lines = pl.DataFrame(rows, schema=list(IDS), orient="row").with_columns(
        trip=basket - purchases.customer_start[customer] + 1
    )
    table = in_memory(folder.name, lines)

    def covariate(name: str, values: np.ndarray) -> Column:
        return spread(Column(name, *encode(pl.Series(values)), table), basket)

    made = {f"x{number}": partial(covariate, f"x{number}", one) for number, one in enumerate(x.values.T, 1)}
    people = {f"w{number}": one for number, one in enumerate(w.values.T, 1)}
    return Layout(
        widened(table, list(made)),
        only(customer=IDS[0], basket=IDS[1], product=IDS[2], time="trip"),
        list(made),
        customers=pl.DataFrame({IDS[0]: np.arange(purchases.n_customers), **people}) if people else None,
        made=made,
        notes=NOTES,
    )
