"""What an .xlsx file says of a sheet beyond its values: its extent, merged cells, and numbers shown with zeros."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from xml.etree import ElementTree

from basketry.errors import BasketryError

MAX_CELLS = 100_000_000
BLOCK = 1 << 23
WIDE_CELL = re.compile(rb'c r="([A-Z]{2,3})[0-9]+"[^>]*(?<!/)>')
MERGED = re.compile(rb'mergeCell ref="([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"')


@dataclass
class Looks:
    """Rows and columns are counted from zero."""

    merged: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """Column → the first and last row of each cell that spans rows."""
    padded: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """Column → the row and the digits of each number with a format such as 00000."""


def read_looks(archive: zipfile.ZipFile, sheet: str, name: str) -> Looks:
    """Refuses a sheet whose rectangle is too large: fastexcel would take memory for every cell in it, filled or not."""
    looks = Looks()
    if (member := _member(archive, sheet)) is None:
        return looks
    digits = _padding_styles(archive)
    padded = re.compile(rb'c r="([A-Z]+)([0-9]+)" s="(%b)"(?: t="n")?>' % b"|".join(digits))
    n_rows, n_columns = 0, 26
    for block in _blocks(archive, member):
        n_columns = max([n_columns, *(_column(letters) + 1 for letters in set(WIDE_CELL.findall(block)))])
        last = block.rfind(b'c r="', 0, max(block.rfind(b"v>"), block.rfind(b"is>"), 0))
        if found := re.match(rb'c r="[A-Z]+([0-9]+)', block[last : last + 30]):
            n_rows = max(n_rows, int(found[1]))
        if n_rows * n_columns > MAX_CELLS:
            raise BasketryError(
                f"{name} spans {n_rows:,} rows and {n_columns:,} columns, which is over {MAX_CELLS:,} cells: "
                "delete the stray cells far from the table, or save it as CSV."
            )
        for letters, top, bottom in MERGED.findall(block):
            if int(top) < int(bottom):
                looks.merged.setdefault(_column(letters), []).append((int(top) - 1, int(bottom) - 1))
        for letters, row, style in padded.findall(block) if digits else ():
            looks.padded.setdefault(_column(letters), []).append((int(row) - 1, digits[style]))
    return looks


def _column(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - 64, letters, 0) - 1


def _blocks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """The sheet's XML, cut between tags."""
    rest = b""
    with archive.open(member) as file:
        while chunk := file.read(BLOCK):
            block, bracket, tail = (rest + chunk).rpartition(b"<")
            rest = bracket + tail[:1_000]
            yield block


def _find(archive: zipfile.ZipFile, member: str, path: str) -> list[dict[str, str]]:
    """The attributes of the elements on a path, without their namespaces."""
    try:
        elements = ElementTree.fromstring(archive.read(member)).iterfind(path)
    except (KeyError, ElementTree.ParseError):
        return []  # Another kind of workbook, or damage that fastexcel will name.
    return [{name.rpartition("}")[2]: value for name, value in element.items()} for element in elements]


def _member(archive: zipfile.ZipFile, sheet: str) -> str | None:
    ids = [one.get("id") for one in _find(archive, "xl/workbook.xml", "{*}sheets/*") if one.get("name") == sheet]
    for link in _find(archive, "xl/_rels/workbook.xml.rels", "*"):
        member = "xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/")
        if link.get("Id") in ids and member in archive.namelist():
            return member
    return None


def _padding_styles(archive: zipfile.ZipFile) -> dict[bytes, int]:
    formats = _find(archive, "xl/styles.xml", "{*}numFmts/*")
    zeros = {
        one.get("numFmtId"): len(code) for one in formats if re.fullmatch("0{2,40}", code := one.get("formatCode", ""))
    }
    styles = [style.get("numFmtId") for style in _find(archive, "xl/styles.xml", "{*}cellXfs/*")]
    return {b"%d" % number: zeros[style] for number, style in enumerate(styles) if style in zeros}
