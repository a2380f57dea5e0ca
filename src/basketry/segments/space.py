"""The few directions in which customers' tastes differ most, and the map from a profile to a segment."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from basketry.segments.kmeans import nearest
from basketry.segments.profiles import Matrix
from basketry.storage.bundle import Bundle

AXES, SPARE, PASSES = 24, 8, 5
CENTRE = 0.1
"""A customer this near the average, in units of the usual distance, is not pushed out to a direction."""


@dataclass(frozen=True, eq=False)
class Space:
    """A point is `profile @ axes − (1, v, v²) @ shift`, where v is the log of the customer's purchases."""

    axes: np.ndarray
    shift: np.ndarray
    variance: np.ndarray
    volumes: np.ndarray
    """The range that v is held to."""
    floor: float = 0.0
    """If above zero, a point z is divided by √(|z|² + floor), which leaves little but its direction."""

    @classmethod
    def of(cls, rows: Matrix, purchases: np.ndarray, levelling: float) -> Space:
        """Principal components, in which a customer with few purchases counts for less.

        Few purchases make a profile spiky, which looks like a taste. `levelling`, from 0 to 1, is how much of what
        the volume predicts is taken out first.
        """
        weight = trust(purchases).astype(np.float32)[:, None]
        volumes = np.quantile(np.log1p(purchases), [0.01, 0.99])
        terms = _terms(purchases, volumes)
        sums = (rows.T @ (terms * weight)).T
        trend = levelling * np.linalg.lstsq((terms.T @ (terms * weight)).astype(float), sums, rcond=1e-5)[0]
        trend[0] += (1 - levelling) * sums[0] / weight.sum()
        trend = trend.astype(np.float32)

        axes = np.random.default_rng(0).standard_normal((rows.shape[1], AXES + SPARE), np.float32)
        for _ in range(PASSES):
            points = (rows @ axes - terms @ (trend @ axes)) * weight
            axes = np.linalg.qr(rows.T @ points - trend.T @ (terms.T @ points))[0]
        points = rows @ axes - terms @ (trend @ axes)
        variance, turn = np.linalg.eigh((points.T @ (points * weight)).astype(float) / weight.sum())
        variance, turn = np.maximum(variance[::-1][:AXES], 1e-12), turn[:, ::-1][:, :AXES].astype(np.float32)
        turn *= np.where((np.square(points := points @ turn) * points).sum(0) < 0, -1, 1)
        return cls(axes @ turn, trend @ axes @ turn, variance, volumes)

    def sharpened(self) -> Space:
        """Directions alone, with each axis weighed by its variance: the weaker an axis, the less it can be trusted."""
        scale = (self.variance / self.variance[0]).astype(np.float32)
        variance = self.variance * scale**2
        floor = float(CENTRE**2 * variance.sum())
        return replace(self, axes=self.axes * scale, shift=self.shift * scale, variance=variance, floor=floor)

    def points(self, rows: Matrix, purchases: np.ndarray) -> np.ndarray:
        points = rows @ self.axes - _terms(purchases, self.volumes) @ self.shift
        return points / np.sqrt(np.square(points).sum(1, keepdims=True) + self.floor) if self.floor else points


def trust(purchases: np.ndarray) -> np.ndarray:
    """From near 0 for a customer with few purchases to near 1; a half for the median one."""
    return (purchases + 1e-3) / (purchases + np.median(purchases) + 1)


def _terms(purchases: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    volume = np.log1p(purchases).clip(*volumes) - volumes.mean()
    return np.vander(volume, 3, increasing=True).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Placer:
    """A customer's segment is the centre with the least squared distance plus handicap."""

    space: Space
    centres: np.ndarray
    handicap: np.ndarray

    def place(self, rows: Matrix, purchases: np.ndarray) -> np.ndarray:
        return nearest(self.space.points(rows, purchases), self.centres, self.handicap)

    def only(self, segments: np.ndarray) -> Placer:
        return Placer(self.space, self.centres[segments], self.handicap[segments])

    def to_bundle(self) -> Bundle:
        return vars(self.space) | {"centres": self.centres, "handicap": self.handicap}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Placer:
        space = Space(**{field.name: bundle[field.name] for field in fields(Space)})
        return cls(space, bundle["centres"], bundle["handicap"])
