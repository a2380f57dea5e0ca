"""How many segments there are, and how to cut them: by what holds up on halves of the customers.

Every draw here is from a fixed stream, so the same sales give the same segments whatever the seed.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import Literal, get_args

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.segments import kmeans
from basketry.segments.profiles import Matrix, packed
from basketry.segments.space import Placer, Space, trust

USUAL, MOST_GROUPS, FEWEST_MEMBERS = 6, 30, 5
LARGEST, BY_VOLUME = 1 / 3, 0.25
"""The most of the customers in one of six segments or more, and of the variance in log purchases that they explain."""
LEVELLING = 0.4
SAMPLE, SPLITS, SURPLUS = 12_000, 4, 8
RESTARTS, FINAL_RESTARTS = 6, 24
MARGIN = 0.08
"""A plan must beat the best of the simpler ones by this much, or the choice itself would be left to chance."""
ELBOW, SHARP_ELBOW, LEFT_OVER = 2.5, 3.5, 0.1
STABLE = 0.7

SELECTION = pl.Schema({"n_segments": pl.Int64, "cut": pl.String, "stability": pl.Float64, "chosen": pl.Boolean})

Cut = Literal["anchored", "free", "groups"]
CUTS: tuple[Cut, ...] = get_args(Cut)


@dataclass(frozen=True)
class Plan:
    cut: Cut
    """k-means held near the main axes; run to its end on them; or on all axes alike, for groups that stand apart."""
    k: int


@dataclass(frozen=True, eq=False)
class Crowd:
    """Customers' profiles and numbers of purchases."""

    rows: Matrix
    purchases: np.ndarray

    def __len__(self) -> int:
        return len(self.purchases)

    def __getitem__(self, some: np.ndarray) -> Crowd:
        return Crowd(self.rows[some], self.purchases[some])

    def sample(self, size: int, seed: int = 0) -> np.ndarray:
        return np.sort(np.random.default_rng(seed).permutation(len(self))[:size])

    def points(self, space: Space) -> np.ndarray:
        return space.points(self.rows, self.purchases)

    def placed(self, placer: Placer) -> np.ndarray:
        return placer.place(self.rows, self.purchases)

    def by_volume(self, labels: np.ndarray) -> float:
        """The share of the variance in log purchases that lies between the segments."""
        volume = np.log(np.maximum(self.purchases, 1))
        between = (np.bincount(labels, volume) / np.maximum(np.bincount(labels), 1))[labels].var()
        return float(between / max(volume.var(), 1e-9))


def choose(crowd: Crowd, k: int | None, level: bool, pool: Pool) -> tuple[Placer, pl.DataFrame]:
    """The segments, and a row for each plan tried. With `level`, they are kept from sorting by volume."""
    some = crowd[crowd.sample(SAMPLE)]
    some, levelling = Crowd(packed(some.rows), some.purchases), LEVELLING * level
    space, most = Space.of(some.rows, some.purchases, levelling), max(len(some) // FEWEST_MEMBERS, 1)
    numbers = [k] if k else list(range(min(USUAL, most), min(USUAL + 4, most) + 1))
    plans = [Plan(cut, one) for one in numbers for cut in CUTS[: 1 + (one < numbers[0] + 3)]]
    groups = _groups(some, space, k)
    plans += [Plan("groups", k or groups)] if k or groups else []
    if level and some.by_volume(some.placed(_fit(some, space, plans[0]))) > BY_VOLUME and not groups:
        levelling = 1.0

    stability = np.mean(pool.map(_agreement, range(SPLITS), some, plans, levelling), 0)
    best = 0
    for place, index in enumerate(stability):
        best = place if index > stability[best] + MARGIN else best
    if groups and stability[-1] >= min(STABLE, stability[best]):
        best = len(plans) - 1
    is_found = bool(groups) and plans[best].cut == "groups"
    for strength in levelling, 1.0:
        placer = _fit(crowd, Space.of(crowd.rows, crowd.purchases, strength), plans[best], FINAL_RESTARTS, not is_found)
        if is_found or not level or strength == 1 or crowd.by_volume(crowd.placed(placer)) <= BY_VOLUME:
            break
    rows = [(plan.k, plan.cut, stability[place], place == best) for place, plan in enumerate(plans)]
    return placer, pl.DataFrame(rows, SELECTION, orient="row").fill_nan(None)


def around(crowd: Crowd, labels: np.ndarray, like: Placer, level: bool) -> Placer:
    """New axes of the same kind, and centres at the means of these segments."""
    for strength in LEVELLING * level, 1.0:
        space = Space.of(crowd.rows, crowd.purchases, strength)
        space = space.sharpened() if like.space.floor else space
        points = crowd.points(space)
        centres = kmeans.means(points, labels, len(like.centres))
        placer = Placer(space, centres, kmeans.handicaps(points, centres, LARGEST) * like.handicap.any())
        if not level or crowd.by_volume(crowd.placed(placer)) <= max(BY_VOLUME, crowd.by_volume(labels)):
            break
    return placer


def _fit(crowd: Crowd, space: Space, plan: Plan, restarts: int = RESTARTS, even: bool = False) -> Placer:
    space = space if plan.cut == "groups" else space.sharpened()
    points, k = crowd.points(space), min(plan.k, len(crowd))
    if plan.cut == "groups":
        ladder = kmeans.merging(points[crowd.sample(SAMPLE)], k + SURPLUS)
        centres = kmeans.lloyd(points, next(islice(ladder, SURPLUS, None)))
    else:
        centres = kmeans.anchored(points, k) if plan.cut == "anchored" else kmeans.restarted(points, k, restarts)
    return Placer(space, centres, kmeans.handicaps(points, centres, LARGEST) if even and k >= USUAL else np.zeros(k))


def _agreement(split: int, crowd: Crowd, plans: list[Plan], levelling: float) -> list[float]:
    """Fit each plan to two halves, let both label everyone, and compare."""
    if len(crowd) < 2 * FEWEST_MEMBERS:
        return [np.nan] * len(plans)
    labels = []
    for members in np.array_split(np.random.default_rng([1, split]).permutation(len(crowd)), 2):
        half = crowd[np.sort(members)]
        space = Space.of(half.rows, half.purchases, levelling)
        labels.append([crowd.placed(_fit(half, space, plan)) for plan in plans])
    return list(map(kmeans.rand_index, *labels))


def _groups(crowd: Crowd, space: Space, wanted: int | None) -> int:
    """The number of groups that stand apart, or 0: the last that gains far more than any further cluster would."""
    most = min(wanted or MOST_GROUPS, len(crowd) // FEWEST_MEMBERS)
    points, weight = crowd.points(space), trust(crowd.purchases)
    ladder = [(centres, kmeans.nearest(points, centres)) for centres in kmeans.merging(points, most + SURPLUS)][::-1]
    loss = np.array([weight @ np.square(points - centres[labels]).sum(1) for centres, labels in ladder])
    gain = np.append([0, 0], -np.diff(loss))
    for k in range(most, (wanted or 2) - 1, -1):
        further, labels = max(gain[k + 1 :].max(), 1e-4 * loss[0], 1e-6), ladder[k - 1][1]
        # Few or lopsided groups make poor segments, unless there is little else to tell customers apart by.
        is_usual = k >= USUAL and np.bincount(labels).max() <= LARGEST * len(crowd)
        is_usual &= crowd.by_volume(labels) <= BY_VOLUME
        is_all = gain[k] > SHARP_ELBOW * further and further < LEFT_OVER * (loss[0] - loss[k - 1])
        if is_all or (is_usual and gain[k] > ELBOW * further):
            return k
    return 0


def on_counts(crowd: Crowd, k: int, seed: int) -> Placer:
    """Plain k-means on the rows as they are. Only the directions that its centres span matter for placing."""
    import warnings

    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Number of distinct clusters")
        rows = packed(crowd.rows[crowd.sample(3 * SAMPLE, seed)])
        centres = KMeans(k, n_init=3, random_state=seed % 2**32).fit(rows).cluster_centers_
    axes = np.linalg.qr(centres.T)[0]
    space = Space(axes, np.zeros((3, axes.shape[1]), np.float32), np.ones(axes.shape[1]), np.zeros(2))
    return Placer(space, centres @ axes, np.zeros(k))
