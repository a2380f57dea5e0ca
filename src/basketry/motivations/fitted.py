"""What is kept of a fit. Opening it needs no kernel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.motivations.design import Design
from basketry.motivations.inference.dynamics import Dynamics
from basketry.storage.bundle import Bundle


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model. Motivations stand in order of falling share."""

    design: Design
    counts: np.ndarray
    """Items × M: expected purchases."""
    dynamics: Dynamics
    names: list[str]
    timeline: pl.DataFrame
    effects: pl.DataFrame
    history: np.ndarray
    """The bound after each iteration."""
    converged: bool
    coverage: dict[str, int]
    diagnoses: dict[str, pl.DataFrame]
    """Those of `selection`, `comparison` and `stability` that have been computed."""

    def to_bundle(self) -> Bundle:
        return vars(self) | {"design": self.design.to_bundle(), "dynamics": self.dynamics.to_bundle()}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Fit:
        parts: Bundle = {
            "design": Design.from_bundle(bundle["design"]),
            "dynamics": Dynamics.from_bundle(bundle["dynamics"]),
        }
        return cls(**bundle | parts)
