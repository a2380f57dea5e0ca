"""Files that appear whole or not at all, even if the process is killed or the power fails."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from basketry.errors import BasketryError


def expanded(path: str | os.PathLike[str]) -> Path:
    """With the home folder for a leading ~. `Path.expanduser` raises on a name such as "~old"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_unicode(path: Path) -> bool:
    """False for a name in another encoding than the system's."""
    return str(path).encode(errors="ignore").decode() == str(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Lend a scratch file beside `path`, which takes its place if the block ends well."""
    draft = path.with_name(f".basketry-{secrets.token_hex(8)}.tmp")
    try:
        yield draft
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode & 0o777)
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's list of names, are on the disk."""
    if path.is_dir():
        with suppress(OSError):  # Windows, and some network drives, cannot do it for a folder.
            _fsync(path, os.O_RDONLY)
    else:
        _fsync(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)


def _fsync(path: Path, mode: int) -> None:
    handle = os.open(path, mode)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def require_writable(path: Path) -> None:
    """Refuse a folder that could not be made or written to."""
    nearest = next(folder for folder in (path, *path.absolute().parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        raise BasketryError(f"{nearest} is not a folder: choose another path.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise BasketryError(f"The folder {nearest} cannot be written to: choose another path.")


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Turn a full disk or a refused write into a sentence."""
    from polars.exceptions import ComputeError

    try:
        yield
    except (OSError, ComputeError) as error:
        # polars reports some failed writes as a ComputeError, which then quotes the system's error.
        if isinstance(error, ComputeError) and "os error" not in str(error):
            raise
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise BasketryError(f"{path} could not be written ({cause}): make room or choose another path.") from error


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Lend a scratch folder that becomes `folder`, which must be new or empty, if the block ends well."""
    require_empty(folder)
    folder = folder.resolve()
    draft = folder.with_name(f".basketry-{secrets.token_hex(8)}.tmp")
    with explaining_failure(folder):
        try:
            draft.mkdir(parents=True)
            yield draft
            if not folder.exists():
                draft.rename(folder)
            else:  # It may be someone's current folder, so it stays and is filled.
                for path in draft.iterdir():
                    path.rename(folder / path.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def require_empty(folder: Path) -> None:
    """Refuse a folder that holds anything, or could not be written."""
    with explaining_failure(folder):
        require_writable(folder)
        if folder.exists() and any(folder.iterdir()):
            raise BasketryError(f"{folder} holds other files: choose a new or an empty folder.")
