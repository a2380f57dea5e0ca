"""Substitutes: products with a like name, of the same category, that keep the same company."""

from __future__ import annotations

import numpy as np

from basketry.affinity.baskets import transposed
from basketry.affinity.knowledge import Knowledge
from basketry.affinity.vectors import dot
from basketry.compute.jit import kernel

NAME, COMPANY, CATEGORY, DEPARTMENT = 0.42, 0.35, 0.18, 0.05


class Likeness:
    def __init__(self, known: Knowledge) -> None:
        self.known, names, sales = known, known.catalogue, known.links.sales
        self._words = transposed(names.start, names.word, np.arange(len(sales)), names.n_words, names.weight)
        self._standing = (0.8 + 0.2 * sales / (sales + 30)).astype(np.float32)
        """Of two equally good substitutes, the one that people buy comes first."""

    def to(self, product: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every product's likeness to this one, from 0 to 1; and the cosines of their names, and of their company."""
        known, (score, name, company) = self.known, np.zeros((3, len(self._standing)), np.float32)
        names, (start, holder, weight) = known.catalogue, self._words
        for entry in range(names.start[product], names.start[product + 1]):
            run = slice(start[names.word[entry]], start[names.word[entry] + 1])
            name[holder[run]] += weight[run] * names.weight[entry]
        _blend(product, known.vectors.given, known.length, names.category, names.department, name, company, score)
        return score * self._standing, name, company


@kernel
def _blend(
    product: int,
    given: np.ndarray,
    length: np.ndarray,
    category: np.ndarray,
    department: np.ndarray,
    name: np.ndarray,
    company: np.ndarray,
    score: np.ndarray,
) -> None:
    own_category, own_department = category[product] or -1, department[product] or -1
    for other in range(len(score)):
        company[other] = dot(given, product, given, other)
    for other in range(len(score)):
        company[other] = max(company[other] / (length[product] * length[other]), 0)
        score[other] = NAME * name[other] + COMPANY * company[other] ** 2
        score[other] += CATEGORY * (category[other] == own_category) + DEPARTMENT * (
            department[other] == own_department
        )
