"""The neural recommender's settings, and how it serves from NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.visits import Visits
from basketry.discovery.factors.blocks import without_divergence
from basketry.discovery.factors.model import FactorModel
from basketry.discovery.factors.pairs import bought_before
from basketry.discovery.neural.inputs import Examples, ages, span_of, traits_of, words_of
from basketry.discovery.neural.tower import tower
from basketry.errors import BasketryError, require_number, require_whole
from basketry.storage.bundle import Bundle


@dataclass(kw_only=True)
class Neural(FactorModel):
    """Predicts a customer's next new product from their history and profile, and from products' words.

    Fitting needs the extra `neural`. A fitted or loaded model does not.

    Parameters
    ----------
    n_factors, hidden
        The length of the embeddings, and the number of hidden units.
    epochs, step
        The passes over the data, and the first step, which falls in a straight line toward zero.
    penalty
        The L2 penalty on an embedding, each time that it is used.
    negatives
        How many products stand in for the whole catalogue in each step's softmax.
    profile
        Whether to use the columns of the table of customers, or which of them.
    words
        Whether to use products' names, categories and brands. With them, a product that has never sold has a score.
    """

    n_factors: int = 31
    hidden: int = 64
    epochs: int = 4
    step: float = 0.5
    penalty: float = 0.001
    negatives: int = 256
    profile: bool | Sequence[str] = True
    words: bool = True
    REASON = "Often bought next by customers like this one"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, most in ("n_factors", 1_024), ("hidden", 4_096), ("epochs", 100_000), ("negatives", 16_384):
            require_whole(name, getattr(self, name), 1, most)
        require_number("step", self.step, 1e-6, 10)
        require_number("penalty", self.penalty, 0, 100)
        if not isinstance(self.profile, bool | str | list | tuple):
            raise BasketryError(f"profile is {self.profile!r}: give True, False or a list of the customers' columns.")
        if not isinstance(self.profile, bool):
            self.profile = [self.profile] if isinstance(self.profile, str) else list(self.profile)

    def _learn(self, data: Dataset) -> Bundle:
        try:
            from basketry.discovery.neural.training import train
        except ImportError:
            raise BasketryError('The neural model needs an extra: run pip install "basketry[neural]".') from None

        words = words_of(data.products) if self.words else np.zeros((len(data.products), 1), dtype=np.int32)
        traits, examples = (
            traits_of(data.customers, self.profile),
            Examples(data, np.random.default_rng([self.seed, 1])),
        )
        saved, _ = without_divergence(partial(train, examples, words, traits, self), self.step)
        saved["known_products"] = words.any(axis=1) | (data.baskets_per_product > 0)
        saved["span"], everyone = span_of(data), Visits.next(data, np.arange(len(data.customers)))
        saved["customers"], saved["known_customers"] = _vectors(saved, data, everyone)
        return saved

    def _visitors(self, data: Dataset, visits: Visits) -> tuple[np.ndarray, np.ndarray]:
        """From the history before each cut, so sales since the fit count."""
        return _vectors(self._fit.saved, data, visits)


def _vectors(saved: Bundle, data: Dataset, visits: Visits) -> tuple[np.ndarray, np.ndarray]:
    """Each customer's vector at their cut, and whether they have a history or a profile."""
    customers, cut = visits.customer, visits.cut
    everything = bought_before(data, customers, cut)
    latest = everything - bought_before(data, customers, _last_trip(data, customers, cut))
    traits = saved["traits"][customers] * (customers >= 0)[:, None]
    pooled = (_means(counts) @ saved["history"] for counts in (everything, latest))
    inputs = np.column_stack([*pooled, traits, ages(visits.time, *saved["span"])])
    with Pool(1):  # It holds BLAS to one thread.
        vectors = np.pad(tower(saved["layers"], inputs), ((0, 0), (0, 1)), constant_values=1).astype(np.float32)
    return vectors, (np.diff(everything.indptr) > 0) | traits.any(axis=1)


def _means(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    return sparse.diags(1 / np.maximum(np.asarray(counts.sum(axis=1)).ravel(), 1)) @ counts


def _last_trip(data: Dataset, customers: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """The time of each customer's last basket before the cut. The cut itself, where there is none or no order."""
    times, (home, position) = cut.copy(), data.places(customers)
    for number, shard in enumerate(data.shards if data.clock.has_order else ()):
        rows = np.flatnonzero(home == number)
        first = shard.customer_start[position[rows]]
        end = ragged.search(shard.time, first, shard.customer_start[position[rows] + 1], cut[rows])
        times[rows] = np.where(end > first, shard.time[end - 1], cut[rows])
    return times
