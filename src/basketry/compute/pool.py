"""Heavy work is a map over shards and a sum. Results keep the shards' order, so threads cannot change them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from basketry.compute.held import Held, Item, Result, helping, total


def available_threads() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_limit: ContextVar[int | None] = ContextVar("thread limit", default=None)


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Set the size of the pools that this thread opens in the block without naming one."""
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


class _SerialBlas:
    """Holds BLAS to one thread while any pool is open. The limit is process-wide, so pools are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pools = 0
        self._limits: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._pools:
                self._limits = threadpool_limits(1, user_api="blas")
            self._pools += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._pools -= 1
            if not self._pools:
                self._limits.restore_original_limits()


_serial_blas = _SerialBlas()


class Pool:
    """Threads that run serial, GIL-free kernels. Use it in a `with` block: no thread outlives it.

    Outside one it works in the calling thread. Items that are `Held` by a cluster are worked on there.
    """

    def __init__(self, threads: int | None = None, *, calls_blas: bool = True) -> None:
        self.threads = threads or _limit.get() or available_threads()
        self._calls_blas = calls_blas  # Finding the libraries takes longer than many a short job.
        self._executor: ThreadPoolExecutor | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Pool:
        if self._calls_blas:
            self._stack.enter_context(_serial_blas)
        if self.threads > 1:
            self._executor = ThreadPoolExecutor(self.threads, thread_name_prefix="basketry")
            self._stack.callback(self._executor.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._executor = None
        self._stack.close()

    def map(self, work: Callable[..., Result], items: Iterable[Item], *shared: object) -> list[Result]:
        """`work(item, *shared)` for each item, in the items' order."""
        if isinstance(items, Held):
            return items.start(work, *shared)()
        run = self._executor.map if self._executor else map
        return list(run(lambda item: work(item, *shared), items))

    def sum(self, work: Callable[..., Result], items: Iterable[Item], *shared: object) -> Result:
        """The sum of `map`'s results, added in an order that the items alone decide."""
        return items.sum(work, *shared) if isinstance(items, Held) else total(self.map(work, items, *shared))

    def keep(self, work: Callable[..., Result], items: Sequence[Item], *shared: object) -> Sequence[Result]:
        """As `map`, but the results stay where the items lie."""
        return items.keep(work, *shared) if isinstance(items, Held) else tuple(self.map(work, items, *shared))

    def share(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """As `map`; but on a cluster's worker the idle ones help, and each of them is sent `work` once."""
        return helped(self, work, items) if (helped := helping.get()) else self.map(work, items)

    def start(self, work: Callable[..., Result], *arguments: object) -> Callable[[], Result]:
        """Begin `work(*arguments)` beside the caller's own work; call the result to get its answer."""
        if self._executor:
            return self._executor.submit(copy_context().run, work, *arguments).result
        return partial(work, *arguments)


INLINE = Pool(1)
"""For a map that is too light to start threads for."""
