import numpy as np
import pytest

from basketry.compute.topk import top_k
from basketry.data import ragged


@pytest.mark.parametrize("k", [1, 3, 128, 129, 10**12])
def test_lists_agree_with_a_stable_sort(k):
    random = np.random.default_rng(0)
    start = ragged.starts_of(np.append(random.integers(0, 300, 40), 0))
    scores = random.choice([-np.inf, np.nan, *range(-20, 20)], start[-1])
    list_start, positions = top_k(scores, start, k)
    for run in range(len(start) - 1):
        valid = [at for at in range(start[run], start[run + 1]) if scores[at] > -np.inf]
        assert (
            positions[list_start[run] : list_start[run + 1]].tolist() == sorted(valid, key=lambda at: -scores[at])[:k]
        )
