"""Splits: what a model may learn from, what it may look at, and the baskets that it must predict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from basketry.data import ragged
from basketry.data.audit import Audit
from basketry.data.clock import DAY
from basketry.data.dataset import Dataset
from basketry.data.events import in_order, without_ratings
from basketry.data.ids import UNKNOWN
from basketry.data.shard import Shard
from basketry.data.visits import NO_CUT, Visits, after_usual_gap
from basketry.errors import BasketryError

TEST_SHARE = 0.1
"""A cut in time leaves about this share of the known customers' baskets after it."""
HELD_OUT_PARTS = 5

Masks = Sequence[np.ndarray]
"""For each shard, a mark on each of its lines or baskets."""


@dataclass(frozen=True, eq=False)
class Truth:
    """A run of distinct products for each visit: what was bought."""

    start: np.ndarray
    product: np.ndarray
    """A code beyond the catalogue stands for a product that had not sold yet, which no model can name."""


@dataclass(frozen=True, eq=False)
class Split:
    """One test. Its codes are its own: the id maps hold nothing that only the hidden sales brought."""

    learn: Dataset
    """The data to fit on."""
    known: Dataset
    """The data to score with. If it is not `learn`, it holds the test baskets, and only the cuts hide them."""
    truth: Truth
    dated: Visits
    """The visits, at their true times."""
    undated: Visits
    """The same visits, for a model that is not told when they are."""
    customers: pl.Series
    """The id of each visit's customer."""
    description: str
    sees_later_sales: bool = False
    """Whether `learn` holds sales from after some of the visits."""

    def sample(self, most: int, seed: int = 0) -> Split:
        """The same test on at most this many of the visits, picked at random."""
        if len(self.dated) <= most:
            return self
        rows = np.sort(np.random.default_rng(seed).choice(len(self.dated), most, replace=False))
        start, lines = ragged.take(self.truth.start, rows)
        truth, customers = Truth(start, self.truth.product[lines]), self.customers[rows]
        return replace(self, truth=truth, dated=self.dated[rows], undated=self.undated[rows], customers=customers)


def cut_in_time(data: Dataset, cut: object = None, *, min_baskets: int = 2, until: int = NO_CUT) -> Split:
    """Hide everything from a date on, and test each customer's first basket after it.

    `min_baskets` counts the test basket, so 1 takes in customers who are new. Baskets from `until` on are not tested.
    """
    _require_calendar(data, "a cut in time")
    moment = _cuts(data, 1)[0] if cut is None else data.clock.read(cut)
    tested = [
        (_places(shard) == (before := _per_customer(shard, shard.time < moment)))
        & (before >= min_baskets - 1)
        & (shard.time < until)
        for shard in data.shards
    ]
    day = _spelt(data, moment)
    past = data.before(moment)
    cure = f"choose a cut within {_spelt(data, data.span[0])} to {_spelt(data, data.span[1])}, or use --split last"
    tests = _tests(data, _lines(data, tested), f"No customer has baskets both before and after {day}: {cure}.")
    cuts = np.full(len(tests.time), moment)
    dated, undated = Visits(tests.customer, tests.time, cuts), Visits(tests.customer, cuts, cuts, exact=False)
    return _split(past, past, tests.truth, dated, undated, f"each customer's first basket from {day} on")


def last_baskets(data: Dataset, *, min_baskets: int = 2, learn_before: object = None) -> Split:
    """Test the last basket of each customer who has at least `min_baskets`.

    With `learn_before`, the model learns from the sales before that date only, the tests are those from then on, and
    each sees all sales before its own time. Without it, the model learns from everything but the test baskets.
    """
    return _of_baskets(data, _last(data, min_baskets), learn_before, "each customer's last basket")


def given_split(data: Dataset, tests: pl.Series | str, *, learn_before: object = None) -> Split:
    """Test the baskets with these ids, or those where a trip column says `test` (or `COLUMN=VALUE`)."""
    if isinstance(tests, str):
        column, _, value = (word.strip() for word in tests.partition("="))
        found = [name for name in data.shards[0].baskets.columns if name.lower() == column.lower()]
        if not found:
            raise BasketryError(f"The baskets have no column {column!r}: read the data with it as a trip column.")
        label = pl.col(found[0]).cast(pl.String).str.strip_chars().str.to_lowercase()
        marked = label.eq_missing((value or "test").lower())
    else:
        marked = pl.col("basket").is_in(tests.implode()).fill_null(False)
    tested = [shard.baskets.select(marked).to_series().to_numpy() for shard in data.shards]
    if not any(marks.any() for marks in tested):
        raise BasketryError(
            "The given split names no basket of the data: check its ids, or the value that marks tests."
        )
    return _of_baskets(data, tested, learn_before, "the given test baskets")


def held_out(data: Dataset, *, seed: int = 0, part: int = 0, parts: int = HELD_OUT_PARTS) -> Split:
    """Test a random part of each customer's baskets or, where they have only one, of its products."""
    random, hidden = np.random.default_rng(seed), []
    for shard in data.shards:
        basket = ragged.owners(shard.basket_start)
        owner = ragged.owners(shard.customer_start)[basket]
        opens_unit = (np.diff(basket, prepend=-1) > 0) | (np.diff(shard.customer_start) == 1)[owner]
        owner, order = owner[opens_unit], random.permutation(int(opens_unit.sum()))
        place = np.empty(len(order), dtype=np.int64)
        place[order] = ragged.ranks(owner[order])
        chosen = (place % parts == part) & (np.bincount(owner)[owner] > 1) & (shard.customer[owner] >= 0)
        hidden.append(chosen[np.cumsum(opens_unit) - 1])
    tests = _tests(data, hidden, "No customer has two purchases, so none can be held out: evaluate a longer export.")
    rest = _without(data, hidden, tests)
    unseen = Visits.next(rest, tests.customer)
    split = _split(rest, rest, tests.truth, unseen, unseen, "purchases held out at random")
    return replace(split, sees_later_sales=data.clock.has_dates)


def folds(data: Dataset, k: int = 5, *, seed: int = 0, min_baskets: int = 2) -> list[Split]:
    """k tests: successive cuts on a calendar, else the last baskets of k groups of customers, else held-out parts."""
    if data.clock.has_dates:
        cuts = sorted(set(_cuts(data, k)))
        ends = zip(cuts, [*cuts[1:], NO_CUT], strict=True)
        return [cut_in_time(data, _spelt(data, cut), min_baskets=min_baskets, until=end) for cut, end in ends]
    if not data.clock.has_order:
        return [held_out(data, seed=seed, part=part, parts=k) for part in range(k)]
    last = _last(data, min_baskets)
    tested = np.concatenate([_owners(shard)[marks] for shard, marks in zip(data.shards, last, strict=True)])
    group = np.full(len(data.customers) + 1, -1)
    group[np.sort(tested)] = np.random.default_rng(seed).permutation(len(tested)) % k
    return [
        _of_baskets(
            data,
            [marks & (group[_owners(shard)] == fold) for shard, marks in zip(data.shards, last, strict=True)],
            None,
            "each customer's last basket",
        )
        for fold in range(int(np.clip(len(tested), 1, k)))
    ]


@dataclass(frozen=True, eq=False)
class _Tests:
    customer: np.ndarray
    time: np.ndarray
    truth: Truth


def _tests(data: Dataset, lines: Masks, complaint: str) -> _Tests:
    """The marked lines of known customers, as baskets."""
    if not data.n_customers:
        raise BasketryError("No basket has a customer, so there is no one to predict for: add --column customer=NAME.")
    shards = [shard.with_customers(shard.customer >= 0) for shard in _with_lines(data, lines).shards]
    columns = zip(*((_owners(s), s.time, np.diff(s.basket_start), s.product) for s in shards), strict=True)
    customer, time, sizes, product = (np.concatenate(arrays) for arrays in columns)
    if not len(customer):
        raise BasketryError(complaint)
    return _Tests(customer, time, Truth(ragged.starts_of(sizes), product))


def _of_baskets(data: Dataset, tested: Masks, learn_before: object, description: str) -> Split:
    """Test the marked baskets. A customer's sales from their first test on are hidden, those of the same moment too."""
    complaint = "No customer has enough baskets for a test: evaluate a longer export, or lower --min-trips."
    floor = None
    if learn_before is not None:
        _require_calendar(data, "--learn-before")
        floor = data.clock.read(learn_before)
        tested = [marks & (shard.time >= floor) for shard, marks in zip(data.shards, tested, strict=True)]
        description += f" from {_spelt(data, floor)} on"
        complaint = f"No test basket is from {_spelt(data, floor)} or later: give --learn-before an earlier date."
    tests = _tests(data, _lines(data, tested), complaint)
    first = np.full(len(data.customers) + 1, NO_CUT)
    np.minimum.at(first, tests.customer, tests.time)
    rest = data.before(first) if data.clock.has_order else _without(data, _lines(data, tested), tests)

    dated = Visits.at(data, tests.customer, tests.time)
    last, usual = after_usual_gap(rest, tests.customer)
    is_new = rest.places(tests.customer)[0] < 0
    cut = last + 1 if data.clock.has_order else dated.cut
    if data.clock.has_dates and is_new.any():
        cut[is_new] = np.minimum(first[tests.customer[is_new]], cut.max() if is_new.all() else np.median(cut[~is_new]))
    cut = cut if floor is None else np.maximum(cut, floor)
    undated = Visits(tests.customer, cut if data.clock.has_dates else usual, cut, exact=False)
    if floor is not None:
        return _split(data.before(floor), data, tests.truth, dated, undated, description)
    split = _split(rest, rest, tests.truth, dated, undated, description)
    return replace(split, sees_later_sales=data.clock.has_dates and rest.span[1] >= int(tests.time.min()))


def _split(learn: Dataset, known: Dataset, truth: Truth, dated: Visits, undated: Visits, description: str) -> Split:
    """Code everything afresh. That a product or a customer exists, and what is in stock today, are news from later."""
    if not learn.n_baskets:
        raise BasketryError(
            f"A test on {description} leaves nothing to learn from: choose a later date or fewer tests."
        )
    (taught, learnt), (sold, seen) = _present(learn), _present(known)
    seen[dated.customer] = True
    # What a model learns from comes first, so that later ids cannot shift its codes, nor what it draws by them.
    products, customers = np.lexsort((~sold, ~taught)), np.lexsort((~seen, ~learnt))
    product, customer = (
        np.argsort(products).astype(np.int32),
        np.append(np.argsort(customers), UNKNOWN).astype(np.int32),
    )
    tables = (
        known.products[products[: sold.sum()]].with_columns(in_stock=True),
        known.customers[customers[: seen.sum()]],
    )

    def recoded(data: Dataset) -> Dataset:
        shards = tuple(replace(s, customer=customer[s.customer], product=product[s.product]) for s in data.shards)
        codes = {"customer": customer, "product": product}
        events = data.events.with_columns(pl.Series(name, new[data.events[name]]) for name, new in codes.items())
        audit = Audit(data.audit.source, columns=data.audit.columns)
        return Dataset(*tables, shards, data.clock, audit, in_order(events))

    past, is_learnt = recoded(learn), pl.int_range(pl.len()) < int(taught.sum())
    past = replace(past, products=past.products.with_columns(pl.col("merchandise") & is_learnt))
    return Split(
        past,
        past if known is learn else recoded(known).select(_sorted),
        Truth(truth.start, product[truth.product]),
        replace(dated, customer=customer[dated.customer]),
        replace(undated, customer=customer[undated.customer]),
        known.customer_ids.spellings(dated.customer).rename("customer"),
        description,
    )


def _present(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Which products, and which customers, have a purchase or another event."""
    products, customers = data.baskets_per_product > 0, data.places(np.arange(len(data.customers)))[0] >= 0
    products[data.events["product"]] = True
    customers[data.events["customer"].filter(data.events["customer"] >= 0)] = True
    return products, customers


def _without(data: Dataset, hidden: Masks, tests: _Tests) -> Dataset:
    events = without_ratings(data.events, tests.customer[ragged.owners(tests.truth.start)], tests.truth.product)
    return replace(_with_lines(data, [~marks for marks in hidden]), events=events)


def _sorted(shard: Shard) -> Shard:
    """A shard whose codes have changed, with its customers and lines in their order again."""
    order = np.argsort(shard.customer.astype(np.uint32), kind="stable")
    customer_start, baskets = ragged.take(shard.customer_start, order)
    basket_start, lines = ragged.take(shard.basket_start, baskets)
    lines = lines[np.lexsort((shard.product[lines], ragged.owners(basket_start)))]
    columns = (column[lines] for column in shard.line_columns.values())
    return Shard(
        shard.customer[order], customer_start, shard.time[baskets], shard.baskets[baskets], basket_start, *columns
    )


def _cuts(data: Dataset, k: int) -> list[int]:
    """k midnights that part the latest baskets evenly; or the moments themselves, in data of a few days."""
    times = np.concatenate([shard.time[_owners(shard) >= 0] for shard in data.shards])
    shares = 1 - min(k * TEST_SHARE, 0.5) * np.arange(k, 0, -1) / k
    moments = np.quantile(times if len(times) else data.span, shares, method="higher")
    midnights = moments // DAY * DAY
    return (midnights if midnights[0] > data.span[0] else moments).tolist()


def _last(data: Dataset, min_baskets: int) -> Masks:
    if not data.clock.has_order:
        raise BasketryError("This data has no times, so no basket is the last: use --split held-out.")
    counts = (_per_customer(shard, np.ones(shard.n_baskets, dtype=bool)) for shard in data.shards)
    return [
        (_places(shard) == count - 1) & (count >= min_baskets) & (_owners(shard) >= 0)
        for shard, count in zip(data.shards, counts, strict=True)
    ]


def _require_calendar(data: Dataset, what: str) -> None:
    if not data.clock.has_dates:
        raise BasketryError(f"This data has no dates, which {what} needs: leave that out, or name --column time=NAME.")


def _spelt(data: Dataset, moment: int) -> str:
    return str(data.clock.show(np.array(moment)).item()).removesuffix(" 00:00:00")


def _owners(shard: Shard) -> np.ndarray:
    """The customer's code for each basket."""
    return shard.customer[ragged.owners(shard.customer_start)]


def _places(shard: Shard) -> np.ndarray:
    """For each basket, how many of its customer's come before it."""
    return np.arange(shard.n_baskets) - shard.customer_start[ragged.owners(shard.customer_start)]


def _per_customer(shard: Shard, marks: np.ndarray) -> np.ndarray:
    """For each basket, how many of its customer's are marked."""
    return np.repeat(np.diff(ragged.starts_of(marks)[shard.customer_start]), np.diff(shard.customer_start))


def _lines(data: Dataset, baskets: Masks) -> Masks:
    return [np.repeat(marks, np.diff(shard.basket_start)) for shard, marks in zip(data.shards, baskets, strict=True)]


def _with_lines(data: Dataset, lines: Masks) -> Dataset:
    return replace(data, shards=tuple(s.with_lines(marks) for s, marks in zip(data.shards, lines, strict=True)))
