"""Frequent itemsets beside pyfim, rusket and mlxtend: from baskets in memory, and from a CSV file.

In memory each miner starts from its own favourite form, and ends with its table or list of itemsets. From a file,
the peers get the quickest plain way to that form: pandas and SciPy for a long table, `str.split` for a list of baskets.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import DATA, command, in_own_process, show

import basketry as bk

GROCERIES = DATA / "groceries" / "groceries.csv"
CASES = [("journey", 0.0005, 3), ("journey", 0.0001, 3), ("groceries", 0.001, None), ("retail", 0.01, None)]


def best(work, clock, budget=1.0):
    """The least time of up to 20 calls, and the length of the result."""
    times, deadline = [], time.perf_counter() + budget
    while not times or (len(times) < 20 and time.perf_counter() < deadline):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), len(result)


def write_files(folder):
    """The long tables hold just the purchases that Basketry keeps, so that all miners see the same baskets."""
    from basketry.readers.sample import complete_journey

    sets = {"journey": complete_journey(), "retail": bk.read(DATA / "online-retail" / "online_retail.parquet")}
    for name, data in sets.items():
        data.to_frame().select("basket", "product").write_csv(folder / f"{name}.csv")
    return {"groceries": GROCERIES} | {name: folder / f"{name}.csv" for name in sets}


def as_matrix(path):
    import pandas as pd
    from scipy.sparse import csr_matrix

    if path == GROCERIES:
        lists, codes = as_lists(path), {}
        items = [codes.setdefault(item, len(codes)) for basket in lists for item in basket]
        return csr_matrix((np.ones(len(items), dtype=bool), items, np.cumsum([0, *map(len, lists)])))
    table = pd.read_csv(path, engine="pyarrow")
    return csr_matrix(
        (np.ones(len(table), dtype=bool), (table["basket"].factorize()[0], table["product"].factorize()[0]))
    )


def as_lists(path):
    if path == GROCERIES:
        return [line.split(",") for line in path.read_text().splitlines()]
    matrix = as_matrix(path)
    items, start = matrix.indices.tolist(), matrix.indptr.tolist()
    return [items[start[row] : start[row + 1]] for row in range(matrix.shape[0])]


def as_frame(path):
    import pandas as pd

    return pd.DataFrame.sparse.from_spmatrix(as_matrix(path).astype(np.uint8)).astype(pd.SparseDtype(bool, False))


def miners(support, longest, threads):
    """Name → how it loads a file, and how it mines what it loaded."""
    import fim
    import rusket
    from mlxtend.frequent_patterns import fpgrowth

    def pyfim(method):
        lengths = {"zmax": longest} if longest else {}
        return as_lists, lambda lists: method(lists, supp=-int(np.ceil(support * len(lists))), **lengths)

    return {
        "Basketry": (bk.read, lambda data: bk.itemsets(data, support, max_length=longest, threads=threads)),
        "pyfim Eclat": pyfim(fim.eclat),
        "pyfim FP-growth": pyfim(fim.fpgrowth),
        # rusket's Eclat takes over a hundred times as long as its FP-growth on Complete Journey.
        "rusket FP-growth": (as_matrix, lambda matrix: rusket.fpgrowth(matrix, support, max_len=longest)),
        "mlxtend": (as_frame, lambda frame: fpgrowth(frame, support, max_len=longest)),
    }


def compare(path, support, longest, options):
    clock, times = time.process_time if options.cpu else time.perf_counter, {}
    for name, (load, mine) in miners(support, longest, options.threads).items():
        if name == "mlxtend" and options.no_mlxtend:
            continue
        start = clock()
        loaded = load(path)
        loading = clock() - start
        mining, count = best(lambda: mine(loaded), clock)  # noqa: B023
        # A miner that takes seconds is not run again: its time from a file is that of both steps.
        is_slow = mining > 3 and name != "Basketry"
        whole = loading + mining if is_slow else best(lambda: mine(load(path)), clock)[0]  # noqa: B023
        times[name] = np.array([mining, whole])
        ratios = "" if name == "Basketry" else "  {:.1f}× and {:.1f}×".format(*times[name] / times["Basketry"])
        show(
            f"  {name}: {count:,} itemsets",
            f"{1e3 * mining:8,.1f} ms in memory, {1e3 * whole:8,.1f} from the file{ratios}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="CPU time summed over threads, for a busy machine")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--no-mlxtend", action="store_true", help="leave out the slowest peer")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files = in_own_process(write_files, Path(scratch))
        for name, support, longest in CASES:
            print(f"{name}, support {support}, {f'up to {longest} products' if longest else 'any length'}")
            in_own_process(compare, files[name], support, longest, options)
            flags = ["--min-support", support, *(["--max-length", longest] if longest else [])]
            whole = in_own_process(
                command, "rules", files[name], "--itemsets", *flags, "--out", Path(scratch, "out.csv")
            )
            show("  the whole command", whole)
