"""Reading a shop's next export."""

from dataclasses import replace
from typing import Any

from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.readers.catalogue import open_catalogue, read_catalogue
from basketry.readers.read import read, read_like, read_settings
from basketry.readers.recall import Recall
from basketry.readers.source import as_dataset


def read_more(data: Dataset, source: Any, options: dict[str, Any]) -> Dataset:
    """As the exports behind `data` were read, but for the options. A shop without sales also takes a catalogue."""
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, Dataset):
        return as_dataset(source, options)
    sides = options.pop("products", None), options.pop("customers", None)
    earlier, given = Recall(**data.origin.reading), read_settings(options)
    if not data.n_baskets and all(side is None for side in sides):
        settings = earlier.settings(source, given)
        if table := open_catalogue(source, settings):
            return read_catalogue(table, settings, Recall.of(source, given, {}))
    return read_like(data, source, *sides, given)


def read_beside(data: Dataset, source: Any, date_format: str | None = None) -> Dataset:
    """Sales that are not taken in: an export like those behind `data`, or else any table that can be read alone."""
    bare = replace(data, origin=replace(data.origin, reading=data.origin.reading | {"sides": {}}))
    try:
        return read_like(bare, source, None, None, read_settings({"date_format": date_format}))
    except BasketryError:
        return read(source, date_format=date_format)
