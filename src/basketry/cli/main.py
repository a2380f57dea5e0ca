"""The `basketry` command: its list of commands, and how each of them ends."""

from __future__ import annotations

import atexit
import gc
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from basketry import __version__
from basketry.cli.ending import ending, take_over
from basketry.cli.terminal import notes_on_stderr
from basketry.errors import BasketryError
from basketry.storage.address import TO_READ, conceal, is_url

if TYPE_CHECKING:
    from cyclopts import CycloptsError

COMMANDS = {
    "demo": ("fit:demo", "Fit the sample data and write its report."),
    "inspect": ("inspect:inspect", "Show what is read from a sales export, and what is left out."),
    "fit": ("fit:fit", "Learn from a sales export; save the shop and its report."),
    "update": ("update:update", "Take in newer sales, starting from the fitted shop."),
    "forget": ("update:forget", "Remove customers from a shop, and keep them out."),
    "recommend": ("recommend:recommend", "List what each customer will buy next, or again."),
    "rules": ("rules:rules", "List what is bought together: association rules and itemsets."),
    "related": ("related:related", "List what goes with a product or a cart, comes next, or could take its place."),
    "search": ("search:search", "Find the products that a shopper means."),
    "motivations": ("motivations:motivations", "List the reasons why people shop."),
    "segments": ("segments:segments", "List the kinds of customer, and who is of which."),
    "audience": ("audience:audience", "List the customers most likely to buy a product or a category."),
    "campaign": ("campaign:campaign", "Choose who gets which offer, and measure what it did."),
    "export": ("export:export", "Write the cleaned sales, products or customers to a file or a database."),
    "serve": ("serve:serve", "Serve the web app and the JSON API."),
    "evaluate": ("evaluate:evaluate", "Test on your own sales whether the predictions beat counting."),
    "simulate": ("simulate:simulate", "Make up a shop whose truth is known."),
    "ulsdpb": ("ulsdpb:ulsdpb", "Run the workflow of the original ULSDPB package."),
}
"""Name → the function under `cli/commands`, which is imported only when it is called, and its line of help."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if arguments is None:
        # The process is ours. Imports leave a great many objects and no garbage, so searching them is time lost.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        take_over()
    try:
        with notes_on_stderr():
            _run([conceal(argument) for argument in (sys.argv[1:] if arguments is None else arguments)])
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt) as error:
        return ending(error)
    return 0


def _run(arguments: list[str]) -> None:
    from cyclopts import App, CycloptsError, Parameter

    app = App(
        name="basketry",
        help="Learn why people shop, from a retailer's sales export.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=False, show_default=_default, validator=_no_url),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for place, (name, (function, summary)) in enumerate(COMMANDS.items()):
        app.command(f"basketry.cli.commands.{function}", name=name, help=summary, sort_key=place)
    try:
        app(arguments)
    except CycloptsError as error:
        raise BasketryError(_sentence(error)) from None


def _no_url(_: object, value: object) -> None:
    if isinstance(value, Path) and is_url(value):
        raise ValueError("It takes a path, not a URL")


def _default(value: object) -> str | None:
    """A default as the help shows it: not at all, where it is nothing."""
    return None if value is None or value is False or value == () else str(value)


def _sentence(error: CycloptsError) -> str:
    """The parser's complaint, which may be several sentences, as one with a cure."""
    from cyclopts import MissingArgumentError, UnusedCliTokensError

    if isinstance(error, UnusedCliTokensError):
        cause = f"{' '.join(error.unused_tokens or ())} is more than this command takes"
    elif isinstance(error, MissingArgumentError) and error.argument:
        cause = f"A value for {error.argument.name} is missing"
    else:
        cause = re.sub(r"[.?] (Did|Choose|Available)", lambda match: f"; {match[1].lower()}", str(error)).rstrip(".?")
    if re.match(r"Unknown option\W+--table\b", cause):
        cause = f"This command takes no --table: {TO_READ}"
    command = " ".join(["basketry", *(error.command_chain or ())])
    return f"{cause}; see {command} --help."
