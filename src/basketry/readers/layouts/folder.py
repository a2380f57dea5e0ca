"""The tables in a folder, by their names."""

from pathlib import Path

from basketry.errors import BasketryError
from basketry.readers.names import key

ENDINGS = ("parquet", "csv", "csv.gz", "tsv", "tsv.gz", "txt", "txt.gz", "jsonl", "xlsx")
"""Of two copies of one table, the one whose ending comes first is read."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.resolve().name
        try:
            files = sorted(one for one in path.iterdir() if one.is_file() and not one.name.startswith((".", "~$")))
        except OSError as error:
            raise BasketryError(f"{path} cannot be opened ({error.strerror}): check its permissions.") from None
        self.files: dict[str, Path] = {}
        """A name such as `order_items`, without its ending, letter case or punctuation → the file."""
        for ending in ENDINGS:
            for file in files:
                if file.name.lower().endswith(f".{ending}"):
                    name = key(file.name[: -len(ending) - 1].replace("(", " "))
                    self.files.setdefault(name.removeprefix("olist").removesuffix("dataset"), file)

    def find(self, names: str) -> Path | None:
        """The table with the first of these names that is there."""
        return next((self.files[name] for name in names.split() if name in self.files), None)

    def unread(self, *used: Path | None) -> list[str]:
        """A note on the other tables, if there are any."""
        names = sorted(file.name for file in self.files.values() if file not in used)
        shown = ", ".join(names[:8]) + (", …" if len(names) > 8 else "")
        return [f"Tables in the folder that are not read: {shown}."] if names else []
