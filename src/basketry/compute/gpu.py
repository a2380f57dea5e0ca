"""An NVIDIA GPU, through CuPy. A CUDA source stands beside the module that launches its kernels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from basketry.compute.device import Array, Device
from basketry.errors import BasketryError

INSTALL = 'pip install "basketry[gpu]"'
WARP = 32
MOST_BLOCKS = 1 << 14
"""Enough to fill any GPU many times over. Beyond it, each warp takes several units of work."""
RUN = 1_024
"""Rows that `gram` adds up in the matrices' own precision."""
TYPES = {"float": "f4", "double": "f8", "bool": "?", "int": "i4", "u16": "u2", "i64": "i8", "u64": "u8"}


def open_gpu() -> Gpu:
    try:
        import cupy
    except ImportError:
        raise BasketryError(f"The device cuda needs CuPy: run {INSTALL}, or leave out --device.") from None
    return _tried(cupy)


@cache
def _tried(cupy: Any) -> Gpu:
    """CuPy imports without a driver, a compiler or cuBLAS, and would fail only in mid-fit."""
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise BasketryError(
            f"No NVIDIA GPU answers ({_gist(error)}): beside {INSTALL}, the device cuda needs a GPU and a driver for "
            "CUDA 12, so check that nvidia-smi lists one, or leave out --device."
        ) from None
    try:
        ones = cupy.ones((2, 2))
        (ones @ (ones + ones)).get()
    except Exception as error:  # Each of the libraries has exceptions of its own.
        raise BasketryError(
            f"CuPy cannot compute on this GPU ({_gist(error)}): run {INSTALL}, which brings CUDA's libraries, "
            "or leave out --device."
        ) from None
    return Gpu(cupy)


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:120].rstrip(".") or type(error).__name__


class Gpu(Device):
    """CuPy's current GPU. Work is queued in order, from the caller's thread; only fetching a result waits for it."""

    is_gpu = True

    def __init__(self, cupy: Any) -> None:
        self.xp = cupy

    def put(self, array: np.ndarray) -> Array:
        return self.xp.asarray(np.ascontiguousarray(array))

    def get(self, array: Array) -> np.ndarray:
        return array.get()

    def rows(self, n_rows: int, n: int) -> Array:
        from basketry.compute import simd

        return self.xp.zeros((n_rows, simd.padded(n)), np.float32)

    def gram(self, left: Array, right: Array) -> Array:
        """In runs of rows: one long product would keep few of the cores busy, and round away the bound's gains."""
        n_runs = len(left) // RUN if left.size and right.size else 0
        result = (left[n_runs * RUN :].T @ right[n_runs * RUN :]).astype(np.float64)
        if n_runs:
            left, right = (one[: n_runs * RUN].reshape(n_runs, RUN, -1) for one in (left, right))
            result += (left.transpose(0, 2, 1) @ right).sum(axis=0, dtype=np.float64)
        return result

    @contextmanager
    def working(self) -> Iterator[None]:
        try:
            yield
        except self.xp.cuda.memory.OutOfMemoryError:
            raise BasketryError(
                "The GPU's memory is too small for this job: ask for fewer motivations or factors, "
                "or leave out --device."
            ) from None


class Source:
    """A file of CUDA kernels. CuPy passes arguments as raw bytes, so here they are checked against the C signature."""

    def __init__(self, module_file: str) -> None:
        self._path = Path(module_file).with_suffix(".cu")

    def launch(self, name: str, n_warps: int, *arguments: Any, width: int = WARP, team: int = 4) -> None:
        """Start a kernel with a warp for each unit of work, in blocks of `team` warps.

        `width` is that of the rows which a warp holds in its registers.
        """
        kernel, parameters = _kernel(open_gpu().xp, self._path, name, -(-width // WARP))
        values = []
        for (kind, is_array, title), value in zip(parameters, arguments, strict=True):
            if is_array and not (value.dtype == kind and value.flags.c_contiguous):
                raise TypeError(f"{title} of {name} must be a contiguous array of {kind}")
            values.append(value if is_array else kind.type(value))
        if n_warps:
            kernel((min(-(-int(n_warps) // team), MOST_BLOCKS),), (team * WARP,), tuple(values))


def program(path: Path, per_lane: int) -> str:
    """The whole text to compile. It includes no header, so CuPy's cache sees every edit."""
    parts = (one.read_text(encoding="utf-8") for one in (Path(__file__).with_name("warp.cuh"), path))
    return "\n".join([f"#define PER_LANE {per_lane}", *parts])


@cache
def _kernel(cupy: Any, path: Path, name: str, per_lane: int) -> tuple[Any, list[tuple[np.dtype, bool, str]]]:
    code = program(path, per_lane)
    (signature,) = re.findall(rf"\b{name}\(([^)]*)\) {{", code)
    parameters = re.findall(r"(\w+)(\*?) (\w+)(?:,|$)", signature.strip())
    return cupy.RawKernel(code, name), [(np.dtype(TYPES[kind]), bool(star), title) for kind, star, title in parameters]
