"""The Dirichlet distribution of φ. `eta` is the concentrations themselves, not the concentrations less one."""

import numpy as np
from numpy.typing import ArrayLike

from basketry.motivations.published.expfam import natural


def map_from_eta_to_alpha(eta: ArrayLike) -> np.ndarray:
    """The concentrations."""
    return natural(eta).copy()


def map_from_alpha_to_eta(alpha: ArrayLike) -> np.ndarray:
    return np.array(alpha, dtype=np.float64)
