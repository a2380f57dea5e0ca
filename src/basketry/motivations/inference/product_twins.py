"""`product_kernels` on a GPU: the same arguments, in its memory. With one shard, it has nothing to drain."""

from basketry.compute.device import Array
from basketry.compute.gpu import Source, open_gpu
from basketry.compute.simd import EXP_LIMIT

ITEMS_PER_WARP = 8
"""Each warp ends by adding to the same few sums, which takes turns."""
_SOURCE = Source(__file__)


def _over_items(name: str, rows: Array, *arguments: object) -> None:
    _SOURCE.launch(name, len(rows) // ITEMS_PER_WARP + 1, *rows.shape, rows, *arguments, width=rows.shape[1])


def extrapolate(phi: Array, demand: Array, momentum: float, plain: Array, counts: Array, sums: Array) -> None:
    _over_items("extrapolate", phi, demand, momentum, plain, counts, sums)


def expect(counts: Array, prior: Array, totals: Array, normaliser: Array, phi: Array) -> Array:
    sums = open_gpu().xp.zeros(2)
    _over_items("expect", counts, prior, totals, normaliser, EXP_LIMIT, phi, sums)
    return sums
