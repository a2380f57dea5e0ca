"""From time stamps and the user's columns to the centred, well-scaled matrices x and w."""

from __future__ import annotations

import calendar
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.progress import log
from basketry.data import privacy
from basketry.data.clock import DAY, HOUR, Clock

Columns = Mapping[str, np.ndarray]
"""Raw covariates by name: floats with NaN for gaps, or else labels (integers, or objects with None for gaps)."""

MAX_LEVELS = 20
MAX_FEATURES = 200
MIN_ROWS = 10
"""A level, or a gap, that fewer trips or customers share is not told apart."""

GAP = "days since last trip (log)"
_LABELS = {
    "month": dict(enumerate(calendar.month_name[1:])),
    "day": {0: "weekday", 1: "weekend"},
    "time of day": {0: "morning", 1: "afternoon", 2: "evening"},
    "customer": {0: "known", 1: "anonymous"},
}


def time_columns(time: np.ndarray, customer_start: np.ndarray, clock: Clock) -> dict[str, np.ndarray]:
    """What each trip's time stamp tells, as far as the clock allows."""
    columns = {}
    if clock.has_dates:
        day, second = np.divmod(time, DAY)
        columns["month"] = day.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        columns["day"] = ((day + 3) % 7 >= 5).astype(np.int64)  # 1970 began on a Thursday.
        columns["time of day"] = (np.searchsorted([5 * HOUR, 12 * HOUR, 17 * HOUR], second, "right") - 1) % 3
    if clock.has_gaps:
        columns[GAP] = np.log1p(np.maximum(np.diff(time, prepend=0), 0) / DAY)
        columns[GAP][customer_start[:-1]] = np.nan
    return columns


def usable(table: pl.DataFrame) -> list[str]:
    """The columns that may be covariates: numbers and labels that do not identify anyone."""
    simple = [column for column in table if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean)]
    personal = [column.name for column in simple if privacy.is_personal(column)]
    if personal:
        log.info("Not used as covariates, since they identify people: %s.", ", ".join(personal))
    return [column.name for column in simple if column.name not in personal]


def raw_column(column: pl.Series) -> np.ndarray:
    """A user's column as one of `Columns`. A number that is a code, such as store_id, is a label."""
    is_code = privacy.words(column.name)[-1:] in (["id"], ["code"], ["no"], ["nr"], ["key"], ["number"])
    if column.dtype.is_numeric() and not is_code:
        return column.cast(pl.Float64).to_numpy()
    return column.cast(pl.String).str.strip_suffix(".0").to_numpy()


@dataclass(frozen=True)
class Covariate:
    """How one raw column becomes features. An unseen label, or a gap that was rare, counts as the average."""

    name: str
    means: list[float]
    """The mean of each feature before centring: the number, if there is one, then the share of each level."""
    levels: list[Any] = field(default_factory=list)
    """The labels that have a feature of their own. A number's only possible level is None, for a gap."""
    limits: list[float] | None = None
    """A number is clipped to these, so that one wild value cannot set its scale."""
    scale: float = 1.0
    """The size of one unit of a number's feature: its standard deviation, or the step between its only two values."""

    @classmethod
    def learn(cls, name: str, values: np.ndarray) -> Covariate | None:
        """The encoding that suits these values, or None where they can tell nothing."""
        return cls._number(name, values) if values.dtype.kind == "f" else cls._labels(name, values)

    @classmethod
    def _number(cls, name: str, values: np.ndarray) -> Covariate | None:
        known = np.sort(values[np.isfinite(values)])
        if len(known) < 2 * MIN_ROWS or known[0] == known[-1]:
            return None
        low, high = np.quantile(known, [0.05, 0.95], method="nearest")
        if low == high:
            low, high = known[MIN_ROWS - 1], known[-MIN_ROWS]
        limits = [max(known[0], low - (high - low)), min(known[-1], high + (high - low))]
        known = np.clip(known, *limits)
        span = limits[1] - limits[0]
        if not 0 < span < np.inf:
            return None
        unit = (known - limits[0]) / span
        scale = span if np.isin(known, limits).all() else span * unit.std()
        missing = len(values) - len(known)
        gaps = [missing / len(values)] if missing >= MIN_ROWS and name != GAP else []
        return cls(name, [limits[0] + span * unit.mean(), *gaps], [None] * len(gaps), limits, scale)

    @classmethod
    def _labels(cls, name: str, values: np.ndarray) -> Covariate | None:
        series = (
            pl.Series("label", values.tolist(), pl.String) if values.dtype == object else pl.Series("label", values)
        )
        tally = series.value_counts().sort("count", "label", descending=[True, False]).head(MAX_LEVELS)
        tally = tally.filter(pl.col("count") >= max(MIN_ROWS, len(values) // 500)).sort("label", nulls_last=True)
        labelled = tally.drop_nulls()["count"].sum()
        if labelled < 0.6 * series.count() or tally.is_empty() or max(tally["count"]) > len(values) - MIN_ROWS:
            return None
        return cls(name, (tally["count"] / len(values)).to_list(), tally["label"].to_list())

    @property
    def labels(self) -> list[str | None]:
        """What each feature stands for: None for the number itself, else a level."""
        spelled = _LABELS.get(self.name, {})
        levels = ["unknown" if level is None else spelled.get(level, level) for level in self.levels]
        return [None, *levels] if self.limits else list(levels)

    @property
    def contrast(self) -> str:
        """The size of a number's step, in words."""
        if self.name == GAP:
            return f"per {np.exp(self.scale):.2g} times as long"
        return f"per {self.scale:,.3g} more" if self.scale < 1000 else f"per {self.scale:,.0f} more"

    @property
    def contrasts(self) -> np.ndarray:
        """Features × features: row k sets level k against the other known ones, or raises the number."""
        if self.limits:
            return np.eye(len(self.means))
        if len(self.levels) == 1:
            return np.array([[1 / (1 - self.means[0])]])
        others = np.array(self.means) * (1 - np.eye(len(self.levels)))
        if self.levels[-1] is None and len(self.levels) > 2:
            others[:, -1] = 0
        return np.eye(len(self.levels)) - others / others.sum(axis=1, keepdims=True)

    def encode(self, values: np.ndarray, features: np.ndarray) -> None:
        """Write this covariate's features."""
        if self.limits:
            known = np.isfinite(values)
            features[:, 0] = np.where(
                known, (values.clip(self.limits[0], self.limits[1]) - self.means[0]) / self.scale, 0
            )
            features[:, 1:] = ~known[:, None] - np.array(self.means[1:]) if self.levels else 0
        else:
            rows, places = self._rows
            if values.dtype == object or len(values) < 100:
                features[:] = rows[[places.get(label, -1) for label in values.tolist()]]
            else:
                features[:] = rows[pl.Series(values).replace_strict(places, default=-1).to_numpy()]

    @cached_property
    def _rows(self) -> tuple[np.ndarray, dict[Any, int]]:
        """The features of each level, then of an unseen one; and each level's row."""
        centred = np.vstack([np.eye(len(self.levels)) - self.means, np.zeros(len(self.levels))])
        return centred.astype(np.float32), {level: row for row, level in enumerate(self.levels)}


@dataclass(frozen=True)
class Encoding:
    """All the covariates of trips, or of customers."""

    covariates: list[Covariate]

    @classmethod
    def learn(cls, shards: list[Columns]) -> Encoding:
        covariates, width = [], 0
        for name in shards[0]:
            covariate = Covariate.learn(name, np.concatenate([columns[name] for columns in shards]))
            if covariate and (width := width + len(covariate.means)) <= MAX_FEATURES:
                covariates.append(covariate)
            elif name not in (*_LABELS, GAP):
                why = f"the limit is {MAX_FEATURES} features" if covariate else "too few rows differ, or too few agree"
                log.info("Not used as a covariate: %s (%s).", name, why)
        return cls(covariates)

    @property
    def width(self) -> int:
        return sum(len(covariate.means) for covariate in self.covariates)

    @property
    def contrasts(self) -> np.ndarray:
        """Every covariate's contrasts, in one block-diagonal matrix."""
        matrix = np.zeros((self.width, self.width))
        matrix[self.same_covariate] = [entry for one in self.covariates for entry in one.contrasts.flat]
        return matrix

    @property
    def curved(self) -> np.ndarray:
        """Which features are numbers with more than two values."""
        many = [one.limits and one.scale < one.limits[1] - one.limits[0] for one in self.covariates]
        return np.array(
            [
                is_many and not k
                for is_many, one in zip(many, self.covariates, strict=True)
                for k in range(len(one.means))
            ],
            dtype=bool,
        )

    @property
    def same_covariate(self) -> np.ndarray:
        """Features × features: whether the two belong to one covariate."""
        owner = np.array([k for k, covariate in enumerate(self.covariates) for _ in covariate.means])
        return owner[:, None] == owner

    def encode(self, columns: Columns, n_rows: int) -> np.ndarray:
        """Rows × features. A covariate that is not among the columns counts as average."""
        features = np.zeros((n_rows, self.width), dtype=np.float32)
        at = 0
        for covariate in self.covariates:
            if covariate.name in columns:
                covariate.encode(columns[covariate.name], features[:, at : at + len(covariate.means)])
            at += len(covariate.means)
        return features

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(covariate) for covariate in self.covariates]

    @classmethod
    def from_json(cls, covariates: list[dict[str, Any]]) -> Encoding:
        return cls([Covariate(**covariate) for covariate in covariates])
