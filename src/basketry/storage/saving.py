"""Saving a shop so that it appears whole or not at all, and destroys nothing but an earlier shop.

Each save writes a new generation subfolder, syncs it, and then replaces the manifest in one step. A folder that
does not exist yet is built under a hidden name beside its place, and renamed.
"""

import logging
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from basketry.errors import BasketryError
from basketry.storage.bundle import Bundle, write_bundle
from basketry.storage.files import explaining_failure, replacing, require_writable, sync
from basketry.storage.forgotten import Forgotten
from basketry.storage.manifest import GENERATION, MANIFEST, DamagedShop, Manifest, NotAShop, fingerprint, generations

LOCK = ".basketry.lock"
DRAFTS = ".basketry-*.tmp"


def require_room(folder: Path) -> None:
    """Refuse a place that is not new, empty, or a shop that this release may replace."""
    with explaining_failure(folder):
        require_writable(folder)
        try:
            Manifest.read(folder)
        except DamagedShop:
            pass
        except NotAShop:
            if folder.exists() and any(path.name != LOCK for path in folder.iterdir()):
                raise BasketryError(
                    f"{folder} holds other files and is not a saved shop: choose a new or an empty folder."
                ) from None


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep others from saving to a shop while the block runs. A thread may hold it several times over.

    The system lets go of the lock when a process dies. A folder that holds no shop yet is left untouched.
    """
    with ExitStack() as stack:
        with explaining_failure(folder):
            if folder.is_dir() and generations(folder):
                stack.enter_context(_locked(folder))
        yield


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder.resolve() / LOCK, is_singleton=True, preserve_lock_file=True)
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        logging.getLogger("basketry").info(f"Waiting for another command to finish with {folder}.")
        held = lock.acquire()
    with held:
        yield


def is_tidy(folder: Path) -> bool:
    """False after a save that was killed, which may have left the earlier shop's files or report."""
    return len(generations(folder)) == 1 and not any(folder.glob(DRAFTS))


def save(
    folder: Path, bundles: Mapping[str, Bundle], pages: Mapping[str, str], forgotten: Forgotten | None = None
) -> None:
    """Make `folder` hold these bundles, and `pages` (file name → text) beside its manifest."""
    require_room(folder)
    with explaining_failure(folder):
        folder = folder.resolve()
        if folder.exists() or not _create(folder, bundles, pages, forgotten):
            with _locked(folder):
                require_room(folder)
                _commit(folder, bundles, pages, forgotten)
        _remove_abandoned(folder)


def _create(folder: Path, bundles: Mapping[str, Bundle], pages: Mapping[str, str], forgotten: Forgotten | None) -> bool:
    """Make a new shop; false if the folder has appeared meanwhile."""
    draft = folder.with_name(f"{_draft_prefix(folder)}{secrets.token_hex(8)}")
    try:
        draft.mkdir(parents=True)
        (draft / LOCK).touch()
        _commit(draft, bundles, pages, forgotten)
        draft.rename(folder)
    except OSError:
        if folder.exists():
            return False
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    sync(folder.parent)
    return True


def _commit(folder: Path, bundles: Mapping[str, Bundle], pages: Mapping[str, str], forgotten: Forgotten | None) -> None:
    generation = _next_generation(folder)
    _sweep(folder)
    try:
        generation.mkdir()
        files = {name: _write(bundle, generation / name) for name, bundle in bundles.items()}
        sync(generation)
        sync(folder)
        # All is written before anything is replaced, and the stack unwinds from the manifest to the pages.
        texts = {**pages, MANIFEST: Manifest(version("basketry"), generation.name, files).to_json()}
        with ExitStack() as stack:
            for name, text in texts.items():
                draft = stack.enter_context(replacing(folder / name))
                draft.write_bytes(text.encode(errors="replace"))  # A page may name a file whose name is not UTF-8.
                sync(draft)
            if forgotten:  # First, so that no shop is ever without a customer whom the next export would bring back.
                (forgotten | Forgotten.read(folder)).write(folder)
    finally:
        with suppress(OSError):
            _sweep(folder, attempt=generation)


def _write(bundle: Bundle, folder: Path) -> dict[str, dict[str, int]]:
    write_bundle(bundle, folder)
    paths = sorted(folder.rglob("*"))
    for path in (*paths, folder):
        sync(path)
    return {path.relative_to(folder).as_posix(): fingerprint(path) for path in paths if path.is_file()}


def _next_generation(folder: Path) -> Path:
    numbers = [int(match[1]) for path in folder.iterdir() if (match := GENERATION.fullmatch(path.name))]
    return folder / f"save-{max(numbers, default=0) + 1:06d}.basketry"


def _sweep(folder: Path, attempt: Path | None = None) -> None:
    """Remove the generations that the manifest does not name, and the scratch files of a killed save."""
    try:
        current = Manifest.read(folder).generation
        stale = [path for path in generations(folder) if path.name != current]
    except (NotAShop, DamagedShop):  # What is left of a damaged shop stays until a whole one takes its place.
        stale = [attempt] if attempt else []
    for path in folder.glob(DRAFTS):
        path.unlink()
    for path in stale:
        shutil.rmtree(path, ignore_errors=True)


def _draft_prefix(folder: Path) -> str:
    return f".basketry-{zlib.crc32(os.fsencode(folder.name)):08x}-"


def _remove_abandoned(folder: Path) -> None:
    """Remove the drafts of first saves that were killed. One that still runs starts again inside the shop."""
    draft = re.compile(re.escape(_draft_prefix(folder)) + "[0-9a-f]{16}")
    with suppress(OSError):
        for path in folder.parent.iterdir():
            if draft.fullmatch(path.name):
                shutil.rmtree(path, ignore_errors=True)
