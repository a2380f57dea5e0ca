"""Boosted trees: LightGBM grows them, and a kernel walks them, so that answering needs neither it nor OpenMP."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from time import monotonic
from typing import Any

import numpy as np

from basketry.compute.jit import kernel
from basketry.errors import BasketryError
from basketry.ranker.examples import Examples

BOOSTER: dict[str, Any] = {
    "learning_rate": 0.1,
    "num_leaves": 63,
    "min_sum_hessian_in_leaf": 20.0,
    "lambda_l2": 50.0,
    "feature_fraction": 0.4,
}
"""The settings that tuning may change."""
FIXED = {
    "objective": "binary",
    "max_bin": 63,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbose": -1,
}
PATIENCE = 15
ABREAST = 16


class Trees:
    """A sum of trees, kept as the booster's text."""

    def __init__(self, text: str) -> None:
        self.text = text

    @classmethod
    def grow(
        cls,
        sets: tuple[Examples, Examples],
        starts: tuple[np.ndarray, np.ndarray],
        rounds: int,
        settings: Mapping[str, Any],
        threads: int,
        seed: int,
        deadline: float = np.inf,
    ) -> Trees:
        """Improve on the log odds `starts` of the first set, for as long as that helps the second."""
        try:
            import lightgbm
        except OSError as error:
            raise BasketryError(
                f"LightGBM cannot load ({error}): install OpenMP (apt install libgomp1, or brew install libomp)."
            ) from None
        parameters = {**BOOSTER, **settings, **FIXED, "num_threads": threads, "seed": seed % 2**31}
        train, check = (
            lightgbm.Dataset(one.signals, one.label, init_score=start + one.offset, params=parameters)
            for one, start in zip(sets, starts, strict=True)
        )

        def in_time(state: Any) -> None:
            if monotonic() > deadline:
                raise lightgbm.EarlyStopException(state.iteration, state.evaluation_result_list)

        stops: list[Any] = [lightgbm.early_stopping(PATIENCE, verbose=False), in_time]
        booster = lightgbm.train(parameters, train, rounds, [check.set_reference(train)], callbacks=stops)
        return cls(booster.model_to_string().partition("\nparameters:")[0])

    @cached_property
    def _tables(self) -> tuple[np.ndarray, ...]:
        """Each tree's root, and for each node its signal, limit, two children and value. A leaf is its own child."""
        roots, tables = [0], []
        for block in self.text.partition("end of trees")[0].split("\nTree=")[1:]:
            fields = dict(line.split("=") for line in block.splitlines() if "=" in line)
            signal, limit, left, right, value = (
                np.array(fields[name].split(), dtype=np.float64)
                for name in ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
            )
            leaves, blank = len(signal) + np.arange(len(value)), np.zeros(len(value))
            sides = (np.append(np.where(side < 0, len(signal) - side - 1, side), leaves) for side in (left, right))
            children = np.column_stack(list(sides)) + roots[-1]
            tables.append((np.append(signal, blank), np.append(limit, blank), children, np.append(signal * 0, value)))
            roots.append(roots[-1] + len(children))
        signal, limit, children, value = (np.concatenate(parts) for parts in zip(*tables, strict=True))
        nodes = signal.astype(np.uint32), limit, children.astype(np.uint32), value.astype(np.float32)
        return np.array(roots[:-1], dtype=np.uint32), *nodes

    def log_odds(self, signals: np.ndarray) -> np.ndarray:
        total = np.zeros(len(signals), dtype=np.float32)
        descend(signals, self._tables, np.empty(ABREAST, dtype=np.uint32), total)
        return total


@kernel
def descend(signals: np.ndarray, tables: tuple[np.ndarray, ...], at: np.ndarray, total: np.ndarray) -> None:
    """Several rows go down a tree abreast and without branches, so that their loads overlap."""
    roots, signal, limit, children, value = tables
    for low in range(0, len(signals), ABREAST):
        rows = signals[low : low + ABREAST]
        for root in roots:
            for k in range(len(rows)):
                at[k] = root
            moved = np.uint32(1)
            while moved:
                moved = np.uint32(0)
                for k in range(len(rows)):
                    node = at[k]
                    at[k] = children[node, np.uint32(rows[k, signal[node]] > limit[node])]
                    moved |= at[k] ^ node
            for k in range(len(rows)):
                total[low + k] += value[at[k]]
