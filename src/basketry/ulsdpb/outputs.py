"""The folder of one estimation, `output/M…/MODEL`. It holds one run, and each file appears whole or not at all."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from filelock import FileLock, Timeout

from basketry.compute.progress import log
from basketry.errors import BasketryError
from basketry.motivations.published.export import Outers
from basketry.storage.files import explaining_failure, replacing, require_writable
from basketry.storage.saving import DRAFTS, LOCK

ELBO = "elbo.csv"
OPENING = "initial_state.npz", "prior.npz", "data.npz", "misc_settings.npz", "vi_settings.npz"
TERMS = (
    *("ev_q_log_p_y", "ev_q_log_p_z", "entropy_q_z"),
    *("ev_q_log_p_alpha", "entropy_q_alpha", "ev_q_log_p_kappa", "entropy_q_kappa"),
    *(f"neg_kl_q_p_{name}" for name in ("phi", "tau_alpha", "mu_kappa", "lambda_kappa", "beta", "gamma", "rho")),
    *(f"neg_kl_q_p_{name}" for name in ("delta", "delta_kappa", "delta_beta", "delta_gamma")),
)
HEADER = ",".join(["total", *TERMS])


def state_name(iteration: int) -> str:
    return f"state_{iteration:010}.npz"


def iteration_of(path: Path) -> int | None:
    found = re.fullmatch(r"state_([0-9]{10})\.npz", path.name)
    return int(found[1]) if found else None


def states_in(folder: Path) -> dict[int, Path]:
    return {iteration: path for path in folder.glob("state_*") if (iteration := iteration_of(path)) is not None}


def total_of(terms: Mapping[str, float]) -> float:
    return float(sum(terms.get(name, 0.0) for name in TERMS))


def elbo_line(terms: Mapping[str, float]) -> str:
    """A row of elbo.csv. A term that the variant does not have is zero."""
    return ",".join(repr(float(value)) for value in (total_of(terms), *(terms.get(name, 0) for name in TERMS)))


def elbo_lines(folder: Path) -> list[str]:
    """The rows of the folder's elbo.csv, if it has one."""
    path = folder / ELBO
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split() if path.is_file() else []
    return lines[1:] if lines[:1] == [HEADER] else []


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Lend a scratch file, which becomes `path` if the block ends well."""
    with explaining_failure(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            yield draft


def write_elbo(folder: Path, lines: list[str]) -> None:
    with writing(folder / ELBO) as draft:
        draft.write_text("\n".join([HEADER, *lines, ""]), encoding="utf-8")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """As `numpy.savez_compressed`, at the quickest level, and with `Outers` never whole in memory."""
    with writing(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for key, value in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                if isinstance(value, Outers):
                    header = np.lib.format.header_data_from_array_1_0(value.means)
                    np.lib.format.write_array_header_1_0(member, header | {"shape": value.shape})
                    member.writelines(chunk.tobytes() for chunk in value)
                else:
                    np.lib.format.write_array(member, np.asarray(value), allow_pickle=False)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other runs out of the folder, and clear the scratch files of one that was killed."""
    require_writable(folder)
    lock = FileLock(folder / LOCK, blocking=False)
    with explaining_failure(folder):
        try:
            lock.acquire()
        except Timeout:
            raise BasketryError(f"Another run is writing to {folder}: wait until it ends.") from None
    try:
        for draft in folder.glob(DRAFTS):
            draft.unlink()
        yield
    finally:
        lock.release()


def set_aside(folder: Path, kept: int) -> None:
    """Move what follows the first `kept` iterations of the folder's run to a new folder `earlier-N` inside it."""
    moved = [path for iteration, path in states_in(folder).items() if iteration >= kept]
    others = [path for name in (ELBO, *OPENING) if (path := folder / name).exists()]
    if not (moved or len(elbo_lines(folder)) > kept or (others and not kept)):
        return
    aside = next(path for number in count(1) if not (path := folder / f"earlier-{number}").exists())
    with explaining_failure(aside):
        aside.mkdir()
        for path in others if kept else ():
            shutil.copy2(path, aside)
        for path in moved if kept else moved + others:
            path.rename(aside / path.name)
    log.info(f"Moved the results of an earlier run to {aside}.")
