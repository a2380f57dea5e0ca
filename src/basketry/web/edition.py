"""One save of a shop, in memory. It is made ready in steps, so that a server can listen before all is imported."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, get_args

from basketry.errors import BasketryError
from basketry.shop.kinds import RelatedBy, Shelf
from basketry.shop.shop import Shop, load
from basketry.storage.manifest import Manifest
from basketry.web.work import notes

KEPT = 128
Chore = Callable[[], object]


class Edition:
    """A request uses one edition throughout."""

    def __init__(self, folder: Path) -> None:
        manifest = None
        while manifest != (manifest := Manifest.read(folder)):  # It may be saved again while it is read.
            self.shop = load(folder, lazy=False)
        self.manifest = manifest
        self.is_warm = self.is_complete = self.is_busy = False
        self.fault: Exception | None = None
        """What went wrong in making it ready. The parts that are sound still answer."""
        self.campaigns: dict[str, Any] = {}
        self.kept: Callable[..., Any] = lru_cache(KEPT)(self._make)
        """`kept(make, *arguments)` is `make(shop, *arguments)`, worked out once. The API keeps nothing."""
        # Others wait while one thread takes a step: two that import a large library at once may each get half of it.
        self._lock = threading.RLock()

    def _make(self, make: Callable[..., Any], *arguments: Hashable) -> Any:
        return make(self.shop, *arguments)

    @cached_property
    def sizes(self) -> dict[str, int]:
        data = self.shop.data
        return {"customers": data.n_customers, "baskets": data.n_baskets, "products": len(data.products)}

    def warm_up(self) -> None:
        """Ask each of the questions that a shop's site asks most, so that their indexes and kernels are loaded."""
        if self.is_warm:
            return
        with self._lock:
            for question in () if self.is_warm else _usual_questions(self.shop):
                self.attempt(question)
            self.is_warm = True

    def complete(self) -> None:
        """Build every other part too."""
        if self.is_complete:
            return
        with self._lock:
            self.warm_up()
            for name in self.manifest.bundles:
                self.attempt(partial(self.shop.part, name))
            self.is_complete = True

    def attempt(self, chore: Chore) -> None:
        try:
            with notes(), suppress(BasketryError):  # The shop lacks that part.
                chore()
        except Exception as error:
            self.fault = self.fault or error


def examples(shop: Shop, n: int = 2) -> tuple[list[str], list[str]]:
    """The ids of the best sellers, and of some customers if there are any."""
    data = shop.data
    sales = data.baskets_per_product * data.products["merchandise"].to_numpy()
    return data.products["product"].gather((-sales).argsort()[:n]).to_list(), data.customer_ids.ids.head(n).to_list()


def _usual_questions(shop: Shop) -> Iterator[Chore]:
    products, customers = examples(shop)
    customer, name = next(iter(customers), ""), shop.data.products["name"][0]
    yield partial(shop.related, products[0])
    yield partial(shop.related, products, customer=customer)
    yield partial(shop.search, f"{name}x", customer=customer)
    yield partial(shop.search, name[:3], prefix=True)
    yield from (partial(shop.recommend, customer, shelf) for shelf in get_args(Shelf))
    yield partial(shop.recommend, history=[products])


def other_questions(edition: Edition) -> Iterator[Chore]:
    yield edition.complete
    yield from (partial(edition.shop.related, examples(edition.shop, 1)[0], by) for by in get_args(RelatedBy))
    yield partial(edition.shop.recommend, shelf="discover", ratings={})
