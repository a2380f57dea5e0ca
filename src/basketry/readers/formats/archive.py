"""Zip archives, which workbooks are too. What one would unpack to is checked before any of it is."""

import lzma
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from basketry.errors import BasketryError

MAX_FILES = 10_000
MAX_UNPACKED = 50 * 10**9
MAX_RATIO = 300
"""Sales shrink 5 to 30 times."""
SMALL = 50 * 10**6


@contextmanager
def open_zip(path: Path, most: int = MAX_UNPACKED) -> Iterator[zipfile.ZipFile]:
    """`zipfile` stops at the size that the archive declares, so a false one is found as damage."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if len(archive.infolist()) > MAX_FILES:
                raise too_many(path.name)
            if size > most or size > max(SMALL, MAX_RATIO * path.stat().st_size):
                raise BasketryError(
                    f"{path.name} would unpack to {size // 10**6:,} MB, which is over {most // 10**9} GB or "
                    f"{MAX_RATIO} times its size: save the table as CSV or Parquet."
                )
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise BasketryError(f"{path.name} is locked with a password: unpack it, and give the folder.")
            yield archive
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeError):
        raise BasketryError(f"{path.name} is a damaged workbook or zip archive: export it again.") from None
    except NotImplementedError:
        raise BasketryError(f"{path.name} is packed in a rare way: unpack it, and give the folder.") from None
    except OSError as error:
        raise BasketryError(
            f"{path.name} cannot be unpacked ({error.strerror or error}): unpack it yourself, and give the folder."
        ) from None


def too_many(name: str) -> BasketryError:
    return BasketryError(f"{name} holds more than {MAX_FILES:,} files: give a folder of only the exports.")


def is_workbook(path: Path) -> bool:
    with open_zip(path) as archive:
        return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())


def unpack(path: Path, folder: Path) -> None:
    """`extractall` keeps every member inside the folder, and makes no links."""
    with open_zip(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if len({member.filename.lower() for member in members}) < len(members):
            raise BasketryError(f"{path.name} holds two files of one name: pack them again under different names.")
        if sum(member.file_size for member in members) > shutil.disk_usage(folder).free:
            raise BasketryError(f"There is no room to unpack {path.name}: free some, or set TMPDIR to another disk.")
        archive.extractall(folder)
