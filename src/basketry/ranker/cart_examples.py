"""What completing a cart is learnt from: the latest baskets, each with a few products hidden."""

from __future__ import annotations

import numpy as np

from basketry.affinity.baskets import Baskets
from basketry.affinity.signals import Carts
from basketry.data import ragged

HELD_SHARE, MOST_HELD, FEWEST_HELD = 0.4, 25_000, 150
STAGED_LINES, MOST_STAGES = 3_000_000, 4
CARTS_PER_BASKET, HELD_PER_BASKET = 6, 300
LARGEST_CART = 100
MOST_HIDDEN = 3
"""A large basket gives several labels for the cost of one cart."""
PARTLY_FILLED, KNOWN, STRANGERS = 0.3, 0.45, 0.5
"""The shares of carts that hold only a few products of their basket; that come with their customer; and, of the
others, that are treated as a first visit, with none of their customer's baskets to be found."""


def held_baskets(baskets: Baskets, seed: int) -> list[np.ndarray]:
    """The latest baskets of two products or more, in stages; none where they are too few to learn from.

    Each stage is completed from the sales before it. A large shop has one; a smaller one needs more of its baskets,
    and one stage would show the learner counts that are far staler than those it will be given.
    """
    order, sizes = baskets.order, baskets.sizes
    if not len(baskets.dates):
        order = np.random.default_rng(seed).permutation(len(order))
        order = order[np.argsort(order - baskets.shopper_start[baskets.shopper[order] + 1], kind="stable")]
    order = order[sizes[order] > 1]
    most = min(int(HELD_SHARE * len(order)), MOST_HELD)
    if most < FEWEST_HELD:
        return []
    n_stages = int(np.clip(STAGED_LINES // len(baskets.product), 1, MOST_STAGES))
    return [np.sort(stage) for stage in np.array_split(order[-most:], n_stages)]


def fair_share(baskets: Baskets, held: np.ndarray) -> np.ndarray:
    """The held baskets, less the earlier ones of a shopper with so many that the learner could know them by heart."""
    later = ragged.ranks(baskets.shopper[held[::-1]])[::-1]
    return held[later < max(len(held) // HELD_PER_BASKET, 1)]


def training_carts(baskets: Baskets, held: np.ndarray, most: int, seed: int) -> tuple[Carts, np.ndarray]:
    """Carts, and the shopper of each. None sees its own basket, a later one of its shopper's, or a later date."""
    random = np.random.default_rng(seed)
    turns = [held[baskets.sizes[held] > turn] for turn in range(CARTS_PER_BASKET)]
    basket = np.concatenate([random.permutation(turn) for turn in turns])[:most]
    start, lines = ragged.take(baskets.start, basket)
    owner, whole = ragged.owners(start), np.diff(start)
    full = np.minimum(whole - np.minimum(1 + whole // 6, MOST_HIDDEN), LARGEST_CART)
    product = baskets.product[lines[np.argsort(owner + random.random(len(lines)))]]
    partly, known, stranger = random.random((3, len(basket))) < np.array([[PARTLY_FILLED], [KNOWN], [STRANGERS]])
    sizes = np.where(partly, np.minimum(random.geometric(0.45, len(basket)), full), full)
    place, n_hidden = np.arange(len(lines)) - start[owner], np.minimum(whole - sizes, MOST_HIDDEN)
    hidden, is_hidden = np.full((len(basket), MOST_HIDDEN), -1, np.int32), place < n_hidden[owner]
    hidden[owner[is_hidden], place[is_hidden]] = product[is_hidden]

    shopper, day = baskets.shopper[basket], baskets.day[basket]
    first, stop = baskets.shopper_start[shopper], baskets.shopper_start[shopper + 1]
    now = baskets.dates.searchsorted(day) if len(baskets.dates) else np.full(len(basket), len(baskets.order))
    stranger &= ~known
    hidden_from, no_peer = np.where(stranger, first, basket), np.where(stranger | known, shopper, -1)
    askers = np.column_stack([now, now, hidden_from, stop, no_peer, first, np.where(known, basket, first), day])
    cart = product[~is_hidden & (place < (n_hidden + sizes)[owner])]
    return Carts(ragged.starts_of(sizes), cart, askers, hidden), shopper
