"""Whether a fit has room in memory, judged before it starts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from basketry.compute.held import Held
from basketry.compute.memory import CLUSTER, SHORTER, room, shortage
from basketry.data.dataset import Dataset
from basketry.motivations.room import fewer
from basketry.shop.parts import PARTS

SHARDS = 20
"""Bytes for each purchase."""


def require_memory(data: Dataset, models: Mapping[str, Any]) -> None:
    needs = {name: PARTS[name].memory(data, model) for name, model in models.items()}
    if isinstance(data.shards, Held):
        workers, held = data.shards.rooms(), SHARDS * data.n_purchases
        rooms = {name: (sum(workers) if PARTS[name].by_shards else max(workers)) - held for name in needs}
    else:
        rooms = dict.fromkeys(needs, room())
    if not (short := [name for name in needs if needs[name] > max(rooms[name], 0)]):
        return
    name = max(short, key=lambda name: needs[name] - rooms[name])
    cures = fewer(data, models[name], rooms[name]) if short == ["motivations"] else []
    if others := [one for one in models if one not in short and not PARTS[one].is_check]:
        cures.append(f"fit --only {','.join(others)}")
    if not isinstance(data.shards, Held):
        where, more = "this machine has", CLUSTER
    elif PARTS[name].by_shards:
        where, more = "the workers have", "add workers"
    else:
        where, more = "the largest worker has", "give one worker a higher --memory-limit"
    job = f"With {data.n_purchases:,} purchases the {name} part"
    raise shortage(job, needs[name], rooms[name], [*cures, SHORTER, more], where)
