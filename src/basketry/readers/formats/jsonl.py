"""JSON Lines, and JSON arrays. Polars parses the blocks of flat objects; the `json` module takes any other."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.names import key
from basketry.readers.columns.table import MAX_COLUMNS, Table, check_rows, listed, tidy_header
from basketry.readers.formats.textfile import TextFile

MAX_ARRAY = 200 * 10**6
MAX_DEPTH = 20
LINES = "items lineitems orderitems lines orderlines products product productids skus cart events"
"""Names under which an order lists what was bought, or a visit what was done."""
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)

Row = dict[str, str | None]


def open_json(file: TextFile) -> Table | None:
    """The table, or None if the text is not JSON. Its columns are the keys of all the objects, not of the first."""
    start = next(file.blocks(), b"")[:4_096].lstrip()
    # JSON below a comment or a code fence is still JSON, with a first line that is named as broken.
    start = re.sub(rb"\A(?:(?://|#|```)[^\n]*\n\s*)+", b"", start)
    if not re.match(rb'\{\s*["}]|\[\s*\{', start):
        return None
    text = _Json(file, is_array=start.startswith(b"["))
    text.survey()
    name = file.path.name
    header = tidy_header([spellings[0] for spellings in text.columns.values()], name)
    keys = dict(zip(header, text.columns.values(), strict=True))

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        for frame in text.frames([spelling for one in names for spelling in keys[one]]):
            yield frame.select(pl.coalesce(frame[spelling] for spelling in keys[one]).alias(one) for one in names)

    notes = [f"Keys of {name} that hold lists are not read: {listed(list(text.lists))}."] if text.lists else []
    return Table(name, header, batches, text.locate, notes=notes)


@dataclass
class _Json:
    file: TextFile
    is_array: bool
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The spellings of each key, which differ in letter case and spaces."""
    lists: dict[str, None] = field(default_factory=dict)
    is_flat: list[bool] = field(default_factory=list)
    """Whether polars can parse each block."""

    def survey(self) -> None:
        """Find every key, and stop at the first broken line."""
        n_rows = 0
        for first, block in self._blocks():
            schema = None if self.is_array else _flat_schema(block)
            self.is_flat.append(schema is not None)
            found = schema or dict.fromkeys(name for _, row in self._rows(first, block) for name in row)
            for name in found:
                if name not in (spellings := self.columns.setdefault(name.strip().lower(), [])):
                    spellings.append(name)
            if len(self.columns) > MAX_COLUMNS:
                raise BasketryError(f"{self.file.path.name} has over {MAX_COLUMNS:,} keys: give one object a line.")
            n_rows += block.count(b"\n")
            check_rows(n_rows, self.file.path.name)

    def frames(self, keys: list[str]) -> Iterator[pl.DataFrame]:
        schema = dict.fromkeys(keys, pl.String)
        for is_flat, (first, block) in zip(self.is_flat, self._blocks(), strict=False):
            frame = None
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_ndjson(io.BytesIO(block), schema=schema) if is_flat else None
            # Polars writes 4.71e+12 out in full, which would hide an id that was rounded.
            if frame is None or _has_exponent(frame, block):
                rows = [row for _, row in self._rows(first, block)]
                frame = pl.DataFrame({name: [row.get(name) for row in rows] for name in keys}, schema=schema)
            yield frame

    def locate(self, row: int) -> str:
        numbers = (number for first, block in self._blocks() for number, _ in self._rows(first, block))
        return f"{'object' if self.is_array else 'line'} {next(islice(numbers, row, None)):,}"

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        """Blocks of lines, each with the number of its first. An array is one block."""
        first, whole = 1, bytearray()
        for block in self.file.blocks():
            if not self.is_array:
                yield first, block
                first += block.count(b"\n") or block.count(b"\r")
                continue
            whole += block
            if len(whole) > MAX_ARRAY:
                raise BasketryError(f"{self.file.path.name} is over {MAX_ARRAY // 10**6} MB: save it as JSON Lines.")
        if whole:
            yield first, bytes(whole)

    def _rows(self, first: int, block: bytes) -> Iterator[tuple[int, Row]]:
        records: Iterator[tuple[int, Any]]
        if self.is_array:
            records = enumerate(self._decode(first, block), 1)
        else:
            lines = enumerate(block.splitlines(), first)
            records = ((number, self._decode(number, line)) for number, line in lines if line.strip())
        for number, record in records:
            if not isinstance(record, dict):
                raise self._broken(number, "is not a JSON object", "Item" if self.is_array else "Line")
            for row in self._lines(record):
                yield number, row

    def _decode(self, number: int, text: bytes) -> Any:
        try:
            return DECODER.decode(text.decode("utf-8-sig"))
        except json.JSONDecodeError as error:
            raise self._broken(number + error.lineno - 1, f"is not whole JSON (at character {error.colno:,})") from None
        except UnicodeError:
            raise self._broken(number, "is not UTF-8 text") from None
        except RecursionError:
            raise self._too_deep() from None

    def _lines(self, record: dict[str, Any]) -> Iterator[Row]:
        """One row, or one for each item of an order. Where both have a key, the order's gets a prefix."""
        lists = {key(name): name for name, value in record.items() if isinstance(value, list)}
        name = next((lists[one] for one in LINES.split() if one in lists), None) if lists else None
        items = [] if name is None else record.pop(name)
        order = self._flatten(record)
        if name is not None and "id" in order:
            order["order.id"] = order.pop("id")
        for item in items or [{}]:
            line = self._flatten(item if isinstance(item, dict) else {"product": item})
            if "id" in line:
                line[f"{name}.id"] = line.pop("id")
            yield {f"order.{one}" if one in line else one: value for one, value in order.items()} | line

    def _flatten(self, record: dict[str, Any], prefix: str = "", depth: int = 1) -> Row:
        if depth > MAX_DEPTH:
            raise self._too_deep()
        row: Row = {}
        for name, value in record.items():
            if isinstance(value, dict):
                row |= self._flatten(value, f"{prefix}{name}.", depth + 1)
            elif isinstance(value, list):
                self.lists[prefix + name] = None
            elif value is not None:
                text = value if isinstance(value, str) else json.dumps(value)
                row[_whole(prefix + name)] = _whole(text)
        return row

    def _too_deep(self) -> BasketryError:
        return BasketryError(f"{self.file.path.name} is nested over {MAX_DEPTH} deep: give flatter objects.")

    def _broken(self, number: int, fault: str, unit: str = "Line") -> BasketryError:
        return BasketryError(f"{unit} {number:,} of {self.file.path.name} {fault}: mend or remove it.")


def _whole(text: str) -> str:
    """Text without the half of an emoji that cutting it short leaves."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _flat_schema(block: bytes) -> list[str] | None:
    """The keys that have values, if polars finds nothing but flat objects."""
    # Polars follows nesting by recursion, so it is only given blocks that have none.
    if re.search(rb":[ \t]*[\[{]", block) or not block.lstrip().startswith(b"{") or b"\n[" in block:
        return None
    try:
        schema = pl.scan_ndjson(io.BytesIO(block), infer_schema_length=None).collect_schema()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    return [name for name, dtype in schema.items() if dtype != pl.Null] or None


def _has_exponent(frame: pl.DataFrame, block: bytes) -> bool:
    is_long = any(column.str.contains(r"^[0-9]{12,}$").any() for column in frame)
    return is_long and any(re.search(rb"%b\+[0-9]{2}\s*[,}]" % letter, block) for letter in (b"e", b"E"))
