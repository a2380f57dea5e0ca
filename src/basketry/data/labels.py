"""Choosing customers by a label: any column of the table of customers, or a segment that was fitted."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import polars as pl

from basketry.data.dataset import Dataset
from basketry.data.ids import spell
from basketry.errors import BasketryError

OWN = "segment"
"""The column that a bare value refers to."""
LISTED = 12


class Fitted(str):
    """A fitted segment, as `customers_of` takes it. It is no column of the customers, so no model learns from it."""

    marks: np.ndarray


def among_fitted(data: Dataset, segment: object, names: Sequence[str], numbers: np.ndarray) -> str:
    """The fitted segment with this name or number, unless the user's own columns have the label.

    `numbers` holds each customer code's segment, from 1.
    """
    text, columns = spell(segment), data.customers.columns
    try:
        customers_of(data, text)
    except BasketryError as error:
        own = error
    else:
        return text
    column, is_pair, value = text.partition("=")
    for choices in list(names), [str(number + 1) for number in range(len(names))]:
        if found := _matches(text, choices) or (_matches(column, [OWN]) and _matches(value, choices)):
            fitted = Fitted(f"segment {(number := choices.index(found[0]) + 1)}: {names[number - 1]}")
            fitted.marks = numbers == number
            return fitted
    if is_pair and not _matches(column, [OWN]):
        raise own
    yours = f", a value of your own column {OWN}" * bool(_matches(OWN, columns))
    close = get_close_matches(text, names, 1, 0)[0]
    raise BasketryError(
        f"There is no segment {text!r}: give a number from 1 to {len(names)}, a name such as {close!r}{yours}, "
        "or COLUMN=VALUE."
    )


def customers_of(data: Dataset, segment: object) -> np.ndarray:
    """A mark for each customer code: who is in `COLUMN=VALUE`, or has a bare value in the column `segment`.

    Case and outer spaces count only where they tell two labels apart. An anonymous basket is in no segment: its
    code, −1, needs a False appended to these marks.
    """
    if isinstance(segment, Fitted):
        return segment.marks
    text, columns = spell(segment), data.customers.columns
    if columns == ["customer"] and not text.lower().startswith("customer="):
        raise BasketryError(f"Nothing is known of the customers to find {text!r} by: add --customers FILE.")
    name, value = text.split("=", 1) if "=" in text else (OWN, text)
    if not (found := _matches(name, columns)):
        others = _listing(name, columns[1:])
        raise BasketryError(f"The customers have no column {name!r}: give --segment COLUMN=VALUE, with {others}.")
    labels = data.customers[found[0]]
    values = labels.drop_nulls().unique().sort()
    spellings = [str(one) if isinstance(one, bool) else spell(one) for one in values]
    if not (wanted := _matches(value, spellings)):
        raise BasketryError(f"No customer has {value!r} in {found[0]}: choose {_listing(value, spellings)}.")
    chosen = values.filter(pl.Series(spellings).is_in(wanted))
    return labels.is_in(chosen.implode()).fill_null(False).to_numpy(writable=True)


def beside(table: pl.DataFrame, others: pl.DataFrame, rows: np.ndarray, prefix: str) -> pl.DataFrame:
    """With these rows of the other columns. A mail merge ignores case, so a name taken in any gets the prefix."""
    for column in others:
        name, taken = column.name, {one.lower() for one in table.columns}
        while name.lower() in taken:
            name = prefix + name
        table = table.hstack([column.gather(rows).rename(name)])
    return table


def _matches(text: str, choices: list[str]) -> list[str]:
    return [text] if text in choices else [one for one in choices if one.strip().lower() == text.strip().lower()]


def _listing(text: str, choices: list[str]) -> str:
    shown = choices if len(choices) <= LISTED else get_close_matches(text, choices[:5_000], LISTED, 0)
    return f"one of {', '.join(shown)}{', …' * (len(shown) < len(choices))}" if shown else "a column that has values"
