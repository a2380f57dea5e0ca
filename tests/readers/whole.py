import polars as pl

from basketry.readers.columns.column import load
from basketry.readers.formats.opening import open_table


def read_table(source):
    """A table's cells as the readers see them, without its empty rows."""
    table = open_table(source)
    frame = pl.DataFrame(
        {
            name: (column.text() if column.values.dtype == pl.String else column.values).gather(column.codes)
            for name, column in load(table, table.header).items()
        }
    )
    return frame.filter(pl.any_horizontal(pl.all().is_not_null())) if frame.width else frame
