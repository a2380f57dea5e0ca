"""The two steps of the published workflow. Each reads `data/` and writes `output/` under one folder."""

from __future__ import annotations

from dataclasses import dataclass
from math import nan
from pathlib import Path

import numpy as np

from basketry import __version__
from basketry.compute.pool import Pool
from basketry.compute.progress import log, progress
from basketry.compute.settings import RunSettings
from basketry.errors import BasketryError, require_whole
from basketry.motivations.published.run import Run, initial_counts
from basketry.motivations.settings import MAX_MOTIVATIONS, MotivationSettings, Variant
from basketry.readers.formats.ulsdpb import read_purchases
from basketry.storage.files import expanded, require_writable
from basketry.ulsdpb import inputs, outputs

COUNTS = "initial_c_jm.csv"
MAX_ITERATIONS = 10_000_000


@dataclass(frozen=True)
class Start:
    path: Path
    """initial_c_jm.csv."""
    log_likelihood: float
    """The collapsed log p(y, z) of the last sweep."""


@dataclass(frozen=True)
class Estimate:
    path: Path
    """The last state file."""
    elbo: float
    """The bound of that state."""


def initialize(
    m: int, seed: int, n_iter: int, n_burn: int, *, folder: str | Path = ".", threads: int | None = None
) -> Start:
    """Find the starting pseudocounts by collapsed Gibbs sampling, and write `output/M{m}/initial_c_jm.csv`."""
    require_whole("M", m, 1, MAX_MOTIVATIONS)
    require_whole("N_ITER", n_iter, 1, MAX_ITERATIONS)
    require_whole("N_BURN", n_burn, 0, n_iter - 1)
    RunSettings(seed=seed, threads=threads)
    path = Path(folder, "output", f"M{m}", COUNTS)
    require_writable(path.parent)
    purchases = read_purchases(Path(folder, "data"))
    with Pool(threads) as pool:
        counts, likelihood = initial_counts(pool, purchases.basket_start, purchases.product, m, seed, n_iter, n_burn)
    with outputs.writing(path) as draft:
        np.savetxt(draft, counts, fmt="%.17g", delimiter=",")
    return Start(path, likelihood)


def estimate(
    model: Variant,
    m: int,
    n_iter: int,
    n_save_per: int,
    *,
    resume: str | Path | None = None,
    folder: str | Path = ".",
    threads: int | None = None,
) -> Estimate:
    """Estimate the model, and write `output/M{m}/{model}/`.

    Parameters
    ----------
    n_iter
        The length of the whole run, with the iterations before a resumed state.
    n_save_per
        Iterations between saved states. The last one is always saved.
    resume
        A state file to go on from, or a folder for its last one.
    """
    require_whole("M", m, 1, MAX_MOTIVATIONS)
    require_whole("N_ITER", n_iter, 1, MAX_ITERATIONS)
    require_whole("N_SAVE_PER", n_save_per, 1)
    MotivationSettings(variant=model)
    RunSettings(threads=threads)
    out = Path(folder, "output", f"M{m}", model)
    source, done = (None, 0) if resume is None else _resumed(expanded(resume), n_iter)
    purchases = read_purchases(Path(folder, "data"))
    trips = inputs.read_trips(Path(folder, "data"), purchases)
    sizes = {"I": trips.n_customers, "B": trips.n_trips, "J": purchases.n_products, "N": len(trips.item)}
    sizes |= {"K_X": trips.x.shape[1], "K_W": trips.w.shape[1]}

    with Pool(threads) as pool:
        if source:
            with inputs.saved_state(source) as saved:
                run = Run(pool, trips, model, m, saved, n_iter)
        else:
            run = Run(pool, trips, model, m, inputs.read_counts(out.parent / COUNTS, purchases.n_products, m), n_iter)
        log.info(f"Read {', '.join(f'{name} = {size:,}' for name, size in sizes.items())}.")
        with outputs.claimed(out):
            lines = outputs.elbo_lines(source.parent)[:done] if source else []
            lines += [outputs.elbo_line(dict.fromkeys(outputs.TERMS, nan))] * (done - len(lines))
            outputs.set_aside(out, done if source and source.parent.samefile(out) else 0)
            data = {"y": purchases.rows(), "x": trips.x, "w": trips.w, **sizes}
            misc = {"model": model, "M": m, "n_save_per": n_save_per, "version": __version__}
            _open(out, run, data, misc, {"n_iter": n_iter, "first_iteration": done, **run.settings})
            return _iterate(out, run, lines, n_iter, n_save_per)


def _resumed(path: Path, n_iter: int) -> tuple[Path, int]:
    """The state file, and how many iterations led to it."""
    if path.is_dir() and (states := outputs.states_in(path)):
        path = states[max(states)]
    iteration = outputs.iteration_of(path)
    if iteration is None or not path.is_file():
        raise BasketryError(
            f"There is no saved state at {path}: name a file like {outputs.state_name(99)}, or a folder with one."
        )
    if iteration + 1 >= n_iter:
        raise BasketryError(
            f"{path} already has {iteration + 1:,} iterations, and N_ITER counts those too: give a larger N_ITER."
        )
    return path, iteration + 1


def _open(out: Path, run: Run, *described: dict) -> None:
    """Write the files that describe a run's beginning. A run that goes on in its own folder keeps those it has."""
    for name, arrays in zip(outputs.OPENING, (None, run.prior, *described), strict=True):
        if not (out / name).exists():
            outputs.write_arrays(out / name, arrays or run.export().arrays)


def _iterate(out: Path, run: Run, lines: list[str], n_iter: int, n_save_per: int) -> Estimate:
    with progress("Estimating", n_iter - len(lines)) as advance:
        for done in range(len(lines) + 1, n_iter + 1):
            terms = run.advance()
            lines.append(outputs.elbo_line(terms))
            advance(f"iteration {done:,}, ELBO {outputs.total_of(terms):,.1f}")
            if done % n_save_per == 0 or done == n_iter:
                saved = _save(out, run, lines)
    return saved


def _save(out: Path, run: Run, lines: list[str]) -> Estimate:
    """Save the state, and put its exact bound in the last row. elbo.csv goes first, so no state lacks its rows."""
    state = run.export()
    saved = Estimate(out / outputs.state_name(len(lines) - 1), outputs.total_of(state.terms))
    lines[-1] = outputs.elbo_line(state.terms)
    outputs.write_elbo(out, lines)
    outputs.write_arrays(saved.path, state.arrays)
    log.info(f"Saved {saved.path}, with an ELBO of {saved.elbo:,.3f}.")
    return saved
