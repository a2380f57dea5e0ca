"""One state of a shop: its dataset and parts, each read from the folder when it is first used."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.shop.parts import PARTS
from basketry.storage.manifest import MANIFEST, DamagedShop
from basketry.storage.saved import ReplacedShop, SavedShop

DATA = "data"


class Contents:
    """A part that is read is tied to this state, so it keeps its own dataset when the shop is updated."""

    def __init__(
        self, ready: Mapping[str, Any], saved: SavedShop | None = None, bundles: Mapping[str, Any] | None = None
    ) -> None:
        self._ready, self.saved, self._bundles = dict(ready), saved, dict(bundles or {})
        self.names = saved.names if saved else [*ready, *self._bundles]
        self._locks = {name: threading.Lock() for name in self.names}

    @classmethod
    def open(cls, folder: Path, lazy: bool) -> Contents:
        while True:
            try:
                return cls._open(folder, lazy)
            except ReplacedShop:  # A save finished under our hands, so a newer shop is whole.
                continue

    @classmethod
    def _open(cls, folder: Path, lazy: bool) -> Contents:
        saved = SavedShop(folder)
        if DATA not in saved.names:
            raise DamagedShop.at(folder, f"{MANIFEST} lists no data")
        if unknown := set(saved.names) - {DATA, *PARTS}:
            raise BasketryError(
                f"The shop in {folder} has a part {min(unknown)!r} from a newer release: upgrade Basketry."
            )
        # A model is still built on first use, since importing its libraries takes longer than reading its files.
        return cls({}, saved, {name: saved.read(name) for name in (() if lazy else saved.names)})

    def why_not(self, name: str) -> str | None:
        """The note that says why the data did not allow a part."""
        notes = self.part(DATA).audit.notes
        return next((note for note in notes if note.startswith(f"The {name} part is not fitted")), None)

    def part(self, name: str) -> Any:
        try:
            return self._part(name)
        except (KeyError, TypeError) as error:  # Its files are as they were written, but not as this release writes.
            raise BasketryError(f"The {name} part was saved by another release of Basketry: fit it again.") from error

    def _part(self, name: str) -> Any:
        if name not in self.names:
            cure = f"This shop has no {name} part: fit it again with {name} among the parts."
            raise BasketryError(self.why_not(name) or cure)
        if name not in self._ready:
            with self._locks[name]:
                if name not in self._ready:
                    bundle = (
                        self.saved.read(name) if self.saved and name not in self._bundles else self._bundles.pop(name)
                    )
                    self._ready[name] = (
                        Dataset.from_bundle(bundle)
                        if name == DATA
                        else PARTS[name].model_class().from_bundle(bundle, self.part)
                    )
        return self._ready[name]
