"""Keeping a shop current: taking in newer sales, forgetting customers, and saving without undoing either."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from basketry.compute.device import on_device
from basketry.compute.pool import thread_limit
from basketry.compute.progress import log
from basketry.compute.settings import DeviceName, DeviceSettings, RunSettings
from basketry.data.dataset import Dataset
from basketry.data.ids import as_ids
from basketry.errors import BasketryError
from basketry.shop.contents import DATA, Contents
from basketry.shop.telling import counted, what_is_new, what_was_read
from basketry.storage.files import expanded
from basketry.storage.forgotten import Forgotten

if TYPE_CHECKING:
    from basketry.data.lists import Some

REPORT = "report.html"
PAGES = {REPORT: "basketry.report.page:render"}
"""File name → a function from a shop to the file's text. Pages plug in by name: the shop knows nothing of them."""


class Updating:
    """The methods of `Shop` that change it. If one fails, the shop is as it was."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._source = contents, contents.saved
        self._forgotten = Forgotten()
        with suppress(BasketryError):  # Only a change needs the list, and reads it again.
            self._forgotten = self._all_forgotten
        self._unsaved: list[Callable[[Updating], None]] = []
        self._records: list[Path] = []

    def update(
        self,
        sales: Any,
        *,
        relearn: bool | None = None,
        threads: int | None = None,
        device: DeviceName | None = None,
        **options: Any,
    ) -> Self:
        """Take in newer sales, customers and products, starting from the fitted models. Nothing counts twice.

        This changes the shop in memory, and returns it. `save` writes it.

        Parameters
        ----------
        sales
            A dataset, or anything that `basketry.read` takes. It may overlap the sales that the shop has.
        relearn
            Whether the models learn their weights again, which takes about as long as a fit. By default they do once
            the purchases have grown by a tenth, or by over four weeks. Motivations and segments keep their numbers and
            names either way.
        device
            As in `basketry.fit`, for models that learn again.
        options
            Those of `basketry.read`, where they differ from the ones that the shop remembers.
        """
        from basketry.readers.merge.read import read_more

        if relearn not in (None, True, False):
            raise BasketryError(f"relearn is {relearn!r}: give True or False, or leave it out.")
        with thread_limit(DeviceSettings(threads=threads, device=device).threads), on_device(device):
            new = read_more(self._contents.part(DATA), sales, options)
            log.info(what_was_read(self._contents.part(DATA), new))
            self._change(partial(Updating._take_in, new=new, relearn=relearn))
        return self

    def forget(self, customers: Some, *, threads: int | None = None) -> Self:
        """Remove one customer or several from the sales and from every part, and keep them out of later updates.

        This changes the shop in memory, and returns it. `save` writes it.
        """
        ids = list(dict.fromkeys(one.strip() for one in as_ids(() if customers is None else customers)))
        if not all(ids or [""]):
            raise BasketryError("A customer to forget is missing: give their id.")
        known = {*_named_in(self._contents.part(DATA)), *self._all_forgotten.among([*ids, *map(str.lower, ids)])}
        # Reading puts e-mail addresses in lower case.
        ids = [one.lower() if "@" in one and one not in known else one for one in ids]
        if unknown := [one for one in ids if one not in known]:
            shown = ", ".join(repr(one[:60]) for one in unknown[:5]) + ", …" * (len(unknown) > 5)
            if len(unknown) == len(ids):
                raise BasketryError(f"The shop has no customer {shown}: give the id as the sales spell it.")
            log.info(f"The shop does not have {len(unknown):,} of these ({shown}). They are kept out all the same.")
        with thread_limit(RunSettings(threads=threads).threads):
            self._change(partial(Updating._leave_out, more=self._all_forgotten.adding(ids)))
        return self

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the shop and its report to a new folder, an empty one, or one that holds an earlier shop.

        Customers who were forgotten in that folder stay forgotten, and leave the records of the shop's campaigns. If
        the shop was loaded from it and changed, and another save came in between, the changes are made again to that
        newer shop, so that neither is lost.
        """
        from basketry.campaigns.records import forget_in, note_records, records_in
        from basketry.storage.saved import SavedShop
        from basketry.storage.saving import holding, require_room, save

        path = expanded(folder)
        require_room(path)
        with holding(path):
            if self._unsaved and self._source and self._source.is_replaced_in(path):
                log.info("The shop was saved again meanwhile, so the changes are made to the newer one.")
                newer = Updating(Contents.open(path, lazy=True))
                for change in self._unsaved:
                    change(newer)
                self._adopt(newer._contents)
            self._leave_out(Forgotten.read(path))
            bundles = {name: self._contents.part(name).to_bundle() for name in self._contents.names}
            pages = {name: resolve_name(writer)(self) for name, writer in PAGES.items()}
            records = self._records + records_in(path) + (records_in(self._source.folder) if self._source else [])
            forget_in(records, self._forgotten)  # First: once the shop is saved, a second run has nothing to do.
            save(path, bundles, pages, self._forgotten)
            note_records(path, records)
            if not self._source or self._source.lies_in(path):
                self._source, self._unsaved = SavedShop(path), []

    def is_saved_in(self, folder: str | PathLike[str]) -> bool:
        """Whether saving there would change nothing."""
        from basketry.storage.saving import is_tidy

        path, saved = expanded(folder), self._contents.saved
        if saved is None or not saved.lies_in(path) or saved.is_replaced_in(path):
            return False
        return is_tidy(path) and self._all_forgotten == Forgotten.read(path)

    @property
    def _all_forgotten(self) -> Forgotten:
        """With those of the folder that it came from, as that is now."""
        return self._forgotten | Forgotten.read(self._source.folder) if self._source else self._forgotten

    def _note_record(self, path: Path) -> None:
        from basketry.campaigns.records import note_records

        self._records.append(path)
        if self._source:
            note_records(self._source.folder, [path])

    def _change(self, change: Callable[[Updating], None]) -> None:
        change(self)
        if self._source:
            self._unsaved.append(change)

    def _take_in(self, new: Dataset, relearn: bool | None) -> None:
        from basketry.readers.merge.sales import merge
        from basketry.shop.refreshing import refreshed

        old, forgotten = self._contents.part(DATA), self._all_forgotten
        kept = without_forgotten(old, forgotten)
        merged = merge(kept, without_forgotten(new, forgotten))
        log.info(what_is_new(kept, merged))
        if merged.has_news or relearn or kept is not old:
            self._adopt(refreshed(self._contents, merged.data, relearn))

    def _leave_out(self, more: Forgotten) -> None:
        from basketry.shop.refreshing import refreshed

        old, forgotten = self._contents.part(DATA), self._all_forgotten | more
        if (data := without_forgotten(old, forgotten)) is not old:
            self._adopt(refreshed(self._contents, data, relearn=False))
        self._forgotten = forgotten

    def _adopt(self, contents: Contents) -> None:
        self._contents = contents
        for name in [name for name in vars(self) if hasattr(type(self), name)]:  # What `cached_property` keeps.
            del vars(self)[name]


def without_forgotten(data: Dataset, forgotten: Forgotten) -> Dataset:
    """The very same dataset, if it has none of them."""
    if not forgotten or not (ids := forgotten.among(_named_in(data))):
        return data
    rest = data.without_customers(pl.Series(ids, dtype=pl.String))
    log.info(f"Left out, as forgotten: {counted(customers=len(ids), baskets=data.n_baskets - rest.n_baskets)}.")
    return rest


def _named_in(data: Dataset) -> list[str]:
    return pl.concat([data.customers["customer"], data.origin.customers]).unique().to_list()
