"""The whole `basketry ulsdpb` commands, from start-up to the last file, on one core.

    python benchmarks/ulsdpb.py

A cold run compiles its kernels, as the first run after installing does. The original package is not run: its cost
on grocery-250, without compiling, is known in sweeps of the `lda` package, which are timed here.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import DATA, show, timed
from motivations import ORIGINAL_SWEEPS, lda_sweep

from basketry.readers.formats.ulsdpb import read_purchases
from basketry.ulsdpb.inputs import read_trips

HUNDRED = "-N_ITER 100 -N_SAVE_PER 100"
RUNS = [
    *(("synthetic", f"estimate -MODEL {model} -M 10 {HUNDRED}") for model in ("FULL", "NO_VAR", "LDA_X")),
    ("synthetic", "initialize -M 10 -S 0 -N_ITER 10000 -N_BURN 5000"),
    ("grocery-250", f"estimate -MODEL FULL -M 30 {HUNDRED}"),
]


def run(data, line, cache):
    """The seconds that a command takes in a fresh copy of the data, and its last line."""
    source = DATA / "ulsdpb" / data
    with TemporaryDirectory() as folder:
        for path in *source.glob("data/*.csv"), *source.glob("output/*/initial_c_jm.csv"):
            target = Path(folder, path.relative_to(source))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        command = [sys.executable, "-m", "basketry", "ulsdpb", *line.split(), "--threads", "1"]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        seconds, done = timed(
            subprocess.run, command, cwd=folder, env=environment, capture_output=True, text=True, check=True
        )
    return seconds, done.stdout.splitlines()[-1]


if __name__ == "__main__":
    for data, line in RUNS:
        with TemporaryDirectory() as cache:
            (cold, _), (warm, result) = run(data, line, cache), run(data, line, cache)
        show(f"{data}: {line.partition(' -N_ITER')[0]}", f"{cold:.1f} s cold, {warm:.1f} s warm; {result}")

    purchases = read_purchases(folder := DATA / "ulsdpb" / "grocery-250" / "data")
    original = ORIGINAL_SWEEPS * lda_sweep([read_trips(folder, purchases)], purchases.n_products, 30, 50)
    show("The original on grocery-250, by the yardstick", f"{original:.0f} s: {original / warm:.0f} times the warm run")
