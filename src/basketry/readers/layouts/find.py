"""Which layout an input has."""

import os
from pathlib import Path
from typing import Any

from basketry.readers.layouts.folder import Folder
from basketry.readers.layouts.instacart import open_instacart
from basketry.readers.layouts.layout import Layout
from basketry.readers.settings import ReadSettings
from basketry.readers.tables import open_table

FOLDERS = (open_instacart,)
"""Each gives None for a folder that is not its kind."""


def open_layout(source: Any, settings: ReadSettings) -> Layout:
    if isinstance(source, Layout):
        return source
    is_path = isinstance(source, str | os.PathLike) and "://" not in str(source)
    path = Path(os.path.expanduser(source)) if is_path else None  # noqa: PTH111 (Path.expanduser raises on "~$x.csv")
    if path and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        folder = Folder(path)
        for opener in FOLDERS:
            if layout := opener(folder, settings):
                return layout
    return Layout(open_table(source, settings.encoding))
