"""Users see their own ids, as text; kernels see integer codes. This is the one place that maps them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real

import numpy as np
import polars as pl

UNKNOWN = -1
"""The code of an id that a map does not hold, and of the customer of an anonymous basket."""


def spell(value: object) -> str:
    """The id that a caller means: 17850 and 17850.0 are both "17850", and never a position."""
    if isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()):
        return str(int(value))  # type: ignore[call-overload]
    # A terminal in another encoding gives text that is no Unicode, which polars refuses.
    return text if (text := str(value)).isascii() else text.encode(errors="replace").decode()


@dataclass(frozen=True, eq=False)
class IdMap:
    """Distinct ids; an id's code is its position. A map only ever grows at its end."""

    ids: pl.Series

    @classmethod
    def of(cls, ids: pl.Series) -> IdMap:
        """Map the distinct ids in sorted order, so that the order of a file's rows cannot matter."""
        return cls(ids.drop_nulls().unique().cast(pl.String).sort().rename("id"))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _lookup(self) -> dict[str, int]:
        return {spelling: code for code, spelling in enumerate(self.ids.to_list())}

    def codes(self, ids: pl.Series | Iterable[object]) -> np.ndarray:
        """The code of each id, or `UNKNOWN`."""
        if isinstance(ids, pl.Series) and ids.dtype == pl.String:
            found = ids.cast(pl.Enum(self.ids), strict=False).to_physical()
            return found.cast(pl.Int32).fill_null(UNKNOWN).to_numpy()
        return np.array([self._lookup.get(spell(one), UNKNOWN) for one in ids], dtype=np.int32)

    def spellings(self, codes: np.ndarray) -> pl.Series:
        """The id of each code, or null for `UNKNOWN`."""
        return self.ids.gather(pl.Series(codes, dtype=pl.Int64).replace(UNKNOWN, None))


def as_ids(ids: object) -> list[str]:
    """The spellings of one id, or of several."""
    return [spell(one) for one in ids] if isinstance(ids, Iterable) and not isinstance(ids, str) else [spell(ids)]
