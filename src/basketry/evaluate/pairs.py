"""Buying again as a yes-or-no question, pooled over every pair of a visit and a product bought before it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from basketry.evaluate.metrics import f_beta

BINS = 20


@dataclass(frozen=True, eq=False)
class Pairs:
    score: np.ndarray
    """−∞ for a pair that the model left out. Such a pair is never offered, and its chance is zero."""
    bought: np.ndarray

    @classmethod
    def join(cls, parts: list[Pairs]) -> Pairs:
        return cls(np.concatenate([part.score for part in parts]), np.concatenate([part.bought for part in parts]))

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct scores, falling, with the pairs and the purchases at or above each."""
        scores, counts = np.unique(self.score, return_counts=True)
        hits = np.sort(self.score[self.bought])
        return scores[::-1], np.cumsum(counts[::-1]), len(hits) - np.searchsorted(hits, scores[::-1])

    def auc(self) -> float:
        """The chance that a pair that was bought scores above one that was not."""
        _, offered, hits = self._steps
        if not 0 < self.bought.sum() < len(self.bought):
            return np.nan
        misses = offered - hits
        return float(np.trapezoid(np.append(0, hits / hits[-1]), np.append(0, misses / misses[-1])))

    def offered(self, threshold: float) -> np.ndarray:
        return (self.score >= threshold) & (self.score > -np.inf)

    def confusion(self, threshold: float) -> dict[str, int]:
        """The four counts, if every pair at or above the threshold is offered."""
        counts = np.bincount(2 * ~self.offered(threshold) + ~self.bought, minlength=4).tolist()
        return dict(
            zip(("true_positives", "false_positives", "false_negatives", "true_negatives"), counts, strict=True)
        )

    def at(self, threshold: float, beta: float) -> dict[str, float]:
        """Precision, recall and F-beta at a threshold."""
        hits, wrong, missed, _ = self.confusion(threshold).values()
        return {
            "precision": hits / max(hits + wrong, 1),
            "recall": hits / max(hits + missed, 1),
            "f_beta": float(f_beta(np.array(hits), hits + wrong, hits + missed, beta)),
        }

    def curve(self, beta: float, points: int | None = None) -> pl.DataFrame:
        """Precision, recall and F-beta as the threshold falls: at every score, or at about `points` steps of recall."""
        scores, offered, hits = (values[self._steps[0] > -np.inf] for values in self._steps)
        wanted = max(int(self.bought.sum()), 1)
        if points and len(scores) > points:
            steps = np.searchsorted(hits, np.linspace(0, hits[-1], points + 1)[1:])
            scores, offered, hits = (values[np.unique(steps)] for values in (scores, offered, hits))
        columns = {"precision": hits / offered, "recall": hits / wanted, "f_beta": f_beta(hits, offered, wanted, beta)}
        return pl.DataFrame({"threshold": scores.astype(np.float64), **columns})

    def best(self, beta: float) -> tuple[float, float]:
        """The threshold that proves best on these very pairs, and its F-beta: a ceiling, not a fair score."""
        curve = self.curve(beta)
        return curve.select("threshold", "f_beta").row(curve["f_beta"].arg_max() or 0) if len(curve) else (np.nan, 0.0)

    def calibration(self, bins: int = BINS) -> pl.DataFrame:
        """For equal steps of chance that hold any pairs: the mean `predicted` chance, and the `observed` share."""
        chance = np.clip(self.score.astype(np.float64), 0, 1)
        step = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], chance)
        pairs, predicted, observed = (np.bincount(step, weights, bins) for weights in (None, chance, self.bought))
        used = pairs > 0
        means = {"predicted": predicted[used] / pairs[used], "observed": observed[used] / pairs[used]}
        return pl.DataFrame({**means, "pairs": pairs[used]})

    def calibration_error(self) -> float:
        """The mean gap between predicted and observed over the steps, each weighed by its pairs."""
        predicted, observed, pairs = self.calibration().to_numpy().T
        return float(np.abs(predicted - observed) @ pairs / pairs.sum()) if len(pairs) else np.nan
