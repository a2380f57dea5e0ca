"""A GPU takes all the shards as one: each call to it costs the host as much as thousands of trips cost the GPU."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from basketry.compute.device import Device
from basketry.data import ragged
from basketry.motivations.inference.dynamics import Spread
from basketry.motivations.inference.local import Posterior
from basketry.motivations.trips import Trips


def joined(shards: Sequence[Trips]) -> Trips:
    columns = [(np.diff(t.customer_start), np.diff(t.trip_start), t.item, t.weight, t.x, t.w) for t in shards]
    visits, sizes, *rest = map(np.concatenate, zip(*columns, strict=True))
    return Trips(ragged.starts_of(visits), ragged.starts_of(sizes), *rest)


def parted(whole: Posterior, shards: Sequence[Trips], device: Device) -> list[Posterior]:
    """The posterior of the joined shards as each shard's own, in the host's memory."""
    trip_edges, customer_edges = np.cumsum([(one.n_trips, one.n_customers) for one in shards], axis=0)[:-1].T
    mu, s = (np.split(device.get(one), trip_edges) for one in (whole.mu, whole.s))
    spreads: Sequence[Spread | None] = [None] * len(shards)
    if spread := whole.kappa_spread:
        spreads = [Spread(spread.basis, one) for one in np.split(device.get(spread.variances), customer_edges)]
    return list(map(Posterior, mu, s, np.split(device.get(whole.kappa), customer_edges), spreads))
