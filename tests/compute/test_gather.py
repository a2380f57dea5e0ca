import numpy as np
import pytest

from basketry.compute import gather
from basketry.compute.pool import Pool, available_threads, thread_limit


@pytest.fixture(params=[0, 1, 5, 1_000])
def rows(request, monkeypatch):
    """Codes from −1 to 299 in runs, and which of them are kept, across many small tiles."""
    monkeypatch.setattr(gather, "TILE", 16)
    rng = np.random.default_rng(0)
    return rng.integers(-1, 300, request.param).repeat(3).astype(np.int32), rng.random(3 * request.param) < 0.7


def test_tiled_passes_match_plain_ones(rows):
    codes, kept = rows
    values = np.arange(300.0) ** 2
    assert gather.gather(values, codes).tolist() == values[codes].tolist()
    assert gather.find(lambda tile: kept[tile], len(kept)).tolist() == np.flatnonzero(kept).tolist()
    assert set(np.flatnonzero(gather.occurring(codes, 300, kept))) == set(codes[kept]) - {-1}


def test_only_repeats_are_left_out(rows):
    codes, kept = rows
    other = np.arange(len(codes)) // 5
    found = list(zip(*gather.without_repeats(kept, codes, other), strict=True))
    assert list(dict.fromkeys(found)) == list(dict.fromkeys(zip(codes[kept], other[kept], strict=True)))
    assert len(found) < kept.sum() or len(codes) < 100


def test_a_thread_limit_holds_for_its_block():
    with thread_limit(7), thread_limit(None):
        assert (Pool().threads, Pool(3).threads) == (7, 3)
    assert Pool().threads == available_threads()
