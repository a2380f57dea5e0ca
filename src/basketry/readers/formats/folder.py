"""A folder of exports, such as one for each month, as one table."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from basketry.errors import BasketryError
from basketry.readers.columns.table import CodedRows, InParquet, Table, listed
from basketry.readers.formats.archive import MAX_FILES, too_many
from basketry.readers.formats.joined import columns_of, is_alike, join, usual_columns
from basketry.storage.manifest import MANIFEST

TABLE = re.compile(r"(?i)\.(csv|tsv|psv|tab|parquet|pq|jsonl|ndjson|xls[xmb]?|ods|zip|gz)$")
PERHAPS = re.compile(r"(?i)\.(txt|dat|json|[0-9]+)$|^[^.]+$")
"""These are read if they have the columns of the rest."""
PACKED = re.compile(r"(?i)\.(7z|rar|tar|tgz|bz2|xz|zst)$")
STRAY = re.compile(
    r"(?i)\.|~\$|__macosx$|_(success|started|committed|temporary|(common_)?metadata)|read_?me|licen[sc]e"
)


def open_folder(folder: Path, name: str, open_file: Callable[[Path], Table], leave: Collection[Path] = ()) -> Table:
    """Join the tables in a folder and below it, but for those in `leave`. A note names all that is passed over."""
    files, passed = _list(folder, name)
    tables: dict[str, Table] = {}
    perhaps: dict[str, Table] = {}
    failures = {}
    for label, path in files.items():
        if Path(os.path.realpath(path)) in leave:
            continue
        if PACKED.search(label):
            raise BasketryError(f"In {name}, {label} is an archive that cannot be read: unpack it, or move it away.")
        try:
            if TABLE.search(path.name):
                tables[label] = _with_partitions(open_file(path), label)
            elif PERHAPS.search(path.name):
                perhaps[label] = _with_partitions(open_file(path), label)
            else:
                passed.append(label)
        except BasketryError as error:
            if TABLE.search(path.name):
                raise (error if label == path.name else BasketryError(f"In {Path(label).parent}: {error}")) from None
            failures[label] = error
    if not tables and not perhaps:
        none = BasketryError(f"{name} holds no table: give a folder of CSV, Parquet, Excel or JSON Lines files.")
        raise next(iter(failures.values()), none)
    usual = usual_columns(list((tables or perhaps).values()))
    tables |= {label: table for label, table in perhaps.items() if is_alike(columns_of(table), usual)}
    # A file that is named like the exports is one of them, and must not be lost for being broken.
    patterns = set(map(_pattern, tables))
    for label in sorted((failures.keys() | perhaps.keys()) - tables.keys()):
        if _pattern(label) not in patterns:
            passed.append(label)
        elif label in failures:
            raise failures[label]
        else:
            tables[label] = perhaps[label]
    tables = dict(sorted(tables.items()))
    table = join(tables, name)
    if len(tables) > 1:
        table.notes.append(f"Files of {name} that were read: {len(tables):,} ({listed(list(tables))}).")
    if passed:
        table.notes.append(f"Passed over in {name}, as holding no table like the rest: {listed(sorted(passed), 20)}.")
    return table


def check_files(count: int, name: str) -> None:
    if count > MAX_FILES:
        raise too_many(name)


def _pattern(label: str) -> str:
    return re.sub(r"[0-9]+", "0", label.lower())


def _list(folder: Path, name: str) -> tuple[dict[str, Path], list[str]]:
    """The files by their paths in the folder, and the paths of what is plainly no export."""

    def refuse(error: OSError) -> None:
        raise BasketryError(f"{error.filename} cannot be opened ({error.strerror}): check its permissions.")

    files, passed, n_seen = {}, [], 0
    for parent, folders, names in os.walk(folder, onerror=refuse):
        check_files(n_seen := n_seen + len(folders) + len(names), name)
        for one in [*folders, *names]:
            path = Path(parent, one)
            label = path.relative_to(folder).as_posix()
            is_folder = path.is_dir()
            if STRAY.match(one) or (is_folder and (path.is_symlink() or os.path.exists(path / MANIFEST))):  # noqa: PTH110
                passed.append(label)
                if is_folder:
                    folders.remove(one)
            elif not is_folder:
                files[label] = path
    return dict(sorted(files.items())), passed


def _with_partitions(table: Table, label: str) -> Table:
    """A folder named like `date=2024-01-31` gives its files that column."""
    pairs = [part.split("=", 1) for part in label.split("/")[:-1] if re.match(r"\w+=", part)]
    fixed = {name: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}
    fixed = {name: value for name, value in fixed.items() if name not in table.header}
    if not fixed:
        return table

    def batches(names: Sequence[str]) -> Iterable[pl.DataFrame]:
        rows = table.batches([name for name in names if name not in fixed] or table.header[:1])
        if isinstance(rows, CodedRows):
            same = {name: (pl.Series("value", [value]), np.zeros(len(rows), np.int32)) for name, value in fixed.items()}
            return CodedRows({name: (rows.columns | same)[name] for name in names}, len(rows))
        return (
            batch.with_columns(pl.lit(value).alias(name) for name, value in fixed.items()).select(names)
            for batch in rows
        )

    files = table.batches.files if isinstance(table.batches, InParquet) else ()
    placed = InParquet(batches, tuple(replace(file, fixed=tuple(fixed.items())) for file in files))
    return replace(table, header=[*table.header, *fixed], batches=placed if files else batches)
