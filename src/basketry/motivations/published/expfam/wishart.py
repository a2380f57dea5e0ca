"""The Wishart distribution of Λ_κ, whose mean is n V. `eta` is n/2, then −inverse(V)/2 flattened."""

from math import isqrt

import numpy as np
from numpy.typing import ArrayLike

from basketry.motivations.published.expfam import inverse, natural, precision_in, require_length, with_precision


def map_from_eta_to_n_v(eta: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The degrees of freedom and the scale matrix."""
    values = natural(eta)
    size = isqrt(values.shape[-1] - 1)
    require_length(values, 1 + size**2, "1 + M²")
    return 2 * values[..., 0], inverse(precision_in(values, size))


def map_from_n_v_to_eta(n: ArrayLike, v: ArrayLike) -> np.ndarray:
    return with_precision(np.asarray(n)[..., None] / 2, inverse(v))
