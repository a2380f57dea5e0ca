"""Work that would hold up the server's one loop runs on threads, and the library's notes stay with the request."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from basketry.compute.progress import log

Result = TypeVar("Result")

USUAL = ThreadPoolExecutor(4, "basketry-web")
CAMPAIGNS = ThreadPoolExecutor(1, "basketry-campaign")
"""A campaign scores every customer for every offer, so they take turns."""

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def notes() -> Iterator[list[str]]:
    """What the library notes in the block. It may quote a caller, so it is kept out of the server's log."""
    kept: list[str] = []
    token = _notes.set(kept)
    try:
        yield kept
    finally:
        _notes.reset(token)


def _keep(record: logging.LogRecord) -> bool:
    if (kept := _notes.get()) is not None:
        kept.append(record.getMessage())
    return kept is None


@contextmanager
def taking_notes() -> Iterator[None]:
    """`notes` works while this block runs, whatever the level of logging."""
    level = log.level
    log.addFilter(_keep)
    log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        log.setLevel(level)


def quietly(work: Callable[[], Result]) -> Result:
    with notes():
        return work()


async def aside(work: Callable[[], Result], threads: ThreadPoolExecutor = USUAL) -> Result:
    return await asyncio.get_running_loop().run_in_executor(threads, quietly, work)
