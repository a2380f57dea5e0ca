import numpy as np

from basketry.compute import simd
from basketry.compute.jit import kernel
from basketry.compute.random import uniform
from basketry.compute.simd import LANES, load, store


@kernel
def everything(x, positive, out):
    for at in range(0, len(x), LANES):
        v = load(x, at)
        store(out[0], at, simd.exp(v))
        store(out[1], at, simd.log(load(positive, at)))
        store(out[2], at, simd.running_total(v))
        store(out[3], at, simd.splat(simd.total(v)))
        store(out[4], at, simd.splat(simd.largest(v)))
        store(out[5], at, simd.splat(simd.count_below(v, 3)))
        store(out[6], at, simd.where_below(simd.lane_numbers(1), 5, (1 - v) * 2, simd.maximum(v, 0) / 4))


def test_vectors_agree_with_numpy():
    random = np.random.default_rng(0)
    x = random.uniform(-50, 50, (500, LANES)).astype(np.float32)
    positive = (10 ** random.uniform(-30, 30, x.shape)).astype(np.float32)
    out = np.zeros((7, x.size), np.float32)
    everything(x.ravel(), positive.ravel(), out)
    exp, log, running, total, largest, below, mixed = out.reshape(7, *x.shape)
    np.testing.assert_allclose(exp, np.exp(x.astype(float).clip(-40, 40)), rtol=3e-7)
    np.testing.assert_allclose(log, np.log(positive.astype(float)), rtol=3e-7, atol=1e-7)
    np.testing.assert_allclose(running, x.cumsum(axis=1), atol=1e-4)
    np.testing.assert_allclose(total[:, 0], x.sum(axis=1), atol=1e-4)
    np.testing.assert_array_equal(largest[:, 0], x.max(axis=1))
    np.testing.assert_array_equal(below[:, 0], (x < 3).sum(axis=1))
    np.testing.assert_array_equal(mixed, np.where(np.arange(LANES) < 4, (1 - x) * 2, x.clip(0) / 4))


def test_rows_are_padded_and_aligned():
    rows = simd.as_rows(np.ones((3, 17)))
    assert (rows.shape, rows.sum(), rows.ctypes.data % 64) == ((3, 32), 51, 0)


def test_uniform_is_even_and_unrelated_from_one_draw_to_the_next():
    draws = kernel(lambda: np.array([uniform(np.uint64(5), n) for n in range(100_000)]))()
    assert 0 <= draws.min() < draws.max() < 1
    assert np.abs(np.histogram(draws, 20, (0, 1))[0] - 5_000).max() < 300
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.015
