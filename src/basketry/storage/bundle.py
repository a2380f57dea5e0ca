"""A bundle is what a model or a dataset saves: a dict of arrays, tables, JSON values and other bundles."""

from __future__ import annotations

import io
import json
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

Bundle = dict[str, Any]

VALUES = "values.json"
ARRAYS = "arrays.npz"


@dataclass(frozen=True)
class Packed:
    """Tables as the bytes of their Parquet files, which take little room and no time until they are wanted."""

    files: dict[str, bytes]

    @classmethod
    def of(cls, tables: dict[str, pl.DataFrame]) -> Packed:
        files = {name: io.BytesIO() for name in tables}
        for name, table in tables.items():
            table.write_parquet(files[name])
        return cls({name: file.getvalue() for name, file in files.items()})

    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: pl.read_parquet(file) for name, file in self.files.items()}


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """Write a new folder: tables as Parquet, arrays in one `.npz`, and the rest as JSON. Nothing is pickled.

    A function stands for the `Packed` tables that it returns, which need then be in memory only while it is written.
    """
    folder.mkdir()
    index: dict[str, Any] = {"values": {}, "tables": [], "arrays": [], "folders": [], "packed": {}}
    for name, value in bundle.items():
        if isinstance(value, pl.DataFrame):
            with (folder / f"{name}.parquet").open("wb") as stream:  # Polars takes no path that is not UTF-8.
                value.write_parquet(stream)
            index["tables"].append(name)
        elif isinstance(value, np.ndarray):
            index["arrays"].append(name)
        elif isinstance(value, Packed) or callable(value):
            files = (value if isinstance(value, Packed) else value()).files
            (folder / name).mkdir()
            for table, file in files.items():
                (folder / name / f"{table}.parquet").write_bytes(file)
            index["packed"][name] = list(files)
        elif _needs_folder(value):
            write_bundle(value, folder / name)
            index["folders"].append(name)
        else:
            index["values"][name] = value
    if index["arrays"]:
        np.savez(folder / ARRAYS, allow_pickle=False, **{name: bundle[name] for name in index["arrays"]})
    (folder / VALUES).write_text(json.dumps(index, indent=1, default=np.generic.item), encoding="utf-8")


def read_bundle(folder: Path) -> Bundle:
    """Read what `write_bundle` wrote. Tuples come back as lists."""
    index = json.loads((folder / VALUES).read_bytes())
    bundle = index["values"]
    bundle |= {name: pl.read_parquet((folder / f"{name}.parquet").read_bytes()) for name in index["tables"]}
    bundle |= {name: read_bundle(folder / name) for name in index["folders"]}
    for name, tables in index["packed"].items():
        bundle[name] = Packed({table: (folder / name / f"{table}.parquet").read_bytes() for table in tables})
    if index["arrays"]:
        bundle |= _read_arrays(folder / ARRAYS)
    return bundle


def _read_arrays(path: Path) -> Bundle:
    """Straight from the file: `np.load` would copy it in small pieces, and sum bytes that the manifest has checked."""
    arrays = {}
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            file.seek(member.header_offset + 26)  # The lengths of the name and the extra field, which the data follows.
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
            arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(file, allow_pickle=False)
    return arrays


def _needs_folder(value: object) -> bool:
    return isinstance(value, dict) and any(
        isinstance(one, pl.DataFrame | np.ndarray | Packed) or callable(one) or _needs_folder(one)
        for one in value.values()
    )
