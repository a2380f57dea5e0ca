"""Each way to relate products, from the products asked about to the table."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import polars as pl

from basketry.affinity.crowd import within_share
from basketry.affinity.pairs import Pairs
from basketry.affinity.similar import Likeness
from basketry.compute.ballot import CROWD
from basketry.compute.topk import top_k
from basketry.data import ragged
from basketry.data.dataset import Dataset
from basketry.data.ids import UNKNOWN, as_ids, spell
from basketry.data.labels import customers_of
from basketry.data.lists import Filters, Lists
from basketry.data.lookup import Names
from basketry.errors import BasketryError
from basketry.ranker.cart import CartRanker
from basketry.shop.related.reasons import TELLING, Reasons, times

SURE, RAREST = 3.0, 0.02
"""A lift is listed from this root LLR and this share of the product's baskets: rarer ones are flukes."""
SEGMENT_PRIOR, TILTING = 10, 3

Listed = tuple[np.ndarray, np.ndarray, list[str]]
"""Products, best first, with their scores and reasons."""


class RelatedLists:
    def __init__(self, ranker: CartRanker, stopped: np.ndarray) -> None:
        self.ranker, self.data, self.known, self._selling = ranker, ranker.data, ranker.known, ~stopped
        self.lists, self.reasons = Lists(self.data), Reasons(self.data, self.known)
        self.names = Names(self.data, self.known.links.sales)
        self._pairs = lru_cache(16)(self._count_pairs)
        self._sales = lru_cache(16)(self._count_sales)

    def answer(
        self, products: object, by: str, k: int, customer: object, segment: object, filters: Filters, stopped: bool
    ) -> pl.DataFrame:
        cart, allowed = self.names.codes(products), self.lists.eligible(filters)
        label = segment if segment is None or isinstance(segment, str) else spell(segment)
        if not stopped:
            allowed &= self._selling
        allowed[cart] = False
        if by == "cart":
            product, score, reasons = self._cart(cart, allowed, k, customer, label)
        elif by == "similar":
            product, score, reasons = self._similar(cart, allowed, k)
        else:
            product, score, reasons = self._filled(self._counted(cart, allowed, k, by, label), allowed, k)
        return self.lists.table(np.array([0, len(product)]), product, score, reasons)

    def _best(self, product: np.ndarray, score: np.ndarray, k: int) -> np.ndarray:
        return self.lists.best(np.array([0, len(product)]), product, score, k)[1]

    def _cart(self, cart: np.ndarray, allowed: np.ndarray, k: int, customer: object, segment: str | None) -> Listed:
        ids = [] if customer is None else as_ids(customer)
        if customer is not None and len(ids) != 1:
            raise BasketryError(f"A cart has one customer, not {len(ids):,}: give one id.")
        code = self.data.customer_ids.codes(ids) if ids else np.array([UNKNOWN])
        carts = self.ranker.carts(np.array([0, len(cart)]), cart, code)
        tilt = None if segment is None else self._tilt(cart, segment)
        rows, score = self.ranker.rows(np.arange(1), carts, allowed, k, tilt)
        best = self._best(rows.product, score, k)
        product = rows.product[best]
        reasons = self.reasons.cart(cart, product, rows.signals[best])
        if segment is not None:
            own, sales = self._pairs("basket", segment), np.maximum(self.known.links.held[product], 1)
            theirs, everyone = self._sales(segment), self._sales(None)
            is_common = theirs[product] * float(everyone.sum()) > everyone[product] * float(theirs.sum())
            lifts = is_common * own.first[product] / own.total / sales * self.data.n_baskets
            notes = (f"; {times(lift)} as common in this segment" if lift >= TELLING else "" for lift in lifts)
            reasons = [reason + note for reason, note in zip(reasons, notes, strict=True)]
        if ids and self.data.places(code)[0, 0] < 0:
            reasons = [f"{reason}; no earlier order of this customer is known" for reason in reasons]
        return product, score[best], reasons

    def _tilt(self, cart: np.ndarray, segment: str) -> np.ndarray:
        """How much more than the whole shop the segment buys of each product; and then, beside the cart's rarest."""
        own, shop = self._pairs("basket", segment), self._pairs("basket", None)
        some = cart[np.argsort(shop.first[cart], kind="stable")[:TILTING]].tolist()
        tilt = np.ones(shop.n_products, np.float32)
        sales = self._sales(segment), self._sales(None)
        for seen, usual in sales, (sum(map(own.row, some)), sum(map(shop.row, some))):
            expected = np.float32(np.sum(seen) / max(np.sum(usual), 1)) * np.float32(usual)
            tilt = (np.float32(seen) + SEGMENT_PRIOR * tilt) / (expected + SEGMENT_PRIOR)
        return tilt

    def _of_segment(self, segment: str) -> Dataset:
        marks = np.append(customers_of(self.data, segment), False)
        own = self.data.select(lambda shard: shard.with_customers(marks[shard.customer]))
        if not own.n_baskets:
            raise BasketryError(f"No customer of the segment {segment!r} has bought anything: choose another.")
        return own

    def _count_pairs(self, by: Literal["basket", "next"], segment: str | None) -> Pairs:
        data = self.data if segment is None else self._of_segment(segment)
        if by == "next" and not (data.n_customers and data.clock.has_order):
            raise BasketryError(
                "--by next needs customers and the order of their baskets: use --by llr, or fit again with "
                "--column customer=NAME and --column time=NAME."
            )
        if by == "basket":
            return Pairs.public(data)
        return Pairs.of(data.select(lambda shard: shard.with_customers(shard.customer >= 0)), by)

    def _count_sales(self, segment: str | None) -> np.ndarray:
        """As `Links.sales`, which no one customer can sway."""
        pairs = self._pairs("basket", segment)
        kept = within_share(ragged.starts_of(np.bincount(pairs.owner)), pairs.member, pairs.n_products)
        return np.bincount(pairs.member[kept], minlength=pairs.n_products)

    def _counted(self, cart: np.ndarray, allowed: np.ndarray, k: int, by: str, segment: str | None) -> Listed:
        """Partners above chance. For several products, the highest lift, or the sum of the root LLRs."""
        pairs = self._pairs("next" if by == "next" else "basket", segment)
        columns = []
        for one in cart.tolist():
            fewest = max(CROWD, int(np.ceil(RAREST * pairs.first[one])) if by == "lift" else 0)
            depth = k if len(cart) == 1 and by != "lift" else None
            found = pairs.neighbours(depth, products=np.array([one]), min_count=fewest, allowed=allowed)
            lift = found.count * float(pairs.total) / pairs.first[one] / pairs.second[found.product]
            value, kept = (lift, found.score >= SURE) if by == "lift" else (found.score, found.score > 0)
            columns.append([x[kept] for x in (found.product, value, np.full(len(lift), one), found.count, lift)])
        product, value, source, count, lift = map(np.concatenate, zip(*columns, strict=True))
        order = np.lexsort((-value, product))
        first = np.flatnonzero(np.diff(product[order], prepend=-1))
        score = value[order[first]] if by == "lift" else np.add.reduceat(value[order], first)
        best = self._best(product[order[first]], score, k)
        product, source, count, lift = (x[order[first[best]]] for x in (product, source, count, lift))
        whose = "" if segment is None else "this segment's "
        say = self.reasons.afterwards if by == "next" else self.reasons.together
        facts = zip(source.tolist(), count.tolist(), pairs.purchases[source].tolist(), lift.tolist(), strict=True)
        return product, score[best], [say(*fact, whose) for fact in facts]

    def _filled(self, listed: Listed, allowed: np.ndarray, k: int) -> Listed:
        """Best sellers fill a short list, with a score of zero."""
        product, score, reasons = listed
        if len(product) == k:
            return listed
        allowed[product], order = False, self.known.best_sellers
        more = order[allowed[order]][: k - len(product)]
        reasons += [f"no clear link; {self.reasons.popular(one)}" for one in more]
        return np.append(product, more), np.append(score, np.zeros(len(more))), reasons

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(self.known)

    def _similar(self, cart: np.ndarray, allowed: np.ndarray, k: int) -> Listed:
        """For several products, the likeness to the closest of them."""
        (score, name, company), source = self._likeness.to(int(cart[0])), np.full(len(allowed), cart[0])
        for one in cart[1:].tolist():
            new = self._likeness.to(one)
            leads = new[0] > score
            score[leads], name[leads], company[leads], source[leads] = (*(values[leads] for values in new), one)
        score *= allowed
        product = top_k(np.where(score > 0, score, -np.inf), np.array([0, len(score)]), k)[1]
        facts = zip(product.tolist(), source[product].tolist(), name[product], company[product], strict=True)
        return self._filled((product, score[product], [self.reasons.similar(*fact) for fact in facts]), allowed, k)
