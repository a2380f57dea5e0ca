"""What an estimation starts from: the data, and either starting counts or a saved state."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from basketry.compute.progress import log
from basketry.errors import BasketryError
from basketry.motivations.published.restore import Mismatch, Saved
from basketry.motivations.trips import Trips
from basketry.readers.formats.ulsdpb import Purchases, read_covariates, read_grid

LARGEST_SCALE = 5e6
"""A covariate's root mean square. Beyond it, its squares drown the other columns' in float64."""
LARGEST_COUNT = 1e9


def read_trips(folder: Path, purchases: Purchases) -> Trips:
    """The purchases with their covariates, which are used as they are."""
    x, w = read_covariates(folder, purchases)
    for grid in x, w:
        size = np.abs(grid.values)
        wild = (size.clip(max=1e100) ** 2).mean(axis=0) > LARGEST_SCALE**2
        grid.refuse_values(
            wild & (size > LARGEST_SCALE),
            f"whose typical size is then over {LARGEST_SCALE:,.0f}: centre that column, or give it in larger units",
        )
        if not grid.values.size:
            log.info(f"{grid.path.name} is missing or holds no numbers, so the model has no such covariates.")
    weight = np.ones(len(purchases.product), dtype=np.float32)
    return Trips(purchases.customer_start, purchases.basket_start, purchases.product, weight, x.values, w.values)


def read_counts(path: Path, n_products: int, m: int) -> np.ndarray:
    """The J × M pseudocounts of initial_c_jm.csv."""
    if not path.exists():
        raise BasketryError(f"There is no {path}: run basketry ulsdpb initialize with -M {m} first, or put one there.")
    grid = read_grid(path)
    counts = grid.values
    if counts.shape != (n_products, m):
        cure = "transpose it" if counts.shape == (m, n_products) else "run basketry ulsdpb initialize on these data"
        raise BasketryError(
            f"{path.name} has {len(counts):,} lines of {counts.shape[1]:,} numbers, "
            f"but there are {n_products:,} products and {m} motivations: {cure}."
        )
    grid.refuse_values((counts < 0) | (counts > LARGEST_COUNT), f"which is no count: give 0 to {LARGEST_COUNT:,.0f}")
    if m > 1 and (counts == counts[:, :1]).all():
        raise BasketryError(
            f"All columns of {path.name} are the same, so the motivations could never part: give each its own counts."
        )
    return counts


@contextmanager
def saved_state(path: Path) -> Iterator[Saved]:
    """Lend a state file's arrays by key. Nothing is unpickled."""

    def saved(key: str) -> np.ndarray:
        try:
            with ZipFile(path) as archive, archive.open(f"{key}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        except (KeyError, ValueError):
            raise Mismatch(f"has no array {key}") from None
        except (OSError, EOFError, BadZipFile, zlib.error) as error:
            raise Mismatch(f"is damaged or cannot be read ({error})") from None

    try:
        yield saved
    except Mismatch as fault:
        raise BasketryError(f"{path} {fault}: resume from another state, or start afresh.") from None
