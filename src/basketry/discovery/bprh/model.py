"""BPRH's settings, its fit, and the update of one customer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from basketry.compute import simd
from basketry.compute.device import current_device
from basketry.compute.pool import Pool
from basketry.data.dataset import Dataset
from basketry.data.ids import spell
from basketry.data.lists import Some
from basketry.discovery.bprh.feedback import Feedback, co_selected
from basketry.discovery.bprh.steps import MAX_WEIGHT, draw_steps, rates, take_set_steps, take_steps
from basketry.discovery.bprh.steps_twin import Levels, by_level, take_levels
from basketry.discovery.factors import blocks
from basketry.discovery.factors.model import FactorModel
from basketry.discovery.factors.pairs import events_of, purchases, table
from basketry.errors import BasketryError, require_number, require_whole
from basketry.storage.bundle import Bundle

KINDS = ("view", "like", "cart")
PROBES = 2_000
DIVERGED = 30.0
"""No entry of a sound fit comes near this: odds of e³⁰ to one."""
UPDATES = pl.Schema({"customer": pl.String, "event": pl.String, "product": pl.Int32})


@dataclass(kw_only=True)
class BPRH(FactorModel):
    """Ranks what a customer bought above what they only viewed, liked or carted, and that above the rest.

    Without such events it is plain BPR.

    Parameters
    ----------
    n_factors, epochs
        The length of the vectors, and the passes over the data.
    step, decay
        The step γ, and whether it falls in a straight line toward zero.
    penalty, bias_penalty
        The L2 penalties λ on factors and on products' biases.
    omega
        ω. The larger, the less a purchase is pulled above a product that was only looked at.
    events
        The kinds of event to learn from, each with a whole weight ρ: how much oftener it is drawn, and how much it
        counts in α. `{}` gives plain BPR.
    sets
        Compare sets of co-selected products, as the paper does, and not single ones. It runs on one CPU thread.
    spread
        The standard deviation of the normal start.
    """

    n_factors: int = 63
    epochs: int = 40
    step: float = 0.1
    decay: bool = True
    penalty: float = 0.0075
    bias_penalty: float = 0.1
    omega: float = 1000.0
    events: Mapping[str, int] = field(default_factory=lambda: {"view": 1, "like": 4, "cart": 8})
    sets: bool = False
    spread: float = 0.1
    REASON = "Chosen by customers with similar tastes"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("n_factors", self.n_factors, 1, 1_024)
        require_whole("epochs", self.epochs, 1, 100_000)
        for name, low, high in ("step", 1e-6, 10), ("omega", 1e-3, 1e9), ("spread", 1e-6, 1):
            require_number(name, getattr(self, name), low, high)
        for name in "penalty", "bias_penalty":
            require_number(name, getattr(self, name), 0, 100)
        if not isinstance(self.events, Mapping) or self.events.keys() - KINDS:
            raise BasketryError(f"events is {self.events!r}: give a dict from view, like or cart to a weight.")
        self.events = dict(self.events)
        for kind, weight in self.events.items():
            require_whole(f"The weight of a {kind}", weight, 1, MAX_WEIGHT)

    @property
    def n_steps(self) -> int:
        """How many gradient steps the fit took."""
        return self._fit.saved["n_steps"]

    @property
    def history(self) -> pl.DataFrame:
        """The learning curve. For a fixed sample of touched products, each beside a random one: after each `epoch`,
        the mean of −ln σ(r_I − r_K) as `loss`, and the share that is in the right order as `auc`."""
        return self._fit.saved["history"].clone()

    @property
    def note(self) -> str | None:
        """What a user should know about this fit."""
        step = self._fit.saved["step"]
        return None if step == self.step else f"BPRH diverged with a step of {self.step:g}, and used {step:g}."

    def _learn(self, data: Dataset) -> Bundle:
        if self.sets and current_device().is_gpu:
            raise BasketryError("Steps on sets go one at a time, which is no job for a GPU: leave out sets or device.")
        bought = purchases(data)
        events = {
            kind: table(rows["customer"].to_numpy(), rows["product"].to_numpy(), bought.shape)
            for kind in self.events
            if len(rows := events_of(data, kind))
        }
        feedback = Feedback.of(bought, events, self.events, self.omega)
        known = (np.bincount(feedback.touched, minlength=len(data.products)) + data.baskets_per_product) > 0
        sets = co_selected(bought) if self.sets else None
        with Pool(self.threads, calls_blas=False) as pool:
            saved, step = blocks.without_divergence(lambda one: self._try(one, feedback, known, sets, pool), self.step)
        active = np.diff(feedback.start) > 0
        saved["customers"][~active, :-1], saved["products"][~known] = 0, 0
        updates = {"updates": pl.DataFrame(schema=UPDATES), "updated": {}}
        return saved | updates | {"known_customers": active, "known_products": known, "step": step}

    def _try(
        self, step: float, feedback: Feedback, known: np.ndarray, sets: tuple[np.ndarray, ...] | None, pool: Pool
    ) -> Bundle | None:
        random, width, listed = np.random.default_rng(self.seed), self.n_factors + 1, np.flatnonzero(known)
        customers, products = (
            simd.as_rows(random.standard_normal((n, width), dtype=np.float32) * self.spread)
            for n in (len(feedback.alpha), len(known))
        )
        customers[:, self.n_factors] = 1
        device = current_device()
        customers, products, alpha = map(device.put, (customers, products, feedback.alpha))
        # A set reaches across any grouping of the products.
        n_groups = 1 if sets else blocks.group_count(len(feedback.touched), len(listed))
        edges, runs = blocks.even_edges(feedback.start, n_groups), (feedback.start, feedback.touched, feedback.weight)

        def draw(block: tuple[int, int], groups: list[np.ndarray], keys: np.ndarray) -> np.ndarray:
            return draw_steps(edges[block[0]], edges[block[0] + 1], *runs, groups[block[1]], len(known), keys[block])

        def levels(block: tuple[int, int], groups: list[np.ndarray], keys: np.ndarray) -> Levels:
            return by_level(draw(block, groups, keys), len(customers), len(products))

        def work(block: tuple[int, int], groups: list[np.ndarray], keys: np.ndarray, rate: np.ndarray) -> int:
            steps = draw(block, groups, keys)
            if sets:
                take_set_steps(steps, customers, products, alpha, rate, *runs, *sets)
            else:
                take_steps(steps, customers, products, alpha, rate)
            return len(steps)

        n_steps, curve, (u, i, k) = 0, [], map(device.put, self._probes(feedback, listed))
        for epoch in range(self.epochs):
            # Products are dealt afresh, since a step compares them only within a group.
            groups = np.array_split(random.permutation(listed), n_groups)
            keys = random.integers(2**63, size=(n_groups, n_groups), dtype=np.uint64)
            rate = self._rates(step, epoch)
            for turn in blocks.rounds(n_groups, random):
                if device.is_gpu:
                    n_steps += take_levels(
                        device, pool.map(levels, turn, groups, keys), customers, products, alpha, rate
                    )
                else:
                    n_steps += pool.sum(work, turn, groups, keys, rate)
            if not all(float(one.min()) > -DIVERGED and float(one.max()) < DIVERGED for one in (customers, products)):
                return None
            lead = device.get((customers[u] * (products[i] - products[k])).sum(axis=1)).astype(np.float64)
            curve.append((epoch + 1, np.logaddexp(0, -lead).mean(), np.mean(lead > 0)))
        history = pl.DataFrame(curve, ["epoch", "loss", "auc"], orient="row")
        customers, products = (device.get(one)[:, :width].copy() for one in (customers, products))
        return {"customers": customers, "products": products, "n_steps": n_steps, "history": history}

    def _probes(self, feedback: Feedback, listed: np.ndarray) -> tuple[np.ndarray, ...]:
        random = np.random.default_rng([self.seed, PROBES])
        at = random.integers(len(feedback.touched), size=PROBES)
        return feedback.start.searchsorted(at, "right") - 1, feedback.touched[at], random.choice(listed, PROBES)

    def _rates(self, step: float, epoch: int, move_products: bool = True) -> np.ndarray:
        step *= 1 - self.decay * epoch / self.epochs
        return rates(self.n_factors, step, self.penalty, self.bias_penalty, move_products)

    def update(
        self, customer: object, bought: Some = None, *, viewed: Some = None, liked: Some = None, carted: Some = None
    ) -> Self:
        """Take in what one customer, known or new, has done since the fit. Only their own factors change.

        They are learnt again from all that the customer has done, on single products.
        """
        fit, name = self._fit, spell(customer)
        news = zip(("buy", *KINDS), map(self._codes, (bought, viewed, liked, carted)), strict=True)
        rows = pl.DataFrame([(name, kind, code) for kind, codes in news for code in codes], UPDATES, orient="row")
        updates, (code,) = pl.concat([fit.saved["updates"], rows]), fit.data.customer_ids.codes([name])
        first, end = fit.data.events["customer"].search_sorted(np.array([code, code + 1])) if code >= 0 else (0, 0)
        earlier, later = fit.data.events[first:end], updates.filter(customer=name)

        def done(kind: str, before: np.ndarray) -> sparse.csr_matrix:
            codes = np.append(before, later.filter(event=kind)["product"].to_numpy())
            codes = codes[self.known_products[codes]]
            return table(np.zeros_like(codes), codes, (1, len(self.known_products)))

        events = {kind: done(kind, earlier.filter(event=kind)["product"].to_numpy()) for kind in self.events}
        feedback = Feedback.of(done("buy", fit.bought[code].indices), events, self.events, self.omega)
        if len(feedback.touched):
            vector, _ = blocks.without_divergence(lambda step: self._fold_in(step, feedback), fit.saved["step"])
            fit.saved["updated"] = fit.saved["updated"] | {name: vector.tolist()}
            if code >= 0:
                self.customer_factors[code], self.known_customers[code] = vector, True
        fit.saved["updates"] = updates
        return self

    def _fold_in(self, step: float, feedback: Feedback) -> np.ndarray | None:
        listed, width = np.flatnonzero(self.known_products), self.n_factors + 1
        keys = np.random.default_rng(self.seed).integers(2**63, size=self.epochs, dtype=np.uint64)
        runs, own = (feedback.start, feedback.touched, feedback.weight), simd.as_rows(np.eye(1, width, width - 1))
        for epoch, key in enumerate(keys):
            steps = draw_steps(0, 1, *runs, listed, len(self.known_products), key)
            # Each step gets its own copies of its products' rows.
            drawn = steps[:, 1:]
            rows = simd.as_rows(self.product_factors[drawn.ravel()])
            drawn[:] = np.where(drawn < 0, drawn, np.arange(drawn.size).reshape(-1, 3))
            take_steps(steps, own, rows, feedback.alpha, self._rates(step, epoch, move_products=False))
        return own[0, :width] if np.abs(own).max() < DIVERGED else None

    def _customers(self, ids: pl.Series, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, sparse.csr_matrix]:
        (vectors, known, seen), saved = super()._customers(ids, codes), self._fit.saved
        if len(saved["updates"]):
            asked = pl.DataFrame({"customer": ids}).with_row_index("row")
            for row, name in asked.filter(pl.col("customer").is_in(list(saved["updated"]))).iter_rows():
                vectors[row], known[row] = saved["updated"][name], True
            later = asked.join(saved["updates"].filter(event="buy"), on="customer")
            seen = seen + table(later["row"].to_numpy(), later["product"].to_numpy(), seen.shape)
        return vectors, known, seen
