"""From a sales table to a dataset."""

from pathlib import Path
from typing import Any

import polars as pl

from basketry.data.audit import Audit
from basketry.data.build import build_dataset
from basketry.data.clock import Clock
from basketry.data.dataset import Dataset
from basketry.data.ids import IdMap
from basketry.errors import BasketryError
from basketry.readers.settings import ReadSettings

NAMES = {
    "customer": "customer customerid customer_id household_id user_id",
    "basket": "basket invoiceno basket_id",
    "product": "product stockcode product_id",
    "time": "time invoicedate date transaction_timestamp",
    "quantity": "quantity",
    "amount": "amount sales_value",
    "price": "price unitprice",
    "name": "name description",
    "category": "category product_category",
    "department": "department",
    "brand": "brand",
}


def _open(source: Any, settings: ReadSettings) -> pl.DataFrame:
    if isinstance(source, str | Path):
        if not Path(source).is_file():
            raise BasketryError(f"There is no file {source}: check the path.")
        source = (pl.read_parquet if str(source).endswith("parquet") else pl.read_csv)(source)
    frame = pl.DataFrame(source)
    names = {c: role for role, known in NAMES.items() for c in frame.columns if c.lower() in known.split()}
    frame = frame.rename(names | {c: r for r, c in settings.columns.items() if c in frame.columns})
    ids = [c for c in ("customer", "basket", "product") if c in frame.columns]
    return frame.with_columns(pl.col(ids).cast(pl.String).str.strip_suffix(".0"))


def read(source: Any, *, products: Any = None, customers: Any = None, **options: Any) -> Dataset:
    """Read one long table of sales; `options` are the fields of `ReadSettings`."""
    settings = ReadSettings(**options)
    rows = _open(source, settings)
    total = len(rows)
    if "quantity" not in rows.columns:
        rows = rows.with_columns(quantity=1.0)
    if "price" in rows.columns:
        rows = rows.with_columns(amount=pl.col("price") * pl.col("quantity"))
    time = pl.col("time").str.to_datetime() if rows["time"].dtype == pl.String else pl.col("time").cast(pl.Datetime)
    rows = rows.filter(pl.col("quantity") > 0).with_columns(time.dt.epoch("s"))
    if "basket" not in rows.columns:
        rows = rows.with_columns(basket=pl.format("{}/{}", "customer", pl.col("time") // 86_400))
    names = [pl.col("name").drop_nulls().mode().min()] if "name" in rows.columns else []
    catalogue = rows.group_by("product").agg(names).sort("product")
    people = IdMap.of(rows["customer"]).ids.to_frame("customer")
    if products is not None:
        catalogue = catalogue.join(_open(products, settings), on="product", how="left").sort("product")
    if customers is not None:
        people = people.join(_open(customers, settings), on="customer", how="left").sort("customer")
    baskets = rows.group_by("basket").agg(pl.col("customer", "time", *settings.trip_columns).min())
    baskets = baskets.with_columns(customer=IdMap(people["customer"]).codes(baskets["customer"]))
    lines = rows.with_columns(
        basket=IdMap(baskets["basket"]).codes(rows["basket"]),
        product=IdMap(catalogue["product"]).codes(rows["product"]),
    )
    audit = Audit(getattr(source, "name", "a table"), len(rows), {"not a purchase": total - len(rows)})
    return build_dataset(catalogue, people, baskets, lines, Clock.CALENDAR, audit)
