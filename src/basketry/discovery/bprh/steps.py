"""BPRH's gradient steps.

A row holds the factors and then one more entry: 1 for a customer and the bias for a product, so that a score r is a
dot product. With I, J and K standing for the mean rows of three sets of products, a step ascends

    ln σ((r_I − r_J)/α) + ln σ(r_J − r_K) − λ(‖u‖² + ‖I‖² + ‖J‖² + ‖K‖²),

where λ is one penalty for factors and another for biases. With I or J empty, the other is ranked against K alone.

A drawn step is four integers: the customer, then i, j and k. In a step of two classes, j is `NONE`.
"""

import numpy as np

from basketry.compute import simd
from basketry.compute.jit import inline, kernel
from basketry.compute.random import random_bits
from basketry.compute.simd import LANES, load, prefetch, splat, store, total

NONE = -1
MAX_WEIGHT = 32
AHEAD = 4
ONE = np.float32(1)


def rates(n_factors: int, step: float, penalty: float, bias_penalty: float, move_products: bool = True) -> np.ndarray:
    """For each entry of a row: a customer's step and the share that they keep, then the same for a product."""
    own = np.append(np.full(n_factors, step), 0.0)
    other = np.full(n_factors + 1, step * move_products)
    penalties = np.append(np.full(n_factors, penalty), bias_penalty)
    return simd.as_rows(np.array([own, 1 - 2 * own * penalties, other, 1 - 2 * other * penalties]))


@inline
def ascend(
    customers: np.ndarray, u: int, products: np.ndarray, i: int, j: int, k: int, alpha: float, rate: np.ndarray
) -> None:
    """One step on single rows, which must differ."""
    width = products.shape[1]
    u, i, k, middle = u * width, i * width, k * width, (i if j == NONE else j) * width
    upper, lower = splat(0), splat(0)
    for at in range(0, width, LANES):
        own, between = load(customers, u + at), load(products, middle + at)
        upper += own * (load(products, i + at) - between)
        lower += own * (between - load(products, k + at))
    a = np.float32(0) if j == NONE else ONE / (alpha + alpha * np.exp(total(upper) / alpha))
    b = ONE / (ONE + np.exp(total(lower)))
    for at in range(0, width, LANES):
        own, first, between = load(customers, u + at), load(products, i + at), load(products, middle + at)
        last, push, keep = load(products, k + at), own * load(rate, 2 * width + at), load(rate, 3 * width + at)
        slope = a * (first - between) + b * (between - last)
        store(customers, u + at, own * load(rate, width + at) + slope * load(rate, at))
        store(products, i + at, first * keep + a * push)
        store(products, middle + at, between * keep + (b - a) * push)  # Without j, this is i's whole step.
        store(products, k + at, last * keep - b * push)


@kernel
def take_steps(
    steps: np.ndarray, customers: np.ndarray, products: np.ndarray, alpha: np.ndarray, rate: np.ndarray
) -> None:
    width = products.shape[1]
    for n in range(len(steps)):
        soon = min(n + AHEAD, len(steps) - 1)
        for at in range(0, width, LANES):
            prefetch(customers, steps[soon, 0] * width + at)
            for place in range(1, 4):
                prefetch(products, max(steps[soon, place], 0) * width + at)
        u = steps[n, 0]
        ascend(customers, u, products, steps[n, 1], steps[n, 2], steps[n, 3], alpha[u], rate)


@kernel
def take_set_steps(
    steps: np.ndarray,
    customers: np.ndarray,
    products: np.ndarray,
    alpha: np.ndarray,
    rate: np.ndarray,
    start: np.ndarray,
    touched: np.ndarray,
    weight: np.ndarray,
    set_start: np.ndarray,
    companions: np.ndarray,
) -> None:
    """Each drawn product stands for its companions of the same class, who share the step of their mean row."""
    width = products.shape[1]
    kind = np.zeros(len(products), dtype=np.int8)
    members, sizes = np.empty((3, len(products)), dtype=np.int32), np.zeros(3, dtype=np.int64)
    means, before = np.zeros((3, width), dtype=np.float32), np.zeros((3, width), dtype=np.float32)
    for n in range(len(steps)):
        u = steps[n, 0]
        for at in range(start[u], start[u + 1]):
            kind[touched[at]] = 1 + (weight[at] > 0)
        for place in range(3):
            drawn, size = steps[n, place + 1], 0
            if drawn != NONE:
                for at in range(set_start[drawn], set_start[drawn + 1]):
                    if kind[companions[at]] == kind[drawn]:
                        members[place, size] = companions[at]
                        size += 1
            sizes[place] = size
            for at in range(0, width, LANES):
                mean = splat(0)
                for one in range(size):
                    mean += load(products, members[place, one] * width + at)
                store(means, place * width + at, mean / max(size, 1))
                store(before, place * width + at, mean / max(size, 1))
        ascend(customers, u, means, 0, 1 if sizes[1] else NONE, 2, alpha[u], rate)
        for place in range(3):
            for at in range(0, width, LANES):
                share = (load(means, place * width + at) - load(before, place * width + at)) / max(sizes[place], 1)
                for one in range(sizes[place]):
                    row = members[place, one] * width + at
                    store(products, row, load(products, row) + share)
        for at in range(start[u], start[u + 1]):
            kind[touched[at]] = 0


@inline
def _below(key: np.uint64, counter: int, size: int) -> int:
    return int(np.int64((random_bits(key, counter) >> np.uint64(32)) * np.uint64(size) >> np.uint64(32)))


@kernel
def draw_steps(
    first: int,
    end: int,
    start: np.ndarray,
    touched: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray,
    n_products: int,
    key: np.uint64,
) -> np.ndarray:
    """The steps of customers `first` to `end` within a group of products, in random order.

    `weight` is 0 for a purchase. A customer takes as many steps as their larger class has products in the group.
    Purchases are drawn in turn, other touched products by weight, and the rest uniformly.
    """
    inside, owner = np.zeros(n_products, dtype=np.uint8), np.full(n_products, NONE, dtype=np.int32)
    for product in group:
        inside[product] = 1
    most = longest = 0
    for u in range(first, end):
        longest = max(longest, start[u + 1] - start[u])
    for at in range(start[first], start[end]):
        most += inside[touched[at]]
    steps, near = np.empty((most, 4), dtype=np.int32), np.empty(longest + 1, dtype=np.int64)
    bought, others = np.empty(longest, dtype=np.int32), np.empty(longest * MAX_WEIGHT, dtype=np.int32)
    n = counter = 0
    for u in range(first, end):
        n_near = n_bought = n_others = 0
        for at in range(start[u], start[u + 1]):
            near[n_near] = at
            n_near += inside[touched[at]]
        if n_near == 0 or n_near == len(group):
            continue
        for one in range(n_near):
            product, copies = touched[near[one]], weight[near[one]]
            owner[product] = u
            if copies == 0:
                bought[n_bought] = product
                n_bought += 1
            for _ in range(copies):
                others[n_others] = product
                n_others += 1
        counter += 1
        turn = _below(key, counter, n_bought)
        for _ in range(max(n_bought, n_near - n_bought)):
            counter += 3
            i = j = others[_below(key, counter - 2, n_others)] if n_others else NONE
            if n_bought:
                turn = turn + 1 if turn + 1 < n_bought else 0
                i = bought[turn]
            place, k = _below(key, counter - 1, n + 1), group[_below(key, counter, len(group))]
            while owner[k] == u:
                counter += 1
                k = group[_below(key, counter, len(group))]
            for column in range(4):
                steps[n, column] = steps[place, column]
            steps[place, 0], steps[place, 1], steps[place, 2], steps[place, 3] = u, i, (j if n_bought else NONE), k
            n += 1
    return steps[:n]
