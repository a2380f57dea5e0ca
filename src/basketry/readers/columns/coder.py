"""Values to integer codes, for a column that arrives in batches.

Values are told apart by their 64-bit hashes, in a table that NumPy probes for a whole batch at once. That is
twice as quick as a polars Categorical. Among a million values, two share a hash once in 36 million files.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
SMALLEST_TABLE = 1 << 16


def encode(series: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct values, null included, and each row's position among them."""
    coder = Coder()
    coder.add(series)
    return coder.finish()


class _Runs(NamedTuple):
    """A batch of long runs. Their values are mostly new, so they wait to be coded all at once."""

    hashes: np.ndarray
    values: pl.Series
    sizes: np.ndarray


def _as_text(values: pl.Series) -> pl.Series:
    """Bytes that are no text are spelled in hex, and sixteen of them as a UUID."""
    try:
        return values.cast(pl.String)
    except pl.exceptions.ComputeError:
        return values.bin.encode("hex").str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")


class Coder:
    def __init__(self) -> None:
        self._known = HashTable()
        self._values: list[pl.Series] = []
        self._codes: list[np.ndarray] = []
        self._runs: list[_Runs] = []

    def add(self, batch: pl.Series) -> None:
        if batch.dtype == pl.Binary:
            batch = _as_text(batch)
        elif isinstance(batch.dtype, pl.Categorical | pl.Enum | pl.Null):
            batch = batch.cast(pl.String)
        elif batch.dtype.is_float():
            batch = batch.fill_nan(None)
        hashes = batch.hash().to_numpy()
        is_new = np.append(True, hashes[1:] != hashes[:-1])
        # The lines of a basket repeat its id, customer and time: only the first of a run is kept.
        if np.count_nonzero(is_new) < len(batch) // 3:
            starts = np.flatnonzero(is_new)
            sizes = np.diff(starts, append=len(batch)).astype(np.int32)
            self._runs.append(_Runs(hashes.take(starts), _copied(batch, starts), sizes))
        else:
            self._code_runs()
            codes, new = self._known.code(hashes)
            self._codes.append(codes.astype(np.min_scalar_type(-self._known.size)))
            if len(new) or not self._values:
                self._values.append(_copied(batch, new))

    def finish(self) -> tuple[pl.Series, np.ndarray]:
        self._code_runs()
        codes = self._codes[0] if len(self._codes) == 1 else np.concatenate(self._codes, dtype=np.int32)
        return pl.concat(self._values, rechunk=True).rename("value"), codes.astype(np.int32, copy=False)

    def _code_runs(self) -> None:
        if self._runs:
            (hashes, values, sizes), self._runs = zip(*self._runs, strict=True), []
            codes, new = self._known.code(np.concatenate(hashes))
            self._codes.append(codes.repeat(np.concatenate(sizes)))
            self._values.append(_at(pl.concat(values), new))


def _at(values: pl.Series, rows: np.ndarray) -> pl.Series:
    """The values at rising rows. Unlike `gather`, this does not first join their chunks."""
    chosen = np.zeros(len(values), dtype=bool)
    chosen[rows] = True
    return values.filter(chosen)


def _copied(batch: pl.Series, rows: np.ndarray) -> pl.Series:
    """Text is copied, since a view would keep the whole batch in memory."""
    values = _at(batch, rows)
    return values + "" if values.dtype == pl.String else values


class HashTable:
    """Open addressing. A slot holds a code, and code 0 stands in all the free ones, so a look-up needs no branch."""

    def __init__(self) -> None:
        self.hashes = np.empty(0, dtype=np.uint64)
        self.slots = np.empty(0, dtype=np.int32)
        self.size = self.placed = 0

    def code(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The code of each hash, and a position of each new one, rising as their codes do."""
        if not self.size:
            new, codes = _distinct(hashes)
            self.append(hashes.take(new))
            return codes, new
        self.reserve()
        codes, missing = self._look_up(hashes)
        if not len(missing):
            return codes, missing
        new, found = _distinct(hashes.take(missing))
        codes[missing] = found + self.size
        self.append(hashes.take(missing[new]))
        return codes, missing[new]

    def _look_up(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codes, and the rising positions of the hashes that have none."""
        slots = _top(hashes, len(self.slots))
        codes = self.slots.take(slots)
        waiting = np.flatnonzero(self.hashes.take(codes) != hashes)
        missing = np.zeros(len(hashes), dtype=bool)
        at, found = slots.take(waiting), codes.take(waiting)
        while len(waiting):
            missing[waiting] = found == 0
            taken = np.flatnonzero(found)
            waiting, at = waiting.take(taken), at.take(taken) + 1
            codes[waiting] = found = self.slots.take(at, mode="wrap")
            others = np.flatnonzero(self.hashes.take(found) != hashes.take(waiting))
            waiting, at, found = waiting.take(others), at.take(others), found.take(others)
        return codes, np.flatnonzero(missing)

    def append(self, hashes: np.ndarray) -> None:
        """Give new hashes the next codes. Their slots wait for `reserve`, which for a single batch never comes."""
        size = self.size + len(hashes)
        self.hashes = with_room(self.hashes, self.size, size)
        self.hashes[self.size : size], self.size = hashes, size

    def reserve(self, more: int = 0) -> None:
        """Give every code its slot, and make room for so many more."""
        self.hashes = with_room(self.hashes, self.size, self.size + more)
        if (needed := 3 * self.size + more) >= len(self.slots):
            self.slots, self.placed = np.zeros(max(1 << needed.bit_length(), SMALLEST_TABLE), dtype=np.int32), 1
        codes = np.arange(self.placed, self.size, dtype=np.int32)
        at, self.placed = _top(self.hashes[self.placed : self.size], len(self.slots)), self.size
        while len(codes):
            free = np.flatnonzero(self.slots.take(at) == 0)
            self.slots[at.take(free)] = codes.take(free)  # Of several that want one slot, one has it.
            lost = np.flatnonzero(self.slots.take(at) != codes)
            codes, at = codes.take(lost), (at.take(lost) + 1) & (len(self.slots) - 1)


def with_room(array: np.ndarray, used: int, needed: int, expected: int = 0) -> np.ndarray:
    """The array, or else a longer one with the same start. What is never written takes no memory."""
    if needed <= len(array):
        return array
    longer = np.empty(max(2 * needed, expected * 5 // 4), dtype=array.dtype)
    longer[:used] = array[:used]
    return longer


def _top(hashes: np.ndarray, size: int) -> np.ndarray:
    """Slots in a table whose size is a power of two."""
    return (hashes >> np.uint64(65 - size.bit_length())).view(np.int64)


def _distinct(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A position of each distinct hash, rising, and each hash's place among those."""
    rows = np.arange(len(hashes), dtype=np.int32)
    chosen, waiting, wanted = np.empty_like(rows), rows, hashes
    salt = GOLDEN
    # All write their position to a slot. Those that find another hash's there try again, in a smaller table.
    while len(waiting):
        table = np.empty(2 << len(waiting).bit_length(), dtype=np.int32)
        slots = _top(wanted * salt, len(table))
        table[slots] = waiting
        chosen[waiting] = found = table.take(slots)
        lost = np.flatnonzero(hashes.take(found) != wanted)
        waiting, wanted, salt = waiting.take(lost), wanted.take(lost), np.multiply(salt, GOLDEN)
    is_chosen = chosen == rows
    return np.flatnonzero(is_chosen), (np.cumsum(is_chosen, dtype=np.int32) - 1).take(chosen)
