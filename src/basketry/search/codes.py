"""Finding a product by its id or its barcode."""

from __future__ import annotations

import re
import zlib
from bisect import bisect_left

import numpy as np
import polars as pl

COLUMNS = re.compile(r"(?i)barcode|bar code|(?<![a-z])(ean|upc|gtin|isbn|asin|plu|sku|mpn)(?![a-z])")
_SPACERS = re.compile(r"[\s-]")
LONG = 8
"""From this length on, zeros in front of a number do not count: a UPC is an EAN without its first one."""


def code_table(products: pl.DataFrame) -> pl.DataFrame:
    """Each id and barcode of the merchandise, with its `row`, its `kind` and a `hash`, by which they are sorted."""
    columns = ["product", *(name for name in products.columns if COLUMNS.search(name))]
    parts = [
        products.select(
            code=products[name].cast(pl.String).str.strip_suffix(".0"),
            row=pl.int_range(pl.len()),
            kind=pl.lit("id" if name == "product" else "code"),
        ).filter(products["merchandise"])
        for name in columns
        if not products[name].dtype.is_nested()
    ]
    table = pl.concat(parts).drop_nulls().unique(["code", "row"], keep="first", maintain_order=True)
    hashes = np.fromiter((_hash(_plain(code)) for code in table["code"].to_list()), np.uint32, len(table))
    return table.with_columns(hash=hashes).sort("hash", maintain_order=True)


class Codes:
    def __init__(self, table: pl.DataFrame) -> None:
        self._table, self._hashes = table, table["hash"].to_numpy().data
        self._are_numbers = not table["code"].str.contains(r"^\D").any()

    def find(self, text: str) -> dict[int, str]:
        """The products that have this code → the reason. Letter case, spaces and hyphens count only between two."""
        if self._are_numbers and text[:1].isalpha():
            return {}
        wanted, text = _hash(plain := _plain(text)), text.strip()
        low = bisect_left(self._hashes, wanted)
        if not plain or low == len(self._hashes) or self._hashes[low] != wanted:
            return {}
        rows = self._table.slice(low, bisect_left(self._hashes, wanted + 1) - low).rows()
        # Numbers with something between them, such as 2 4, are a size unless they are long enough for a barcode.
        loose = len(plain) >= LONG or not plain.isdigit()
        found = [row for row in rows if _plain(row[0]) == plain and (loose or row[0] == text)]
        return {row: f"has the {kind} {code}" for code, row, kind, _ in sorted(found, key=lambda row: row[0] != text)}


def _plain(code: str) -> str:
    plain = _SPACERS.sub("", code).casefold()
    return plain.lstrip("0").zfill(LONG) if len(plain) >= LONG and plain.isdigit() else plain


def _hash(plain: str) -> int:
    return zlib.crc32(plain.encode(errors="replace"))
