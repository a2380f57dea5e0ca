"""`basketry export`: the cleaned data, as tables for a database or another tool."""

from __future__ import annotations

from os.path import expanduser, isfile, join
from typing import TYPE_CHECKING, Literal

from basketry.cli.options import Reading
from basketry.cli.tables import Output
from basketry.errors import BasketryError
from basketry.storage.manifest import MANIFEST

if TYPE_CHECKING:
    import polars as pl

    from basketry.data.dataset import Dataset

Show = Literal["sales", "products", "customers", "events"]


def export(
    input: str, /, *, show: Show = "sales", reading: Reading | None = None, output: Output | None = None
) -> None:
    """
    Parameters
    ----------
    input
        The sales export, or the folder of a saved shop.
    show
        Which table: the purchases net of returns, the catalogue, the customers, or views, likes, carts and ratings.
    """
    from basketry.shop.shop import load

    (output := output or Output()).check()
    is_shop = isfile(join(expanduser(input), MANIFEST))  # noqa: PTH111, PTH113, PTH118 (a URL is no path)
    if is_shop and reading:
        raise BasketryError("The reading flags have no effect on a saved shop: leave them out.")
    output.deliver(_table(load(input).data if is_shop else (reading or Reading()).read(input), show))


def _table(data: Dataset, show: Show) -> pl.DataFrame:
    """In columns that `basketry.read` takes back."""
    import polars as pl

    from basketry.data.clock import DAY, Clock

    if show in ("products", "customers"):
        return getattr(data, show)
    if show == "sales":
        if not data.n_baskets:
            raise BasketryError("This shop is a catalogue without sales: add --show products.")
        table = data.to_frame()
    else:
        table = data.events.with_columns(
            customer=data.customer_ids.spellings(data.events["customer"].to_numpy()),
            product=data.product_ids.spellings(data.events["product"].to_numpy()),
            time=pl.from_epoch("time", "s") if data.clock.has_dates else "time",
        )
    if data.clock is Clock.RELATIVE:
        return table.with_columns(pl.col("time") / DAY).rename({"time": "day"})
    return table if data.clock.has_order else table.drop("time")
