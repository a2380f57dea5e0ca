"""Shards, and what is made from them, may lie on a cluster's workers. Code that maps and sums need not know."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from copy import deepcopy
from itertools import compress
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

helping: ContextVar[Callable[..., list[Any]] | None] = ContextVar("helping", default=None)
"""While a whole job runs on one worker: how `Pool.share` reaches the others."""


class Held(Sequence[Item]):
    """Items that lie on workers. Work goes to them, and must not change them. Indexing or iterating fetches them."""

    @abstractmethod
    def start(self, work: Callable[..., Result], *shared: object) -> Callable[[], list[Result]]:
        """Begin `work(item, *shared)` for each item; call the result to fetch the answers."""

    @abstractmethod
    def keep(self, work: Callable[..., Result], *shared: object) -> Held[Result]:
        """The answers, left where they are made."""

    @abstractmethod
    def sum(self, work: Callable[..., Result], *shared: object) -> Result:
        """The `total` of the answers, added on the workers."""

    @abstractmethod
    def keep_and_sum(self, work: Callable[..., tuple[Any, Result]], *shared: object) -> tuple[Held[Any], Result]:
        """Of answers that are pairs: the first halves kept, and the second summed."""

    @abstractmethod
    def whole(self, work: Callable[..., Result], *shared: object) -> Callable[[], Result]:
        """Begin `work(all the items, *shared)` on one worker."""

    @abstractmethod
    def zipped(self, columns: Sequence[Sequence[Any]]) -> Held[Any]:
        """See `zipped`. The columns lie beside this one, or with the caller."""

    @abstractmethod
    def where(self, marks: Sequence[bool]) -> Held[Item]:
        """The marked items."""

    @abstractmethod
    def rooms(self) -> list[float]:
        """The bytes of memory that each worker may use."""


def zipped(*columns: Sequence[Any]) -> Sequence[Any]:
    """A tuple for each shard. It lies on the workers if any column does."""
    held = next((column for column in columns if isinstance(column, Held)), None)
    return list(zip(*columns, strict=True)) if held is None else held.zipped(columns)


def where(items: Sequence[Item], marks: Sequence[bool]) -> Sequence[Item]:
    return items.where(marks) if isinstance(items, Held) else list(compress(items, marks))


def pairings(n: int) -> Iterator[tuple[int, int]]:
    """Add the second to the first, pair after pair, and the first of n values holds their sum.

    Neighbours are added, then neighbouring sums, and so on. So a worker can add a run of 2ᵏ shards, and floats round
    alike on any number of threads and workers.
    """
    reach = 1
    while reach < n:
        yield from ((low, low + reach) for low in range(0, n - reach, 2 * reach))
        reach *= 2


def total(values: Iterable[Result]) -> Result:
    sums: list[Any] = list(values)
    for low, high in pairings(len(sums)):
        sums[low], sums[high] = sums[low] + sums[high], None
    return sums[0]


def drawing(work: Callable[..., Result], items: Sequence[Item], random: Any, *shared: object) -> Sequence[Result]:
    """`work(item, random, *shared)` for each item, with all drawing from one stream in turn. For light work."""
    if not isinstance(items, Held):
        return [work(item, random, *shared) for item in items]

    def run(item: Item, stream: Any) -> tuple[Result, Any]:
        return work(item, stream := deepcopy(stream), *shared), stream

    streams = [random]
    for number in range(len(items) - 1):
        one = items.where([other == number for other in range(len(items))])
        streams += one.start(lambda item, stream: run(item, stream)[1], streams[-1])()
    return items.zipped([items, streams]).keep(lambda pair: run(*pair)[0])
