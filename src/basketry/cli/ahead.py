"""The first fit after installing: while it compiles its first parts' kernels, spare cores compile the later ones.

Numba compiles on one thread, and only for arguments that it is shown. So other processes fit a made-up shop.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from basketry.compute.native import is_first_time
from basketry.compute.pool import available_threads
from basketry.compute.progress import log

PARTS = ("affinity", "discovery", "campaigns", "search", "reorder")
"""The longest to compile first, and those that the fit comes to last."""
MOST_PROCESSES = 3
"""Each takes about 500 MB."""


@contextmanager
def compiling_ahead(parts: list[str], threads: int | None) -> Iterator[None]:
    """No process outlives the block. One that fails does no harm, since the fit compiles whatever it does not find."""
    spare = min(min(threads or sys.maxsize, available_threads()) - 1, MOST_PROCESSES)
    due = [name for name in PARTS if spare > 0 and name in parts[1:] and is_first_time(name)]
    if due and sys.stderr.isatty():
        log.info("This first fit also compiles Basketry for this machine, which takes about half a minute.")
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    shares = [due[first::spare] for first in range(min(spare, len(due)))]
    processes = [subprocess.Popen([sys.executable, "-Pm", __name__, *some], **silent) for some in shares]  # type: ignore[call-overload]
    try:
        yield
        for process in processes:
            process.wait()
    finally:
        for process in processes:
            process.kill()
            process.wait()


def rehearse(parts: list[str]) -> None:
    """A question follows the fit, since a small shop's fit does without some of the kernels that answer."""
    from basketry.readers.read import read
    from basketry.shop.shop import fit
    from basketry.simulate.store.simulator import simulate_store

    store = simulate_store(n_customers=30, n_products=60, n_motivations=3, trips=6, basket_size=4)
    data = read(store.sales, products=store.products)
    for name in parts:
        shop = fit(data, name, threads=1)
        if name == "affinity":
            shop.related(data.products["product"].head(2))
        elif name == "search":
            shop.search(data.products["name"][0])


if __name__ == "__main__":
    rehearse(sys.argv[1:])
