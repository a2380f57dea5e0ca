import numpy as np
import polars as pl
import pytest

from basketry.motivations.describe import trends, typical_categories, typical_products
from basketry.motivations.naming import name_motivations


def items_of(names, **columns):
    empty = pl.lit(None, pl.String)
    items = pl.DataFrame({"product": [f"p{row}" for row in range(len(names))], "name": names})
    items = items.with_columns(brand=empty, category=empty, department=empty, pooled=False)
    return items.with_columns(pl.Series(name, values) for name, values in columns.items())


def blocks(*sizes):
    """Counts in which each motivation has its own run of items."""
    return 100.0 * np.repeat(np.eye(len(sizes)), sizes, axis=0)


@pytest.mark.parametrize("column", ["category", "department"])
def test_names_come_from_distinctive_categories_not_from_best_sellers(column):
    items = items_of(list("abcde"), **{column: ["MILK", "CEREAL", "JAM", "DOG FOOD", "CAT FOOD"]})
    counts = np.array([[900.0, 900], [300, 0], [200, 0], [0, 300], [0, 200]])
    assert name_motivations(items, counts) == ["Cereal & jam", "Dog food & cat food"]


def test_without_categories_names_are_shared_phrases_not_colours_or_sizes():
    names = ["RED LUNCH BAG", "RED SPOTTY LUNCH BAG 20CM", "SET OF 3 RED LUNCH BAG", "LUNCH BAG, OWLS"]
    names += [
        "SET OF 6 CHRISTMAS STARS BLUE",
        "SET OF 2 BLUE CHRISTMAS TREES",
        "BLUE CHRISTMAS WREATH",
        "CHRISTMAS ELF",
    ]
    assert name_motivations(items_of(names), blocks(4, 4)) == ["Lunch bag", "Christmas"]


def test_words_tell_apart_motivations_within_one_category():
    items = items_of(["Thé vert", "Thé noir", "Café moulu", "Café en grains"], category=["Boissons"] * 4)
    assert name_motivations(items, blocks(2, 2)) == ["Thé", "Café"]


def test_bare_ids_name_the_leading_products():
    counts = np.array([[9.0, 0], [5, 0], [1, 0], [0, 4], [0, 7]])
    assert name_motivations(items_of(["85123A", "007", "7", "10", "11"]), counts) == ["85123A & 007", "11 & 10"]


@pytest.mark.parametrize("seed", range(10))
def test_names_are_always_short_distinct_and_there(seed):
    random = np.random.default_rng(seed)
    words = ["tea", "TEA", "green", "12", "", "&", "茶", "x" * 200, "cup\nmug"]
    n_items, n_motivations = random.integers(1, 30), random.integers(1, 12)
    names = [" ".join(random.choice(words, 3)) for _ in range(n_items)]
    items = items_of(
        names, category=pl.Series([[None, *words][i] for i in random.integers(seed + 1, size=n_items)], dtype=pl.String)
    )
    counts = random.gamma(0.3, 10, (n_items, 3))[:, random.integers(3, size=n_motivations)]
    counts[:, 0] *= seed % 2
    found = name_motivations(items, counts)
    assert len({name.casefold() for name in found}) == n_motivations
    assert all(0 < len(name) <= 70 and name == " ".join(name.split()) for name in found)


def test_typical_products_skip_best_sellers_pools_and_flukes():
    items = items_of(["Milk", "Oats", "Fluke", "Rare cereal", "Dog food"], pooled=[False, False, False, True, False])
    counts = np.array([[500, 500], [200, 0], [1, 0], [299, 0], [0.001, 500]], dtype=np.float32)
    table = typical_products(items, counts, 5)
    assert table.columns == ["motivation", "rank", "product", "name", "category", "probability", "lift"]
    assert table.filter(motivation=1)["name"].to_list() == ["Oats", "Fluke", "Milk"]
    assert table.row(0) == (1, 1, "p1", "Oats", None, pytest.approx(0.2, 1e-4), pytest.approx(2, 1e-4))
    assert typical_products(items, counts, 1)["name"].to_list() == ["Oats", "Dog food"]


def test_typical_categories_count_pools_and_leave_out_the_unknown():
    items = items_of(list("abcd"), category=["Tea", "Tea", None, "Jam"], pooled=[False, True, False, False])
    counts = np.array([[30.0, 0], [20, 0], [50, 0], [0, 100]])
    assert typical_categories(items, counts, 3).rows() == [(1, 1, "Tea", 0.5, 2.0), (2, 1, "Jam", 1.0, 2.0)]
    assert typical_categories(items_of(list("abcd")), counts, 3).shape == (0, 5)


def timeline_of(purchases):
    motivation, period = np.indices(purchases.shape).reshape(2, -1) + 1
    return pl.DataFrame({"period": period, "motivation": motivation, "purchases": purchases.ravel() * 1.0})


def test_trends_find_a_peak_and_a_rise():
    rate = np.full((40, 52), 500.0)
    rate[0, 30] *= 3
    rate[1, 26:] *= 1.4
    table = trends(timeline_of(np.random.default_rng(0).poisson(rate)))
    assert table.drop_nulls("peak").select("motivation", "peak", "peak_ratio").rows() == [
        (1, 31, pytest.approx(2.7, 0.1))
    ]
    assert table.drop_nulls("late").select("motivation", "early", "late").rows() == [
        pytest.approx((2, 1 / 40, 1.4 / 40.4), 0.03)
    ]


@pytest.mark.parametrize("baskets, size", [(2, 4), (10, 10), (100, 20)])
def test_trends_seldom_take_noise_for_a_pattern(baskets, size):
    table = trends(timeline_of(size * np.random.default_rng(0).poisson(baskets, (200, 52))))
    assert table["peak"].count() + table["late"].count() <= 4


def test_a_tills_category_labels_are_tidied():
    labels = ["FRZN PIZZA", "CANDY - CHECKLANE", "Food > Drinks > Tea", "BAKED BREAD/BUNS/ROLLS", "FROZEN PEAS"]
    names = name_motivations(items_of(list("abcde"), category=labels), blocks(1, 1, 1, 1, 1))
    assert names == ["Frozen pizza", "Candy", "Tea", "Baked bread", "Frozen peas"]


def test_a_qualifier_stays_where_it_tells_categories_apart():
    items = items_of(list("ab"), category=["Grocery - Dairy", "Grocery - Bakery"])
    assert name_motivations(items, blocks(1, 1)) == ["Grocery - dairy", "Grocery - bakery"]


def test_a_vague_word_gives_way_to_its_main_kinds():
    names = ["JUMBO BAG OWLS", "JUMBO BAG APPLES", "LUNCH BAG CARS", "LUNCH BAG SUKI", "SHOE BAG", "TEA", "JAM"]
    assert name_motivations(items_of(names), blocks(5, 2))[0] == "Jumbo bag & lunch bag"


def test_a_short_name_is_not_cut_to_one_of_its_words():
    items = items_of(["baking powder", "washing powder", "long life bakery product", "jam"])
    counts = np.array([[90.0, 0, 0], [5, 0, 0], [0, 50, 0], [0, 0, 50]])
    assert name_motivations(items, counts) == ["Baking powder", "Long life bakery product", "Jam"]
