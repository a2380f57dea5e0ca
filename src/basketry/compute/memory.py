"""How much memory this process has and may still take."""

import ctypes
import gc
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from basketry.errors import BasketryError

GB = 2**30
SHORTER, CLUSTER = "export a shorter period", "use a --cluster"
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def room() -> int:
    """The bytes that it may still take. Other systems than Linux make room by swapping, so there all of it counts."""
    import psutil

    used, system = psutil.Process().memory_info(), psutil.virtual_memory()
    if sys.platform != "linux":
        return system.total - used.rss
    limits = [system.available + psutil.swap_memory().free]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()) - used.rss)
    for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
        if (limit := psutil.Process().rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            limits.append(limit - taken)
    return max(min(limits), 0)


def release() -> None:
    """Give freed memory back. glibc keeps that of arrays up to 32 MB, where a later stage's larger ones cannot go."""
    gc.collect(1)
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def shortage(job: str, need: float, free: float, cures: list[str], where: str = "this machine has") -> BasketryError:
    sizes = f"{job} needs about {need / GB:,.1f} GB of memory, and {where} {max(free, 0) / GB:,.1f} GB free"
    return BasketryError(f"{sizes}: {', '.join(cures[:-1])}, or {cures[-1]}.")


@cache
def reuse() -> None:
    """From now on, keep freed arrays of up to 32 MB for the next ones, until `release`.

    Dask starts its workers with glibc set to give each back at once, and touching fresh pages then halves their speed.
    """
    trim_threshold, mmap_threshold = -1, -3
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
