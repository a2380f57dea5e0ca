"""Exports that overlap: a line that two files both hold is one sale.

Equal lines alone prove nothing, since two stores may each sell milk on receipt 1 of the same day. So two files are
compared on the baskets (or else the days) that both have, and overlap if nearly all their lines there agree.
"""

import numpy as np
import polars as pl

from basketry.data.clock import DAY, Clock
from basketry.readers.cleaning.sales import Sales
from basketry.readers.columns.coder import encode
from basketry.readers.columns.table import Table, listed

AGREEMENT = 0.8


def drop_overlap(sales: Sales, table: Table) -> None:
    """Drop the lines that an earlier file of the table holds too. Equal lines within one file stay."""
    if len(table.parts) < 2:
        return
    from scipy import sparse

    names, sizes = zip(*table.parts, strict=True)
    part = np.repeat(np.arange(len(names), dtype=np.int32), sizes)
    has_baskets = len(sales.basket_ids) > 0
    time = sales.time // 60 if sales.clock.has_dates else sales.time  # A spreadsheet saves CSV without the seconds.
    day = sales.time // DAY if sales.clock.has_dates and not has_baskets else time
    slot = pl.DataFrame({"basket": sales.basket, "day": day, "store": sales.store}).hash_rows()
    rows = np.flatnonzero(sales.live)
    slots, slot_codes = encode(slot.gather(rows))
    some = np.empty(len(slots), dtype=np.int32)
    some[slot_codes] = part[rows]
    is_shared = np.zeros(len(slots), dtype=bool)
    is_shared[slot_codes[some[slot_codes] != part[rows]]] = True
    rows, slot_codes = rows[is_shared[slot_codes]], slot_codes[is_shared[slot_codes]]
    if not len(rows):
        return

    facts = [time, sales.customer, sales.product, sales.quantity]
    line = pl.DataFrame([slot_codes, *(fact[rows] for fact in facts if fact is not None)], orient="col").hash_rows()
    part = part[rows]
    numbered = pl.DataFrame({"line": line, "part": part}).select("line", pl.int_range(pl.len()).over("line", "part"))
    line_codes = encode(numbered.hash_rows())[1]

    def counts(codes: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(rows)), (part, codes)), shape=(len(names), int(codes.max()) + 1))

    lines, in_slots = counts(line_codes), counts(slot_codes)
    comparable = in_slots @ in_slots.sign().T
    agreeing = sparse.tril(lines @ lines.T, -1).tocoo()
    later, earlier = agreeing.coords
    overlaps = np.zeros(len(later), dtype=bool)
    if len(later) and not has_baskets and sales.clock is Clock.NONE:
        # With neither baskets nor times, only a whole file can be known for a copy.
        overlaps = agreeing.data >= np.maximum(comparable[later, earlier], comparable[earlier, later])
    elif len(later):
        overlaps = agreeing.data >= AGREEMENT * np.minimum(comparable[later, earlier], comparable[earlier, later])
    if overlaps.any():
        later, earlier = later[overlaps], earlier[overlaps]
        pairs = sparse.csr_array((np.ones(len(later)), (later, earlier)), shape=(len(names), len(names)))
        repeated = np.zeros(len(sales.live), dtype=bool)
        repeated[rows] = (pairs @ lines).sorted_indices()[part, line_codes] > 0
        sales.drop("in an earlier file too", repeated)
        shown = [f"{names[one][-27:]} and {names[other][-27:]}" for one, other in zip(earlier, later, strict=True)]
        sales.notes.append(f"Lines that overlapping exports share count once: {listed(shown, 4)}.")
    elif has_baskets and len(np.unique(slot_codes)) > len(names):
        sales.notes.append(
            "Several files use the same basket ids for other lines: if they are from different stores or periods, "
            "give them a store or date column."
        )
