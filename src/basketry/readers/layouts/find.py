"""Which layout an input has."""

import os
from pathlib import Path
from typing import Any

from basketry.errors import BasketryError
from basketry.readers.layouts.folder import Folder
from basketry.readers.layouts.instacart import open_instacart
from basketry.readers.layouts.layout import Layout
from basketry.readers.layouts.lists import open_lists
from basketry.readers.layouts.related import open_related
from basketry.readers.layouts.shopify import open_shopify
from basketry.readers.layouts.ulsdpb import open_ulsdpb
from basketry.readers.layouts.wide import open_wide
from basketry.readers.names import is_known
from basketry.readers.settings import ReadSettings
from basketry.readers.tables import open_table

FOLDERS = (open_instacart, open_ulsdpb, open_related)
"""Each gives None for a folder that is not its kind."""


def open_layout(source: Any, settings: ReadSettings, sides: tuple[Any, ...] = ()) -> Layout:
    """A folder is judged by the names in it, a table by its header, and a file without one by its first lines."""
    if isinstance(source, Layout):
        return source
    # Unlike their twins on Path, these functions do not raise on a name that is odd or too long.
    path = Path(os.path.expanduser(source)) if isinstance(source, str | os.PathLike) else None  # noqa: PTH111
    file = path if path and os.path.isfile(path) else None  # noqa: PTH113
    if path and os.path.isdir(path) and settings.layout is None and settings.query is None:  # noqa: PTH112
        folder = Folder(path, leave=[Path(one).resolve() for one in sides if isinstance(one, str | os.PathLike)])
        for opener in FOLDERS:
            if layout := opener(folder, settings):
                return layout
    if settings.layout == "baskets" and file and (layout := open_lists(file, settings.encoding, is_sure=True)):
        return layout
    table = open_table(source, settings.encoding, sheet=settings.sheet, query=settings.query, leave=sides)
    if settings.layout == "baskets":
        raise BasketryError(f"{table.name} is no text file, so it has no basket on each line: leave out --layout.")
    if settings.layout == "long":
        return Layout(table)
    if layout := open_shopify(table, settings):
        return layout
    if "product" in settings.columns:
        return Layout(table)
    is_strange = file and not settings.columns and sum(map(is_known, table.header)) < 2
    lists = open_lists(file, settings.encoding, is_sure=False) if file and is_strange else None
    return lists or open_wide(table) or Layout(table)
