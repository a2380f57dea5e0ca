"""`basketry ulsdpb`: the two commands of the authors' ULSDPB package, with its flags."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from basketry.cli.options import Computing
from basketry.motivations.settings import Variant

ulsdpb = App(name="ulsdpb", help="Run the workflow of the original ULSDPB package on data/y.csv, x.csv and w.csv.")

Motivations = Annotated[int, Parameter(name="-M", help="The number of motivations.")]


@ulsdpb.command(sort_key=0)
def initialize(
    *,
    m: Motivations,
    seed: Annotated[int, Parameter(name=["-S", "--seed"])] = 0,
    n_iter: Annotated[int, Parameter(name="-N_ITER")],
    n_burn: Annotated[int, Parameter(name="-N_BURN")],
    threads: int | None = None,
) -> None:
    """Find starting pseudocounts for data/y.csv, and write output/M…/initial_c_jm.csv.

    Parameters
    ----------
    seed
        Fixes the sampler's random numbers.
    n_iter
        Sweeps of the collapsed Gibbs sampler.
    n_burn
        How many of the first sweeps to leave out of the average.
    threads
        How many CPU threads to use. By default, all that are available.
    """
    from basketry.ulsdpb import initialize

    start = initialize(m, seed, n_iter, n_burn, threads=threads)
    print(f"Pseudocounts: {start.path}")
    print(f"Log likelihood: {start.log_likelihood:.0f}")


@ulsdpb.command(sort_key=1)
def estimate(
    *,
    model: Annotated[Variant, Parameter(name="-MODEL")],
    m: Motivations,
    n_iter: Annotated[int, Parameter(name="-N_ITER")],
    n_save_per: Annotated[int, Parameter(name="-N_SAVE_PER")],
    resume: Path | None = None,
    computing: Computing | None = None,
) -> None:
    """Estimate the model from those pseudocounts, and write output/M…/MODEL/.

    Parameters
    ----------
    model
        FULL lets each trip carry over into the next, NO_VAR does not, and LDA_X pools each customer's trips.
    n_iter
        Iterations of variational inference, with those before a resumed state.
    n_save_per
        Iterations between saved states. The last one is always saved.
    resume
        A state file to go on from, or a folder for its last one. It may be the original package's.
    """
    from basketry.ulsdpb import estimate

    result = estimate(model, m, n_iter, n_save_per, resume=resume, threads=(computing or Computing()).threads)
    print(f"State: {result.path}")
    print(f"ELBO: {result.elbo!r}")
