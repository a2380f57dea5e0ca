"""`basketry inspect`: what the reader makes of a file."""

from __future__ import annotations

from json import dumps
from typing import TYPE_CHECKING, Any

from basketry.cli.options import Reading
from basketry.cli.terminal import printable

if TYPE_CHECKING:
    from basketry.data.dataset import Dataset

LISTED = 10


def inspect(input: str, /, *, json: bool = False, reading: Reading | None = None) -> None:
    """
    Parameters
    ----------
    input
        The sales export.
    json
        Answer in JSON.
    """
    facts = _facts((reading or Reading()).read(input))
    print(dumps(facts, indent=2) if json else "\n".join(map(printable, _describe(facts))))


def _facts(data: Dataset) -> dict[str, Any]:
    import polars as pl

    from basketry.readers.recall import unused_columns

    dates = pl.from_epoch(pl.Series(data.span), "s").dt.to_string("%Y-%m-%d %H:%M:%S")
    first, last = dates if data.clock.has_dates else (None, None)
    fees = data.products.filter(~pl.col("merchandise"), pl.Series(data.baskets_per_product > 0))
    return {
        "source": data.audit.source,
        "rows": data.audit.rows,
        "lines": data.audit.lines,
        "dropped": data.audit.dropped,
        "customers": data.n_customers,
        "baskets": data.n_baskets,
        "products": data.n_products,
        "purchases": data.n_purchases,
        "events": dict(data.events["event"].value_counts().sort("event").rows()),
        "clock": data.clock.value,
        "first": first,
        "last": last,
        "columns": data.audit.columns,
        "not_used": unused_columns(data),
        "not_merchandise": fees.select("product", "name").to_dicts(),
        "notes": data.audit.notes,
    }


def _describe(facts: dict[str, Any]) -> list[str]:
    fees = facts["not_merchandise"]
    more = [("…", f"and {len(fees) - LISTED:,} more, which --json lists")] if len(fees) > LISTED else []
    unused = facts["not_used"][: 3 * LISTED] + ["…"] * (len(facts["not_used"]) > 3 * LISTED)
    shop = [(name, f"{facts[name]:,}") for name in ("customers", "baskets", "products")]
    blocks = {
        f"Read from {facts['source']}": shop + [(end, facts[end]) for end in ("first", "last") if facts[end]],
        f"{facts['rows']:,} rows": [
            ("kept", f"{facts['lines']:,}"),
            *((f"left out: {reason}", f"{rows:,}") for reason, rows in facts["dropped"].items()),
        ],
        "Events": [(event, f"{count:,}") for event, count in facts["events"].items()],
        "Columns": list(facts["columns"].items()),
        "Not used (see --column, --customer-columns and --trip-columns)": [("-", ", ".join(unused))] * bool(unused),
        "Not merchandise": [(fee["product"], fee["name"]) for fee in fees[:LISTED]] + more,
        "Notes": [("-", note) for note in facts["notes"]],
    }
    lines = []
    for title, pairs in blocks.items():
        if pairs:
            width = max(len(label) for label, _ in pairs)
            lines += ["", title, *(f"  {label:<{width}}  {value}" for label, value in pairs)]
    return lines[1:]
