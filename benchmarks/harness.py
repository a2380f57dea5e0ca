"""What the benchmarks share: where the outside data is, timing, and how a result is printed."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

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


def show(label, text):
    print(f"{label:<58} {text}", flush=True)
