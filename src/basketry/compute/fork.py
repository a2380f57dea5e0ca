"""A forked process lacks the threads that polars had started, and a call that needs them would wait for ever.

Lists that were asked for before the fork need none. So in such a process each public call is watched, and one that
has come to a standstill is refused.
"""

import os
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import wraps
from pathlib import Path
from types import FunctionType
from typing import Any

from basketry.errors import BasketryError

WATCHED = "basketry-watched"
PATIENCE, STILL = 2.0, 0.002
"""In seconds: how long a call is waited for, and the CPU time below which the process has done nothing meanwhile."""

_has_threads = _is_stranded = False


def guard(public: Any) -> Any:
    """A public function or class, watched if this process needs it."""
    if not _is_stranded:
        return public
    if isinstance(public, FunctionType):
        return _watched(public)
    for kind in getattr(public, "__mro__", ()):
        for name, method in list(vars(kind).items()) if kind.__module__.startswith("basketry.") else ():
            if isinstance(method, FunctionType) and not name.startswith("_"):
                setattr(kind, name, _watched(method))
    return public


def _watched(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if threading.current_thread().name.startswith("basketry"):
            return function(*arguments, **options)
        outcome: Future[Any] = Future()

        def run() -> None:
            try:
                outcome.set_result(function(*arguments, **options))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=copy_context().run, args=(run,), name=WATCHED, daemon=True).start()
        while True:
            spent = time.process_time()
            if wait([outcome], PATIENCE).done:
                return outcome.result()
            if time.process_time() - spent < STILL:
                raise BasketryError(
                    "This process was forked after polars had started its threads, which this call needs: load the "
                    'shop after forking and not before, or start processes with "spawn" or "forkserver".'
                )

    call.is_watched = True  # type: ignore[attr-defined]
    return function if hasattr(function, "is_watched") else call


def _before() -> None:
    global _has_threads
    for task in Path("/proc/self/task").glob("*/comm") if "polars" in sys.modules and not _has_threads else ():
        with suppress(OSError):  # The thread has ended.
            _has_threads |= bool(re.match(r"polars-\d|tokio", task.read_text()))


def _in_child() -> None:
    global _is_stranded
    _is_stranded, package = _has_threads, sys.modules["basketry"]
    for name, home in package._HOMES.items() if _is_stranded else ():
        guard(getattr(sys.modules.get(f"basketry.{home}"), name, None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)
