"""Where the heavy arrays live. An algorithm is written once against a `Device`; only its kernels have a twin."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import numpy as np

Array = Any
"""In a device's memory: NumPy's array or CuPy's."""


class Device:
    """The CPU. Its memory is the host's, so nothing is ever copied."""

    is_gpu = False
    xp: Any = np
    """The module that makes its arrays."""

    def put(self, array: np.ndarray) -> Array:
        return array

    def get(self, array: Array) -> np.ndarray:
        return array

    def rows(self, n_rows: int, n: int) -> Array:
        """As `simd.rows`."""
        from basketry.compute import simd

        return simd.rows(n_rows, n)

    def as_rows(self, values: Array) -> Array:
        """A copy of one of its matrices in the form of `rows`."""
        result = self.rows(*values.shape)
        result[:, : values.shape[1]] = values
        return result

    def gram(self, left: Array, right: Array) -> Array:
        """leftᵀ right, for matrices with many rows."""
        return left.T @ right

    def working(self) -> AbstractContextManager[None]:
        """Tells the user of a failure that they can mend."""
        return nullcontext()


CPU = Device()
_current: ContextVar[Device] = ContextVar("device", default=CPU)


def current_device() -> Device:
    """That of the innermost `on_device`. Ask before work goes to a pool, whose threads do not inherit it."""
    return _current.get()


def open_device(name: str | None) -> Device:
    """The device of this name, or the current one. A GPU that cannot be used is refused."""
    if name == "cuda":
        from basketry.compute.gpu import open_gpu

        return open_gpu()
    return CPU if name else current_device()


@contextmanager
def on_device(name: str | None) -> Iterator[None]:
    """Set the device of the work that this thread starts in the block without naming one."""
    device = open_device(name)
    token = _current.set(device)
    try:
        with device.working():
            yield
    finally:
        _current.reset(token)
