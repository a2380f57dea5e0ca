"""Text on its way to a terminal. Users' text is shown as it is: never as markup, never as escape codes."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from typing import TextIO

CONTROLS = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
"""Characters that move the cursor, start an escape code or reverse the direction of the line."""


def printable(text: str) -> str:
    return text if text.isprintable() else re.sub(CONTROLS, " ", text)


def tell(text: str) -> None:
    """A line on standard error. If nobody can read it, the work goes on."""
    try:
        print(printable(text), file=sys.stderr)  # A progress bar swaps the stream while it runs.
    except OSError:
        abandon(sys.stderr)


def abandon(stream: TextIO) -> None:
    """Python flushes once more as it exits, which must find somewhere to write."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Print the library's notes while the block runs."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    log, handler = logging.getLogger("basketry"), _Notes()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def muted_stdout() -> Iterator[None]:
    """Drop what C libraries print in the block. It mutes every thread, so only a command may do it."""
    import ctypes

    def flush() -> None:
        with suppress(OSError, TypeError):  # Windows has no such handle.
            ctypes.CDLL(None).fflush(None)

    with os.fdopen(os.dup(1), "wb") as kept, os.fdopen(os.open(os.devnull, os.O_WRONLY), "wb") as null:
        flush()
        os.dup2(null.fileno(), 1)
        try:
            yield
        finally:
            flush()
            os.dup2(kept.fileno(), 1)
