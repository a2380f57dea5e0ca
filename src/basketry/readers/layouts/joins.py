"""Following an id from one table to another."""

import numpy as np
import polars as pl

from basketry.data.ids import IdMap
from basketry.errors import BasketryError
from basketry.readers.columns.column import Column, load
from basketry.readers.columns.roles import find_column
from basketry.readers.columns.spelling import code_ids, parse_ids
from basketry.readers.columns.table import Table


def required(table: Table, names: str) -> dict[str, Column]:
    """The columns that a layout cannot do without, under the names asked for."""
    found = {}
    for name in names.split():
        if (column := find_column(table, name)) is None:
            raise BasketryError(f"{table.name} has no column {name}, only {table.listing()}: export it again in full.")
        found[name] = column
    columns = load(table, list(found.values()))
    return {name: columns[column] for name, column in found.items()}


def rows_in(key: Column, target: Column) -> np.ndarray:
    """For each row of `key`, the row of `target` that has its id, or −1. No id may stand twice in `target`."""
    ids, codes = code_ids([target])
    filled = np.flatnonzero(codes >= 0)
    row = np.full(len(ids) + 1, -1, dtype=np.int32)
    row[codes[filled]] = filled
    if len(filled) > len(ids):
        twice = int(filled[row[codes[filled]] != filled][0])
        places = " and ".join(target.table.locate(one) for one in (twice, int(row[codes[twice]])))
        raise BasketryError(f"{target.table.name} has the same {target.name} on {places}: keep one row for each.")
    return row[IdMap(ids).codes(parse_ids(key))][key.codes]


def looked_up(key: Column, target: Column, label: Column) -> pl.Series:
    """For each row of `key`, the label that stands beside its id in the other table."""
    return label.text().gather(label.codes).extend_constant(None, 1).gather(rows_in(key, target))
