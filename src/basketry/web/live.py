"""The shop that a server answers from: the latest whole save in its folder."""

from __future__ import annotations

import ctypes
import gc
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

from basketry.errors import BasketryError
from basketry.storage.manifest import Manifest
from basketry.web.edition import Chore, Edition

log = logging.getLogger("basketry.web")

POLL, LONGEST_WAIT = 0.5, 60.0


class LiveShop:
    """Reads a new save beside the one that is answering, and swaps the two once the new one is warm.

    An edition's `chores` are done one by one, whenever no call has come for a moment.
    """

    def __init__(self, folder: Path, chores: Callable[[Edition], Iterator[Chore]]) -> None:
        self.folder, self._chores = folder, chores
        self.edition = Edition(folder)
        self.problem: str | None = None
        """Why the folder's latest save is not the one that answers."""
        self._stop = threading.Event()
        self._failed: Manifest | None = None
        self._wait = self._retry_at = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._stop.clear()
        thread = threading.Thread(target=self._watch, name="basketry-watch", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join(5)

    def _watch(self) -> None:
        self.edition.warm_up()
        _give_way()
        chores, swapped = self._chores(self.edition), False
        while not self._stop.wait(POLL):
            if swapped:  # The last requests to the old edition have ended by now.
                _release()
            if swapped := self.refresh():
                chores = self._chores(self.edition)
            while not (self.edition.is_busy or self._stop.is_set()) and (chore := next(chores, None)):
                self.edition.attempt(chore)
            self.edition.is_busy = False

    def refresh(self) -> bool:
        """Take up a new save, if there is one and it is whole."""
        manifest = None
        try:
            manifest = Manifest.read(self.folder)
            if manifest == self.edition.manifest:
                self._report(self.edition.fault)
                return False
            if manifest == self._failed and monotonic() < self._retry_at:
                return False
            edition = Edition(self.folder)
            edition.complete()
            if edition.fault:
                raise edition.fault
        except Exception as error:  # Whatever is wrong with the new shop, the old one must go on.
            # A copy may still be under way, so the same save is tried again, less and less often.
            self._wait = min(2 * self._wait, LONGEST_WAIT) if manifest and manifest == self._failed else POLL
            self._failed, self._retry_at = manifest, monotonic() + self._wait
            self._report(error)
            return False
        self.edition, self.problem = edition, None
        log.info(f"Now answering from {edition.manifest.generation}.")
        return True

    def _report(self, error: Exception | None) -> None:
        problem = None if error is None else str(error)
        if error and not isinstance(error, BasketryError):
            problem = f"The shop in {self.folder} cannot be used ({error!r}): fit it again, or upgrade Basketry."
        if problem and problem != self.problem:
            log.warning(f"{problem} Still answering from {self.edition.manifest.generation}.")
        self.problem = problem


def _give_way() -> None:
    """On a single core, answers come before this thread's work. Only Linux gives a thread a priority of its own."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(5)


def _release() -> None:
    """A shop's caches hold it in a cycle; and once it is collected, glibc would still keep its memory."""
    gc.collect()
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
