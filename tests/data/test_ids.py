import numpy as np
import polars as pl

from basketry.data.ids import UNKNOWN, IdMap, spell


def test_a_map_is_sorted_and_distinct():
    assert IdMap.of(pl.Series(["7", None, "007", "7"])).ids.to_list() == ["007", "7"]


def test_a_number_means_a_spelling_and_never_a_position():
    ids = IdMap(pl.Series(["007", "7", "17850"]))
    assert ids.codes([7, 17850.0, np.int64(7), "007", 0]).tolist() == [1, 2, 1, 0, UNKNOWN]
    assert spell(9007199254740993123) == "9007199254740993123"


def test_codes_and_spellings_undo_each_other():
    ids = IdMap(pl.Series(["b", "a"]))
    codes = ids.codes(pl.Series(["a", "x", None, "b"]))
    assert (codes.tolist(), codes.dtype) == ([1, UNKNOWN, UNKNOWN, 0], np.int32)
    assert ids.spellings(codes).to_list() == ["a", None, None, "b"]
