"""What the benchmarks share: where the outside data is, timing, and how a result is printed."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def timed(work, *arguments, **options):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_own_process(work, *arguments):
    """Call a function in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as process:
        return process.submit(work, *arguments).result()


class Run(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu:.2f} s of CPU, {self.megabytes:,.0f} MB"


def python(*words, **environment):
    """What a new Python process costs, with bytecode cached as after an installation.

    Its peak memory is at least the caller's, so a caller that wants it must be small.
    """
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    with tempfile.TemporaryFile("w+") as said:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, words)], stdout=said, stderr=said, env=environment)
        _, process.returncode, used = os.wait4(process.pid, 0)
        if process.returncode:
            said.seek(0)
            raise RuntimeError(f"{words} failed:\n{said.read()[-2_000:]}")
    return Run(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def command(*words, **environment):
    return python("-m", "basketry", *words, **environment)


def show(label, text):
    print(f"{label:<58} {text}", flush=True)
