"""The parts of a shop. A row in `PARTS` gives a model its flags, its turn in `fit` and its place in the folder."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pkgutil import resolve_name
from typing import Any

from basketry.errors import BasketryError
from basketry.motivations.settings import MotivationSettings


@dataclass(frozen=True)
class Part:
    """A model with `Model(**settings, seed=, threads=)`, `fit(data, **needs)` and `to_bundle()`.

    In its `from_bundle(bundle, part)`, `part(name)` gives the shop's "data" or another part, and reads it on first use.
    """

    model: str
    """Where its class lives. It is imported on first use, since models bring heavy libraries."""
    settings: type
    """A dataclass whose field names no other part, nor the reader, uses."""
    needs: tuple[str, ...] = ()
    """Earlier parts, which its `fit` takes as keyword arguments."""

    def model_class(self) -> Any:
        return resolve_name(self.model)


PARTS = {
    "motivations": Part("basketry.motivations.model:Motivations", MotivationSettings),
}


def plan(only: str | Iterable[str] | None) -> list[str]:
    """The parts named and those that they need, in the order of fitting. A text may list several, with commas."""
    if only is None:
        return list(PARTS)
    texts = [only] if isinstance(only, str) else only
    wanted = {name.strip().lower() for text in texts for name in str(text).split(",")} - {""}
    if not wanted or not wanted <= PARTS.keys():
        fault = f"There is no part {min(wanted - PARTS.keys())!r}" if wanted else "No part is named"
        raise BasketryError(f"{fault}: choose from {', '.join(PARTS)}.")
    for name in reversed(PARTS):
        if name in wanted:
            wanted.update(PARTS[name].needs)
    return [name for name in PARTS if name in wanted]


def settings_for(kind: type, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings that are fields of the dataclass `kind`."""
    return {field.name: settings[field.name] for field in fields(kind) if field.name in settings}
