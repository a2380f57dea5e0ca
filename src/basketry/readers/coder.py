"""Values to integer codes, for a column that arrives in batches.

Values are told apart by their 64-bit hashes, in a table that NumPy probes for a whole batch at once. That is
several times as quick as a polars Categorical. Among a million values, two share a hash once in 36 million files.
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


class Coder:
    def __init__(self) -> None:
        self._known = _HashTable()
        self._values: list[pl.Series] = []
        self._codes: list[np.ndarray] = []
        self._runs: list[_Runs] = []

    def add(self, batch: pl.Series) -> None:
        if isinstance(batch.dtype, pl.Categorical | pl.Enum | pl.Null | pl.Binary):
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
            self._codes.append(codes)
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
            self._codes.append(codes.astype(np.int32).repeat(np.concatenate(sizes)))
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


class _HashTable:
    """Open addressing. A slot holds a code, and code 0 stands in all the free ones, so a look-up needs no branch."""

    def __init__(self) -> None:
        self._hashes = np.empty(0, dtype=np.uint64)
        self._slots = np.empty(0, dtype=np.uint16)
        self._size = self._placed = 0

    def code(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The code of each hash, in a narrow type, and a position of each new one, rising as their codes do."""
        if not self._size:
            new, codes = _distinct(hashes)
            self._append(hashes.take(new))
            return codes, new
        self._place()
        codes, missing = self._look_up(hashes)
        if not len(missing):
            return codes, missing
        new, found = _distinct(hashes.take(missing))
        codes = codes.astype(_holding(self._size + len(new)), copy=False)
        codes[missing] = found + self._size
        self._append(hashes.take(missing[new]))
        return codes, missing[new]

    def _look_up(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codes, and the rising positions of the hashes that have none."""
        slots = _top(hashes, len(self._slots))
        codes = self._slots.take(slots)
        waiting = np.flatnonzero(self._hashes.take(codes) != hashes)
        missing = np.zeros(len(hashes), dtype=bool)
        at, found = slots.take(waiting), codes.take(waiting)
        while len(waiting):
            missing[waiting] = found == 0
            taken = np.flatnonzero(found)
            waiting, at = waiting.take(taken), at.take(taken) + 1
            codes[waiting] = found = self._slots.take(at, mode="wrap")
            others = np.flatnonzero(self._hashes.take(found) != hashes.take(waiting))
            waiting, at, found = waiting.take(others), at.take(others), found.take(others)
        return codes, np.flatnonzero(missing)

    def _append(self, hashes: np.ndarray) -> None:
        size = self._size + len(hashes)
        if size > len(self._hashes):
            self._hashes, old = np.empty(2 * size, dtype=np.uint64), self._hashes
            self._hashes[: self._size] = old[: self._size]
        self._hashes[self._size : size], self._size = hashes, size

    def _place(self) -> None:
        """Give slots to the newest codes. It waits for a look-up, which for a single batch never comes."""
        if 4 * self._size > len(self._slots) or self._slots.dtype != _holding(self._size):
            room = max(1 << (6 * self._size).bit_length(), SMALLEST_TABLE)
            self._slots, self._placed = np.zeros(room, dtype=_holding(self._size)), 1
        codes = np.arange(self._placed, self._size, dtype=self._slots.dtype)
        at, self._placed = _top(self._hashes[self._placed : self._size], len(self._slots)), self._size
        while len(codes):
            free = np.flatnonzero(self._slots.take(at) == 0)
            self._slots[at.take(free)] = codes.take(free)  # Of several that want one slot, one has it.
            lost = np.flatnonzero(self._slots.take(at) != codes)
            codes, at = codes.take(lost), (at.take(lost) + 1) & (len(self._slots) - 1)


def _holding(n_codes: int) -> type[np.integer]:
    return np.uint16 if n_codes < 1 << 16 else np.int32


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
