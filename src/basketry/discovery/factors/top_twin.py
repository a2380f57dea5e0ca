"""The k best products on a GPU, where computing every score costs less than working out which to skip."""

import numpy as np
from scipy import sparse

from basketry.compute.device import Device
from basketry.compute.gpu import Source

SCORES = 1 << 27
"""How many are held at once."""
_SOURCE = Source(__file__)


def best_on_gpu(
    device: Device, products: np.ndarray, allowed: np.ndarray, vectors: np.ndarray, k: int, seen: sparse.csr_matrix
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sizes of the vectors' lists, their products and their scores."""
    put, xp, step = device.put, device.xp, SCORES // len(products) + 1
    columns, asked, marks = put(products.T.astype(np.float32)), put(vectors.astype(np.float32)), put(allowed)
    seen_start, seen_products = put(seen.indptr.astype(np.int64)), put(seen.indices.astype(np.int32))
    listed, best = xp.empty((len(vectors), k), np.int32), xp.empty((len(vectors), k), np.float32)
    for at in range(0, len(vectors), step):
        scores = asked[at : at + step] @ columns
        read = *scores.shape, k, seen_start[at:], seen_products, marks, -np.inf
        _SOURCE.launch("select_best", len(scores), *read, scores, listed[at:], best[at:])
    score = device.get(best)
    found = score > -np.inf
    return found.sum(axis=1), device.get(listed)[found], score[found]
