"""The rules of a tree of itemsets, and how strong and how sure each one is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb, lgamma

import numpy as np

from basketry.affinity.rules.mining import KERNELS, Tree
from basketry.compute.native import call

TILE = 200_000
SMALL = np.array([lgamma(n + 1) for n in range(64)])


@dataclass(frozen=True, eq=False)
class Shape:
    """Rules with `left` items before the arrow and `right` after it. The arrays are rows of the tree's layers."""

    left: int
    right: int
    whole: np.ndarray
    antecedent: np.ndarray
    consequent: np.ndarray

    def counts(self, tree: Tree) -> np.ndarray:
        """3 × rules: the baskets with both sides, with the antecedent and with the consequent."""
        sides = (self.left + self.right, self.whole), (self.left, self.antecedent), (self.right, self.consequent)
        return np.array([tree.layers[length].count[rows] for length, rows in sides])


def subsets(tree: Tree) -> list[np.ndarray]:
    """For each length, itemsets × length: the row, in the layer before, of the itemset without each of its items."""
    without = [np.zeros((1, 0), dtype=np.int32)]
    for length, layer in enumerate(tree.layers[1:], 1):
        rows = np.empty((len(layer), length), dtype=np.int32)
        for place in range(length - 1):
            rows[:, place] = tree.extended(length - 2, without[-1][layer.parent, place], layer.last)
        rows[:, -1] = layer.parent
        without.append(rows)
    return without


def find_rules(tree: Tree, confidence: float, consequents: int) -> Iterator[Shape]:
    """Every rule that reaches the confidence, in pieces.

    Items cross the arrow one at a time, in their order. Confidence falls with each, so only rules that hold are grown.
    """
    without = subsets(tree)

    def grow(shape: Shape, first: np.ndarray) -> Iterator[Shape]:
        left, right = shape.left - 1, shape.right + 1
        for low in range(0, len(first), TILE):
            tile = slice(low, low + TILE)
            whole, smaller = shape.whole[tile], without[shape.left][shape.antecedent[tile]]
            holds = tree.layers[left + right].count[whole, None] / tree.layers[left].count[smaller] >= confidence
            row, place = np.nonzero(holds & (np.arange(shape.left) >= first[tile, None]))
            moved = tree.items(shape.left, shape.antecedent[tile][row])[np.arange(len(row)), place]
            consequent = tree.extended(shape.right, shape.consequent[tile][row], moved)
            yield (grown := Shape(left, right, whole[row], smaller[row, place], consequent))
            if left > 1 and right < consequents:
                yield from grow(grown, place)

    for length, size in list(enumerate(tree.sizes))[2:]:
        rows, zeros = np.arange(size), np.zeros(size, dtype=np.int64)
        yield from grow(Shape(length, 0, rows, rows, zeros), zeros)


def most_rules(tree: Tree, consequents: int) -> int:
    """How many rules there are at a confidence of 0."""
    return sum(
        size * comb(n, right) for n, size in enumerate(tree.sizes) for right in range(1, min(consequents + 1, n))
    )


def count_tests(tree: Tree, longest: int | None, consequents: int) -> int:
    """How many rules were in the running: each frequent itemset before each frequent one that may follow it.

    To count only the rules that were found would correct too little, since they were picked for their high counts.
    Those with one consequent are counted exactly; with more, sides that overlap are counted too.
    """
    sizes = list(enumerate(tree.sizes))[1:]
    return sum(
        before * (after - left * (right == 1))
        for left, before in sizes
        for right, after in sizes[:consequents]
        if longest is None or left + right <= longest
    )


def measures(counts: np.ndarray, total: int, tests: int) -> dict[str, np.ndarray]:
    """The columns of a table of rules, from the three rows of `Shape.counts`."""
    both, first, second = counts
    p_value = fisher(both, first, second, total)
    with np.errstate(divide="ignore", invalid="ignore"):
        conviction = np.where(both < first, first * (total - second) / ((first - both) * total), np.inf)
    return {
        "count": both,
        "support": both / total,
        "confidence": both / first,
        "lift": both * total / (first * second),
        "leverage": (both * total - first * second) / total**2,
        "conviction": conviction,
        "p_value": p_value,
        "p_adjusted": np.minimum(p_value * float(tests), 1),
    }


def fisher(both: np.ndarray, first: np.ndarray, second: np.ndarray, total: int) -> np.ndarray:
    """Fisher's exact test, one-sided: the chance of so many baskets with both sides, or more, were they unrelated."""
    # Below the mode, the other tail is the short one: it is the upper tail of the first side without the second.
    is_low = both * (total + 2) < (first + 1) * (second + 1)
    is_sure = both <= np.maximum(first + second - total, 0)
    turn = is_low & ~is_sure
    both, second = np.where(turn, first - both + 1, both), np.where(turn, total - second, second)
    margins = sum(map(_log_factorial, (first, total - first, second, total - second)))
    cells = sum(map(_log_factorial, (both, first - both, second - both, total - first - second + both)))
    sums = np.empty(len(both))
    table = (np.where(is_sure, first, both).astype(float), first.astype(float), second.astype(float))
    call(KERNELS + "sum_tails", *table, total, len(sums), sums)
    tail = np.exp(margins - cells - lgamma(total + 1)) * sums
    return np.where(is_sure, 1, np.where(turn, 1 - tail, tail)).clip(0, 1)


def _log_factorial(n: np.ndarray) -> np.ndarray:
    """Stirling's series, since importing SciPy takes longer than mining most shops."""
    x = np.maximum(n, len(SMALL)).astype(float)
    series = (x + 0.5) * np.log(x) - x + 0.5 * np.log(2 * np.pi) + (1 / 12 - 1 / (360 * x * x)) / x
    return np.where(n < len(SMALL), SMALL[np.minimum(n, len(SMALL) - 1)], series)
