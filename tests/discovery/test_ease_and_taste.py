import numpy as np

from basketry.data import ragged
from basketry.discovery.ease import OWN_RIDGE, RIDGE, ease
from basketry.discovery.taste import AS_NEXT, AS_PAST, WIDTH, Trips, taste


def weights(held):
    found = ease(ragged.starts_of(held.sum(axis=1)), np.nonzero(held)[1].astype(np.int32), held.shape[1])
    return found.weight * found.scale[:, None]


def test_ease_agrees_with_its_closed_form():
    held = np.random.default_rng(0).random((200, 12)) < 0.3
    gram = (held.T / np.sqrt(held.sum(axis=1).clip(1))) @ held
    own = gram.diagonal()
    ridge = RIDGE * 2 * np.triu(gram).sum() / 12 * (1 - OWN_RIDGE + OWN_RIDGE * own / own.mean())
    inverse = np.linalg.inv(gram + np.diag(ridge))
    exact = np.eye(12) - inverse / inverse.diagonal()
    np.testing.assert_allclose(weights(held), exact, atol=np.abs(exact).max() / 250)


def test_ease_holds_nothing_of_a_pair_that_two_customers_share():
    """Swap the partners in two couples of products: the margins stay, and only counts below three change."""
    crowd = np.repeat(np.eye(6, dtype=bool) | np.eye(6, dtype=bool)[5], 4, axis=0)

    def shop(times, *pairs):
        return weights(np.vstack([crowd, *[np.isin(np.arange(6), pair) for pair in pairs] * times]))

    np.testing.assert_allclose(shop(2, (0, 1), (2, 3)), shop(2, (0, 3), (2, 1)), atol=1e-6)
    assert shop(3, (0, 1), (2, 3))[0, 1] > shop(3, (0, 3), (2, 1))[0, 1] + 0.1


def test_ease_copes_with_any_small_shop():
    random = np.random.default_rng(1)
    for _ in range(100):
        assert np.isfinite(weights(random.random(random.integers(1, 40, 2)) < random.random() ** 2)).all()


def lifts(groups, times, has_dates, word=None):
    """Each customer buys 8 of their group's 20 products, in four trips. The last product of each never sells."""
    random = np.random.default_rng(0)
    product = np.concatenate([20 * group + random.permutation(19)[:8] for group in groups]).astype(np.int32)
    trips = Trips(np.arange(len(groups) + 1) * 4, np.arange(4 * len(groups) + 1) * 2, product, times.repeat(4))
    words = (np.zeros(41, np.int64), np.zeros(0, np.int32)) if word is None else (np.arange(41), word)
    parts, table = taste(trips, has_dates, *words, np.zeros(40, np.int32), 0)
    vectors = np.pad(table, ((0, 1), (0, 0)))[parts].sum(axis=1)
    return vectors[:, AS_PAST + 1 : WIDTH] @ vectors[:, AS_NEXT + 1 :].T


def within_over_between(lift):
    return lift[:19, :19].mean() - lift[:19, 20:39].mean()


def test_taste_finds_groups_and_a_word_carries_them_to_an_unsold_product():
    groups, times = np.arange(600) % 2, np.zeros(600, np.int64)
    plain, worded = lifts(groups, times, False), lifts(groups, times, False, np.arange(40, dtype=np.int32) // 20)
    assert within_over_between(plain) > 1 and not plain[:, 19].any()
    assert worded[:19, 19].min() > worded[:19, 39].max() + 1


def test_a_season_is_no_taste():
    groups, times = np.arange(6_000) // 3_000, np.arange(6_000)
    seasonal, blind = (within_over_between(lifts(groups, times, has_dates)) for has_dates in (True, False))
    assert abs(seasonal) < blind / 2
