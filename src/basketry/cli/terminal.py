"""Text on its way to a terminal. Users' text is shown as it is: never as markup, never as escape codes."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper

CONTROLS = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
"""Characters that move the cursor, start an escape code or reverse the direction of the line."""


def printable(text: str) -> str:
    return text if text.isprintable() else re.sub(CONTROLS, " ", text)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar swaps `sys.stderr` while it runs, so the stream is looked up for each note.
        print(printable(record.getMessage()), file=sys.stderr)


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
