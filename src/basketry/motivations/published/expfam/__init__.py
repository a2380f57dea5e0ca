"""Natural parameters (`eta`) as the published files hold them, and ordinary parameters.

One distribution's `eta` is a vector. A stack of them, such as the M rows of `eta_q_beta`, converts in one call.
"""

import numpy as np
from numpy.typing import ArrayLike

from basketry.errors import BasketryError


def natural(eta: ArrayLike) -> np.ndarray:
    """`eta` as floats."""
    values = np.asarray(eta, dtype=np.float64)
    if values.ndim == 0 or values.shape == (0,):
        raise BasketryError("This eta holds no vector, as for a factor that the variant fixes: use its expectation.")
    return values


def require_length(eta: np.ndarray, length: int, form: str) -> None:
    if eta.shape[-1] != length:
        raise BasketryError(f"This eta has {eta.shape[-1]:,} numbers, which is not {form}: check the factor's family.")


def halves(eta: ArrayLike) -> list[np.ndarray]:
    """The two parameters of M independent distributions."""
    values = natural(eta)
    require_length(values, values.shape[-1] // 2 * 2, "2M")
    return np.split(values, 2, axis=-1)


def joined(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The inverse of `halves`."""
    return np.concatenate(np.broadcast_arrays(*np.atleast_1d(first, second)), axis=-1, dtype=np.float64)


def precision_in(eta: np.ndarray, size: int) -> np.ndarray:
    """The matrix P of an `eta` that ends with −P/2, flattened."""
    return -2 * eta[..., eta.shape[-1] - size**2 :].reshape(*eta.shape[:-1], size, size)


def with_precision(head: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """`head`, then −precision/2 flattened."""
    return np.concatenate([head, precision.reshape(*precision.shape[:-2], precision.shape[-1] ** 2) / -2], axis=-1)


def inverse(matrix: ArrayLike) -> np.ndarray:
    """The inverse of a symmetric matrix, exactly symmetric."""
    result = np.linalg.inv(np.asarray(matrix, dtype=np.float64))
    return (result + result.mT) / 2
