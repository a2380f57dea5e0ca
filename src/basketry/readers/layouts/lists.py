"""One basket on each line of a text file, with commas or spaces between its products, and no header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.column import MISSING, by_distinct
from basketry.readers.columns.names import is_known
from basketry.readers.columns.table import check_rows
from basketry.readers.formats.textfile import TextFile
from basketry.readers.layouts.layout import Layout, in_memory, only

HEAD_LINES = 2_000
BATCH = 100_000
COMMENT = re.compile(r"\s*(#+\s|#+$|%+\s|@[A-Za-z]+[= _]|```|sep=.\s*$)")
TITLE = re.compile(r"(?i)items?|item\(s\)|products?|baskets?|transactions?")
LABEL = re.compile(r"[A-Za-z#]{0,3}[0-9][0-9/:. -]*")
"""A number, a date or an id such as T100."""


def open_lists(path: Path, encoding: str | None, *, is_sure: bool) -> Layout | None:
    """Unless the user has said so, None for a file that could as well be a table."""
    file = TextFile(path, encoding)
    try:
        top = list(islice(file.lines(), HEAD_LINES))
    except BasketryError:
        if is_sure:
            raise
        return None
    n_titles = _title_lines(top)
    head = [line for line in top[n_titles:] if line.strip() and not COMMENT.match(line)]
    if not head or "\0" in head[0] or head[0].startswith(("PAR1", "PK\x03")):
        return None
    separator = _separator(head)
    try:
        rows = [cells for cells in map(_trimmed, _split(head, separator)) if cells]
    except csv.Error:
        rows = []
    has_header = len(rows) > 1 and _numbers_the_columns(rows[0], rows[1:])
    has_labels = _starts_with_labels(rows := rows[has_header:])
    if not (is_sure or are_baskets([cells[has_labels:] for cells in rows], separator)):
        return None

    notes = ["Each line is read as one basket, with no customer and no time."]
    if has_labels:
        notes.append(f"The first cell of each line, such as {rows[0][0][:40]}, is a label and not a product.")
    lines, left_out = _read(file, separator, n_titles, has_header=has_header, has_labels=has_labels)
    if lines.is_empty():
        raise BasketryError(f"{path.name} has no products: give a line of them for each basket.")
    table = in_memory(path.name, lines, lambda row: f"line {lines['line'][row]:,}")
    roles = only(basket="line", product="cell")
    return Layout(table, roles, notes=notes, origin=lines["line"].to_numpy(), left_out=left_out)


def _title_lines(top: list[str]) -> int:
    """How many lines stand above the baskets: a word such as Items, or a phrase with the only empty line below it."""
    texts = [line.strip().strip(',;"') for line in top]
    if texts and TITLE.fullmatch(texts[0]):
        return 1
    gaps = [at for at, text in enumerate(texts[:-1]) if not text]
    if not gaps or not 0 < gaps[0] <= gaps[-1] < 5 < len(texts) / 2:
        return 0
    is_phrase = re.fullmatch(r"[^,;|\t]*[^\W\d]{2} [^,;|\t]*", texts[0])
    return gaps[-1] if is_phrase and not any(texts[0] in text for text in texts[1:]) else 0


def _separator(head: list[str]) -> str:
    """The mark that most lines have. Spaces part products only where hardly any line has another mark."""
    bare = [(re.sub(r'"[^"]*"', "", line) if '"' in line else line).strip() for line in head]
    counts = {mark: len([line for line in bare if mark in line]) for mark in "\t;|,"}
    best = max(counts, key=lambda mark: counts[mark])
    # Among semicolons a comma may be part of a name, such as "milk 1,5%".
    best = next((mark for mark in "\t;|" if counts[mark] > counts[best] / 2), best)
    return best if counts[best] > len(head) / 50 else " "


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    for line in lines:
        if '"' in line:
            yield next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True))
        else:
            yield line.split(None if separator == " " else separator)


def _trimmed(cells: list[str]) -> list[str]:
    cells = list(map(str.strip, cells))
    while cells and cells[-1].lower() in MISSING:
        cells.pop()
    return cells


def _numbers_the_columns(first: list[str], rest: list[list[str]]) -> bool:
    """Whether the first line is 0,1,2 above names, as pandas writes it, or V1,V2,V3 or Item 1,Item 2,Item 3."""
    first = first[not first[0] :]
    digits = [re.sub(r"(?i)^(V|item|product)[ _]?", "", cell) for cell in first]
    counts = any(digits == [str(number + start) for number in range(len(first))] for start in (0, 1))
    return counts and len(first) > 1 and not any(LABEL.fullmatch(cells[-1]) for cells in rest[:20])


def _starts_with_labels(rows: list[list[str]]) -> bool:
    """Whether each line starts with a number or a date, and goes on with names or with products that recur."""
    firsts = [cells[0] for cells in rows]
    if len(rows) < 2 or not all(map(LABEL.fullmatch, firsts)):
        return False
    if not (rest := [cell for cells in rows for cell in cells[1:]]):
        return False
    is_numbered = len(set(firsts)) == len(firsts) > 3 and {*firsts}.isdisjoint(rest) and len({*rest}) < 0.8 * len(rest)
    return is_numbered or sum(map(bool, map(LABEL.fullmatch, rest))) < len(rest) / 10


def are_baskets(rows: list[list[str]], separator: str) -> bool:
    """In a table a value keeps to its column and rows are equally long. In baskets neither holds."""
    cells = Counter(chain.from_iterable(rows))
    if len(rows) < 2 or not cells or any(map(is_known, rows[0][:100])):
        return False
    prose = sum(n for cell, n in cells.items() if len(cell) > 80 or (separator == " " and cell[-1:] in ".,:;!?"))
    if prose > cells.total() / 50 or cells[""] > cells.total() / 20:
        return False
    are_numbers = all(cell.isdecimal() and len(cell) < 19 for cell in cells if cell)
    widths = Counter(map(len, rows))
    is_short = separator == " " and are_numbers and "" not in cells and max(map(len, cells)) <= 7
    if is_short and max(widths) >= 5 and all(int(low) < int(high) for row in rows for low, high in pairwise(row)):
        return True  # The FIMI sets: sorted numbers, and in some of them as many on every line.
    by_length = sorted(rows, key=len, reverse=True)
    places, n = Counter[str](), len(rows)
    for place in range(len(by_length[0])):
        while len(by_length[n - 1]) <= place:
            n -= 1
        places.update({row[place] for row in by_length[:n]})
    recurring = {cell: n for cell, n in cells.items() if cell and n > 1}
    wanders = sum(n for cell, n in recurring.items() if places[cell] > 1) >= sum(recurring.values()) / 3 > 0
    return wanders and len(widths) >= 2 + are_numbers and max(widths.values()) <= 0.8 * len(rows)


def _cells(lines: list[str], separator: str) -> pl.Series:
    text = pl.Series(lines, dtype=pl.String)
    if text.str.contains('"', literal=True).any():
        return pl.Series(["\n".join(map(str.strip, row)) for row in _split(lines, separator)]).str.split("\n")
    return text.str.extract_all(r"\S+") if separator == " " else text.str.split(separator)


def _product(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def _read(
    file: TextFile, separator: str, n_titles: int, *, has_header: bool, has_labels: bool
) -> tuple[pl.DataFrame, dict[str, int]]:
    """A row for each product on each line, and the lines that have none."""
    parts, lines, n_lines, n_comments, n_cells = [], islice(file.lines(), n_titles, None), n_titles, n_titles, 0
    while batch := list(islice(lines, BATCH)):
        numbers = [at for at, line in enumerate(batch) if line[0] not in "#%@`s" or not COMMENT.match(line)]
        n_comments += len(batch) - len(numbers)
        try:
            rows = _cells([batch[at] for at in numbers], separator)
        except csv.Error:
            raise BasketryError(f"{file.path.name} has a cell that is far too long: check its quotes.") from None
        cells = {"line": np.array(numbers, np.int32) + n_lines + 1, "cell": rows.list.slice(1) if has_labels else rows}
        part = pl.DataFrame(cells).explode("cell")
        parts.append(part.with_columns(by_distinct(part["cell"], _product).alias("cell")).drop_nulls())
        n_lines, n_cells = n_lines + len(batch), n_cells + len(parts[-1])
        check_rows(n_cells, file.path.name)
    frame = pl.concat(parts)
    if has_header:
        frame = frame.filter(pl.col("line") > pl.col("line").min())
    return frame, {"empty row": n_lines - n_comments - has_header - frame["line"].n_unique(), "comment": n_comments}
