"""`basketry rules`: what stands together in baskets."""

from __future__ import annotations

import shutil
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from basketry.affinity.rules.settings import ItemsetSettings, RuleSettings
from basketry.cli.options import Reading, flags
from basketry.cli.tables import Output
from basketry.errors import BasketryError

if TYPE_CHECKING:
    import polars as pl

AND = " + "
WIDE = 140
"""A terminal with fewer columns has no room for all the measures beside the names."""
NAMES = {"itemset": "names", "antecedent": "antecedent_names", "consequent": "consequent_names"}
FORMATS = {"confidence": ".3f", "lift": ".2f", "leverage": ".2g", "conviction": ".2f", "p_adjusted": ".1g"}


@flags("Mining", 0)
@dataclass(kw_only=True)
class Mining(RuleSettings):
    pass


def rules(
    input: str,
    /,
    *,
    itemsets: bool = False,
    mining: Mining | None = None,
    reading: Reading | None = None,
    output: Output | None = None,
) -> None:
    """
    Parameters
    ----------
    input
        The sales export, or the folder of a saved shop.
    itemsets
        List the frequent itemsets, single items included, in place of their rules.
    """
    output = output or Output()
    output.check()
    settings = vars(mining or Mining())
    if itemsets:
        if settings["max_consequents"] != 1:
            raise BasketryError("An itemset has no consequent: leave out --max-consequents or --itemsets.")
        settings = {name: settings[name] for name in vars(ItemsetSettings())}

    from basketry.affinity.rules import tables as find

    table = (find.itemsets if itemsets else find.rules)(input, **settings, **(vars(reading) if reading else {}))
    if output.out is None:
        table = _for_reading(table)
    elif output.table or not output.out.lower().endswith((".json", ".parquet")):
        table = _joined(table)
    output.deliver(table, FORMATS)


def _joined(table: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    return table.with_columns(pl.col(pl.List(pl.String)).list.join(AND))


def _for_reading(table: pl.DataFrame) -> pl.DataFrame:
    """Names in place of ids; a name that several of the table's products share is followed by the id."""
    import polars as pl

    sides = {ids: names for ids, names in NAMES.items() if ids in table.columns}
    pairs = [table.select(id=pl.col(ids).explode(), name=pl.col(names).explode()) for ids, names in sides.items()]
    shared = pl.len().over("name") > 1
    label = pl.when(shared).then(pl.format("{} [{}]", "name", "id")).otherwise("name")
    known = pl.concat(pairs).unique().drop_nulls().select("id", label=label)
    named = pl.col(*sides).list.eval(pl.element().replace(known["id"], known["label"]))
    is_narrow = sys.stdout.isatty() and shutil.get_terminal_size().columns < WIDE
    spare = ["support", "leverage", "conviction"] if is_narrow and "lift" in table.columns else []
    return _joined(table.with_columns(named).drop(*sides.values(), *spare, "p_value", strict=False))
