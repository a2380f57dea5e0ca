"""`basketry update` and `basketry forget`: changing a saved shop."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from basketry.cli.options import Reading
from basketry.cli.terminal import printable
from basketry.compute.progress import log
from basketry.compute.settings import DeviceName
from basketry.storage.files import expanded

if TYPE_CHECKING:
    from basketry.shop.shop import Shop


RELEARN = {"auto": None, "now": True, "never": False}


def update(
    dir: Path,
    input: str,
    /,
    *,
    relearn: Literal["auto", "now", "never"] = "auto",
    threads: int | None = None,
    device: DeviceName | None = None,
    reading: Reading | None = None,
) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    input
        Newer sales, which may overlap those of the shop. They are read as the earlier ones were.
    relearn
        When the models learn their weights again, which takes about as long as a fit. With auto, once the purchases
        have grown by a tenth, or by over four weeks.
    threads
        How many threads to use; by default, one for each core.
    device
        With cuda, an NVIDIA GPU does what it would in a fit, when the models learn again.
    """
    options = vars(reading or Reading())
    _change(dir, lambda shop: shop.update(input, relearn=RELEARN[relearn], threads=threads, device=device, **options))


def forget(dir: Path, /, *customer: str, threads: int | None = None) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    customer
        Their ids, as the sales spell them. Later updates, and later fits into this folder, leave them out.
    threads
        How many threads to use; by default, one for each core.
    """
    _change(dir, lambda shop: shop.forget(customer, threads=threads))
    log.info("The shop has forgotten them, but your exports, copies of the shop and lists written earlier have not.")


def _change(folder: Path, change: Callable[[Shop], object]) -> None:
    """Nobody else saves between the loading and the saving."""
    from basketry.shop.shop import load
    from basketry.shop.updating import REPORT
    from basketry.storage.saving import holding

    folder = expanded(folder)
    with holding(folder):
        shop = load(folder)
        change(shop)
        if shop.is_saved_in(folder):
            log.info("The shop stays as it is.")
        else:
            shop.save(folder)
            log.info("Saved the shop.")
    print(printable(f"Report: {(folder / REPORT).absolute()}"))
