"""Where a visit's new products come from: the links, and any further models."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from basketry.affinity.catalogue import Catalogue
from basketry.compute import simd
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.discovery import proposals
from basketry.discovery.interest import Events
from basketry.ranker.links import Links
from basketry.reorder.names import ABSENT
from basketry.reorder.signals import Choice, Offer, Proposals, Queries
from basketry.storage.bundle import Bundle

FACTOR_MODELS = {"bprh": "basketry:BPRH", "ratings": "basketry:Ratings", "neural": "basketry:Neural"}
FORECASTS = "basketry.ranker.forecasts:Forecasts"
PUT_FORWARD = 40


@dataclass(frozen=True, eq=False)
class Factors:
    """What is kept of a factor model. A customer that it did not know has a row of NaN, and so has the last."""

    customers: np.ndarray
    items: np.ndarray

    def vectors(self, queries: Queries, data: Dataset) -> np.ndarray:
        return self.customers[np.minimum(queries.customer, len(self.customers) - 1)]

    def products(self, data: Dataset) -> np.ndarray:
        return self.items

    def to_bundle(self) -> Bundle:
        return dict(vars(self))


def fit_source(name: str, data: Dataset, threads: int, seed: int) -> Any:
    """Something with `vectors` for visits and for `products`, whose product is a score."""
    if name not in FACTOR_MODELS:
        return resolve_name(FORECASTS).of(data, threads, seed)
    model = resolve_name(FACTOR_MODELS[name])(seed=seed, threads=threads).fit(data)
    customers = np.where(model.known_customers[:, None], model.customer_factors, np.nan)
    return Factors(np.pad(customers, ((0, 1), (0, 0)), constant_values=np.nan), model.product_factors)


def load_source(name: str, bundle: Bundle) -> Any:
    return Factors(**bundle) if name in FACTOR_MODELS else resolve_name(FORECASTS).from_bundle(bundle)


class Proposer:
    """Proposes to the customers of one dataset, which may hold later sales than the links and the models."""

    def __init__(self, links: Links, sources: Mapping[str, Any], data: Dataset, catalogue: Catalogue) -> None:
        self.links, self.sources, self.data, self.catalogue, self.events = links, sources, data, catalogue, Events(data)
        self.brand = data.products["brand"].rank("dense").fill_null(0).to_numpy().astype(np.int32)
        self._local = threading.local()

    def __call__(self, queries: Queries, offer: Offer, choice: Choice) -> Proposals:
        shard, events, links, n = queries.shard, self.events, self.links, len(queries.end)
        scores = [
            _standard(one.vectors(queries, self.data) @ one.products(self.data).T) for one in self.sources.values()
        ]
        known = events.before(queries.customer, queries.cut)
        visits = np.column_stack([queries.first, queries.end, *known, queries.time, queries.label, *map(_best, scores)])
        room = n * choice.novel
        rows = np.zeros(n + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
        signals = np.empty((room, len(proposals.OUT) + len(scores)), np.float32)
        proposals.propose(
            visits,
            (shard.time, shard.basket_start, shard.product),
            (events.product, events.time, events.kind, events.rating),
            (links.start, links.target, links.weight),
            (*self.catalogue[:4], self.brand, links.interest),
            offer,
            (choice.novel, choice.sampling, np.uint64(choice.seed % 2**64)),
            (*self._scratch(), np.empty(max(choice.novel, proposals.MOST_VOTERS), np.int64)),
            (*rows, signals),
        )
        start, used = rows[0], slice(rows[0][-1])
        product, kept, signals = rows[1][used], rows[2][used], signals[used]
        for column, score in enumerate(scores, len(proposals.OUT)):
            signals[:, column] = np.nan_to_num(
                np.exp(score[ragged.owners(start), product].clip(-20, 20) / 2), nan=ABSENT
            )
        return Proposals(start, product, kept, signals)

    def _scratch(self) -> tuple[np.ndarray, ...]:
        """One for each thread. The kernel leaves it as it found it, and most of it is never touched."""
        if not hasattr(self._local, "scratch"):
            n, catalogue = len(self.brand), self.catalogue
            slots = np.full(n, -1, np.int32), np.empty(n, np.int32), simd.rows(n, simd.LANES)
            sizes = (catalogue.n_words, 2), catalogue.category.max() + 1, self.brand.max() + 1, 3
            self._local.scratch = (
                *slots,
                *(np.zeros(size, np.float32) for size in ((n, 4), (n, 2 * simd.LANES), *sizes)),
            )
        return self._local.scratch


def _standard(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean(axis=1, keepdims=True)) / (scores.std(axis=1, keepdims=True) + 1e-12)


def _best(scores: np.ndarray) -> np.ndarray:
    (visits, n), k = scores.shape, min(PUT_FORWARD, scores.shape[1])
    return top_k(np.nan_to_num(scores).ravel(), np.arange(visits + 1) * n, k)[1].reshape(visits, k) % n
