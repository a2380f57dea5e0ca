"""Where a shop's campaigns keep their records, which name customers, so that forgetting reaches those too."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from basketry.campaigns.trial import Trial
from basketry.compute.progress import log
from basketry.errors import BasketryError
from basketry.storage.forgotten import Forgotten

RECORDS = "campaigns.jsonl"


def records_in(folder: Path) -> list[Path]:
    paths = []
    with suppress(OSError):
        for line in (folder / RECORDS).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # A write that was cut short.
                paths.append(Path(json.loads(line)))
    return paths


def note_records(folder: Path, paths: Iterable[Path]) -> None:
    """Appending needs no lock, so a campaign does not wait for an update."""
    if new := sorted({*paths} - {*records_in(folder)}):
        try:
            with (folder / RECORDS).open("a", encoding="utf-8") as file:
                file.write("".join(f"\n{json.dumps(str(path))}" for path in new))
        except OSError as error:
            log.info(f"{folder} cannot be written to ({error.strerror}), so forget will not know of {new[0]}.")


def without(trial: Trial, forgotten: Forgotten) -> Trial:
    """The very same trial, if it has none of them."""
    ids = forgotten.among(trial.customers["customer"])
    return replace(trial, customers=trial.customers.filter(~pl.col("customer").is_in(ids))) if ids else trial


def forget_in(paths: Iterable[Path], forgotten: Forgotten) -> None:
    """A record that cannot be changed is named, and does not keep the shop from forgetting."""
    for path in dict.fromkeys(paths if forgotten else ()):
        try:
            if path.is_file() and (rest := without(trial := Trial.read(path), forgotten)) is not trial:
                rest.write(path)
                log.info(f"Took {len(trial.customers) - len(rest.customers):,} forgotten customers out of {path}.")
        except (BasketryError, OSError):
            log.warning(f"{path} may name forgotten customers, and cannot be changed: delete it.")
