"""A campaign as an experiment: who was chosen for which offer, who of them was held out, and how the two compare."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.progress import log
from basketry.data import ragged
from basketry.data.clock import DAY, Clock
from basketry.data.dataset import Dataset
from basketry.errors import BasketryError
from basketry.storage.files import explaining_failure, replacing

FORMAT = "basketry campaign 1"
LEVEL = 0.95
TABLES: dict[str, Any] = {
    "customers": {"customer": pl.String, "control": pl.Boolean, "cut": pl.Int64, "offers": pl.List(pl.Int64)},
    "offers": {"offer": pl.String, "lead": pl.Int64, "days": pl.Int64, "products": pl.List(pl.String)},
}


def draw_control(n: int, size: int, seed: tuple[int, ...]) -> np.ndarray:
    """A mark on `size` of n customers, any choice being as likely as any other."""
    return np.random.default_rng(seed).permutation(n) < size


@dataclass(frozen=True, eq=False)
class Trial:
    clock: Clock
    customers: pl.DataFrame
    """Each one chosen: whether they are held out, the time that days count from, and their rows of `offers`."""
    offers: pl.DataFrame

    def write(self, path: Path) -> None:
        tables = {name: getattr(self, name).to_dict(as_series=False) for name in TABLES}
        with explaining_failure(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path.resolve()) as draft:
                draft.write_text(json.dumps({"format": FORMAT, "clock": self.clock} | tables), encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> Trial:
        try:
            found = json.loads(path.read_bytes())
            trial = cls(Clock(found["clock"]), *(pl.DataFrame(found[name], TABLES[name]) for name in TABLES))
            listed = trial.customers["offers"].explode(empty_as_null=True).is_between(0, len(trial.offers) - 1)
            gaps = sum(trial.customers.null_count().row(0) + trial.offers.null_count().row(0))
            if found["format"] == FORMAT and listed.all(ignore_nulls=False) and not gaps:
                return trial
        except (OSError, ValueError, TypeError, KeyError, RecursionError, pl.exceptions.PolarsError):
            pass
        raise BasketryError(f"{path} is not a campaign's record, or is damaged: give the one saved with the list.")

    def compare(self, sales: Dataset) -> pl.DataFrame:
        """Each outcome's mean in the two groups, and their difference with its interval."""
        control = self.customers["control"].to_numpy()
        if min(control.sum(), (~control).sum()) < 2:
            raise BasketryError(
                f"This campaign mailed {(~control).sum():,} customers and held out {control.sum():,}, which is too "
                "few to compare: give the next one a longer list or a larger --control."
            )
        rows = []
        for name, values in self._outcomes(sales).items():
            mailed, held = values[~control], values[control]
            low, high = (_newcombe if values.dtype == bool else _student)(mailed, held)
            rows.append((name, mailed.mean(), held.mean(), mailed.mean() - held.mean(), low, high))
        table = pl.DataFrame(rows, ["outcome", "mailed", "control", "difference", "low", "high"], orient="row")
        verdict = pl.when(pl.col("low") > 0).then(pl.lit("higher")).when(pl.col("high") < 0).then(pl.lit("lower"))
        return table.with_columns(
            verdict=verdict.otherwise(pl.lit("no clear difference")),
            mailed_customers=int((~control).sum()),
            control_customers=int(control.sum()),
        )

    def _outcomes(self, sales: Dataset) -> dict[str, np.ndarray]:
        """For each customer. One who is not in the sales has bought nothing."""
        codes = sales.customer_ids.codes(self.customers["customer"])
        window = (
            int(self.offers["lead"].to_numpy().min()),
            int(self.offers.select(pl.col("lead") + pl.col("days")).max().item()),
        )
        self._check(sales, codes, window)
        n, cut, row_of = len(codes), self.customers["cut"].to_numpy(), np.full(len(sales.customers) + 1, -1)
        row_of[codes[codes >= 0]] = np.flatnonzero(codes >= 0)
        parts = []
        for shard in sales.shards:
            row = row_of[shard.customer][ragged.owners(shard.customer_start)]
            day = (shard.time - cut[row]) // DAY
            baskets = np.flatnonzero((row >= 0) & (day >= window[0]) & (day < window[1]))
            start, at = ragged.take(shard.basket_start, baskets)
            of = baskets[ragged.owners(start)]
            columns = {"row": row[of], "basket": of, "day": day[of], "product": shard.product[at]}
            parts.append(pl.DataFrame(columns | {"amount": np.nan_to_num(shard.amount[at]).astype(float)}))
        lines = pl.concat(parts).with_row_index("line")

        covered = self.offers.with_row_index("number").explode("products", empty_as_null=False)
        covered = covered.select(
            pl.col("number").cast(pl.Int64), "lead", "days", product=sales.product_ids.codes(covered["products"])
        )
        given = self.customers.select(row=pl.int_range(pl.len()), number="offers").explode(
            "number", empty_as_null=False
        )
        in_time = pl.col("day").is_between(pl.col("lead"), pl.col("lead") + pl.col("days"), closed="left")
        matches = lines.lazy().join(given.lazy(), on="row").join(covered.lazy(), on=["number", "product"])
        offered = lines[matches.filter(in_time).select(pl.col("line").unique().sort()).collect()["line"]]

        def total(table: pl.DataFrame, column: str | None = None) -> np.ndarray:
            return np.bincount(table["row"], column and table[column], n).astype(float)

        trips = total(lines.unique(["row", "basket"]))
        outcomes = {"bought from their offers": total(offered) > 0, "visited": trips > 0, "trips": trips}
        if all(np.isnan(shard.amount).all() for shard in sales.shards):
            return outcomes
        return outcomes | {"spend on their offers": total(offered, "amount"), "spend in all": total(lines, "amount")}

    def _check(self, sales: Dataset, codes: np.ndarray, window: tuple[int, int]) -> None:
        if sales.clock is not self.clock:
            raise BasketryError(f"These sales do not have the campaign's clock ({self.clock}): export them as before.")
        if (codes < 0).all():
            raise BasketryError(
                f"No customer of the campaign, such as {self.customers['customer'][0]!r}, is in these sales: "
                "export them with the same ids, or add --column customer=NAME."
            )
        cut = self.customers["cut"].to_numpy()
        if not self.clock.has_dates:
            final = np.zeros(len(sales.customers) + 1)
            for shard in sales.shards:
                final[shard.customer] = shard.time[shard.customer_start[1:] - 1]
            if not (final[codes] >= cut).any():
                raise BasketryError("These sales hold nothing new: export all, from each customer's first basket on.")
            return
        first, last, opens, closes = (
            np.datetime64(int(day), "D")
            for day in (*np.array(sales.span) // DAY, cut[0] // DAY + window[0], cut[0] // DAY + window[1] - 1)
        )
        dates = f"The campaign runs from {opens} to {closes}, and these sales from {first} to {last}"
        if last < opens or first > closes:
            raise BasketryError(f"{dates}: give sales from the campaign's dates.")
        if first > opens or last < closes:
            log.info(f"{dates}, so only the days in both are compared.")


def _newcombe(mailed: np.ndarray, held: np.ndarray) -> tuple[float, float]:
    """For a difference of shares, from each one's Wilson interval. It holds with few buyers, or none."""
    z, n, p = (
        NormalDist().inv_cdf((1 + LEVEL) / 2),
        np.array([len(mailed), len(held)]),
        np.array([mailed.mean(), held.mean()]),
    )
    centre, half = (n * p + z**2 / 2) / (n + z**2), z * np.sqrt(n * p * (1 - p) + z**2 / 4) / (n + z**2)
    below, above = p - (centre - half), centre + half - p
    return p[0] - p[1] - np.hypot(below[0], above[1]), p[0] - p[1] + np.hypot(above[0], below[1])


def _student(mailed: np.ndarray, held: np.ndarray) -> tuple[float, float]:
    """For a difference of means. A small group often lacks the big spenders and so looks steadier than it is, so
    both get the variance of all together: where the mail did nothing, that is the draw's exact one."""
    from scipy.special import stdtrit

    n, variance = np.array([len(mailed), len(held)]), np.append(mailed, held).var(ddof=1)
    half = stdtrit(n.min() - 1, (1 + LEVEL) / 2) * np.sqrt((variance / n).sum())
    return mailed.mean() - held.mean() - half, mailed.mean() - held.mean() + half
