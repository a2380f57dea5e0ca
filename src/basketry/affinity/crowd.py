"""Lists are public, so nothing in them may rest on one customer. These rules see to it for counts of purchases."""

import numpy as np

from basketry.compute.ballot import CROWD
from basketry.compute.jit import kernel

MANY = 20


@kernel
def drop_personal(
    spans: np.ndarray, member: np.ndarray, owner: np.ndarray, counts: np.ndarray, own: np.ndarray
) -> None:
    """Zero the counts of the spans' products of which one customer has two or more, and half or more.

    `owner` is the customer of each of `member`, and rises. `own` is zeros.
    """
    last = 0
    while last < len(spans):
        first, customer = last, owner[spans[last, 0]]
        while last < len(spans) and owner[spans[last, 0]] == customer:
            last += 1
        if last - first == 1:
            continue
        for at in range(first, last):
            for line in range(spans[at, 0], spans[at, 1]):
                own[np.uint32(member[line])] += 1
        for at in range(first, last):
            for line in range(spans[at, 0], spans[at, 1]):
                other = np.uint32(member[line])
                counts[other] *= 2 * own[other] < counts[other]
                own[other] = 0


def within_share(start: np.ndarray, product: np.ndarray, n_products: int, fewest: int = CROWD) -> np.ndarray:
    """Of each customer's run of purchases, the latest of each product: one, or one for every `MANY` of its buyers.

    A product with fewer than `fewest` buyers keeps none.
    """
    turn, buyers = turns(start, product, n_products)
    return turn <= (np.maximum(buyers // MANY, 1) * (buyers >= fewest)).take(product)


@kernel
def turns(start: np.ndarray, product: np.ndarray, n_products: int) -> tuple[np.ndarray, np.ndarray]:
    """Each purchase's place among its customer's of that product, from 1 for the latest; and each product's buyers."""
    latest, so_far = np.full(n_products, -1, np.int32), np.zeros(n_products, np.int32)
    buyers, turn = np.zeros(n_products, np.int32), np.empty(len(product), np.int32)
    for customer in range(len(start) - 1):
        for line in range(start[customer + 1] - 1, start[customer] - 1, -1):
            one = product[line]
            again = latest[one] == customer
            turn[line] = so_far[one] = so_far[one] * again + 1
            latest[one], buyers[one] = customer, buyers[one] + (not again)
    return turn, buyers
