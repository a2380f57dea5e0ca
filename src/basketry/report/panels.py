"""The shop at a glance as panels, each with a headline that states its finding. A page or a dashboard lays them out."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from basketry.data.dataset import Dataset
from basketry.report import plots
from basketry.report.charts import Figure
from basketry.report.wording import Periods, calm, compact, counted, number, percent, roughly, times

ROWS = 8
BANDS = 36
FEW = 5
"""Fewer baskets, gaps or products than this make no chart."""
CLEAR_PEAK = 1.25
CLEAR_GROWTH = 0.1
TRIPS = 50
TRIP_CUSTOMERS = 25
GROUP_PURCHASES = 30
PLURALS = {"department": "departments", "category": "categories", "product": "products"}


@dataclass(frozen=True)
class Row:
    """A line of a ranked list, with a bar as long as its `share`."""

    label: str
    share: float
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Panel:
    """A finding with a figure or a ranked list. Its text is plain, and is for the page to escape."""

    name: str
    topic: str
    headline: str
    note: str
    figure: Figure | None = None
    rows: list[Row] = field(default_factory=list)


def panels(data: Dataset) -> list[Panel]:
    """Every panel that this shop's data can fill, in reading order."""
    maker = _Panels(data)
    made = [
        maker.sales(),
        *map(maker.best, PLURALS),
        maker.sizes(),
        maker.gaps(),
        maker.week(),
        maker.head(),
        maker.reorders(),
        maker.reorders_by("department") or maker.reorders_by("category") or maker.reorders_by("product"),
    ]
    return [panel for panel in made if panel]


def has_baskets(data: Dataset) -> bool:
    """Without times or basket ids, a basket is all that a customer ever bought, and is not spoken of as one."""
    return data.clock.has_order or data.n_baskets != data.n_customers


class _Panels:
    def __init__(self, data: Dataset) -> None:
        self.glance = data.glance()
        self.summary = self.glance.summary().row(0, named=True)
        self.money = self.glance.measure == "amount"
        self.measure = "sales" if self.money else "purchases"
        self.basket = "basket" if has_baskets(data) else "customer"

    def sales(self) -> Panel | None:
        table, periods = self.glance.sales(), Periods(self.glance.unit)
        whole = table.filter(pl.col("ratio").is_not_null())
        if len(whole) < 2:
            return None
        rows, unit, growth = whole.to_dicts(), periods.unit, self.summary["growth"] or 0
        peak = max(rows, key=lambda row: row["ratio"])
        trend = f"{'rose' if growth > 0 else 'fell'} {roughly(abs(growth))} from the first half to the second"
        summit = f"{periods.during(peak['period'])}, at {times(peak['ratio'])} a typical {unit}"
        has_trend = abs(growth) >= CLEAR_GROWTH
        if peak["ratio"] >= CLEAR_PEAK:
            finding, aside = f"peaked {summit}", f"They {trend}. " if has_trend else ""
        elif has_trend:
            finding, aside = trend, ""
        else:
            finding, aside = f"show no strong peak or trend from {unit} to {unit}", ""
        note = f"{aside}Each bar is a {unit}'s {self.measure}" + (", in the export's currency." if self.money else ".")
        if parts := len(table) - len(whole):
            note += f" Not drawn: {counted(parts, unit)} that the export covers only in part."
        notes = [
            f"{_sentence(periods.during(row['period']))}: "
            + (f"sales of {number(row['amount'])}" if self.money else counted(row["purchases"], "purchase"))
            + f" in {counted(row['baskets'], 'basket')}"
            for row in rows
        ]
        places = [row["period"].isoformat() for row in rows]
        xaxis: dict[str, Any] = {"type": "date", "tickformat": "%-d %b" if unit == "day" else "%b %Y", "nticks": 8}
        if len(rows) <= 4:
            xaxis |= {"tickvals": places, "ticktext": [periods.label(row["period"]) for row in rows]}
        values = whole[self.glance.measure].round(2).to_list()
        marked = [row is peak and peak["ratio"] >= CLEAR_PEAK for row in rows]
        figure = plots.columns(places, values, notes, marked, xaxis, "~s")
        figure["narrow"] = {"xaxis": {"nticks": 4}}
        return Panel(
            "sales", f"{_sentence(self.measure)} over time", f"{_sentence(self.measure)} {finding}", note, figure
        )

    def best(self, by: str) -> Panel | None:
        table = self.glance.best(by).drop_nulls(by)
        if len(table) < 2:
            return None
        top = table.head(ROWS).to_dicts()
        rows = [
            Row(label, row["share"], percent(row["share"]), self._sold(row))
            for label, row in zip(_labels(top, by), top, strict=True)
        ]
        tied = top[0]["share"] == top[1]["share"]
        headline = (
            f"{'One of the best' if tied else 'The best'} is {rows[0].label}, with {rows[0].value} of {self.measure}"
        )
        note = f"The best {len(top)} of {number(len(table))}, by" if len(table) > len(top) else "By"
        return Panel(f"best-{by}", f"Best {PLURALS[by]}", headline, f"{note} share of {self.measure}.", rows=rows)

    def _sold(self, row: dict[str, Any]) -> str:
        return (f"{compact(row['amount'])} · " if self.money else "") + counted(row["purchases"], "purchase")

    def sizes(self) -> Panel | None:
        summary, table = self.summary, self.glance.basket_sizes(BANDS)
        if summary["baskets"] < FEW or len(self.glance.basket_sizes()) < 2:
            return None
        verb = "holds" if self.basket == "basket" else "bought"
        headline = f"A typical {self.basket} {verb} {counted(summary['median_size'], 'product')}"
        note = f"The average is {summary['mean_size']:.1f}"
        if summary["single_share"]:
            note += f", and {percent(summary['single_share'])} of {self.basket}s have only one"
        note += f". The average {self.basket} is worth {summary['basket_amount']:,.2f}." if self.money else "."
        figure = self._bands(table, summary["median_size"], "product", "Different products")
        return Panel(
            "sizes", "Basket sizes" if self.basket == "basket" else "Products per customer", headline, note, figure
        )

    def gaps(self) -> Panel | None:
        summary, table = self.summary, self.glance.gaps(BANDS)
        if table["baskets"].sum() < FEW or not self.glance.gaps()["low"].max():
            return None
        gap = summary["median_gap"]
        headline = f"The next order typically comes {'after ' + counted(gap, 'day') if gap else 'on the same day'}"
        note = (
            f"{percent(summary['within_week'])} of repeat orders come within a week, and "
            f"{percent(summary['returning_share'])} of customers ordered more than once."
        )
        return Panel(
            "gaps", "Days between orders", headline, note, self._bands(table, gap, "day", "Days since the order before")
        )

    def _bands(self, table: pl.DataFrame, median: int, noun: str, title: str) -> Figure:
        rows = table.to_dicts()
        spans = [
            f"{low}+" if high is None else str(low) if low == high else f"{low}–{high}"
            for low, high in table.select("low", "high").rows()
        ]
        notes = [
            f"{span} {noun}{'' if span == '1' else 's'}: "
            f"{percent(row['share'])}, {counted(row['baskets'], self.basket)}"
            for span, row in zip(spans, rows, strict=True)
        ]
        marked = [row["low"] <= median and (row["high"] is None or median <= row["high"]) for row in rows]
        # The open band at the end must have a label, or it reads as a second peak.
        step = 1 + len(rows) * len(spans[-2 % len(spans)]) // 24
        ticks = [*range(0, len(rows) - step, step), len(rows) - 1]
        xaxis = {"tickvals": ticks, "ticktext": [spans[tick] for tick in ticks], "ticklabeloverflow": "allow"}
        xaxis |= plots.titled(title)
        return plots.columns(list(range(len(rows))), table["share"].round(5).to_list(), notes, marked, xaxis)

    def week(self) -> Panel | None:
        table, days, hours = (self.glance.week(by) for by in (None, "weekday", "hour"))
        if table.is_empty() or self.summary["baskets"] < FEW:
            return None
        day, hour = (max(one.to_dicts(), key=lambda row: row["share"], default={}) for one in (days, hours))
        findings = [f"{day['weekday']} is the busiest day"] if day else []
        if hour:
            findings.append(f"{_hour(hour['hour'])} {'the' if day else 'is the'} busiest hour")
        named = " and ".join(percent(one["share"]) for one in (day, hour) if one)
        note = f"{'They take' if day and hour else 'It takes'} {named} of all baskets."
        if day and day["weekday"].startswith("Day "):
            note += " The export numbers its weekdays, and does not say which is which."
        notes = [
            f"{', '.join(filter(None, [weekday, _hour(start)]))}: {percent(share)}, {counted(baskets, 'basket')}"
            for weekday, start, baskets, share in table.rows()
        ]
        shares = table["share"].round(5).to_list()
        short = [name if name.startswith("Day ") else name[:3] for name in days["weekday"]]
        if day and hour:
            starts = range(0, len(table), len(hours))
            by_day: list[Any] = [[values[start : start + len(hours)] for start in starts] for values in (shares, notes)]
            figure, topic = plots.grid(short, hours["hour"].to_list(), by_day[0], by_day[1]), "Weekday by hour"
            note += " Darker is busier."
        else:
            places, xaxis = (short, {}) if day else (hours["hour"].to_list(), plots.hour_ticks(len(hours)))
            figure = plots.columns(places, shares, notes, [share == max(shares) for share in shares], xaxis)
            topic = "Weekdays" if day else "Hours of the day"
        return Panel("week", topic, ", and ".join(findings), note, figure)

    def head(self) -> Panel | None:
        parts = self.glance.head_and_tail().to_dicts()
        if len(parts) < 2 or min(self.summary["products"], self.summary["baskets"]) < FEW:
            return None
        head, tail = parts
        headline = (
            f"{roughly(head['product_share'])} of the products make {roughly(head['purchase_share'])} of purchases"
        )
        note = f"The short head is {counted(head['products'], 'product')}"
        note += f", with {roughly(head['amount_share'])} of sales." if self.money else "."
        note += f" The long tail has the other {number(tail['products'])}"
        note += f", of which {number(tail['bought_once'])} sold only once." if tail["bought_once"] else "."
        points = [(0, 0.0, 0.0), *self.glance.concentration().rows()]
        notes = [f"The top {counted(count, 'product')}: {percent(share)} of purchases" for count, _, share in points]
        x, y = ([round(point[axis], 6) for point in points] for axis in (1, 2))
        xaxis = {"tickformat": "~%", "range": [0, 1], "ticklabeloverflow": "allow"} | plots.titled(
            "Products, most bought first"
        )
        end = 1 + [point[0] for point in points].index(head["products"])
        figure = plots.with_head(plots.curve(x, y, notes, xaxis), end, counted(head["products"], "product"))
        return Panel("head", "Short head, long tail", headline, note, figure)

    def reorders(self) -> Panel | None:
        table, rate = self.glance.reorders().filter(pl.col("trip") <= TRIPS), self.summary["reorder_rate"]
        if table["customers"].sum() < FEW or rate is None:
            return None
        headline = f"{roughly(rate)} of what returning customers buy, they have bought before"
        table = table.filter(pl.col("customers") >= TRIP_CUSTOMERS)
        if len(table) < 2 or not rate:
            return Panel("reorders", "Reorders", headline, "This counts purchases from a customer's second trip on.")
        rows = table.to_dicts()
        note = (
            f"It is {roughly(rows[0]['rate'])} on the second trip, and {roughly(rows[-1]['rate'])} on trip "
            f"{rows[-1]['trip']}, which {counted(rows[-1]['customers'], 'customer')} reached."
        )
        notes = [f"Trip {row['trip']}: {percent(row['rate'])}, {counted(row['customers'], 'customer')}" for row in rows]
        xaxis = plots.titled("A customer's trip number") | ({"dtick": 1} if len(rows) < 10 else {})
        figure = plots.curve(table["trip"].to_list(), table["rate"].round(4).to_list(), notes, xaxis)
        return Panel("reorders", "Reorders by trip", headline, note, figure)

    def reorders_by(self, by: str) -> Panel | None:
        table = self.glance.reorders(by).drop_nulls(by).filter(pl.col("purchases") >= GROUP_PURCHASES)
        # Among the largest only: the extremes of many small groups are chance.
        top = table.filter(pl.col("purchases").rank("ordinal", descending=True) <= ROWS).to_dicts()
        if len(top) < 2 or not top[0]["rate"]:
            return None
        rows = [Row(label, row["rate"], percent(row["rate"])) for label, row in zip(_labels(top, by), top, strict=True)]
        some = len(self.glance.best(by).drop_nulls(by)) > len(top)
        headline = f"The most reordered {f'of the big {PLURALS[by]}' if some else by} is {rows[0].label}"
        if rows[0].value == rows[-1].value:
            headline = f"These {PLURALS[by]} are reordered alike"
        note = "The share of returning customers' purchases that are of a product they had bought before."
        return Panel("reorders-by", f"Reorders by {by}", headline, note, rows=rows)


def _labels(rows: list[dict[str, Any]], by: str) -> list[str]:
    """Products that share a name are told apart by their ids, and a bare number is called a product."""
    if by != "product":
        return [_sentence(calm(row[by])) for row in rows]
    names = Counter(row["name"] for row in rows)
    return [
        f"Product {row['name']}"
        if row["name"].isdigit()
        else _sentence(calm(row["name"])) + (f" ({row['product']})" if names[row["name"]] > 1 else "")
        for row in rows
    ]


def _sentence(text: str) -> str:
    """Spellings such as iPhone are kept."""
    return text[:1].upper() + text[1:] if text.split(" ")[0].islower() else text


def _hour(start: int | None) -> str:
    return "" if start is None else f"{start}:00–{start + 1}:00"
