"""`trip_kernels` on a GPU: the same arguments, in its memory. The sums stay there too, and scratch is not used."""

from basketry.compute.device import Array
from basketry.compute.gpu import Source, open_gpu
from basketry.compute.simd import EXP_LIMIT
from basketry.motivations.inference.trip_kernels import MAX_MEAN, MAX_STEP

_SOURCE = Source(__file__)


def _over_runs(name: str, start: Array, width: int, *arguments: object) -> None:
    _SOURCE.launch(name, len(start) - 1, len(start) - 1, width, start, *arguments, width=width)


def assign(trip_start: Array, item: Array, weight: Array, mu: Array, phi: Array, real: Array, *written: Array) -> Array:
    (assigned, demand, _), sums = written, open_gpu().xp.zeros(2)
    _over_runs("assign", trip_start, mu.shape[1], item, weight, mu, phi, real, EXP_LIMIT, assigned, demand, sums)
    return sums


def weigh_surprise(customer_start: Array, mu: Array, *others: Array) -> None:
    _over_runs("weigh_surprise", customer_start, mu.shape[1], mu, *others)


def newton_step(
    customer_start: Array,
    size: Array,
    state: tuple[Array, Array],
    forces: tuple[Array, Array, Array],
    precisions: Array,
    real: Array,
    momentum: float,
    damping: float,
    *written: Array,
) -> Array:
    (plain, new_state, lagged, by_customer, _), sums = written, open_gpu().xp.zeros(2)
    read = size, *state, *forces, precisions, real, momentum, damping, EXP_LIMIT, MAX_STEP, MAX_MEAN
    _over_runs("newton_step", customer_start, len(real), *read, plain, *new_state, lagged, *by_customer, sums)
    return sums
