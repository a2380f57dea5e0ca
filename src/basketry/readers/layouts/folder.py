"""The tables in a folder, by their names."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from basketry.errors import BasketryError
from basketry.readers.columns.names import key
from basketry.readers.columns.table import listed
from basketry.readers.formats.folder import STRAY, check_files

ENDINGS = ("parquet", "csv", "csv.gz", "csv.zip", "tsv", "tsv.gz", "txt", "txt.gz", "jsonl", "xlsx")
"""Of two copies of one table, the one whose ending comes first is read."""


class Folder:
    def __init__(self, path: Path, name: str | None = None, leave: Collection[Path] = ()) -> None:
        """`leave` holds the side tables that the user named, which are read in any case."""
        self.path, self.name, self.leave = path, name or path.resolve().name, leave
        try:
            self.entries = sorted(one for one in path.iterdir() if not STRAY.match(one.name))
        except OSError as error:
            raise BasketryError(f"{path} cannot be opened ({error.strerror}): check its permissions.") from None
        check_files(len(self.entries), self.name)
        self.files: dict[str, Path] = {}
        """A name such as `order_items`, without its ending, letter case or punctuation → the file."""
        for ending in ENDINGS:
            for file in self.entries:
                if file.name.lower().endswith(f".{ending}") and file.is_file():
                    stem = key(file.name[: -len(ending) - 1].replace("(", " "))
                    self.files.setdefault(stem.removeprefix("olist").removesuffix("dataset"), file)

    def innermost(self) -> Folder:
        """An archive often holds nothing but one folder."""
        if len(self.entries) == 1 and (inner := self.entries[0]).is_dir() and not inner.is_symlink():
            return Folder(inner, self.name, self.leave).innermost()
        return self

    def only_file(self) -> Path | None:
        """The file, if the folder holds nothing else but side tables."""
        own = [one for one in self.entries if _real(one) not in self.leave]
        return own[0] if len(own) == 1 and own[0].is_file() and "=" not in self.path.name else None

    def find(self, names: str) -> Path | None:
        """The table with the first of these names that is there."""
        return next((self.files[name] for name in names.split() if name in self.files), None)

    def unread(self, *used: Path | None) -> list[str]:
        """A note on all else that the folder holds."""
        names = [one.name for one in self.entries if one not in used and _real(one) not in self.leave]
        return [f"Passed over in {self.name}: {listed(names, 20)}."] if names else []


def _real(path: Path) -> Path:
    """`Path.resolve` raises on a link that leads to itself."""
    return Path(os.path.realpath(path))
