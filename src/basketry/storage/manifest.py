"""The manifest names the files that make up a saved shop. Replacing it is what saves the shop."""

from __future__ import annotations

import json
import re
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from basketry.errors import BasketryError

MANIFEST = "manifest.json"
FORMAT = "basketry-shop"
VERSION = 1
GENERATION = re.compile(r"save-(\d{6,})\.basketry")
"""The name of a subfolder that holds one save."""

MAX_BYTES = 50_000_000


class NotAShop(BasketryError):
    """The folder holds no shop."""


class DamagedShop(BasketryError):
    """The folder holds a shop with a file missing or changed."""

    @classmethod
    def at(cls, folder: Path, fault: str) -> DamagedShop:
        return cls(f"The shop in {folder} is damaged ({fault}): restore it from a copy or fit it again.")


@dataclass(frozen=True)
class Manifest:
    written_by: str
    generation: str
    bundles: dict[str, dict[str, dict[str, int]]]
    """Bundle → path within it → its `bytes` and `crc32`."""

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        """The manifest of a shop that this release can open."""
        if not folder.is_dir():
            raise NotAShop(f"There is no folder {folder}: give the folder that basketry fit wrote.")
        content = _json_object(folder / MANIFEST)
        if content.get("format") != FORMAT:
            if generations(folder):
                raise DamagedShop.at(folder, f"{MANIFEST} is missing or unreadable")
            raise NotAShop(f"{folder} holds no saved shop: give the folder that basketry fit wrote.")
        version = content.get("version")
        if isinstance(version, int) and version > VERSION:
            raise BasketryError(
                f"The shop in {folder} has format {version}, newer than the {VERSION} that this release knows: "
                "upgrade Basketry."
            )
        manifest = cls(content.get("written_by", ""), content.get("generation", ""), content.get("bundles", {}))
        if version != VERSION or not manifest._is_sound():
            raise DamagedShop.at(folder, f"{MANIFEST} is not as it was written")
        return manifest

    def _is_sound(self) -> bool:
        """Whether every entry is complete and stays inside the shop."""
        try:
            entries = [
                (PurePosixPath(name, path), mark)
                for name, files in self.bundles.items()
                for path, mark in files.items()
            ]
            return bool(entries and GENERATION.fullmatch(self.generation)) and all(
                not path.is_absolute() and ".." not in path.parts and mark.keys() == {"bytes", "crc32"}
                for path, mark in entries
            )
        except (AttributeError, TypeError):
            return False


def generations(folder: Path) -> list[Path]:
    """The subfolders that saves have made, finished or not."""
    return [path for path in folder.iterdir() if GENERATION.fullmatch(path.name) and path.is_dir()]


def fingerprint(path: Path) -> dict[str, int]:
    size = crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            size, crc = size + len(block), zlib.crc32(block, crc)
    return {"bytes": size, "crc32": crc}


def _json_object(path: Path) -> dict:
    try:
        content = json.loads(path.read_bytes()) if path.is_file() and path.stat().st_size <= MAX_BYTES else None
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
