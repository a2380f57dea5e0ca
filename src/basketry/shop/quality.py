"""How good a shop's predictions are: a small, honest test that runs with the fit, for the report."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.evaluate.evaluation import Evaluation
from basketry.evaluate.settings import EvaluationSettings
from basketry.evaluate.splitting import make_splits
from basketry.storage.bundle import Bundle

if TYPE_CHECKING:
    from basketry.ranker.model import Ranker

MODEL = "ranker"
TESTS = 2_000
PURCHASES = 5_000_000
"""A larger shop is tested on a sample of its customers."""


class Quality:
    """The default test of `basketry.evaluate` on at most 2,000 baskets, with a quick ranker."""

    def __init__(self, *, seed: int = 0, threads: int | None = None) -> None:
        self.seed, self.threads = seed, threads
        self.evaluation: Evaluation | None = None
        self.reason: str | None = None
        """Why there is no evaluation."""

    def fit(self, data: Dataset, reorder: Ranker) -> Quality:
        """Test a fresh ranker with the settings of `reorder`, which itself has seen the answers."""
        quick = replace(reorder, effort="quick", tune=0.0, motivation_signal=False)
        self.evaluation, self.reason = data.sample(PURCHASES).in_one_place(_test, quick, self.seed, self.threads)()
        return self

    def update(self, data: Dataset, reorder: Ranker) -> Quality:
        """The test stands for as long as the ranker keeps its weights."""
        return self

    def to_bundle(self) -> Bundle:
        bundle: Bundle = {"seed": self.seed, "reason": self.reason}
        return bundle | ({"evaluation": vars(self.evaluation)} if self.evaluation else {})

    @classmethod
    def from_bundle(cls, bundle: Bundle, part: Callable[[str], Any] | None = None) -> Quality:
        quality = cls(seed=bundle["seed"])
        quality.reason = bundle["reason"]
        quality.evaluation = Evaluation(**bundle["evaluation"]) if "evaluation" in bundle else None
        return quality


def _test(data: Dataset, ranker: Ranker, seed: int, threads: int | None) -> tuple[Evaluation | None, str | None]:
    from basketry.evaluate.trial import run_trial

    settings = EvaluationSettings(max_tests=TESTS)
    try:
        splits = make_splits(data, settings, seed)
    except BasketryError as error:
        return None, str(error).partition(": ")[0].rstrip(".") + "."  # The cure is a flag of another command.
    return run_trial(splits, {MODEL: ranker.fit}, settings, beta=ranker.beta, seed=seed, threads=threads), None
