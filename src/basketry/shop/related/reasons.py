"""Why a product is related, in words whose figures are plain counts of the shop's sales."""

from __future__ import annotations

import numpy as np

from basketry.affinity import signals as s
from basketry.affinity import votes as v
from basketry.affinity.knowledge import Knowledge
from basketry.affinity.links import strongest_links
from basketry.data.dataset import KIND, Dataset
from basketry.shop.figures import share

TELLING, FEW = 1.25, 10
OWN_BASKETS = s.NAMES.index("own_baskets")


class Reasons:
    def __init__(self, data: Dataset, known: Knowledge) -> None:
        products = data.products
        self.known, self.n_baskets, self.has_order = known, data.n_baskets, data.clock.has_order
        self._names = products["name"].rechunk()
        self._categories = products.select(KIND).to_series().rechunk()

    def together(self, other: int, count: int, baskets: int, lift: float, whose: str = "") -> str:
        part = f"{count:,} of {baskets:,}" if count < FEW else f"{share(count / baskets)} of"
        return f"in {part} {whose}baskets with {self._names.item(other)}, {times(lift)} the usual rate"

    def afterwards(self, other: int, count: int, buyers: int, lift: float, whose: str = "") -> str:
        part = f"{count:,} of {buyers:,}" if count < FEW else f"{share(count / buyers)} of"
        return f"first bought later by {part} {whose}buyers of {self._names.item(other)}, {times(lift)} the usual rate"

    def popular(self, product: int) -> str:
        if not self.known.links.sales.item(product):
            return "in the catalogue, with few buyers or none"
        return f"in {share(self.known.links.held.item(product) / self.n_baskets)} of all baskets"

    def similar(self, product: int, other: int, name: float, company: float) -> str:
        catalogue, sales = self.known.catalogue, self.known.links.sales
        words = []
        if catalogue.category[product] == catalogue.category[other] > 0:
            words.append(f"also in {self._categories.item(product)}")
        elif catalogue.department[product] == catalogue.department[other] > 0:
            words.append("of the same department")
        if name > 0:
            words.append("a similar name" if name >= 0.3 else "a word of its name in common")
        if company >= 0.5 and min(sales[product], sales[other]) >= FEW:
            words.append("bought with the same products")
        return (
            f"like {self._names.item(other)}: {', '.join(words)}"
            if words
            else f"no clear likeness; {self.popular(product)}"
        )

    def cart(self, cart: np.ndarray, products: np.ndarray, signals: np.ndarray) -> list[str]:
        links, reasons = self.known.links, []
        found = strongest_links(links, cart, products).tolist()
        for product, row, (other, count) in zip(products.tolist(), signals.tolist(), found, strict=True):
            words = [self._own(int(row[s.HABIT]), int(row[OWN_BASKETS]))] if row[s.HABIT] > 0 else []
            baskets = links.held.item(other)
            lift = count and count * self.n_baskets / (baskets * links.held.item(product))
            if lift >= TELLING:
                words.append(self.together(other, count, baskets, lift))
            reasons.append("; ".join(words) or self._backed_off(cart, product, row))
        return reasons

    def _own(self, count: int, baskets: int) -> str:
        if baskets == 1:
            return "bought in their only order"
        some = "the last " if self.has_order else "a sample of "
        return f"bought in {count} of {some * (baskets > v.OWN_BASKETS)}{min(baskets, v.OWN_BASKETS)} orders"

    def _backed_off(self, cart: np.ndarray, product: int, signals: list[float]) -> str:
        """Where no pair speaks for it: its category, carts like this one, or its sales."""
        aisles, sold = self.known.aisles, self.popular(product)
        if len(cart) > 2 and signals[v.LIKE] > 0:
            return f"bought in baskets like this cart; {sold}"
        own, rate, best, sales = aisles.of_product.item(product), 0.0, 0, 0
        for one in cart.tolist() if own else ():  # For a few numbers, plain Python is quicker than NumPy.
            if (theirs := aisles.of_product.item(one)) not in (0, own):
                baskets = aisles.sales.item(theirs)
                if (new := aisles.together.item(own, theirs) / max(baskets, FEW)) > rate:
                    rate, best, sales = new, one, baskets
        usual = aisles.sales.item(own) / self.n_baskets
        if rate >= TELLING * usual > 0 and sales >= FEW:
            mine, other = self._categories.item(product), self._categories.item(best)
            return f"{mine} is in {share(rate)} of baskets with {other}, {times(rate / usual)} the usual rate"
        if signals[s.SAME_CATEGORY] > 0:
            return f"also in {self._categories.item(product)}; {sold}"
        if signals[v.PEERS] > 0 and len(cart) > 1:
            return f"bought by customers who also buy from this cart; {sold}"
        return f"popular: {sold}" if signals[s.SALES] >= FEW else sold


def times(lift: float) -> str:
    return f"{lift:,.0f} times" if lift >= 4.95 else f"{lift:.1f} times"
