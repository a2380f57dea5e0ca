"""`basketry fit` and `basketry demo`: the main job."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from basketry.cli.options import FitComputing, Models, Reading
from basketry.cli.terminal import printable
from basketry.compute.progress import log
from basketry.shop.parts import plan, reader
from basketry.storage.files import expanded


def fit(
    input: str,
    /,
    *,
    out: Path,
    only: Annotated[list[str] | None, Parameter(metavar="PART,…")] = None,
    reading: Reading | None = None,
    models: Models | None = None,
    computing: FitComputing | None = None,
) -> None:
    """
    Parameters
    ----------
    input
        The sales export or, with --only search, a catalogue without sales.
    out
        The folder for the shop and its report: new, empty, or holding an earlier shop.
    only
        Fit these parts, and those that they need.
    """
    options = vars(reading or Reading()) | {"cluster": computing and computing.cluster}
    _fit(lambda: reader(plan(only))(input, **options), out, only, models, computing)


def demo(*, out: Path = Path("demo-shop"), models: Models | None = None, computing: FitComputing | None = None) -> None:
    """
    Parameters
    ----------
    out
        The folder for the shop and its report.
    """
    from basketry.readers.sample import ZONE, complete_journey

    _fit(lambda: complete_journey(ZONE), out, None, models, computing)


def _fit(read: Callable[[], Any], out: Path, only: list[str] | None, *groups: object) -> None:
    from basketry.cli.ahead import compiling_ahead
    from basketry.compute.pool import thread_limit
    from basketry.shop import shop
    from basketry.shop.updating import REPORT, without_forgotten
    from basketry.storage.forgotten import Forgotten
    from basketry.storage.saving import holding, require_room

    out = expanded(out)
    parts = plan(only)  # A misspelt part is refused before the input is read.
    require_room(out)
    settings = {name: value for group in groups if group for name, value in vars(group).items()}
    # An update that starts meanwhile is made to the new shop.
    with holding(out), compiling_ahead(parts, settings.get("threads")):
        forgotten = Forgotten.read(out)
        with thread_limit(settings.get("threads")):
            data = read()
        sales = f"{data.n_customers:,} customers, {data.n_baskets:,} baskets and {data.n_products:,} products"
        found = sales if data.n_baskets else f"a catalogue of {len(data.products):,} products, without sales"
        log.info(f"Read {data.audit.lines:,} of {data.audit.rows:,} rows: {found}.")
        fitted = shop.fit(without_forgotten(data, forgotten), only, **settings)
        fitted.save(out)
    hint = f" To list its motivations: basketry motivations {shlex.quote(str(out))}"
    log.info("Saved the shop." + hint * ("motivations" in fitted.parts))
    print(printable(f"Report: {(out / REPORT).absolute()}"))
