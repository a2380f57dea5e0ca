"""The shop that a server answers from: the latest whole save in its folder."""

from __future__ import annotations

import gc
import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from time import monotonic
from typing import Any, get_args

from basketry.errors import BasketryError
from basketry.shop.kinds import RelatedBy, Shelf
from basketry.shop.shop import Shop, load
from basketry.storage.manifest import Manifest
from basketry.web.work import notes

log = logging.getLogger("basketry.web")

POLL, LONGEST_WAIT = 0.5, 60.0
KEPT = 128


class Edition:
    """One save, read whole, with what has been worked out from it. A request uses one edition throughout."""

    def __init__(self, folder: Path) -> None:
        manifest = None
        while manifest != (manifest := Manifest.read(folder)):  # It may be saved again while it is read.
            self.shop = load(folder, lazy=False)
        self.manifest, self.is_warm = manifest, False
        self.campaigns: dict[str, Any] = {}
        self.kept: Callable[..., Any] = lru_cache(KEPT)(self._make)
        """`kept(make, *arguments)` is `make(shop, *arguments)`, worked out once. The API keeps nothing."""

    def _make(self, make: Callable[..., Any], *arguments: Hashable) -> Any:
        return make(self.shop, *arguments)

    @cached_property
    def sizes(self) -> dict[str, int]:
        data = self.shop.data
        return {"customers": data.n_customers, "baskets": data.n_baskets, "products": len(data.products)}

    def warm_up(self, stop: threading.Event) -> None:
        """Ask one question of each kind, so that no caller waits for an index or a kernel."""
        for question in _questions(self.shop):
            with notes(), suppress(BasketryError):  # The shop lacks that part.
                if not stop.is_set():
                    question()
        self.is_warm = True


def examples(shop: Shop, n: int = 2) -> tuple[list[str], list[str]]:
    """The ids of the best sellers, and of some customers if there are any."""
    data = shop.data
    sales = data.baskets_per_product * data.products["merchandise"].to_numpy()
    return data.products["product"].gather((-sales).argsort()[:n]).to_list(), data.customer_ids.ids.head(n).to_list()


def _questions(shop: Shop) -> Iterator[Callable[[], object]]:
    products, customers = examples(shop)
    customer, name = next(iter(customers), ""), shop.data.products["name"][0]
    yield lambda: shop.related(products[0])
    yield lambda: shop.search(f"{name}x", customer=customer)
    yield lambda: shop.search(name[:3], prefix=True)
    yield lambda: [shop.recommend(customer, shelf) for shelf in get_args(Shelf)]
    yield lambda: shop.related(products, customer=customer)
    yield lambda: shop.recommend(history=[products])
    yield lambda: shop.recommend(shelf="discover", ratings={})
    for by in get_args(RelatedBy):
        yield lambda by=by: shop.related(products[0], by)  # type: ignore[misc]


class LiveShop:
    """Reads a new save beside the one that is answering, and swaps the two once the new one is warm."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.edition = Edition(folder)
        self.problem: str | None = None
        """Why the folder's latest save is not the one that answers."""
        self._stop = threading.Event()
        self._failed: Manifest | None = None
        self._wait = self._retry_at = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._stop.clear()
        thread = threading.Thread(target=self._watch, name="basketry-watch", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join(5)

    def _watch(self) -> None:
        try:
            self.edition.warm_up(self._stop)
        except Exception:
            log.exception("The shop could not be warmed up.")
        swapped = False
        while not self._stop.wait(POLL):
            if swapped:
                gc.collect()  # A shop's caches hold it in a cycle, and its last requests have ended by now.
            swapped = self.refresh()

    def refresh(self) -> bool:
        """Take up a new save, if there is one and it is whole."""
        manifest = None
        try:
            manifest = Manifest.read(self.folder)
            if manifest == self.edition.manifest:
                self.problem = None
                return False
            if manifest == self._failed and monotonic() < self._retry_at:
                return False
            edition = Edition(self.folder)
            edition.warm_up(self._stop)
        except Exception as error:  # Whatever is wrong with the new shop, the old one must go on.
            # A copy may still be under way, so the same save is tried again, less and less often.
            self._wait = min(2 * self._wait, LONGEST_WAIT) if manifest and manifest == self._failed else POLL
            self._failed, self._retry_at = manifest, monotonic() + self._wait
            self._report(error)
            return False
        self.edition, self.problem = edition, None
        log.info(f"Now answering from {edition.manifest.generation}.")
        return True

    def _report(self, error: Exception) -> None:
        problem = str(error)
        if not isinstance(error, BasketryError):
            problem = f"The shop in {self.folder} cannot be opened ({error!r}): fit it again, or upgrade Basketry."
        if problem != self.problem:
            log.warning(f"{problem} Still answering from {self.edition.manifest.generation}.")
        self.problem = problem
