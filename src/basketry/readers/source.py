"""Whatever takes sales takes a dataset too. This is light, since a saved shop has no need of the readers."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.readers.settings import ReadSettings

READ_OPTIONS = ("products", "customers", *(field.name for field in fields(ReadSettings)))


def read_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings that are options of `basketry.read`."""
    return {name: settings[name] for name in READ_OPTIONS if name in settings}


def as_dataset(
    source: Any, options: Mapping[str, Any], read: Callable[..., Dataset] | None = None, **run: Any
) -> Dataset:
    """A dataset as it is, or else what `read` makes of the source. By default that is `basketry.read`."""
    if not isinstance(source, Dataset):
        return (read or resolve_name("basketry.readers.read:read"))(source, **options, **run)
    if options:
        raise BasketryError(f"{min(options)} has no effect on data that is already read: pass it to basketry.read.")
    return source
