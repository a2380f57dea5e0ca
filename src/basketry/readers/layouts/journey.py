"""The Complete Journey's catalogue, in 84.51°'s spelling or dunnhumby's. It has no names, only types and sizes."""

import polars as pl

from basketry.readers.columns.roles import find_column
from basketry.readers.columns.table import Table
from basketry.readers.layouts.joins import required
from basketry.readers.layouts.layout import in_memory

SPELLINGS = ("product_category product_type package_size", "commodity_desc sub_commodity_desc curr_size_of_product")


def with_names(table: Table) -> Table:
    """Such a catalogue with a name for each product, and any other table as it is."""
    for spelling in SPELLINGS:
        names = f"product_id brand department {spelling}"
        if all(find_column(table, name) for name in names.split()) and not find_column(table, "product_name"):
            titles = f"product_id brand department {SPELLINGS[0]}".split()
            cells = [one.text().gather(one.codes) for one in required(table, names).values()]
            kind = pl.coalesce("product_type", "product_category", "department").str.to_titlecase()
            name = pl.concat_str(kind, pl.col("package_size").str.to_lowercase(), separator=", ", ignore_nulls=True)
            frame = pl.DataFrame(dict(zip(titles, cells, strict=True))).with_columns(name=name)
            return in_memory(table.name, frame.drop("package_size"), table.locate)
    return table
