"""Groups of flags that commands share. They are the library's settings classes, so each option is written once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from basketry.compute.settings import DeviceSettings, FitSettings, RunSettings
from basketry.errors import BasketryError
from basketry.readers.settings import ROLES, ReadSettings
from basketry.shop.parts import setting_kinds, settings_for

if TYPE_CHECKING:
    from basketry.data.dataset import Dataset


def flags(title: str, place: int) -> Parameter:
    """Spread a settings class into flags: `min_baskets` is --min-baskets, and `n_motivations` --motivations."""
    return Parameter(
        name="*",
        group=Group(title, sort_key=place),
        name_transform=lambda name: name.removeprefix("n_").replace("_", "-"),
    )


def named_values(flag: str, texts: Iterable[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise BasketryError(f"{flag} {text} has no = in it: give two names with = between them.")
        if pairs.setdefault(key.strip().lower(), value) != value:
            raise BasketryError(f"{flag} names {key} twice: keep one of them.")
    return pairs


@flags("Reading", 1)
@dataclass(kw_only=True)
class Reading(ReadSettings):
    products: str | None = None
    """A table of products, with their names, brands, categories or departments."""
    customers: str | None = None
    """A table of customers, with what is known about them."""
    columns: Annotated[
        tuple[str, ...],
        Parameter(
            name="--column",
            metavar="ROLE=NAME",
            help=f"Which column plays a role, where its name does not say so. The roles are {', '.join(ROLES)}.",
        ),
    ] = ()  # type: ignore[assignment]
    events: Annotated[tuple[str, ...], Parameter(name="--event", metavar="NAME=KIND")] = ()  # type: ignore[assignment]

    def __post_init__(self) -> None:
        self.events = named_values("--event", self.events)  # type: ignore[assignment]
        self.columns = named_values("--column", self.columns)  # type: ignore[assignment]
        super().__post_init__()

    def read(self, source: str) -> Dataset:
        from basketry.readers.read import read

        return read(source, **vars(self))


def _check_parts(settings: Any) -> None:
    for kind in setting_kinds():
        kind(**settings_for(kind, vars(settings)))


@flags("Computing", 3)
@dataclass(kw_only=True)
class Computing(RunSettings):
    pass


@flags("Computing", 3)
@dataclass(kw_only=True)
class DeviceComputing(DeviceSettings):
    pass


@flags("Computing", 3)
@dataclass(kw_only=True)
class FitComputing(FitSettings):
    cluster: Annotated[str | None, Parameter(metavar="ADDRESS")] = None


if TYPE_CHECKING:
    Models = Any
else:
    Models = flags("Models", 2)(
        make_dataclass(
            "Models",
            [],
            bases=tuple(setting_kinds()),
            namespace={"__post_init__": _check_parts, "__module__": __name__},
            kw_only=True,
        )
    )
    """The settings of all the parts together."""
