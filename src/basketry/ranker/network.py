"""A small dense network over the signals. It learns their smooth trends in a fraction of the trees' time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from time import monotonic

import numpy as np

from basketry.compute import simd
from basketry.compute.jit import kernel
from basketry.compute.simd import LANES, load, store
from basketry.ranker.examples import Examples
from basketry.storage.bundle import Bundle

BATCH = 512
TILE = 1_024
STEP_SIZE = 0.006
DECAY = 15.0
"""Weight decay for each pass over the examples, so that it is firmer where they are few."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """Signals as a network likes them: log(1 + x/scale), or −½ for a negative one, then standardised and clipped."""

    terms: np.ndarray
    """Padded rows: 1/scale, the mean and 1/deviation. The first lane of the padding is a constant 1."""

    @classmethod
    def of(cls, signals: np.ndarray) -> Scaling:
        sample = signals[:: max(len(signals) // 20_000, 1)].astype(np.float64)
        scale = np.array([np.median(column[column > 0]) if (column > 0).any() else 1 for column in sample.T])
        values = np.where(sample < 0, -0.5, np.log1p(np.maximum(sample, 0) / scale))
        spread = np.where(values.std(axis=0) > 1e-6, values.std(axis=0), np.inf)
        return cls(simd.as_rows(np.column_stack([np.stack([1 / scale, values.mean(axis=0), 1 / spread]), (0, -1, 1)])))

    def __call__(self, signals: np.ndarray, rows: np.ndarray) -> np.ndarray:
        inputs = simd.rows(len(rows), self.terms.shape[1])
        scale_rows(signals, rows, self.terms, inputs)
        return inputs

    def tiles(self, signals: np.ndarray) -> Iterator[np.ndarray]:
        for low in range(0, max(len(signals), 1), TILE):
            yield self(signals, np.arange(low, min(low + TILE, len(signals))))


@dataclass(frozen=True, eq=False)
class Network:
    """Layers of rectified units, each a multiple of 16 wide, then one log odds."""

    weights: list[np.ndarray]

    @classmethod
    def train(
        cls,
        examples: Examples,
        scaling: Scaling,
        hidden: tuple[int, ...],
        epochs: float,
        seed: tuple[int, ...],
        deadline: float,
    ) -> Network:
        """Adam with weight decay, on the logistic loss of output + offset, at a step size that falls to zero."""
        random, signals, label, offset = np.random.default_rng(seed), examples.signals, examples.label, examples.offset
        shapes = list(pairwise((scaling.terms.shape[1], *hidden, 1)))
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        flat, gradient, mean, square = simd.rows(4, int(ends[-1]))

        def layers(values: np.ndarray) -> list[np.ndarray]:
            return [part.reshape(shape) for part, shape in zip(np.split(values, ends)[:-1], shapes, strict=True)]

        weights, gradients = layers(flat), layers(gradient)
        for matrix in weights[:-1]:
            matrix[:] = random.normal(0, len(matrix) ** -0.5, matrix.shape)
        batch = int(np.clip(len(label) // 200, 32, BATCH))
        steps = int(epochs * len(label) / batch) + 1
        order, decay = np.zeros(0, dtype=np.int64), min(DECAY * batch / len(label), 2.0)
        for step in range(1, steps + 1):
            if monotonic() > deadline:
                break
            if not len(order):
                order = random.permutation(len(label))
            rows, order = order[:batch], order[batch:]
            values = _forward(weights, scaling(signals, rows))
            error = (expit(values.pop() + offset[rows]) - label[rows]).astype(np.float32)[:, None] / batch
            for layer in reversed(range(len(weights))):
                if error.shape[1] == 1:
                    gradients[layer][:], error = values[layer].T @ error, error * weights[layer].T
                else:
                    multiply(values[layer].T, error, -np.inf, gradients[layer])
                    error = _times(error, weights[layer].T.copy(), -np.inf) if layer else error
                if layer:
                    gate(values[layer], error)
            size = STEP_SIZE * min(step / 50, 1) * (1 - step / (steps + 1))
            adam(flat, gradient, mean, square, size * np.sqrt(1 - 0.995**step), size * decay)
        return cls([matrix.copy() for matrix in weights])

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        return _forward(self.weights, inputs)[-1]

    def to_bundle(self) -> Bundle:
        return {f"layer{k}": matrix for k, matrix in enumerate(self.weights)}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Network:
        return cls([bundle[f"layer{k}"] for k in range(len(bundle))])


def expit(log_odds: np.ndarray) -> np.ndarray:
    """SciPy's would add its import to every answer."""
    return 1 / (1 + np.exp(np.minimum(-log_odds, 60)))


def _forward(weights: list[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    values = [inputs]
    for matrix in weights[:-1]:
        values.append(_times(values[-1], matrix, 0.0))
    return [*values, np.einsum("ij,j->i", values[-1], weights[-1][:, 0])]


def _times(left: np.ndarray, right: np.ndarray, floor: float) -> np.ndarray:
    result = simd.rows(len(left), right.shape[1])
    multiply(left, right, floor, result)
    return result


@kernel
def multiply(left: np.ndarray, right: np.ndarray, floor: float, result: np.ndarray) -> None:
    """max(left @ right, floor), for a width of whole vectors.

    Unlike BLAS it starts no threads, and a row's bits do not depend on the rows around it: a customer scores the same
    alone and in a crowd.
    """
    width, last = right.shape[1], len(left) - 1
    for row in range(0, len(left), 6):  # Six vectors, and one of `right`, fill the registers of AVX2.
        r0, r1, r2 = np.uint64(row), np.uint64(min(row + 1, last)), np.uint64(min(row + 2, last))
        r3, r4, r5 = np.uint64(min(row + 3, last)), np.uint64(min(row + 4, last)), np.uint64(min(row + 5, last))
        for low in range(0, width, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = simd.splat(0)
            for k in range(len(right)):
                b = load(right, k * width + low)
                s0, s1, s2 = s0 + b * left[r0, k], s1 + b * left[r1, k], s2 + b * left[r2, k]
                s3, s4, s5 = s3 + b * left[r3, k], s4 + b * left[r4, k], s5 + b * left[r5, k]
            for at, total in enumerate((s0, s1, s2, s3, s4, s5)):
                store(result, min(row + at, last) * width + low, simd.maximum(total, floor))


@kernel
def scale_rows(signals: np.ndarray, rows: np.ndarray, terms: np.ndarray, inputs: np.ndarray) -> None:
    width, n = inputs.shape[1], signals.shape[1]
    for at in range(len(rows)):
        ahead, source, target = rows[min(at + 8, len(rows) - 1)] * n, signals[rows[at]], inputs[at]
        for k in range(0, n + LANES - 1, LANES):
            simd.prefetch(signals, ahead + k)
        for k in range(n):
            target[k] = source[k]
    for at in range(0, inputs.size, width):
        for k in range(0, width, LANES):
            x = load(inputs, at + k)
            value = simd.where_below(x, 0, -0.5, simd.log(simd.maximum(x, 0) * load(terms, k) + 1))
            value = (value - load(terms, width + k)) * load(terms, 2 * width + k)
            store(inputs, at + k, simd.minimum(simd.maximum(value, -6), 6))


@kernel
def gate(units: np.ndarray, values: np.ndarray) -> None:
    """Zero the values where the unit is not above zero."""
    for at in range(0, units.size, LANES):
        store(values, at, simd.where_below(0, load(units, at), load(values, at), 0))


@kernel
def adam(
    weights: np.ndarray, gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, size: float, decay: float
) -> None:
    """The tiny terms keep a dead unit's moments from going denormal."""
    for at in range(0, len(weights), LANES):
        g = load(gradient, at)
        m, v = load(mean, at) * 0.9 + (g + 1e-20) * 0.1, load(square, at) * 0.995 + (g * g + 1e-16) * 0.005
        store(mean, at, m)
        store(square, at, v)
        store(weights, at, load(weights, at) * (1 - decay) - m * simd.exp(simd.log(v) * -0.5) * size)
