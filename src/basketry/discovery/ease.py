"""EASE (Steck, 2019): each product regressed on all the others, in closed form."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketry.compute.ballot import CROWD
from basketry.compute.jit import kernel
from basketry.data import ragged

MOST_PRODUCTS = 4_000
"""The work grows with the cube of this. Rarer products are left to their neighbours and their words."""
RIDGE = 0.04
"""Of the mean row sum of the Gram matrix, so that it suits long histories and short ones."""
OWN_RIDGE = 0.25
"""This share of a product's ridge grows with its buyers (Steck, 2020)."""
BLOCK = 256


class Ease(NamedTuple):
    place: np.ndarray
    """Each product's row and column, or −1."""
    product: np.ndarray
    """The product of each."""
    weight: np.ndarray
    """int8: what the row's product says for the column's, in units of the row's `scale`."""
    scale: np.ndarray


def ease(start: np.ndarray, product: np.ndarray, n_products: int) -> Ease:
    """From each customer's rising run of distinct products. A customer weighs one over the root of the run's length.

    A pair with fewer than `CROWD` customers is given the count that its margins suggest, so the weights hold nothing
    of who they were.
    """
    counts = np.bincount(product, minlength=n_products)
    chosen = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_PRODUCTS, np.count_nonzero(counts >= CROWD))])
    n, place = len(chosen), np.full(n_products, -1, dtype=np.int32)
    place[chosen] = np.arange(n)
    weight, scale = np.zeros((n, n), np.int8), np.zeros(n, np.float32)
    if n > 1:
        member, say = place[product], np.maximum(np.diff(start), 1).astype(np.float32) ** np.float32(-0.5)
        inverse = _inverse(_gram(ragged.starts_of(member >= 0)[start], member[member >= 0], say, n))
        diagonal = inverse.diagonal().copy()
        for rows in (slice(low, low + BLOCK) for low in range(0, n, BLOCK)):
            block = (inverse[rows] + inverse[:, rows].T) / -diagonal
            np.fill_diagonal(block[:, rows.start :], 0)
            scale[rows] = np.abs(block).max(axis=1, initial=1e-20) / 127
            weight[rows] = np.rint(block / scale[rows, None])
    return Ease(place, chosen.astype(np.int32), weight, scale)


def _gram(start: np.ndarray, member: np.ndarray, say: np.ndarray, n: int) -> np.ndarray:
    """The upper half."""
    gram, people = np.zeros((n, n), np.float32), np.zeros((n, n), np.uint8)
    _count(start, member, say, gram, people)
    own, usual = gram.diagonal().copy(), np.average(say, weights=np.diff(start) ** 2)
    blocks = [slice(low, low + BLOCK) for low in range(0, n, BLOCK)]
    hidden = [np.triu(people[rows] < CROWD, rows.start + 1) for rows in blocks]
    sums = [(np.vdot(gram[rows], marks), own[rows] @ (marks @ own)) for rows, marks in zip(blocks, hidden, strict=True)]
    seen, expected = np.sum(sums, axis=0)
    for rows, marks in zip(blocks, hidden, strict=True):
        guess = np.outer(own[rows] * np.float32(seen / max(expected, 1e-30)), own)
        np.copyto(gram[rows], np.minimum(guess, np.float32((CROWD - 1) * usual)), where=marks)
    return gram


def _inverse(gram: np.ndarray) -> np.ndarray:
    """The upper half of the inverse, with a ridge. Guessed counts can make a small shop's matrix need a firmer one."""
    from scipy.linalg import lapack

    own = gram.diagonal()
    ridge = RIDGE * 2 * gram.sum(dtype=np.float64) / len(gram) * (1 - OWN_RIDGE + OWN_RIDGE * own / own.mean())
    while True:
        gram.flat[:: len(gram) + 1] += ridge
        factor, fault = lapack.spotrf(gram.T, lower=True)
        if not fault:
            return lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
        ridge *= 3


@kernel
def _count(start: np.ndarray, member: np.ndarray, say: np.ndarray, gram: np.ndarray, people: np.ndarray) -> None:
    for run in range(len(start) - 1):
        for at in range(start[run], start[run + 1]):
            row = np.uint32(member[at])
            for later in range(at, start[run + 1]):
                other = np.uint32(member[later])
                gram[row, other] += say[run]
                people[row, other] += people[row, other] < 255
