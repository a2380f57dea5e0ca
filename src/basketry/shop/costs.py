"""The bytes that fitting a part takes beyond the dataset, from what `benchmarks/scale.py` measures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from basketry.ranker.settings import LABELS

if TYPE_CHECKING:
    from basketry.data.dataset import Dataset


@dataclass(frozen=True)
class Cost:
    """For each purchase, for each that is learnt from, and for each product of the catalogue."""

    purchase: float = 0
    label: float = 0
    product: float = 0

    def __call__(self, data: Dataset, model: Any) -> float:
        labels = min(data.n_purchases, LABELS[getattr(model, "effort", "default")])
        return self.purchase * data.n_purchases + self.label * labels + self.product * len(data.products)
