"""Ids keep their spelling. Only what a program did to them on the way is undone, or else refused."""

import numpy as np
import polars as pl

from basketry.compute.gather import gather
from basketry.data.ids import UNKNOWN, IdMap
from basketry.readers.columns.coder import encode
from basketry.readers.columns.column import MISSING, Column

WALK_IN = ["guest", "guest customer", "walk-in", "walk in", "walkin", "walk-in customer", "walk in customer"]
NOBODY = [*MISSING, *WALK_IN, "none", "anonymous", "unknown", "(not set)"]
RUINED = "an id that was rounded as a number: export that column again as text"


def parse_ids(column: Column, *, may_be_missing: bool = False) -> pl.Series:
    """The id that each value spells. With `may_be_missing`, words such as NULL or Guest are no id."""
    values = column.values
    if values.dtype.is_float():
        column.refuse(values.abs() >= 2.0 ** (24 if values.dtype == pl.Float32 else 53), RUINED)
        whole = values.cast(pl.Int64).cast(pl.String)
        return whole.zip_with((values == values.floor()).fill_null(True), values.cast(pl.String))
    if values.dtype.is_integer():
        return values.cast(pl.String)
    ids = column.text()
    if "mail" in column.name.lower():
        ids = ids.str.to_lowercase()
    odd = ids.str.contains(r"[^0-9]")
    if not odd.any():
        return ids

    column.refuse(ids.str.contains(r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}$"), RUINED)
    if ids.str.contains(r"^=|[^ -~]").any():
        ids = ids.str.replace(r'^="(.*)"$', "$1").str.normalize("NFC").replace("", None)
        ids = ids.str.replace_all("\u00a0", " ", literal=True)
    absent = ids.str.to_lowercase().is_in(NOBODY)
    others = ids.filter(~absent & (ids != "NA"))
    all_numbers = others.str.contains(r"^-?[0-9]+([.,]0+)?$").all()
    if may_be_missing:
        # R writes NA for no value, but among ids with letters, or in a handful, it may well be one of them.
        ids = ids.set((absent | (ids == "NA") & (all_numbers and len(others) >= 10)).fill_null(False), None)
    return ids.str.replace(r"[.,]0+$", "") if all_numbers else ids


def code_ids(parts: list[Column], *, may_be_missing: bool = False) -> tuple[pl.Series, np.ndarray]:
    """The distinct ids, in no order, and each row's position among them or `UNKNOWN`. Several columns make one id."""
    ids, codes = parse_ids(parts[0], may_be_missing=may_be_missing), parts[0].codes
    for part in parts[1:]:
        pairs, codes = encode(pl.Series(codes.astype(np.int64) * len(part.values) + part.codes))
        left, right = np.divmod(pairs.to_numpy(), len(part.values))
        ids = ids.gather(left) + "/" + parse_ids(part, may_be_missing=may_be_missing).gather(right)
    original = parts[0].values
    if len(parts) == 1 and (original.dtype.is_integer() or ids.eq_missing(original.cast(pl.String)).all()):
        if not ids.has_nulls():
            return ids, codes
        present = ids.is_not_null().to_numpy()
        return ids.drop_nulls(), gather(np.where(present, np.cumsum(present) - 1, UNKNOWN).astype(np.int32), codes)
    distinct = IdMap(ids.drop_nulls().unique())
    return distinct.ids, gather(distinct.codes(ids), codes)
