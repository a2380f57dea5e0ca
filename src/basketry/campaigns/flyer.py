"""From what a caller names, or a sheet of offers, to sets of products and windows of days."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.campaigns.offers import Offers
from basketry.campaigns.settings import CampaignSettings, OfferSettings
from basketry.compute.progress import log
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.ids import as_ids
from basketry.data.lists import Filters, Lists, Some
from basketry.data.lookup import Names
from basketry.errors import BasketryError, UnknownProduct, require_whole
from basketry.readers.columns.table import listed
from basketry.readers.offers import OfferSheet

USUAL_DAYS, LONGEST = 28, 366
NAMED = 3


@dataclass(frozen=True, eq=False)
class Flyer:
    """A row for each offer."""

    offers: Offers
    labels: pl.DataFrame
    """`offer`, `product` where it covers only one, `name`, and `start` and `end` or, with no calendar, `days`."""
    terms: pl.DataFrame
    """`stock` and `cost`."""
    others: pl.DataFrame


class Catalogue:
    def __init__(self, data: Dataset, lists: Lists) -> None:
        self.data, self._lists, self._names = data, lists, Names(data, data.baskets_per_product)

    def named(self, products: Some, category: Some, dates: CampaignSettings) -> Flyer:
        """One offer that covers them all. A word that is no product may be a category."""
        texts, groups = (([] if some is None else as_ids(some)) for some in (products, category))
        if not texts and not groups:
            raise BasketryError("No product is named: give products by id or name, or a category.")
        covers = pl.DataFrame({"text": texts + groups, "is_group": [False] * len(texts) + [True] * len(groups)})
        found = self._find(covers.with_columns(number=0))
        if len(unknown := found.filter(pl.col("code").is_null())):
            self._refuse(*unknown.select("text", "is_group").row(0))
        nothing = pl.DataFrame(
            [[None]] * 5, dict.fromkeys(("start", "end", "days", "stock", "cost"), pl.Float64), orient="col"
        )
        return self._flyer(found, nothing.with_columns(offer=pl.lit("audience")), pl.DataFrame(), dates, False)

    def on_sheet(self, sheet: OfferSheet, dates: OfferSettings) -> Flyer:
        found = self._find(sheet.covers)
        if len(unknown := found.filter(pl.col("code").is_null()).unique("text", maintain_order=True)):
            if not found["code"].count():
                self._refuse(*unknown.select("text", "is_group").row(0))
            names = listed(unknown["text"].to_list(), 5)
            log.info(f"Left out of {sheet.name}, since this shop has no such product or category: {names}.")
        return self._flyer(found.drop_nulls("code"), sheet.offers, sheet.others, dates, dates.in_stock)

    def _refuse(self, text: str, is_group: bool) -> None:
        """With the closest names."""
        self._lists.eligible(Filters((text,))) if is_group else self._names.codes([text])
        raise BasketryError(f"{text[:100]!r} holds no merchandise: name another category, or its products.")

    def _find(self, covers: pl.DataFrame) -> pl.DataFrame:
        """A row for each product that a row covers, with its `code`, and `label` for what was named."""
        products, is_group = self.data.products, pl.col("is_group")
        covers = covers.with_columns(code=self.data.product_ids.codes(covers["text"]), label=pl.lit(None, pl.String))
        by_id = covers.filter(is_id := ~is_group & (pl.col("code") >= 0))
        rest = covers.filter(~is_id).drop("code", "label")
        if len(rest):
            texts = rest.select("text", "is_group").unique(maintain_order=True)
            known = set(_plain(pl.concat([products["product"], products["name"]])))
            bare = _bare(products["product"]).to_frame().with_row_index().unique("product", keep="none")
            by_number = dict(zip(bare["product"], bare["index"], strict=True))
            meant = [self._meaning(text, group, known, by_number) for text, group in texts.iter_rows()]
            schema = pl.Schema([("code", pl.List(pl.Int32)), ("label", pl.String())])
            rest = rest.join(
                texts.hstack(pl.DataFrame(meant, schema, orient="row")), on=["text", "is_group"], maintain_order="left"
            )
            by_id = pl.concat([by_id, rest.explode("code", empty_as_null=True).select(by_id.columns)])
        return by_id.with_columns(pl.col("label").fill_null(products["name"].gather(by_id["code"])))

    def _meaning(
        self, text: str, is_group: bool, known: set[str], by_number: dict[str, int]
    ) -> tuple[list[int], str | None]:
        """A product by its name, or by an id whose leading zeros a spreadsheet took; a category; or a list of ids."""
        if not is_group and " ".join(text.lower().split()) in known:
            with suppress(UnknownProduct):
                return self._names.codes([text]).tolist(), None
        if not is_group and text.lstrip("0") in by_number:
            return [by_number[text.lstrip("0")]], None
        if is_group or not text.isdigit():
            with suppress(BasketryError):
                return np.flatnonzero(self._lists.eligible(Filters((text,), in_stock=False))).tolist(), text
        parts = [part.strip() for part in text.replace(";", ",").replace("|", ",").split(",") if part.strip()]
        meant = [self._meaning(part, is_group, known, by_number) for part in parts] if len(parts) > 1 else []
        is_list = meant and all(codes for codes, _ in meant)
        return [code for codes, _ in meant for code in codes] if is_list else [], text if is_group else None

    def _flyer(
        self, found: pl.DataFrame, terms: pl.DataFrame, others: pl.DataFrame, dates: CampaignSettings, in_stock: bool
    ) -> Flyer:
        products = self.data.products
        if in_stock:
            stocked = found.filter(products["in_stock"].gather(found["code"]))
            if gone := sorted(set(found["number"]) - set(stocked["number"])):
                if stocked.is_empty():
                    raise BasketryError("Every offered product is out of stock: add --any-stock to offer them anyway.")
                log.info(f"Offers left out, since they are out of stock: {listed(terms['offer'][gone].to_list(), 5)}.")
            found = stocked
        found = found.with_columns(sales=self.data.baskets_per_product[found["code"].to_numpy()])
        labels = pl.col("label").sort_by(-pl.col("sales"), "label").unique(maintain_order=True)
        sets = found.group_by("number").agg(pl.col("code").unique().sort(), labels).sort("number")
        lead, days = self._windows(terms[sets["number"]], dates)
        if len(ended := terms["offer"][sets["number"]].filter(over := days <= 0)):
            if over.all():
                end = np.datetime64(self.data.span[1] // DAY, "D")
                raise BasketryError(f"Every offer has ended by {end}, the last day of the sales: give later dates.")
            log.info(f"Offers left out, since they have ended: {listed(ended.to_list(), 5)}.")
        sets, lead, days = sets.filter(~over), lead[~over], days[~over]
        terms, more = terms[sets["number"]], pl.col("label").list.len().cast(pl.Int64) - NAMED
        table = sets.select(
            offer=terms["offer"],
            product=pl.when(pl.col("code").list.len() == 1).then(products["product"].gather(sets["code"].list.first())),
            name=pl.col("label").list.head(NAMED).list.join("; ")
            + pl.when(more > 0).then(pl.format(" and {} more", more)).otherwise(pl.lit("")),
        )
        first = self.data.span[1] // DAY + 1 + lead
        if self.data.clock.has_dates:
            table = table.with_columns(
                start=first.astype("datetime64[D]"), end=(first + days - 1).astype("datetime64[D]")
            )
        else:
            table = table.with_columns(days=days)
        offers = Offers.of([one.to_numpy() for one in sets["code"]], days, lead)
        return Flyer(offers, table, terms.select("stock", "cost"), others[sets["number"]] if others.width else others)

    def _windows(self, terms: pl.DataFrame, dates: CampaignSettings) -> tuple[np.ndarray, np.ndarray]:
        """The days until each offer opens, and those that it has left. Its own dates come before the caller's."""
        clock = self.data.clock
        if dates.days is not None:
            require_whole("days", dates.days, 1, LONGEST)
            if dates.end is not None:
                raise BasketryError("Both --end and --days are given: keep one.")
        if not clock.has_dates:
            if dates.start is not None or dates.end is not None:
                raise BasketryError("This shop's sales have no calendar: give --days in place of --start and --end.")
            length = pl.coalesce(pl.col("end") - pl.col("start") + 1, "days", dates.days or USUAL_DAYS)
            lead, days = np.zeros(len(terms), int), terms.select(length).to_series().to_numpy().astype(int)
        else:
            today = self.data.span[1] // DAY + 1
            start, end = (None if one is None else clock.read(one) // DAY for one in (dates.start, dates.end))
            opens = pl.coalesce("start", start, today)
            closes = pl.coalesce(
                pl.col("end") + 1, opens + pl.col("days"), end and end + 1, opens + (dates.days or USUAL_DAYS)
            )
            if start is not None and end is not None and end < start:
                raise BasketryError(f"The end, {dates.end}, is before the start, {dates.start}: swap them.")
            first, last = terms.select(first=opens, last=closes).to_numpy().astype(int).T - today
            lead, days = np.maximum(first, 0), last - np.maximum(first, 0)
        if (far := lead > LONGEST).any():
            raise BasketryError(
                f"An offer starts {lead[far][0]:,} days after the last sale, and the limit is {LONGEST}: "
                "mend its date, or fit the shop on newer sales."
            )
        if (days > LONGEST).any():
            log.info(f"An offer runs for over {LONGEST} days: only the first {LONGEST} count.")
        return lead, np.minimum(days, LONGEST)


def _plain(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()


def _bare(ids: pl.Series) -> pl.Series:
    return ids.str.strip_chars_start("0")
