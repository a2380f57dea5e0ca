"""Each CUDA kernel against its twin on the CPU. Tests of whole algorithms on every device are with their models."""

from collections import Counter
from copy import deepcopy
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import basketry
from basketry.compute import gpu, simd
from basketry.compute.device import CPU
from basketry.compute.pool import Pool
from basketry.data import ragged
from basketry.discovery.bprh.steps import NONE, rates, take_steps
from basketry.discovery.bprh.steps_twin import by_level, take_levels
from basketry.motivations.inference import gibbs_twin, start, trip_kernels, trip_twins
from basketry.motivations.inference.gibbs_twin import GpuGibbs
from tests.gpu import emulator
from tests.gpu.devices import ON_GPUS, on
from tests.motivations import twin
from tests.motivations.test_gibbs import log_joint

SOURCES = sorted(Path(basketry.__file__).parent.rglob("*.cu"))


@ON_GPUS
@pytest.mark.parametrize("m", [1, 32, 100])
def test_the_trip_kernels(device, m, monkeypatch):
    monkeypatch.setattr(gpu, "MOST_BLOCKS", 2)
    trips = twin.random_trips(m)

    def outputs(device, kernels):
        put, random = device.put, np.random.default_rng(0)

        def rows(count, n_rows=trips.n_trips, low=-2.0):
            return [put(simd.as_rows(one)) for one in random.uniform(low, 2, (count, n_rows, m))]

        (mu, pull, surprise, plain, assigned, new_mu, lagged), (s, new_s) = rows(7), rows(2, low=0.1)
        (phi, demand), (first, later, mu_sum, s_sum) = rows(2, 9, low=0.01), rows(4, trips.n_customers)
        precisions, real = put(simd.as_rows(random.random((2, m))) + 1), put(simd.as_rows(np.ones(m)))
        mu[0, 0], mu[1, 0] = 50, -50
        starts, size, work = put(trips.customer_start), put(np.float32(np.diff(trips.trip_start))), device.rows(1, 999)
        purchases = map(put, (trips.trip_start, trips.item, trips.weight))
        sums = kernels.assign(*purchases, mu, phi, real, assigned, demand, work[0])
        kernels.weigh_surprise(starts, mu, pull, first, later, precisions[0], surprise)
        read = starts, size, (mu, s), (assigned, surprise, pull), precisions, real, 0.8, 0.9
        more = kernels.newton_step(*read, plain, (new_mu, new_s), lagged, (mu_sum, s_sum), work[0])
        return map(device.get, (sums, more, assigned, demand, surprise, plain, new_mu, new_s, lagged, mu_sum, s_sum))

    for found, wanted in zip(outputs(device, trip_twins), outputs(CPU, trip_kernels), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


@ON_GPUS
@pytest.mark.parametrize(("n_rows", "n_columns"), [(3, 2), (2_048, 1), (2_500, 3), (2_500, 0)])
def test_gram(device, n_rows, n_columns):
    rows = np.random.default_rng(0).random((n_rows, 8), dtype=np.float32)
    found = device.get(device.gram(device.put(rows)[:, :n_columns], device.put(rows)[:, 3:]))
    np.testing.assert_allclose(found, rows[:, :n_columns].T.astype(float) @ rows[:, 3:], rtol=1e-5)


@ON_GPUS
def test_the_chain_visits_states_as_often_as_their_posterior_says(device):
    item, starts, priors, sweeps = np.array([0, 1, 2, 0]), np.array([0, 3, 4]), (0.4, 0.7), 1_500
    states = list(product(range(2), repeat=4))
    exact = softmax([log_joint(ragged.owners(starts), item, z, (2, 3, 2), priors) for z in states])
    chain, visits, pool = GpuGibbs(starts, item, 3, 2, 0, priors, device=device), Counter(), Pool(1)
    for _ in range(sweeps):
        chain.sweep(pool)
        visits[tuple(chain.motivations)] += 1
    seen = np.array([visits[z] for z in states]) / sweeps
    assert ((seen - exact) ** 2 / exact).sum() * sweeps < 2 * len(states) + 30


def uniform(key, counter):
    z = (key + counter * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z = (z ^ z >> shift) * factor % 2**64
    return ((z ^ z >> 31) >> 40) / 2**24


@ON_GPUS
@pytest.mark.parametrize("m", [5, 100])
def test_a_wave_draws_as_its_plain_twin_does(device, m, monkeypatch):
    monkeypatch.setattr(gibbs_twin, "WAVES", 1)
    trips, leanings = twin.random_trips(1), np.random.default_rng(0).random((3, m))
    chain = GpuGibbs(trips.trip_start, trips.item, 9, m, 0, (0.1, 0.2), device=device)
    chain.lean(leanings, np.arange(trips.n_trips) % 3)
    z, counts, by_lane = chain.motivations, chain.counts, np.argsort(np.arange(m) % 32, kind="stable")
    key, one = int(deepcopy(chain.random).integers(2**64, dtype=np.uint64)), np.eye(m)
    for trip, (low, high) in enumerate(pairwise(trips.trip_start.tolist())):
        elsewhere = counts.sum(axis=0) - one[z[low:high]].sum(axis=0)
        for n in range(low, high):
            in_trip, of_item = one[z[low:high]].sum(axis=0) - one[z[n]], counts[trips.item[n]] - one[z[n]]
            odds = (of_item + 0.2) * (in_trip + leanings[trip % 3] + 0.1) / (elsewhere + in_trip + 9 * 0.2)
            z[n] = by_lane[odds[by_lane].cumsum().searchsorted(uniform(key, n) * odds.sum())]
    chain.sweep(Pool(1))
    np.testing.assert_array_equal(chain.motivations, z)


@ON_GPUS
def test_the_chains_counts_stay_true_and_the_order_of_warps_changes_nothing(device, monkeypatch):
    trips, chains = twin.random_trips(0, n_customers=150, n_items=50, most_trips=12).pooled(), []
    for blocks in 99, 1:
        monkeypatch.setattr(gpu, "MOST_BLOCKS", blocks)
        chains.append(chain := GpuGibbs(trips.trip_start, trips.item, 50, 100, 7, device=device))
        first = chain.motivations
        start.run_chain(Pool(1), chain, 2)
    z, counts = chain.motivations, np.zeros((50, 100))
    np.add.at(counts, (trips.item, z), 1)
    assert (z != first)[trips.trip_start[:-1][np.diff(trips.trip_start) > 32] + 32].any()
    np.testing.assert_array_equal(chains[0].motivations, z)
    np.testing.assert_array_equal(chain.counts, counts)
    np.testing.assert_array_equal(chain.sizes, counts.sum(axis=0))


@ON_GPUS
@pytest.mark.parametrize("n_factors", [1, 70])
def test_steps_by_level_are_the_steps_in_turn(device, n_factors):
    random, blocks = np.random.default_rng(0), []
    for block, count in enumerate([400, 0, 30]):
        drawn = np.column_stack([random.integers(99, size=count), random.random((count, 400)).argsort()[:, :3]])
        blocks.append(np.int32(drawn * 3 + block))
        blocks[-1][::3, 2] = NONE
    rows = [simd.as_rows(random.normal(0, 0.5, (n, n_factors + 1))) for n in (297, 1_200)]
    alpha, rate = np.float32(random.uniform(1, 3, 297)), rates(n_factors, 0.3, 0.03, 0.1)
    levels, own = [by_level(steps, 297, 1_200) for steps in blocks], list(map(device.put, rows))
    assert levels[0][1].max() > 32
    assert take_levels(device, levels, *own, device.put(alpha), rate) == 430
    take_steps(np.concatenate(blocks), *rows, alpha, rate)
    for found, wanted in zip(own, rows, strict=True):
        np.testing.assert_allclose(device.get(found), wanted, atol=1e-4)


@ON_GPUS
def test_an_array_that_a_kernel_would_misread_is_refused(device):
    start, rows = device.put(np.array([0, 2])), device.rows(2, 32)
    for wrong in rows.astype(np.float64), rows[:, :16]:
        with pytest.raises(TypeError, match="surprise of weigh_surprise must be a contiguous array of float32"):
            trip_twins.weigh_surprise(start, rows, rows, rows, rows, rows[0], wrong)


@on("emulated")
def test_the_emulator_notices_lanes_that_part_and_arrays_that_stray(device, tmp_path):
    (tmp_path / "faulty.cu").write_text("KERNEL part(i64 n, float* x) { if (LANE < n) x[LANE] = total(1.0f); }")
    source, x = gpu.Source(str(tmp_path / "faulty.py")), device.rows(1, 32)
    with pytest.raises(RuntimeError, match="do not all meet"):
        source.launch("part", 1, 5, x)
    source.launch("part", 1, 32, x)
    assert (device.get(x) == 32).all()
    for mixing in lambda: x + np.ones(32), lambda: np.ones(32) @ x.T, lambda: np.asarray(x):
        with pytest.raises(TypeError, match="has reached"):
            mixing()


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
def test_nvrtc_compiles_the_source(source):
    """With the extra `gpu`, which is too large for `dev`. It needs no device."""
    nvrtc = pytest.importorskip("cupy.cuda").nvrtc
    for architecture, per_lane in (75, 1), (90, 4), (90, 24):
        code = gpu.program(source, per_lane)
        program = nvrtc.createProgram(code, source.name, (), ())
        nvrtc.compileProgram(program, (f"-arch=sm_{architecture}",))
        found = [name for name in emulator.kernel_names(code) if f".text.{name}\0".encode() in nvrtc.getCUBIN(program)]
        assert (nvrtc.getProgramLog(program), len(found)) == ("", code.count("\nKERNEL"))


def test_cupy_has_all_that_the_emulator_has():
    cupy = pytest.importorskip("cupy")
    assert [name for name in (*emulator.FUNCTIONS, "asarray", "empty", "RawKernel") if not hasattr(cupy, name)] == []
    assert [name for name in (*emulator.MEMBERS, "get") if not hasattr(cupy.ndarray, name)] == []
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)
