"""Reading a saved shop, one bundle at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from basketry.errors import BasketryError
from basketry.storage.bundle import Bundle, read_bundle
from basketry.storage.manifest import DamagedShop, Manifest, NotAShop, fingerprint


class ReplacedShop(BasketryError):
    """Another save took the place of the one that was being read."""


class SavedShop:
    """One save of a shop. Opening it checks that its files are all there; reading a bundle checks their bytes."""

    def __init__(self, folder: Path) -> None:
        self._shown = folder
        self._folder = folder.absolute()
        try:
            self._manifest = Manifest.read(folder)
        except OSError as error:
            raise self._unreadable(error) from error
        with self._reading():
            for name in self.names:
                for path, mark in self._files(name):
                    self._expect(path.stat().st_size == mark["bytes"], path)

    @property
    def names(self) -> list[str]:
        return list(self._manifest.bundles)

    @property
    def folder(self) -> Path:
        return self._folder

    def lies_in(self, folder: Path) -> bool:
        return folder.resolve() == self._folder.resolve()

    def is_replaced_in(self, folder: Path) -> bool:
        """Whether this is its folder, and holds another whole save by now."""
        with suppress(NotAShop, DamagedShop):
            return self.lies_in(folder) and Manifest.read(folder) != self._manifest
        return False

    def read(self, name: str) -> Bundle:
        with self._reading():
            for path, mark in self._files(name):
                self._expect(fingerprint(path) == mark, path)
            return read_bundle(self._folder / self._manifest.generation / name)

    def _files(self, name: str) -> list[tuple[Path, dict[str, int]]]:
        root = self._folder / self._manifest.generation / name
        return [(root / path, mark) for path, mark in self._manifest.bundles[name].items()]

    def _expect(self, unchanged: bool, path: Path) -> None:
        if not unchanged:
            raise DamagedShop.at(self._shown, f"{path.relative_to(self._folder)} has changed")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Tell a shop that was saved again from one that is damaged."""
        try:
            yield
        except (OSError, DamagedShop) as error:
            if Manifest.read(self._folder) != self._manifest:
                raise ReplacedShop(
                    f"The shop in {self._shown} was saved again after it was loaded: load it again."
                ) from error
            if isinstance(error, FileNotFoundError):
                raise DamagedShop.at(self._shown, f"{Path(error.filename or 'a file').name} is missing") from error
            if isinstance(error, OSError):
                raise self._unreadable(error) from error
            raise

    def _unreadable(self, error: OSError) -> BasketryError:
        return BasketryError(f"The shop in {self._shown} cannot be read ({error.strerror}): check its permissions.")
