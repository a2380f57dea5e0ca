"""Which layout an input has."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from basketry.errors import BasketryError
from basketry.readers.columns.names import is_known
from basketry.readers.columns.table import Table
from basketry.readers.formats.archive import unpack
from basketry.readers.formats.opening import Scratch, is_archive, open_table, open_unpacked
from basketry.readers.layouts.folder import Folder
from basketry.readers.layouts.headless import open_headless
from basketry.readers.layouts.instacart import open_instacart
from basketry.readers.layouts.layout import Layout
from basketry.readers.layouts.linked import open_related
from basketry.readers.layouts.lists import open_lists
from basketry.readers.layouts.shopify import open_shopify
from basketry.readers.layouts.ulsdpb import open_ulsdpb
from basketry.readers.layouts.wide import open_wide
from basketry.readers.settings import ReadSettings
from basketry.storage.files import expanded

FOLDERS = (open_instacart, open_ulsdpb, open_related)
"""Each gives None for a folder that is not its kind."""


def open_layout(source: Any, settings: ReadSettings, sides: tuple[Any, ...] = ()) -> Layout:
    """A folder is judged by the names in it, a table by its header, and a file without one by its first lines."""
    if isinstance(source, Layout):
        return source
    # Unlike their twins on Path, these functions do not raise on a name that is odd or too long.
    path = expanded(source) if isinstance(source, str | os.PathLike) and source else None
    is_file = path and os.path.isfile(path)  # noqa: PTH113
    scratch, folder, file = None, None, path if is_file else None
    if file and settings.query is None and is_archive(file):
        scratch = Scratch()
        unpack(file, scratch.path)
        folder = Folder(scratch.path, file.name).innermost()
    elif path and settings.query is None and os.path.isdir(path):  # noqa: PTH112
        leave = [Path(one).resolve() for one in sides if isinstance(one, str | os.PathLike)]
        folder = Folder(path, leave=leave).innermost()
    if folder:
        for opener in FOLDERS if settings.layout is None else ():
            if layout := opener(folder, settings):
                return replace(layout, scratch=scratch)
        file = folder.only_file()
    if settings.layout == "baskets" and file and (layout := open_lists(file, settings.encoding, is_sure=True)):
        return layout
    if scratch and folder:
        table = open_unpacked(scratch, folder.name, settings.encoding, settings.sheet)
    else:
        table = open_table(source, settings.encoding, sheet=settings.sheet, query=settings.query, leave=sides)
    return _of_table(table, file, settings)


def _of_table(table: Table, file: Path | None, settings: ReadSettings) -> Layout:
    if settings.layout == "baskets":
        raise BasketryError(f"{table.name} is no text file, so it has no basket on each line: leave out --layout.")
    is_open = settings.layout is None
    if is_open and (layout := open_shopify(table, settings)):
        return layout
    if file and (known := sum(map(is_known, table.header))) < 2:
        may_be_lists = is_open and not settings.columns and (not known or len(table.header) == 1)
        if may_be_lists and (layout := open_lists(file, settings.encoding, is_sure=False)):
            return layout
        if headless := open_headless(file, table, settings):
            return Layout(headless)
    return (open_wide(table) if is_open and "product" not in settings.columns else None) or Layout(table)
