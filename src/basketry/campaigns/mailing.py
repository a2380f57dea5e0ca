"""The three mailing lists: an audience, on-sale e-mails and coupons."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from basketry.campaigns.assignment import assign
from basketry.campaigns.flyer import Flyer
from basketry.campaigns.model import Chances, Forecast
from basketry.campaigns.result import Campaign
from basketry.campaigns.settings import Buyers, CampaignSettings, Maximise, OfferSettings
from basketry.campaigns.signals import final_cut
from basketry.campaigns.trial import TABLES, Trial, draw_control
from basketry.compute.pool import Pool
from basketry.compute.progress import log
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.labels import beside, customers_of
from basketry.readers.offers import read_do_not_contact

USUAL_AUDIENCE = 0.1


@dataclass(frozen=True, eq=False)
class Mailing:
    """Every customer's chance for every offer. Those who are not to be mailed have none, and are never chosen."""

    model: Chances
    flyer: Flyer
    settings: CampaignSettings
    forecast: Forecast
    mean: np.ndarray
    """Each offer's mean chance, over all customers."""

    @classmethod
    def of(cls, model: Chances, flyer: Flyer, settings: CampaignSettings) -> Mailing:
        barred = np.zeros(len(model.data.customers), dtype=bool)
        if settings.do_not_contact is not None:
            barred = read_do_not_contact(settings.do_not_contact, model.data.customers, settings.encoding)
        if settings.segment is not None:
            barred |= ~customers_of(model.data, settings.segment)
        if not model.learner:
            log.info("This shop's past is too small to learn from, so the chances come from a plain rule.")
        forecast = model.forecast(flyer.offers, settings.threads)
        mean = forecast.chance.mean(axis=0, dtype=float)
        forecast.chance[barred[forecast.customer]] = -np.inf
        return cls(model, flyer, settings, forecast, mean)

    def audience(self, k: int | None, buyers: Buyers) -> Campaign:
        chance, has_bought = self.forecast.chance[:, 0], self.forecast.trips[:, 0] > 0
        rows = np.flatnonzero((chance >= 0) & ((buyers == "both") | (has_bought == (buyers == "existing"))))
        k = k or int(np.ceil(USUAL_AUDIENCE * len(chance)))
        k, share = min(k, len(rows)), self.settings.control
        rows = rows[np.lexsort((self.forecast.customer[rows], -chance[rows]))][: round(k / (1 - share))]
        held = round(len(rows) * share) if len(rows) < round(k / (1 - share)) else len(rows) - k
        return self._campaign(rows, 0 * rows, {}, held)

    def on_sale(self, k: int, min_chance: float) -> Campaign:
        chance = self.forecast.chance
        # Nearly everyone has bought something of a wide offer.
        is_theirs = (self.forecast.trips > 0) & (np.diff(self.flyer.offers.start) == 1)
        relevant = (chance >= min_chance) & (is_theirs | (chance >= self.mean))
        runs = np.arange(0, chance.size + 1, chance.shape[1])
        rows, offers = np.divmod(
            top_k(np.where(relevant, chance, np.float32(-np.inf)).ravel(), runs, k)[1], chance.shape[1]
        )
        order = np.argsort(self.forecast.customer[rows], kind="stable")
        return self._campaign(rows[order], offers[order], {})

    def coupons(self, per_customer: int, stock: int | None, budget: float | None, maximise: Maximise) -> Campaign:
        terms = self.flyer.terms
        floor, value = self.mean * (maximise == "relevance"), terms["cost"].to_numpy()
        stocks = terms["stock"].fill_null(np.inf if stock is None else stock).to_numpy()
        with Pool(self.settings.threads, calls_blas=False) as pool:
            limit = np.inf if budget is None else budget
            best = assign(self.forecast.chance, floor, per_customer, stocks, np.nan_to_num(value), limit, pool)
        chance = self.forecast.chance[best.customer, best.coupon].astype(float)
        columns = {"relevance": chance - self.mean[best.coupon], "expected_cost": chance * value[best.coupon]}
        if not terms["cost"].count():
            del columns["expected_cost"]
        if best.gain < best.bound * (1 - 1e-5):
            log.info(
                f"The summed {maximise} is within {max(1 - best.gain / best.bound, 1e-4):.2%} of the best possible."
            )
        order = np.lexsort((floor[best.coupon] - chance, self.forecast.customer[best.customer]))
        return self._campaign(
            best.customer[order], best.coupon[order], {name: one[order] for name, one in columns.items()}
        )

    def _campaign(
        self, rows: np.ndarray, offer: np.ndarray, columns: dict[str, np.ndarray], held: int | None = None
    ) -> Campaign:
        """Chosen pairs, in a run for each customer. Only now is the control group drawn, so the groups are alike."""
        data, flyer = self.model.data, self.flyer
        start = np.append(np.flatnonzero(np.diff(rows, prepend=-1)), len(rows))
        owner, codes = ragged.owners(start), self.forecast.customer[rows[start[:-1]]]
        # Another campaign with the same seed holds out other customers.
        seed = self.settings.seed, zlib.crc32(flyer.labels.write_csv().encode())
        control = draw_control(len(codes), round(len(codes) * self.settings.control) if held is None else held, seed)
        is_audience = held is not None
        rank = (
            np.where(control, control.cumsum(), (~control).cumsum())
            if is_audience
            else np.arange(len(rows)) - start[owner] + 1
        )
        table = pl.DataFrame(
            {"customer": data.customers["customer"].gather(codes[owner]), "rank": rank}
            | {name: flyer.labels[name].gather(offer) for name in ("offer", "product", "name")[is_audience:]}
            | {"score": self.forecast.chance[rows, offer].astype(float), "reason": self._reasons(rows, offer)}
            | {name: pl.Series(one, nan_to_null=True) for name, one in columns.items()}
            | {one.name: one.gather(offer) for one in flyer.labels[:, 3:]}
        )
        table = beside(table, flyer.others, offer, "offer_")
        if isinstance(self.settings, OfferSettings) and self.settings.wide:
            table, owner = _wide(table), np.arange(len(codes))
        table = beside(table, data.customers[:, 1:], codes[owner], "customer_")

        sets, ids = flyer.offers, data.products["product"]
        customers = (
            data.customers["customer"].gather(codes),
            control,
            final_cut(data)[codes],
            _runs(start, pl.Series(offer)),
        )
        offers = flyer.labels["offer"], sets.lead, sets.days, _runs(sets.start, ids.gather(sets.product))
        frames = (
            pl.DataFrame(dict(zip(schema, values, strict=True))).cast(schema)
            for schema, values in zip(TABLES.values(), (customers, offers), strict=True)
        )
        log.info(
            f"Customers to mail: {(~control).sum():,} of {len(self.forecast.customer):,}; held out: {control.sum():,}."
        )
        return Campaign(table.filter(~control[owner]), table.filter(control[owner]), Trial(data.clock, *frames))

    def _reasons(self, rows: np.ndarray, offer: np.ndarray) -> pl.Series:
        forecast, trips, days, lift = self.forecast, pl.col("trips"), pl.col("days"), pl.col("lift")
        facts = pl.DataFrame(
            {
                "trips": forecast.trips[rows, offer],
                "days": forecast.days_since[rows, offer],
                "lift": forecast.chance[rows, offer] / self.mean[offer],
                "several": np.diff(self.flyer.offers.start)[offer] > 1,
            }
        )
        what = pl.when("several").then(pl.lit("one of these")).otherwise(pl.lit("it"))
        ago = pl.when(days <= 1).then(pl.lit("a day ago")).otherwise(pl.format("{} days ago", days))
        reason = (
            pl.when(trips > 1)
            .then(pl.format("bought {} on {} trips, last {}", what, trips, ago))
            .when(trips == 1)
            .then(pl.format("bought {} once, {}", what, ago))
            .when(trips < 0)
            .then(pl.lit("new to them, but buys products of this kind"))
            .otherwise(pl.lit("new to them"))
        )
        times = (
            pl.when(lift < 9.95)
            .then(lift.round(1).cast(pl.String))
            .otherwise(lift.round().cast(pl.Int64).cast(pl.String))
        )
        likely = pl.when(lift >= 1.05).then(pl.format("; {} times the average chance", times)).otherwise(pl.lit(""))
        return facts.select(reason + likely).to_series()


def _runs(start: np.ndarray, values: pl.Series) -> pl.Series:
    return (
        pl.DataFrame({"run": ragged.owners(start), "value": values})
        .group_by("run", maintain_order=True)
        .agg("value")["value"]
    )


def _wide(table: pl.DataFrame) -> pl.DataFrame:
    """A row for each customer: `name_1`, `name_2` and so on."""
    wide = table.select("customer").unique(maintain_order=True)
    for rank in range(1, int(table["rank"].to_numpy().max(initial=1)) + 1):
        part = table.filter(rank=rank).drop("rank")
        part.columns = ["customer", *(f"{name}_{rank}" for name in part.columns[1:])]
        wide = wide.join(part, on="customer", how="left", maintain_order="left")
    return wide
