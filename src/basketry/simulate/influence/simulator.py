"""`basketry.Simulator`: purchases that follow from known similarities, to test how well counting finds them again."""

from __future__ import annotations

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from basketry.affinity.pairs import Measure, Pairs
from basketry.compute.progress import log
from basketry.data.clock import DAY
from basketry.errors import BasketryError, require_known, require_whole
from basketry.simulate.influence.draws import NOBODY, Crowd, World, buy, rehash
from basketry.simulate.influence.settings import InfluenceSettings
from basketry.storage.files import expanded, explaining_failure, replacing, require_empty

Kind = Literal["item", "user"]
Ranked = list[tuple[int, float]]
METHODS: dict[str, tuple[bool, Measure]] = {
    "co-occurrence": (False, "count"),
    "llr": (False, "llr"),
    "sequential llr": (True, "llr"),
}
"""Name → whether it counts what comes next, and its measure."""
START = np.datetime64("2024-01-01", "ms")
MAX_PURCHASES, MAX_DAYS = 100_000_000, 2_500_000
STRETCH = 250_000
"""Purchases for each call of the kernel, which Ctrl-C cannot interrupt."""
MARK = "simulation.json"


class Simulator:
    """Users and items with known features, who buy and are bought under each other's influence.

    The arguments are the fields of `InfluenceSettings`. Users and items are numbered from 0, the most popular first.
    Each `get_…` method lists at most k pairs of a number and its score, best first.
    """

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        require_known(settings, vars(InfluenceSettings()))
        self.settings = chosen = InfluenceSettings(*arguments, **settings)
        random, n_users, n_items = np.random.default_rng(chosen.seed), chosen.n_users, chosen.n_items
        values = np.array(chosen.user_values, dtype=np.int64)
        self.user_features = random.integers(values, size=(n_users, len(values)))
        self.item_features = _double_power_law(n_items, chosen.item_features, random)

        shuffled, volumes = random.permutation(n_items), chosen.volumes
        self._series = series = shuffled[: round(chosen.series * n_items) // volumes * volumes].reshape(-1, volumes)
        self.item_features[series] = self.item_features[series[:, :1]]
        before, after = np.full((2, n_items), NOBODY)
        before[series[:, 1:]], after[series[:, :-1]] = series[:, :-1], series[:, 1:]
        staples, (rhythm, lifetime) = shuffled[series.size :][: round(chosen.staples * n_items)], np.zeros((2, n_items))
        rhythm[staples] = chosen.rhythm * random.uniform(0.5, 1.5, len(staples))
        lifetime[staples] = chosen.lifetime * random.uniform(0.5, 1.5, len(staples))

        self._unit = self.item_features / np.linalg.norm(self.item_features, axis=1, keepdims=True)
        self._crowds = {
            kind: Crowd.of(features, kind == "user", 1 / np.arange(1, len(features) + 1) ** (law == "zipf"), bias)
            for kind, features, law, bias in (
                ("user", self.user_features, chosen.users_distribution, chosen.bias * chosen.tout),
                ("item", self._unit, chosen.items_distribution, chosen.bias),
            )
        }
        key, counters = random.integers(2**63, dtype=np.uint64), np.array([0, 0, NOBODY, n_users])
        past = np.zeros(2, dtype=np.int64), np.zeros(n_users, dtype=np.int64), np.full(n_users, NOBODY)
        self._world = World(key, counters, *past, before, after, rhythm, lifetime)
        self._pending, self._bought, self._days = np.zeros((0, 4)), np.zeros((0, 3), dtype=np.int32), np.zeros(0)
        self._pairs: dict[tuple[Kind, bool], Pairs] = {}

    def run(self, n_purchases: int) -> Simulator:
        """Add this many purchases, repeats included. Two runs give the same as one that is as long as both."""
        chosen, done = self.settings, len(self._days)
        require_whole("the number of purchases", n_purchases, 0, MAX_PURCHASES - done)
        new, pace = min(done + int(n_purchases), chosen.n_users * chosen.n_items), chosen.gap / chosen.n_users
        if new * pace > MAX_DAYS:
            raise BasketryError("Those purchases would run past the year 9000: ask for more users or a shorter gap.")
        if 2 * new > len(self._world.owned):
            rehash(self._world.owned, owned := np.zeros(1 << (2 * new).bit_length(), dtype=np.int64))
            self._world = self._world._replace(owned=owned)
        rules = float(chosen.bias), bool(chosen.tout), float(chosen.follow), float(pace)
        parts = [(self._bought, self._days)]
        try:
            for low in range(0, n_purchases, STRETCH):
                size = min(STRETCH, n_purchases - low)
                bought, days = np.empty((size, 3), dtype=np.int32), np.empty(size)
                users, items = self._crowds.values()
                n, self._pending = buy(users, items, self._world, self._pending, *rules, bought, days)
                parts.append((bought[:n], days[:n]))
                if n < size:
                    log.warning(f"Every user has every item, so the purchases end at {done + low + n:,}.")
                    break
        finally:
            self._bought, self._days = map(np.concatenate, zip(*parts, strict=True))
            self._pairs.clear()
        return self

    @property
    def sales(self) -> pl.DataFrame:
        """`customer`, `product`, `time` and `basket`, in order. Each purchase is a basket of its own."""
        time = START + (self._days * DAY).astype("timedelta64[s]")
        columns = {"customer": self._bought[:, 0], "product": self._bought[:, 1], "time": time}
        return pl.DataFrame(columns | {"basket": np.arange(len(time))})

    @property
    def customers(self) -> pl.DataFrame:
        """`customer`, and each user's features."""
        return _described("customer", self.user_features)

    @property
    def products(self) -> pl.DataFrame:
        """`product`, each item's features, its predominant one as `category`, and the truth of staples and series."""
        series, volume = np.zeros((2, self.settings.n_items), dtype=np.int64)
        series[self._series], volume[self._series] = np.indices(self._series.shape) + 1
        truth = {"rhythm": self._world.rhythm, "lifetime": self._world.lifetime, "series": series, "volume": volume}
        table = _described("product", self.item_features)
        if self.settings.item_features:
            table = table.with_columns(category="feature_" + pl.Series(self.item_features.argmax(1)).cast(pl.String))
        return table.with_columns(pl.Series(name, values).replace(0, None) for name, values in truth.items())

    def compute_cooccurrences(self) -> None:
        """Count the users who have bought each two items. The lists do this themselves when they need it."""
        self._counted("item", False)

    def compute_sequentials(self) -> None:
        """Count how often each item is a user's next new purchase after each other. The lists do this too."""
        self._counted("item", True)

    def get_similar_items(self, item: int, k: int = 20) -> Ranked:
        """The truth: by the cosine of their features."""
        return self._similar("item", item, k)

    def get_cooccurred_items(self, item: int, k: int = 20) -> Ranked:
        """By the number of users who have bought both."""
        return self._found("item", item, k, "co-occurrence")

    def get_llr_items(self, item: int, k: int = 20) -> Ranked:
        """By the signed root log-likelihood ratio of that number."""
        return self._found("item", item, k, "llr")

    def get_sequentials_llr_items(self, item: int, k: int = 20) -> Ranked:
        """By the signed root log-likelihood ratio of being bought next."""
        return self._found("item", item, k, "sequential llr")

    def get_similar_users(self, user: int, k: int = 20) -> Ranked:
        """The truth: by the share of features that agree."""
        return self._similar("user", user, k)

    def get_cooccurred_users(self, user: int, k: int = 20) -> Ranked:
        """By the number of items that both have bought."""
        return self._found("user", user, k, "co-occurrence")

    def get_llr_users(self, user: int, k: int = 20) -> Ranked:
        """By the signed root log-likelihood ratio of that number."""
        return self._found("user", user, k, "llr")

    def get_sequentials_llr_users(self, user: int, k: int = 20) -> Ranked:
        """By the signed root log-likelihood ratio of being the next to buy something new."""
        return self._found("user", user, k, "sequential llr")

    def recovery(self, k: int = 10, sample: int = 200) -> pl.DataFrame:
        """How well each method finds the k truly most similar, for a sample of items and of users.

        `precision` is the share of k places filled by one that is at least as similar as the true kth, and
        `similarity` is the mean of those listed. The rows "chance" and "truth" give the floor and the ceiling.
        """
        require_whole("k", k, 1)
        require_whole("sample", sample, 1)
        rows, kinds = [], list[Kind](["item", "user"])
        for kind in kinds:
            n, width = self._crowds[kind].features.shape
            if n < 2 or not width:
                continue
            sources, size = np.random.default_rng(self.settings.seed).permutation(n)[:sample], min(k, n - 1)
            lists = {
                name: self._counted(kind, is_next).neighbours(size, by, products=sources)
                for name, (is_next, by) in METHODS.items()
            }
            for number, source in enumerate(sources):
                alike = self._similarities(kind, source)
                others = np.delete(alike, source)
                best = np.partition(others, -size)[-size:]
                listed = {name: alike[found.product[found.run(number)]] for name, found in lists.items()}
                for name, values in ({"chance": others} | listed | {"truth": best}).items():
                    precision = np.count_nonzero(values >= best.min()) / max(size, len(values))
                    rows.append((f"{kind}s", name, precision, values.mean() if len(values) else None))
        schema = {"of": pl.String, "method": pl.String, "precision": pl.Float64, "similarity": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row").group_by("of", "method", maintain_order=True).mean()

    def export(
        self, folder: str | PathLike[str] = "influence", separator: str = ",", print_timestamp: bool = True
    ) -> Path:
        """Write sales.csv, products.csv, customers.csv and the settings to a folder: new, empty or an earlier export.

        Without times there are no basket numbers either, so that all a customer bought is read as one basket.
        """
        if (
            not isinstance(separator, str)
            or len(separator.encode()) != 1
            or separator.isalnum()
            or separator in '"\r\n'
        ):
            raise BasketryError(f"The separator is {separator!r}: give one character, such as a comma or a tab.")
        require_room(path := expanded(folder))
        sales = self.sales if print_timestamp else self.sales.drop("time", "basket")
        with explaining_failure(path):
            path.mkdir(parents=True, exist_ok=True)
            (path / MARK).write_text(json.dumps(asdict(self.settings), indent=2, default=lambda value: value.item()))
            for name, table in {"sales": sales, "products": self.products, "customers": self.customers}.items():
                with replacing(path / f"{name}.csv") as draft:
                    table.write_csv(draft, separator=separator, datetime_format="%Y-%m-%d %H:%M:%S")
        return path

    def _counted(self, kind: Kind, is_next: bool) -> Pairs:
        if (kind, is_next) not in self._pairs:
            user, item, _ = self._bought[self._bought[:, 2] == 0].T
            group, member = (user, item) if kind == "item" else (np.zeros_like(item) if is_next else item, user)
            n = len(self._crowds[kind].popularity)
            self._pairs[kind, is_next] = (
                Pairs.afterwards(group, np.arange(len(group)), member, n, window=1, repeats=True)
                if is_next
                else Pairs.together(group, member, n)
            )
        return self._pairs[kind, is_next]

    def _check(self, kind: Kind, one: int, k: int) -> None:
        require_whole(f"the {kind}", one, 0, len(self._crowds[kind].popularity) - 1)
        require_whole("k", k, 1)

    def _similarities(self, kind: Kind, one: int) -> np.ndarray:
        if kind == "item":
            return (self._unit @ self._unit[one]).round(12)
        features = self._crowds[kind].features
        return (features == features[one]).sum(1) / max(features.shape[1], 1)

    def _similar(self, kind: Kind, one: int, k: int) -> Ranked:
        self._check(kind, one, k)
        alike = self._similarities(kind, one)
        best = np.argsort(-alike, kind="stable")
        return [(int(other), float(alike[other])) for other in best[best != one][:k]]

    def _found(self, kind: Kind, one: int, k: int, method: str) -> Ranked:
        self._check(kind, one, k)
        is_next, by = METHODS[method]
        found = self._counted(kind, is_next).neighbours(k, by, products=np.array([one]))
        return list(zip(found.product.tolist(), (found.count if by == "count" else found.score).tolist(), strict=True))


def require_room(folder: Path) -> None:
    """Refuse a folder that holds anything but an earlier export."""
    with explaining_failure(folder):
        if not (folder / MARK).is_file():
            require_empty(folder)


def _double_power_law(n: int, width: int, random: np.random.Generator) -> np.ndarray:
    """Feature f is drawn next in proportion to 1/(f + 1), and the rth one drawn has a value of about 1/r."""
    order = np.argsort(random.exponential(size=(n, width)) * np.arange(1, width + 1), axis=1)
    features = np.empty((n, width))
    np.put_along_axis(features, order, 1 / (np.arange(1, width + 1) + random.uniform(-0.25, 0.25, (n, width))), 1)
    return features


def _described(name: str, features: np.ndarray) -> pl.DataFrame:
    columns = {f"feature_{number}": column for number, column in enumerate(features.T)}
    return pl.DataFrame({name: np.arange(len(features))} | columns)
