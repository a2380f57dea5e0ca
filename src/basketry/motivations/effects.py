"""How covariates move each motivation's share of a trip, with intervals that can be trusted.

Mean-field variances of β and γ treat α as known, so they are far too narrow, and β is on a log scale that nobody
reads. So effects are measured on the purchases themselves, given φ:

1. Each item gets a score a_j with Σ_j φ_jm a_j = e_m. A trip's mean score is then an unbiased estimate of its shares,
   however much motivations overlap.
2. Trip covariates: those scores are regressed on the covariates within customers, holding the previous trip's still.
3. Customer covariates, and trip covariates that hardly vary within customers: each customer's mean score, less the
   trip effects, is regressed on them between customers.

A number enters with its square, so that its slope is the average one even where it is skewed.
Errors are the sandwich over customers, with Student's t at each contrast's effective number of customers.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
import polars as pl
from scipy.linalg import block_diag
from scipy.sparse import csr_array
from scipy.special import stdtrit

from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.motivations.covariates import Encoding
from basketry.motivations.trips import Trips

HALF_WEIGHT = 3.0
"""A trip of this many purchases weighs half as much as a huge one, whose shares still vary from trip to trip."""
MIN_WITHIN = 0.2
"""A trip covariate is measured within customers if at least this share of its variance lies there."""
LONGEST_CLUSTER = 100
"""A longer history is cut into clusters of this many trips, so that a few regulars still give an error."""


@dataclass(frozen=True)
class _Rows:
    """A part of a regression, already weighted, with its rows in clusters."""

    features: np.ndarray
    scores: np.ndarray
    cluster_start: np.ndarray


def item_scores(counts: np.ndarray) -> np.ndarray:
    """Items × M: responsibilities, times the inverse of the confusion between motivations."""
    counts = counts.astype(np.float64) + 1e-12
    responsibility = counts / counts.sum(axis=1, keepdims=True)
    confusion = (counts / counts.sum(axis=0)).T @ responsibility
    return (responsibility @ np.linalg.pinv(confusion, rtol=1e-6)).astype(np.float32)


def measure_effects(
    pool: Pool, shards: Sequence[Trips], counts: np.ndarray, of_trips: Encoding, of_customers: Encoding
) -> pl.DataFrame:
    """scope, covariate, level, contrast, motivation, effect, low and high, in percentage points."""
    n_x = of_trips.width
    parts = pool.keep(_split, shards, item_scores(counts), of_trips)
    within_rows = pool.keep(itemgetter(0), parts)

    varies = pool.sum(lambda rows: (rows.features[:, :n_x].astype(np.float64) ** 2).sum(axis=0), within_rows)
    overall = pool.sum(lambda trips: (trips.x.astype(np.float64) ** 2).T @ _weights(trips), shards)
    same = of_trips.same_covariate
    inside = same @ varies > MIN_WITHIN * (same @ overall)

    slopes, trip_effects = _regress(pool, within_rows, of_trips.contrasts)
    own = np.concatenate([inside, inside[of_trips.curved]])
    slopes = slopes * np.concatenate([own, inside, [inside.any()]])[:, None]

    def by_customer(part: tuple[_Rows, np.ndarray, np.ndarray, np.ndarray]) -> _Rows:
        _, x_mean, y_mean, w = part
        outside = x_mean[:, : len(own)] * ~own
        features = [outside[:, :n_x], w, outside[:, n_x:], w[:, of_customers.curved] ** 2, np.ones((len(w), 1))]
        return _Rows(np.hstack(features), y_mean - x_mean @ slopes, np.arange(len(w) + 1))

    effects = _between(pool, pool.keep(by_customer, parts), of_trips, of_customers)
    effects[:, :n_x][:, inside] = trip_effects[:, inside]

    effect, margin = 100 * effects.reshape(2, -1)
    table = labelled(of_trips, of_customers, counts.shape[1])
    columns = {"effect": effect, "low": effect - margin, "high": effect + margin}
    return table.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())


def labelled(of_trips: Encoding, of_customers: Encoding, m: int) -> pl.DataFrame:
    """scope, covariate, level, contrast and motivation, for each feature and motivation."""
    rows = [
        (scope, covariate.name, level, covariate.contrast if level is None else "against the other levels")
        for scope, encoding in (("trip", of_trips), ("customer", of_customers))
        for covariate in encoding.covariates
        for level in covariate.labels
    ]
    features = pl.DataFrame(rows, dict.fromkeys(("scope", "covariate", "level", "contrast"), pl.String), orient="row")
    return features.join(pl.DataFrame({"motivation": np.arange(1, m + 1)}), how="cross", maintain_order="left_right")


def _between(pool: Pool, parts: Sequence[_Rows], *encodings: Encoding) -> np.ndarray:
    """Effects between customers. Covariates that determine one another, such as household size and children, cannot
    each be held equal: each of those is measured beside the untied ones alone."""
    contrasts = block_diag(*(encoding.contrasts for encoding in encodings))
    same = block_diag(*(encoding.same_covariate for encoding in encodings)).astype(bool)
    curved = np.concatenate([encoding.curved for encoding in encodings])
    is_gap = np.array(
        [label == "unknown" for one in encodings for each in one.covariates for label in each.labels], dtype=bool
    )

    def without(dropped: np.ndarray) -> np.ndarray:
        kept = np.concatenate([~dropped, ~dropped[curved], [True]])
        return _regress(pool, pool.keep(lambda rows: replace(rows, features=rows.features * kept), parts), contrasts)[1]

    effects = without(np.zeros(len(same), dtype=bool))
    occurs = pool.sum(lambda rows: rows.features[:, : len(same)].any(axis=0), parts)
    tied = same @ (np.isnan(effects[0, :, 0]) & ~is_gap & occurs)
    for own in np.unique(same[tied], axis=0):
        effects[:, own] = without(tied & ~own)[:, own]
    return effects


def _weights(trips: Trips) -> np.ndarray:
    size = np.diff(trips.trip_start)
    return (size / (size + HALF_WEIGHT)).astype(np.float32)


def _split(trips: Trips, scores: np.ndarray, encoding: Encoding) -> tuple[_Rows, np.ndarray, np.ndarray, np.ndarray]:
    """The trips less their customer's means; those means, of (x, x², previous x, not first) and the score; and w."""
    customer, weight = ragged.owners(trips.customer_start), _weights(trips)
    size = np.add.reduceat(trips.weight, trips.trip_start[:-1])
    y = csr_array((trips.weight, trips.item, trips.trip_start), (trips.n_trips, len(scores))) @ scores / size[:, None]
    previous = np.roll(np.pad(trips.x, ((0, 0), (0, 1)), constant_values=1), 1, axis=0)
    previous[trips.customer_start[:-1]] = 0
    x = np.hstack([trips.x, trips.x[:, encoding.curved] ** 2, previous])
    share = weight / np.add.reduceat(weight, trips.customer_start[:-1])[customer]
    average = csr_array((share, np.arange(trips.n_trips), trips.customer_start), (trips.n_customers, trips.n_trips))
    x_mean, y_mean, root = average @ x, average @ y, np.sqrt(weight)[:, None]
    clusters = np.flatnonzero((np.arange(trips.n_trips) - trips.customer_start[customer]) % LONGEST_CLUSTER == 0)
    rows = _Rows((x - x_mean[customer]) * root, (y - y_mean[customer]) * root, np.append(clusters, trips.n_trips))
    return rows, x_mean, y_mean, trips.w


def _regress(pool: Pool, parts: Sequence[_Rows], contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes, and 2 × contrasts × M: each contrast's estimate and 95% margin, NaN where the data cannot tell it."""
    sums = pool.sum(lambda rows: rows.features.T.astype(np.float64) @ np.hstack([rows.features, rows.scores]), parts)
    n_features = len(sums)
    gram, contrasts = sums[:, :n_features], np.pad(contrasts, ((0, 0), (0, n_features - contrasts.shape[1])))
    values, vectors = np.linalg.eigh(gram)
    known = values > 1e-7 * max(values.max(initial=0), 1)
    inverse = (vectors[:, known] / values[known]) @ vectors[:, known].T
    slopes = inverse @ sums[:, n_features:]

    def spread(rows: _Rows) -> np.ndarray:
        pull = rows.features @ inverse
        leverage = np.einsum("nk,nk->n", pull, rows.features)
        residual = (rows.scores - rows.features @ slopes) / np.sqrt(np.maximum(1 - leverage, 1e-3))[:, None]
        result = np.zeros((len(contrasts), slopes.shape[1] + 2))
        for k, influence in enumerate(contrasts @ pull.T):
            by_cluster = csr_array((influence, np.arange(len(pull)), rows.cluster_start))
            mass = by_cluster @ influence
            result[k] = *((by_cluster @ residual) ** 2).sum(axis=0), mass.sum(), mass @ mass
        return result

    spreads = pool.sum(spread, parts)
    degrees = np.maximum(spreads[:, -2] ** 2 / np.maximum(spreads[:, -1], 1e-300) - 1, 1)
    result = np.stack([contrasts @ slopes, np.sqrt(spreads[:, :-2]) * stdtrit(degrees, 0.975)[:, None]])
    result[:, np.linalg.norm(contrasts @ vectors[:, ~known], axis=1) > 0.01] = np.nan
    return slopes, result
