"""Where a visit's new products come from: the links, and any further models."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from basketry.affinity.catalogue import Catalogue
from basketry.compute.pool import Pool
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.discovery import proposals
from basketry.discovery.interest import Events, Session
from basketry.discovery.layout import OUT, Scratch
from basketry.discovery.peers import Poll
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


def knowledge(
    data: Dataset, catalogue: Catalogue, sources: Iterable[str], pool: Pool, seed: int
) -> tuple[Links, dict[str, Any]]:
    """What a proposer needs from these sales."""
    return Links.of(data, catalogue, pool, seed), {
        name: _fit_source(name, data, pool.threads, seed) for name in sources
    }


def _fit_source(name: str, data: Dataset, threads: int, seed: int) -> Any:
    """Something with `vectors` for visits and for `products`, whose product is a score."""
    if not data.n_customers:  # A short history's earliest window.
        return Factors(np.full((1, 1), np.nan, np.float32), np.zeros((len(data.products), 1), np.float32))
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

    def __call__(self, queries: Queries, offer: Offer, choice: Choice, session: Session | None = None) -> Proposals:
        """A session belongs to the one visit."""
        shard, events, links, n = queries.shard, self.events, self.links, len(queries.end)
        scores = [
            _standard(one.vectors(queries, self.data) @ one.products(self.data).T) for one in self.sources.values()
        ]
        known = events.before(queries.customer, queries.cut)
        shown: tuple[np.ndarray, ...] = events.product, events.time, events.kind, events.rating
        if session is not None:
            shown = events.followed_by(slice(known[0][0], known[1][0]), session, queries.time[0])
            known = np.array([0]), np.array([len(shown[0])])
        facts = queries.first, queries.end, *known, queries.time, queries.label, queries.customer
        visits = np.column_stack([*facts, *map(_best, scores)])
        scratch, poll = self._scratch()
        room = n * choice.novel
        rows = np.zeros(n + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
        signals = np.empty((room, len(OUT) + len(scores)), np.float32)
        proposals.propose(
            visits,
            (shard.time, shard.basket_start, shard.product),
            shown,
            (links.start, links.target, links.weight),
            (links.ease, links.taste, links.peers),
            poll,
            (*self.catalogue[:4], self.brand, links.interest),
            offer,
            (choice.novel, choice.sampling, np.uint64(choice.seed % 2**64)),
            scratch,
            (*rows, signals),
        )
        start, used = rows[0], slice(rows[0][-1])
        product, kept, signals = rows[1][used], rows[2][used], signals[used]
        for column, score in enumerate(scores, len(OUT)):
            signals[:, column] = np.nan_to_num(
                np.exp(score[ragged.owners(start), product].clip(-20, 20) / 2), nan=ABSENT
            )
        return Proposals(start, product, kept, signals)

    def _scratch(self) -> tuple[Scratch, Poll]:
        if not hasattr(self._local, "scratch"):
            sizes = self.catalogue.n_words, self.catalogue.category.max() + 1, self.brand.max() + 1
            scratch = Scratch.of(len(self.brand), *sizes, len(self.links.ease.product))
            self._local.scratch = scratch, Poll.of(self.links.peers)
        return self._local.scratch


def _standard(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean(axis=1, keepdims=True)) / (scores.std(axis=1, keepdims=True) + 1e-12)


def _best(scores: np.ndarray) -> np.ndarray:
    (visits, n), k = scores.shape, min(PUT_FORWARD, scores.shape[1])
    return top_k(np.nan_to_num(scores).ravel(), np.arange(visits + 1) * n, k)[1].reshape(visits, k) % n
