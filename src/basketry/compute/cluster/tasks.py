"""What runs on a worker. A task changes none of its arguments, so Dask may run it again, anywhere."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from itertools import chain, compress
from typing import Any

from basketry.compute.cluster.connection import received
from basketry.compute.held import helping, total
from basketry.compute.memory import release, reuse
from basketry.compute.pool import Pool, thread_limit


class Group(list[Any]):
    """Dask leaves work beside its data only if it knows how large that is."""

    def __sizeof__(self) -> int:
        return _size(list(self), set())


def _size(value: Any, seen: set[int]) -> int:
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(size := getattr(value, "nbytes", None), int):
        return size
    if hasattr(value, "estimated_size"):
        return int(value.estimated_size())
    if isinstance(value, partial):
        return _size(value.args, seen)
    if isinstance(value, list | tuple | dict):
        return sum(_size(one, seen) for one in (value.values() if isinstance(value, dict) else value))
    return _size(vars(value), seen) if hasattr(value, "__dict__") and type(value).__module__ != "builtins" else 0


def key(work: Callable[..., Any]) -> str:
    """Dask learns how long tasks take by their names, and shows those on its dashboard."""
    name = getattr(work, "__qualname__", type(work).__name__)
    return f"{''.join(letter if letter.isalpha() else '_' for letter in name).strip('_')}-{uuid.uuid4().hex}"


def opened(sent: bytes) -> Group:
    return Group(received(sent))


def mapped(group: Group, job: bytes) -> Group:
    reuse()
    work, shared = received(job)
    with thread_limit(1):
        return Group(work(item, *shared) for item in group)


def at_once(group: Group, job: bytes) -> Group:
    return mapped(Group([group]), job)


def summed(group: Group, job: bytes) -> Any:
    return total(mapped(group, job))


def kept_and_summed(group: Group, job: bytes) -> Group:
    kept, sums = zip(*mapped(group, job), strict=True)
    return Group([Group(kept), total(sums)])


def zipped(*columns: Group | bytes) -> Group:
    return Group(zip(*(received(one) if isinstance(one, bytes) else one for one in columns), strict=True))


def chosen(group: Group, marks: list[bool]) -> Group:
    return Group(compress(group, marks))


def column(group: Group, number: int) -> Group:
    return Group(pieces[number] for pieces in group)


def flattened(group: Sequence[Sequence[Any]]) -> Group:
    return Group(chain.from_iterable(group))


def joined(*groups: Group) -> Group:
    return Group([flattened(groups)])


def whole(job: bytes, *groups: Group) -> Any:
    from distributed import get_worker

    reuse()
    release()
    work, shared = received(job)
    token = helping.set(_with_idle_workers)
    try:
        with thread_limit(get_worker().state.nthreads):
            return work(flattened(groups), *shared)
    finally:
        helping.reset(token)
        release()


def _with_idle_workers(pool: Pool, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """A map in which each worker that has nothing to do takes a share. The share of one that is lost is done here."""
    from distributed import get_client

    client = get_client()
    threads = client.nthreads()
    idle = [worker for worker, running in client.processing().items() if not running and worker in threads]
    lanes = [None] * pool.threads + [worker for worker in idle for _ in range(threads[worker])]
    takers = [lanes[number % len(lanes)] for number in range(len(items))]
    futures: dict[int, Any] = {}
    for worker in {*takers} - {None}:
        try:
            [sent] = client.scatter([work], workers=[worker], hash=False, direct=True)
        except (OSError, KeyError, RuntimeError):
            continue
        theirs = (number for number, taker in enumerate(takers) if taker == worker)
        futures |= {one: client.submit(_shared, sent, items[one], workers=[worker], pure=False) for one in theirs}
    own = [number for number in range(len(items)) if number not in futures]
    results = dict(zip(own, pool.map(work, [items[number] for number in own]), strict=True))
    for number, future in futures.items():
        try:
            results[number] = future.result()
        except (CancelledError, Exception):  # A fault of the work itself is raised again by doing it here.
            results[number] = work(items[number])
    return [results[number] for number in range(len(items))]


def _shared(work: Callable[[Any], Any], item: Any) -> Any:
    return work(item)
