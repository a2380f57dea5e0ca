"""How a command ends when it cannot finish: promptly, with a status that says why, and without a traceback."""

import errno
import os
import signal
import sys
import threading
import time

from basketry.cli.terminal import abandon, tell
from basketry.errors import BasketryError

MISTAKE = 2
INTERRUPTED = 130
PIPE_CLOSED = 141
GRACE = 3
"""The seconds that Ctrl-C leaves for tidying up. A save that is cut short leaves a whole shop."""
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG

_interrupted = threading.Event()


def take_over() -> None:
    """For a process that is ours: give it the streams that it lacks, and let Ctrl-C always end it."""
    for name in "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))
    if os.name == "posix" and threading.current_thread() is threading.main_thread():
        heard, told = os.pipe()
        os.set_blocking(told, False)
        signal.set_wakeup_fd(told, warn_on_full_buffer=False)
        threading.Thread(target=_end_after_ctrl_c, args=(heard,), daemon=True).start()


def _end_after_ctrl_c(heard: int) -> None:
    """Python acts on a signal only between compiled calls, and a library's callback may swallow the exception."""
    while os.read(heard, 1)[0] != signal.SIGINT:
        pass
    _interrupted.set()
    time.sleep(GRACE)
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # A progress bar hides the cursor.
    os._exit(INTERRUPTED)


def ending(error: BaseException) -> int:
    """Say what went wrong, and give the exit status. What is a fault of Basketry's own is raised again."""
    if isinstance(error, KeyboardInterrupt) or _interrupted.is_set():  # Some libraries turn it into an error of theirs.
        return INTERRUPTED
    if isinstance(error, BrokenPipeError):
        abandon(sys.stdout)
        return PIPE_CLOSED
    if isinstance(error, BasketryError):
        sentence = str(error)
    elif isinstance(error, MemoryError):
        sentence = "There is not enough memory for this: close other programs, or give it less data."
    elif isinstance(error, OSError) and error.errno in NO_ROOM:
        sentence = f"{error.filename or 'The output'} could not be written ({error.strerror}): make room."
    elif isinstance(error, OSError) and error.filename:
        sentence = f"{str(error.filename)[:200]} cannot be used ({error.strerror}): check the path and its permissions."
    else:
        raise error
    try:
        sys.stdout.flush()
    except OSError:
        abandon(sys.stdout)
    tell(f"basketry: {sentence}")
    return MISTAKE
