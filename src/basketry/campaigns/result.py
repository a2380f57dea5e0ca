"""A campaign: the mailing list, its control group, and the record that lets the two be compared later."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import polars as pl

from basketry.campaigns.settings import RECORD
from basketry.campaigns.trial import Trial
from basketry.errors import BasketryError
from basketry.storage.export import write_table
from basketry.storage.files import expanded


@dataclass(frozen=True, eq=False, repr=False)
class Campaign:
    table: pl.DataFrame
    """The mailing list. No customer of the control group is in it."""
    control: pl.DataFrame
    """What the control group would have got."""
    trial: Trial
    on_record: Callable[[Path], None] | None = None
    """Tells the shop where a record was written."""

    def save(self, file: str | PathLike[str]) -> Path:
        """Write the list as .csv, .parquet, .json or .xlsx, and its record beside it. Returns the record's path."""
        path = expanded(file)
        write_table(self.table, path)
        return self.save_record(path)

    def save_record(self, beside: Path) -> Path:
        self.trial.write(path := record_of(beside))
        if self.on_record:
            self.on_record(path.resolve())
        return path

    def __repr__(self) -> str:
        held = int(self.trial.customers["control"].sum())
        return f"Campaign({len(self.trial.customers) - held:,} customers to mail, {held:,} held out)\n{self.table}"


def record_of(path: Path) -> Path:
    """`june.csv` has `june.csv.campaign.json`."""
    return path if path.name.endswith(RECORD) else Path(f"{path}{RECORD}")


def find_trial(campaign: Campaign | str | PathLike[str]) -> Trial:
    if isinstance(campaign, Campaign):
        return campaign.trial
    if not isinstance(campaign, str | PathLike):
        raise BasketryError(f"A {type(campaign).__name__} is not a campaign: give one, or the path of its saved list.")
    if not (path := record_of(expanded(campaign))).exists():
        raise BasketryError(f"There is no {path}, which holds the control group: give the record saved with the list.")
    return Trial.read(path)
