"""A shop: one dataset and the parts fitted to it, in memory or in a folder."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from basketry.compute.settings import RunSettings
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.readers.settings import ReadSettings
from basketry.shop.parts import PARTS, plan, settings_for
from basketry.storage.manifest import MANIFEST, DamagedShop
from basketry.storage.saved import ReplacedShop, SavedShop

if TYPE_CHECKING:
    from basketry.motivations.model import Motivations

DATA = "data"
REPORT = "report.html"
PAGES = {REPORT: "basketry.report.page:render"}
"""File name → a function from a shop to the file's text. Pages plug in by name: the shop knows nothing of them."""

READ_OPTIONS = ("products", "customers", *(field.name for field in fields(ReadSettings)))


class Shop:
    """A dataset and the parts fitted to it. Make one with `basketry.fit` or `basketry.load`."""

    def __init__(self, contents: Mapping[str, Any], saved: SavedShop | None = None) -> None:
        self._contents = dict(contents)
        self._saved = saved
        self._names = saved.names if saved else list(contents)
        self._lock = threading.RLock()

    @property
    def parts(self) -> list[str]:
        """The names of the parts that were fitted."""
        return [name for name in self._names if name != DATA]

    @property
    def data(self) -> Dataset:
        """The purchases that the parts were fitted to."""
        return self.part(DATA)

    @property
    def motivations(self) -> Motivations:
        """Why people shop here."""
        return self.part("motivations")

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the shop and its report to a new folder, an empty one, or one that holds an earlier shop."""
        from basketry.storage.saving import require_room, save

        path = Path(folder).expanduser()
        require_room(path)
        bundles = {name: self.part(name).to_bundle() for name in self._names}
        save(path, bundles, {name: resolve_name(writer)(self) for name, writer in PAGES.items()})

    def part(self, name: str) -> Any:
        """A fitted part by its name, read from the folder if this is its first use."""
        if name not in self._names:
            raise BasketryError(f"This shop has no {name} part: fit it again with {name} among the parts.")
        if name not in self._contents and self._saved:
            with self._lock:
                if name not in self._contents:
                    bundle = self._saved.read(name)
                    self._contents[name] = (
                        Dataset.from_bundle(bundle)
                        if name == DATA
                        else PARTS[name].model_class().from_bundle(bundle, self.part)
                    )
        return self._contents[name]

    def __repr__(self) -> str:
        return f"Shop(parts: {', '.join(self.parts)})"


def fit(
    data: Any, only: str | Iterable[str] | None = None, *, seed: int = 0, threads: int | None = None, **settings: Any
) -> Shop:
    """Fit a shop's parts to its sales.

    Parameters
    ----------
    data
        A dataset, or anything that `basketry.read` takes.
    only
        The parts to fit, along with those that they need. By default, all.
    seed, threads
        A seed gives the same result on any number of threads.
    settings
        Any part's settings, such as `n_motivations`, and the options of `basketry.read`.
    """
    run = vars(RunSettings(seed=seed, threads=threads))
    _refuse_unknown(settings)
    models = {
        name: PARTS[name].model_class()(**settings_for(PARTS[name].settings, settings), **run) for name in plan(only)
    }
    data = _dataset(data, {name: settings[name] for name in READ_OPTIONS if name in settings})
    for name, model in models.items():
        model.fit(data, **{need: models[need] for need in PARTS[name].needs})
    return Shop({DATA: data, **models})


def load(folder: str | PathLike[str], *, lazy: bool = True) -> Shop:
    """Open a saved shop. Each part is read when it is first used.

    With `lazy=False` all is read now, so that the shop keeps answering when its folder is saved to again.
    """
    path = Path(folder).expanduser()
    while True:
        try:
            return _open(path, lazy)
        except ReplacedShop:  # A save finished under our hands, so a newer shop is whole.
            continue


def _open(folder: Path, lazy: bool) -> Shop:
    saved = SavedShop(folder)
    if DATA not in saved.names:
        raise DamagedShop.at(folder, f"{MANIFEST} lists no data")
    if unknown := set(saved.names) - {DATA, *PARTS}:
        raise BasketryError(f"The shop in {folder} has a part {min(unknown)!r} from a newer release: upgrade Basketry.")
    shop = Shop({}, saved)
    for name in () if lazy else saved.names:
        shop.part(name)
    return shop


def _dataset(data: Any, options: dict[str, Any]) -> Dataset:
    if not isinstance(data, Dataset):
        from basketry.readers.read import read

        return read(data, **options)
    if options:
        raise BasketryError(f"{min(options)} has no effect on data that is already read: pass it to basketry.read.")
    return data


def _refuse_unknown(settings: Mapping[str, Any]) -> None:
    known = [field.name for part in PARTS.values() for field in fields(part.settings)] + list(READ_OPTIONS)
    for name in settings:
        if name not in known:
            cure = f"use {close[0]}" if (close := get_close_matches(name, known)) else f"choose from {', '.join(known)}"
            raise BasketryError(f"There is no setting {name!r}: {cure}.")
