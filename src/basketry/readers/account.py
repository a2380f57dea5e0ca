"""What became of an export's rows, in counts and in the audit's words."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from basketry.data.audit import Audit
from basketry.data.clock import Clock
from basketry.data.ids import UNKNOWN
from basketry.readers.cleaning.sales import Sales
from basketry.readers.cleaning.sides import Side
from basketry.readers.columns.roles import Roles
from basketry.readers.layouts.layout import Layout


@dataclass(frozen=True)
class Account:
    clock: Clock
    notes: list[str]
    events: int | None
    kept: int
    """Rows of the export."""
    dropped: dict[str, int]
    purchases: int
    anonymous: int
    baskets: int

    @classmethod
    def of(cls, layout: Layout, sales: Sales) -> Account:
        events = None if sales.event is None else int(np.count_nonzero(sales.event))
        counts = (int(np.count_nonzero(rows)) for rows in (sales.live, sales.live & (sales.customer == UNKNOWN)))
        purchases, anonymous = counts
        kept, dropped = layout.account(sales.kept, sales.dropped)
        return cls(sales.clock, sales.notes, events, kept, dropped, purchases, anonymous, len(sales.basket_ids))

    def __add__(self, other: Account) -> Account:
        """Of two portions that were read alike."""
        sums = {
            name: getattr(self, name) + getattr(other, name) for name in ("kept", "purchases", "anonymous", "baskets")
        }
        return replace(self, **sums, dropped=dict(Counter(self.dropped) + Counter(other.dropped)))


def audit_of(layout: Layout, roles: Roles, sides: dict[str, Side], sales: Account, products: pl.DataFrame) -> Audit:
    notes = [*layout.table.notes, *layout.notes, *sales.notes]
    if sales.events is not None:
        notes.append(f"Rows that are kept as views, likes, carts or ratings, and not as purchases: {sales.events:,}.")
    if "customer" not in roles and "customer" not in layout.columns:
        notes.append("No column is known as the customer (--column customer=NAME), so every basket is anonymous.")
    elif sales.anonymous and "customer" in roles:
        notes.append(f"Lines without a customer are kept in anonymous baskets: {sales.anonymous:,}.")
    if "basket" not in roles:
        unit = {Clock.NONE: "all that a customer bought", Clock.ORDER: "what a customer bought at one time"}
        basket = unit.get(sales.clock, "a customer's day") if "customer" in roles else "one moment's lines"
        notes.append(f"No column is known as the basket (--column basket=NAME), so a basket is {basket}.")
    elif sales.purchases == sales.baskets > 20 and {"customer", "time"} & roles.keys():
        basket = "a customer's day" if "customer" in roles else "one moment's lines"
        notes.append(f"Every basket has one line: if the ids number lines, --column basket= takes {basket}.")
    is_open = "time" not in layout.columns and sales.kept
    if is_open and sales.clock is Clock.NONE:
        notes.append("No column is known as the time (--column time=NAME), so the order of baskets is unknown.")
    elif is_open and not sales.clock.has_dates:
        use = "the days between baskets" if sales.clock.has_gaps else "the order of baskets"
        notes.append(f"Column {roles['time'][0]} holds numbers, not dates, so it only gives {use}.")
    if len(other := products.filter(~pl.col("merchandise"))):
        label = pl.coalesce("name", "product") if "name" in other.columns else pl.col("product")
        names = other.select(label.unique(maintain_order=True)).to_series()
        shown = ", ".join(name[:40] for name in names[:8]) + (", …" if len(names) > 8 else "")
        notes.append(f"Products that are not merchandise (--merchandise ID overrules): {len(other):,} ({shown}).")

    played = {role: "+".join(names) for role, names in roles.items()}
    if "product" in sides:
        played |= {role: names[0] for role, names in sides["product"].roles.items() if role != "product"}
    return Audit(layout.table.name, sales.kept, sales.dropped, played, notes)
