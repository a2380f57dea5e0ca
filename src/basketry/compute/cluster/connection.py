"""Reaching a Dask scheduler, sending it work, and telling the user what went wrong there."""

from __future__ import annotations

import asyncio
import logging
import pickle
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from basketry.errors import BasketryError

CONNECTING, STARTING = 4, 30
"""Seconds to wait for the scheduler to answer, and then for its first worker."""
FEWEST_GROUPS = 8


class Cluster:
    """A connection that closes when nothing refers to it any more."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise BasketryError('A cluster needs an extra: run pip install "basketry[cluster]".') from None

        self.address = address
        try:
            with _quiet():
                self.client = Client(address, timeout=CONNECTING, set_as_default=False, name="basketry")
        except (OSError, ValueError, TypeError, RuntimeError):
            raise BasketryError(
                f"No Dask scheduler answers at {address}: start one with `dask scheduler`, and give the address that "
                "it prints, such as tcp://HOST:8786."
            ) from None
        logging.getLogger("distributed.client").addFilter(_is_news)
        weakref.finalize(self, self.client.close)
        self._check_workers()

    def _check_workers(self) -> None:
        def release() -> str | None:  # Sent by value, since a worker may lack Basketry.
            try:
                return version("basketry")
            except ImportError:
                return None

        try:
            self.client.wait_for_workers(1, timeout=STARTING)
        except TimeoutError:
            raise BasketryError(
                f"The cluster at {self.address} has no worker: start some with `dask worker {self.address}`."
            ) from None
        own = version("basketry")
        for worker, theirs in self.client.run(release, on_error="ignore").items():
            if theirs != own:
                has = f"Basketry {theirs}" if theirs else "no Basketry"
                raise BasketryError(f"The worker at {worker} has {has}: install Basketry {own} there.")

    def lanes(self) -> list[str]:
        """A worker's address for each of its threads, with the workers in turns."""
        threads = sorted(self.client.nthreads().items())
        return [worker for turn in range(max((n for _, n in threads), default=0)) for worker, n in threads if turn < n]

    def n_groups(self) -> int:
        """Into how many tasks a map is cut: a power of two, with at least two for each thread."""
        return max(FEWEST_GROUPS, 1 << (2 * len(self.lanes()) - 1).bit_length())

    def submit(self, work: Callable[..., Any], *arguments: object, **options: Any) -> Any:
        import dask.config

        with self._explaining(), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.client.submit(work, *arguments, pure=False, **options)

    def send(self, value: object, **options: Any) -> Any:
        """A future of the value's bytes, for `received`. Unlike scattered data, it outlives any worker."""
        import cloudpickle

        return self.submit(bytes, cloudpickle.dumps(value), **options)

    def gather(self, futures: list[Any]) -> list[Any]:
        with self._explaining():
            return self.client.gather(futures)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        try:
            yield
        except KilledWorker:
            raise BasketryError(
                "Workers died again and again on one task, most likely for lack of memory: give each more with "
                "--memory-limit, or fit fewer parts with --only."
            ) from None
        except (CancelledError, ClosedClientError, ConnectionError):
            raise BasketryError(
                f"The cluster at {self.address} is gone: keep it running until the result is saved, and run this again."
            ) from None


def received(sent: bytes) -> Any:
    """What this process's own client gave to `Cluster.send`."""
    return pickle.loads(sent)


def _is_news(record: logging.LogRecord) -> bool:
    """A client that is closed while it looks for a scheduler that has gone logs a traceback of that."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for an address that it cannot use."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)
