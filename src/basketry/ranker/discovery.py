"""The ranker's second use: products that a customer has never bought."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from basketry.affinity.catalogue import Catalogue
from basketry.compute.held import Held
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.dataset import Dataset, require_dataset
from basketry.data.visits import Scored, Visits
from basketry.ranker.base import Ranking, signals_of
from basketry.ranker.ceiling import under
from basketry.ranker.fitted import Fit
from basketry.ranker.links import Links
from basketry.ranker.model import Ranker
from basketry.ranker.proposer import Proposer, knowledge, load_source
from basketry.ranker.settings import DiscoverySettings
from basketry.reorder.signals import Choice, Rows, Signals
from basketry.storage.bundle import Bundle


@dataclass(frozen=True, eq=False)
class Found:
    """What discovery keeps beside the ranker's fit."""

    links: Links
    catalogue: Catalogue
    sources: dict[str, Any]
    tradeoff: pl.DataFrame
    ceiling: float


@dataclass(kw_only=True)
class Discovery(DiscoverySettings, Ranking):
    """The chance that each product that a customer has never bought is in their next basket.

    The candidates are neighbours of what they bought, viewed or carted; those products themselves; what is selling
    now; and unsold products with names like theirs. Call it with a dataset and visits to score them.

    The settings are those of `DiscoverySettings` and `RunSettings`.
    """

    CANDIDATES: ClassVar[int] = 200

    def __post_init__(self) -> None:
        DiscoverySettings.__post_init__(self)
        Ranking.__post_init__(self)
        self._found: Found

    @property
    def _kept(self) -> Found:
        assert self._fit
        return self._found

    def fit(self, data: Dataset) -> Self:
        """Learn afresh from a dataset, as `basketry.read` gives it."""
        return self.begin(data)()

    def begin(self, data: Dataset) -> Callable[[], Self]:
        """Call the result to finish the fit. On a cluster, the ranker and the links are learnt side by side."""
        require_dataset(data)
        from basketry.ranker.discovering import learn_links, learn_ranker

        signals = signals_of(data)
        ranking, linking = data.in_one_place(learn_ranker, replace(self)), data.in_one_place(learn_links, replace(self))

        def finish() -> Any:
            (fit, table, ceiling, market), (links, bundles) = ranking(), linking()
            sources = {name: load_source(name, bundle) for name, bundle in bundles.items()}
            self._found = Found(links, Catalogue.of(data.products), sources, table, ceiling)
            self._fitted = Fit.from_bundle(fit)
            self._signals = Signals(data, market) if isinstance(data.shards, Held) else signals
            return self

        return finish

    def update(self, data: Dataset) -> Self:
        """A new model with the same ranker, and links from these sales. This one stays as it is."""
        model, catalogue = super().update(data), Catalogue.of(data.products)
        with Pool(self.threads) as pool:
            links, sources = knowledge(data, catalogue, self.discover_with, pool, self.seed)
        model._found = replace(self._kept, links=links, catalogue=catalogue, sources=sources)
        return model

    @property
    def ceiling(self) -> float:
        """No score is above this: see `basketry.ranker.ceiling`."""
        return self._kept.ceiling

    def scores(self, rows: Rows, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        chance, score = super().scores(rows, data)
        return chance, under(score, self.ceiling)

    def proposer(self, data: Dataset) -> Proposer:
        return Proposer(self._kept.links, self._kept.sources, data, self._kept.catalogue)

    def __call__(self, data: Dataset, visits: Visits) -> Scored:
        return self.score(data, visits, Choice(self.CANDIDATES, proposer=self.proposer(data)))

    def tradeoff(self) -> pl.DataFrame:
        """What each setting of the long tail costs, in lists of 10 for customers held out of training.

        The columns are `method`, `amount`, `recall` of their first purchases, `tail_share` and `coverage`.
        """
        return self._kept.tradeoff

    def to_bundle(self) -> Bundle:
        found = self._kept
        sources = {name: source.to_bundle() for name, source in found.sources.items()}
        own = {"links": found.links.to_bundle(), "catalogue": found.catalogue._asdict(), "tradeoff": found.tradeoff}
        return super().to_bundle() | own | {"sources": sources, "ceiling": found.ceiling}

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any]) -> Self:
        model = super().from_bundle(bundle, part)
        sources: dict[str, Any] = {name: load_source(name, bundle["sources"][name]) for name in model.discover_with}
        links = Links.from_bundle(bundle["links"])
        model._found = Found(links, Catalogue(**bundle["catalogue"]), sources, bundle["tradeoff"], bundle["ceiling"])
        return model


@dataclass(frozen=True)
class NextBasket:
    """A shop's whole shelf, as a scorer: repeats from the one fit, and new products from the other."""

    reorder: Ranker
    discovery: Discovery

    @property
    def threshold(self) -> float:
        return self.reorder.threshold

    @property
    def note(self) -> str | None:
        return self.reorder.note

    def __call__(self, data: Dataset, visits: Visits) -> Scored:
        both = Scored.join([self.reorder.score(data, visits, Choice(novel=0)), self.discovery(data, visits)])
        start, rows = ragged.take(both.start, np.arange(2 * len(visits)).reshape(2, -1).T.ravel())
        return both.select(start[::2].copy(), rows)
