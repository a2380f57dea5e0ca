"""`Held` on Dask: a future for each run of neighbouring shards, so that one task serves several."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain, compress, pairwise
from math import inf
from operator import add, getitem
from typing import Any

from basketry.compute.cluster import tasks
from basketry.compute.cluster.connection import FEWEST_GROUPS, Cluster
from basketry.compute.held import Held, Item, Result, total


class Groups(Held[Item]):
    def __init__(self, cluster: Cluster, futures: list[Any], sizes: list[int]) -> None:
        self.cluster, self.futures, self.sizes = cluster, futures, sizes
        places = [(future, at) for future, size in zip(futures, sizes, strict=True) for at in range(size)]
        self._fetch = lru_cache(1)(partial(_fetch, cluster, places))

    @classmethod
    def dealt(cls, cluster: Cluster, items: Sequence[Item]) -> Groups[Item]:
        """The caller's items, spread evenly over the workers."""
        size, lanes = max(len(items) // cluster.n_groups(), 1), cluster.lanes()
        runs = [list(items[low : low + size]) for low in range(0, len(items), size)]
        places = [_near(lanes, number) for number in range(len(runs))]
        sent = [cluster.send(run, **place) for run, place in zip(runs, places, strict=True)]
        futures = [cluster.submit(tasks.opened, one, **place) for one, place in zip(sent, places, strict=True)]
        return cls(cluster, futures, list(map(len, runs)))

    def __len__(self) -> int:
        return sum(self.sizes)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            chosen = range(len(self))[place]
            return self.where([number in chosen for number in range(len(self))])
        return self._fetch(place)

    def __iter__(self) -> Iterator[Item]:
        return map(self._fetch, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """What holds these travels without them: a dataset reaches a worker as its id maps."""
        return tuple, ()

    def _each(self, task: Callable[..., Any], work: Callable[..., Any], shared: tuple[object, ...]) -> list[Any]:
        job = self.cluster.send((work, shared))
        key = partial(tasks.key, work)
        return [self.cluster.submit(task, future, job, key=key()) for future in self.futures]

    def start(self, work: Callable[..., Result], *shared: object) -> Callable[[], list[Result]]:
        futures = self._each(tasks.mapped, work, shared)
        return lambda: list(chain.from_iterable(self.cluster.gather(futures)))

    def keep(self, work: Callable[..., Result], *shared: object) -> Groups[Result]:
        return Groups(self.cluster, self._each(tasks.mapped, work, shared), self.sizes)

    def sum(self, work: Callable[..., Result], *shared: object) -> Result:
        return self._total(self._each(tasks.summed, work, shared))

    def keep_and_sum(self, work: Callable[..., tuple[Any, Result]], *shared: object) -> tuple[Groups[Any], Result]:
        pairs = self._each(tasks.kept_and_summed, work, shared)
        kept, sums = ([self.cluster.submit(getitem, pair, half) for pair in pairs] for half in (0, 1))
        del pairs
        return Groups(self.cluster, kept, self.sizes), self._total(sums)

    def _total(self, sums: list[Any]) -> Any:
        while len(sums) > FEWEST_GROUPS:
            added = [self.cluster.submit(add, *pair) for pair in zip(sums[::2], sums[1::2], strict=False)]
            sums = added + sums[2 * len(added) :]
        return total(self.cluster.gather(sums))

    def whole(self, work: Callable[..., Result], *shared: object) -> Callable[[], Result]:
        job = self.cluster.send((work, shared))
        future = self.cluster.submit(tasks.whole, job, *self.futures, key=tasks.key(work))
        return lambda: self.cluster.gather([future])[0]

    def zipped(self, columns: Sequence[Sequence[Any]]) -> Groups[Any]:
        def futures(column: Sequence[Any]) -> list[Any]:
            if isinstance(column, Groups):
                assert column.sizes == self.sizes
                return column.futures
            return [self.cluster.send(list(column[run])) for run in self._runs]

        rows = zip(*map(futures, columns), strict=True)
        return Groups(self.cluster, [self.cluster.submit(tasks.zipped, *row) for row in rows], self.sizes)

    def where(self, marks: Sequence[bool]) -> Groups[Item]:
        own = [list(map(bool, marks[run])) for run in self._runs]
        futures = [
            future if all(some) else self.cluster.submit(tasks.chosen, future, some)
            for future, some in compress(zip(self.futures, own, strict=True), map(any, own))
        ]
        return Groups(self.cluster, futures, [sum(some) for some in own if any(some)])

    def rooms(self) -> list[float]:
        workers = self.cluster.client.scheduler_info(n_workers=-1)["workers"].values()
        return [worker["memory_limit"] or inf for worker in workers] or [inf]

    def shuffled(self, split: Callable[..., list[Any]], n: int, *shared: object) -> Groups[list[Any]]:
        """`split(item, n, *shared)` cuts each item into n pieces. Item k of the result lists the pieces numbered k."""
        cut, lanes, submit = self._each(tasks.mapped, split, (n, *shared)), self.cluster.lanes(), self.cluster.submit
        pieces = ([submit(tasks.column, future, k) for future in cut] for k in range(n))
        futures = [submit(tasks.joined, *some, **_near(lanes, k)) for k, some in enumerate(pieces)]
        return Groups(self.cluster, futures, [1] * n)

    def flattened(self, size: int) -> Groups[Any]:
        """The members of the items, which are lists of this size."""
        futures = [self.cluster.submit(tasks.flattened, future) for future in self.futures]
        return Groups(self.cluster, futures, [size * one for one in self.sizes])

    def by_group(self, work: Callable[..., Result], *shared: object) -> Groups[Result]:
        """`work(a worker's run of items, *shared)`, for work that costs much to set up."""
        return Groups(self.cluster, self._each(tasks.at_once, work, shared), [1] * len(self.futures))

    @property
    def _runs(self) -> list[slice]:
        return [slice(*edges) for edges in pairwise(accumulate(self.sizes, initial=0))]


def _fetch(cluster: Cluster, places: list[tuple[Any, int]], number: int) -> Any:
    return cluster.gather([cluster.submit(getitem, *places[number])])[0]


def _near(lanes: list[str], number: int) -> dict[str, Any]:
    return {"workers": [lanes[number % len(lanes)]], "allow_other_workers": True} if lanes else {}
