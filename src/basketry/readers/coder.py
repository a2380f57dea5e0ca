"""Values to integer codes, for a column that arrives in batches.

Values are told apart by their 63-bit hashes, in a table that NumPy probes for a whole batch at once. That is
twice as quick as a polars Categorical. Among a million values, two share a hash once in 18 million files.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

FREE = np.uint64(0)
TILE = 1 << 15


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


def _copied(batch: pl.Series, rows: np.ndarray) -> pl.Series:
    """The values at rising rows. Text is copied, since a view would keep the whole batch in memory."""
    chosen = np.zeros(len(batch), dtype=bool)
    chosen[rows] = True
    values = batch.filter(chosen)  # Unlike `gather`, this does not first join the batch's chunks.
    return values + "" if values.dtype == pl.String else values


def _sorted_codes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A position of each distinct hash, rising, and each hash's code. For many values, sorting beats a table."""
    is_new = np.append(True, hashes[1:] != hashes[:-1])
    if np.diff(np.sort(hashes[is_new])).all():  # No value comes back, as in a file that is in order.
        return np.flatnonzero(is_new), np.cumsum(is_new, dtype=np.int32) - 1
    order = np.argsort(hashes)
    hashes = hashes[order]
    is_new = np.append(True, hashes[1:] != hashes[:-1])
    chosen = np.zeros(len(order), dtype=bool)
    chosen[order[is_new]] = True
    codes = np.empty(len(order), dtype=np.int32)
    codes[order] = (np.cumsum(chosen, dtype=np.int32) - 1)[order[is_new]][np.cumsum(is_new, dtype=np.int32) - 1]
    return np.flatnonzero(chosen), codes


class Coder:
    def __init__(self) -> None:
        self._keys = np.zeros(1 << 10, dtype=np.uint64)
        self._slot_codes = np.zeros(1 << 10, dtype=np.int32)
        self._size = 0
        self._values: list[pl.Series] = []
        self._codes = bytearray()  # It grows in place, where a list of arrays would be copied once more.
        self._runs: list[_Runs] = []

    def add(self, batch: pl.Series) -> None:
        if isinstance(batch.dtype, pl.Categorical | pl.Enum | pl.Null | pl.Binary):
            batch = batch.cast(pl.String)
        elif batch.dtype.is_float():
            batch = batch.fill_nan(None)
        hashes = batch.hash().to_numpy()
        changes = hashes[1:] != hashes[:-1]
        # The lines of a basket repeat its id, customer and time: only the first of a run is kept.
        starts = np.append(0, np.flatnonzero(changes) + 1) if np.count_nonzero(changes) < len(changes) // 3 else None
        if starts is not None:
            sizes = np.diff(starts, append=len(batch)).astype(np.int32)
            self._runs.append(_Runs(hashes[starts], _copied(batch, starts), sizes))
        else:
            self._code_runs()
            self._codes += self._code(hashes, batch).data

    def finish(self) -> tuple[pl.Series, np.ndarray]:
        if self._runs and not self._size:
            hashes, values, sizes = self._take_runs()
            firsts, codes = _sorted_codes(hashes)
            return values.gather(firsts).rename("value"), codes.repeat(sizes)
        self._code_runs()
        return pl.concat(self._values, rechunk=True).rename("value"), np.frombuffer(self._codes, dtype=np.int32)

    def _take_runs(self) -> _Runs:
        (hashes, values, sizes), self._runs = zip(*self._runs, strict=True), []
        return _Runs(np.concatenate(hashes), pl.concat(values, rechunk=True), np.concatenate(sizes))

    def _code_runs(self) -> None:
        if self._runs:
            hashes, values, sizes = self._take_runs()
            self._codes += self._code(hashes, values).repeat(sizes).data

    def _code(self, hashes: np.ndarray, batch: pl.Series) -> np.ndarray:
        codes, new = np.empty(len(hashes), dtype=np.int32), [np.empty(0, dtype=np.int64)]
        for low in range(0, len(hashes), TILE):
            codes[low : low + TILE], found = self._look_up(hashes[low : low + TILE] | np.uint64(1))
            new.append(found + low)
        rows = np.concatenate(new)
        if len(rows) or not self._values:
            self._values.append(_copied(batch, rows))
        return codes

    def _look_up(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The code of each hash, and a position of each one that was not known, in the order of their codes."""
        slots = self._home(hashes)
        codes = self._slot_codes.take(slots)
        missed = np.flatnonzero(self._keys.take(slots) != hashes)
        if not len(missed):
            return codes, missed
        if 2 * (self._size + len(missed)) > len(self._keys):
            self._grow(3 * (self._size + len(missed)))
        slots, claimed = self._settle(hashes[missed])
        self._slot_codes[slots[claimed]] = np.arange(self._size, self._size + len(claimed))
        self._size += len(claimed)
        codes[missed] = self._slot_codes.take(slots)
        return codes, missed[claimed]

    def _settle(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probe until each hash has a slot: the slots, and, rising, a position of each hash that is new."""
        slots = self._home(hashes)
        waiting, claimed = np.arange(len(hashes)), [np.empty(0, dtype=np.int64)]
        at, wanted = slots, hashes
        while len(waiting):
            free = np.flatnonzero(self._keys.take(at) == FREE)
            # Where several want one free slot, whichever was written last has it.
            self._slot_codes[at[free]] = free
            winners = free[self._slot_codes.take(at[free]) == free]
            self._keys[at[winners]] = wanted[winners]
            claimed.append(waiting[winners])
            others = np.flatnonzero(self._keys.take(at) != wanted)
            waiting, wanted, at = waiting[others], wanted[others], (at[others] + 1) & (len(self._keys) - 1)
            slots[waiting] = at
        return slots, np.sort(np.concatenate(claimed))

    def _grow(self, room: int) -> None:
        taken = np.flatnonzero(self._keys != FREE)
        hashes, codes = self._keys[taken], self._slot_codes[taken]
        self._keys = np.zeros(1 << room.bit_length(), dtype=np.uint64)
        self._slot_codes = np.zeros(len(self._keys), dtype=np.int32)
        self._slot_codes[self._settle(hashes)[0]] = codes

    def _home(self, hashes: np.ndarray) -> np.ndarray:
        return (hashes >> np.uint64(65 - len(self._keys).bit_length())).view(np.int64)
