"""Everything that is learnt about products and their company. It holds nothing about any customer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from basketry.affinity.baskets import Baskets
from basketry.affinity.catalogue import Catalogue
from basketry.affinity.crowd import MANY
from basketry.affinity.links import Links
from basketry.affinity.vectors import Vectors
from basketry.compute.jit import kernel
from basketry.compute.pool import Pool
from basketry.storage.bundle import Bundle

MOST_AISLES = 512
LATER_PASSES, LATER_STEP = 3, 0.02


class Aisles(NamedTuple):
    """The best-selling categories, as numbers from 1; all others are 0."""

    of_product: np.ndarray
    together: np.ndarray
    """Aisles × aisles: the baskets that hold both; on the diagonal, two products of the one.

    Zero where they are those of fewer than three shoppers, or half of them are one shopper's.
    """
    sales: np.ndarray
    """The baskets that hold each."""
    log_lift: np.ndarray
    """Of the pairs of lines in a basket, shrunk toward 0."""

    @classmethod
    def of(cls, baskets: Baskets, category: np.ndarray, sales: np.ndarray) -> Aisles:
        kept = np.argsort(-np.bincount(category, sales)[1:], kind="stable")[: MOST_AISLES - 1] + 1
        number, n = np.zeros(category.max(initial=0) + 1, np.int32), len(kept) + 1
        number[kept] = np.arange(1, n)
        (together, most), held, pairs = np.zeros((2, n, n), np.int32), np.zeros(n, np.int32), np.zeros((n, n))
        _count_aisles(baskets, number[category], baskets.weights(), together, most, held, pairs)
        pairs[2 * most >= together] = 0
        together[2 * most >= together] = 0
        expected = np.outer(pairs.sum(axis=0), pairs.sum(axis=0)) / max(pairs.sum(), 1)
        log_lift = np.log((pairs + 10) / (expected + 10)).astype(np.float32)
        log_lift[0] = log_lift[:, 0] = 0
        return cls(number[category], together, held, log_lift)


class Knowledge(NamedTuple):
    links: Links
    aisles: Aisles
    vectors: Vectors
    catalogue: Catalogue
    length: np.ndarray
    """Of each `given` vector, and never zero."""
    best_sellers: np.ndarray
    """All products, by falling share."""
    n_baskets: int

    @classmethod
    def of(cls, baskets: Baskets, catalogue: Catalogue, links: Links, vectors: Vectors) -> Knowledge:
        length = np.linalg.norm(vectors.given, axis=1) + np.float32(1e-6)
        aisles, order = Aisles.of(baskets, catalogue.category, links.sales), np.argsort(-links.share, kind="stable")
        return cls(links, aisles, vectors, catalogue, length, order, int(np.count_nonzero(baskets.sizes)))

    @classmethod
    def in_stages(
        cls, baskets: Baskets, stages: list[np.ndarray], catalogue: Catalogue, pool: Pool, seed: int
    ) -> Iterator[tuple[Baskets, Knowledge]]:
        """The baskets before each stage of held baskets, and what is known of them; last, all the baskets."""
        vectors: Vectors | None = None
        for number in range(len(stages) + 1):
            past = baskets.without(np.concatenate(stages[number:])) if stages[number:] else baskets
            common = past.capped(MANY)  # The vector of a product with fewer buyers would learn them by heart.
            if vectors:
                learning = pool.start(vectors.go_on, common, stages[number - 1], LATER_PASSES, LATER_STEP, seed)
            else:
                learning = pool.start(Vectors.learn, common, seed)
            links = Links.of(past, pool)
            vectors = learning()
            yield past, cls.of(past, catalogue, links, vectors.backed_off(catalogue, common))

    def updated(self, baskets: Baskets, catalogue: Catalogue, pool: Pool, seed: int) -> Knowledge:
        """Links counted afresh, and vectors that go on from these, with as many of the latest baskets as are new."""
        common, filled = baskets.capped(MANY), baskets.order[baskets.sizes[baskets.order] > 0]
        latest = filled[self.n_baskets :]
        start = self.vectors.extended(catalogue, common)
        learning = pool.start(start.go_on, common, latest[common.sizes[latest] > 1], LATER_PASSES, LATER_STEP, seed)
        return self.of(baskets, catalogue, Links.of(baskets, pool), learning())

    def to_bundle(self) -> Bundle:
        return {name: one._asdict() if isinstance(one, tuple) else one for name, one in self._asdict().items()}  # type: ignore[attr-defined]

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Knowledge:
        kinds = {"links": Links, "aisles": Aisles, "vectors": Vectors, "catalogue": Catalogue}
        return cls(**bundle | {name: kind(**bundle[name]) for name, kind in kinds.items()})


@kernel
def _count_aisles(
    baskets: Baskets,
    aisle: np.ndarray,
    weights: np.ndarray,
    together: np.ndarray,
    most: np.ndarray,
    held: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """`most` is the largest part of `together` that one shopper has. In `pairs` their nth basket counts 1/n."""
    lines, met = np.zeros(len(held), np.int64), np.empty(len(held) + 1, np.uint32)
    latest, own = np.full_like(most, -1), np.zeros_like(most)
    for basket, weight in enumerate(weights):
        n, shopper = 0, baskets.shopper[basket]
        for one in baskets.product[baskets.start[basket] : baskets.start[basket + 1]]:
            met[n] = aisle[one]
            n += lines[aisle[one]] == 0
            lines[aisle[one]] += 1
        for a in met[:n]:
            held[a] += 1
            for b in met[:n]:
                count = lines[a] * (lines[b] - (a == b))
                together[a, b] += count > 0
                own[a, b], latest[a, b] = own[a, b] * (latest[a, b] == shopper) + (count > 0), shopper
                pairs[a, b] += count * weight / max(own[a, b], 1)
                most[a, b] = max(most[a, b], own[a, b])
        for a in met[:n]:
            lines[a] = 0
