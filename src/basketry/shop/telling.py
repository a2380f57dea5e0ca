"""What an update says of itself, for whoever reads the night's log."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from basketry.data.clock import DAY
from basketry.data.dataset import Dataset

if TYPE_CHECKING:
    from basketry.readers.merge.sales import Merged

RECENT_DAYS = 60


def what_was_read(old: Dataset, new: Dataset) -> str:
    """With its dates, since a small file's are read as earlier ones were; and any days that may have been missed."""
    said = f"Read {new.audit.lines:,} of {new.audit.rows:,} rows"
    if not (new.clock.has_dates and new.n_baskets):
        return f"{said}."
    first, last = (np.datetime64(time // DAY, "D") for time in new.span)
    said += f", of {first}." if first == last else f", from {first} to {last}."
    days = np.unique(np.concatenate([shard.time // DAY for shard in old.shards])).astype("datetime64[D]")[-RECENT_DAYS:]
    if old.clock.has_dates and len(days) > 1 and first - days[-1] > np.diff(days).max():
        said += f" The shop has no sales between {days[-1]} and {first}: if an export was missed, update with it too."
    return said


def what_is_new(old: Dataset, merged: Merged) -> str:
    data = merged.data
    had = f" The shop had {merged.seen:,} of the export's baskets already." * bool(merged.seen)
    if not merged.has_news:
        return "Nothing is new." + had
    news = counted(
        baskets=merged.baskets,
        customers=len(data.customers) - len(old.customers),
        products=len(data.products) - len(old.products),
        returns=merged.returns,
        cancelled_lines=merged.cancelled,
        events=merged.events,
    )
    return f"New: {news or 'only details of what the shop had'}.{had}"


def counted(**counts: int) -> str:
    nouns = {name.replace("_", " "): count for name, count in counts.items() if count > 0}
    return ", ".join(f"{count:,} {noun if count > 1 else noun[:-1]}" for noun, count in nouns.items())
