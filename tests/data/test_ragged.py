from itertools import pairwise

import numpy as np
import pytest

from basketry.data import ragged


def runs_of(start, values):
    return [values[low:high].tolist() for low, high in pairwise(start)]


@pytest.mark.parametrize("seed", range(10))
def test_ragged_arrays_agree_with_lists(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(4, size=seed + 1)
    start, values = ragged.starts_of(sizes), np.arange(sizes.sum())
    runs = runs_of(start, values)
    assert [len(run) for run in runs] == sizes.tolist()
    assert ragged.owners(start).tolist() == [number for number, run in enumerate(runs) for _ in run]

    kept = rng.random(len(values)) < 0.5
    new_start, left = ragged.keep(start, kept)
    thinned = [[value for value in run if kept[value]] for run in runs]
    assert runs_of(new_start, values[kept]) == [run for run in thinned if run]
    assert left.tolist() == [bool(run) for run in thinned]

    picked = rng.integers(len(runs), size=5)
    new_start, positions = ragged.take(start, picked)
    assert runs_of(new_start, values[positions]) == [runs[number] for number in picked]
