"""`device=` and `--device` reach the models, fail in plain words, and leave no mark on a saved shop."""

import sys
from importlib.util import module_from_spec

import numpy as np
import pytest

import basketry as bk
from basketry.compute import gpu
from basketry.compute.device import CPU, current_device
from basketry.discovery.factors import blocks
from tests.discovery import tastes
from tests.gpu import emulator
from tests.gpu.devices import available

QUICK = "--only", "motivations", "--motivations", 4, "--sweeps", 12, "--max-iterations", 8


@pytest.fixture(params=["emulated", "cuda"])
def launched(request, monkeypatch):
    """A GPU that is there to be asked for, and the names of the kernels that it has run."""
    names, launch = set(), gpu.Source.launch
    monkeypatch.setattr(
        gpu.Source, "launch", lambda self, name, *a, **k: (names.add(name), launch(self, name, *a, **k))
    )
    with available(request.param):
        yield names
    assert current_device() is CPU


def test_a_shop_fitted_on_a_gpu_finds_the_motivations_and_then_needs_none(
    launched, basketry, small_sales, tmp_path, monkeypatch
):
    small_sales.head(1_600).write_csv(tmp_path / "sales.csv")
    assert basketry("fit", tmp_path / "sales.csv", "--out", tmp_path / "shop", *QUICK, "--device", "cuda").status == 0
    assert launched == {"draw", "settle", "assign", "weigh_surprise", "newton_step", "extrapolate", "expect"}
    launched.clear()
    relearn = "update", tmp_path / "shop", tmp_path / "sales.csv", "--relearn", "now"
    assert basketry(*relearn, "--device", "cuda").status == 0
    assert "assign" in launched
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cupy", None)
        assert basketry(*relearn).status == 0
        found = bk.load(tmp_path / "shop").motivations.typical_categories(1)["category"]
    assert sorted(found) == ["Baby", "Breakfast", "Christmas", "Pets"]


def test_bprh_has_the_cpus_factors_and_lists_and_is_saved_without_its_device(launched, monkeypatch):
    monkeypatch.setattr(blocks, "PAIRS_PER_BLOCK", 100)
    data = tastes.shop(n_customers=100, n_bought=6, n_viewed=4)
    wanted, model = (bk.BPRH(epochs=4, device=name).fit(data) for name in ("cpu", "cuda"))
    assert model.n_steps == wanted.n_steps
    np.testing.assert_allclose(model.customer_factors, wanted.customer_factors, atol=1e-5)
    np.testing.assert_allclose(model.product_factors, wanted.product_factors, atol=1e-5)
    lists = model.recommend(["c1", "nobody", "c2"], category="dog").drop("score")
    assert launched == {"take_levels", "select_best"}
    assert lists.equals(wanted.recommend(["c1", "nobody", "c2"], category="dog").drop("score"))
    assert model.recommend([]).is_empty()
    assert model.to_bundle()["settings"]["device"] is None
    with pytest.raises(bk.BasketryError, match="leave out sets or device"):
        bk.BPRH(sets=True, device="cuda").fit(data)


def test_evaluate_and_discovery_pass_the_device_on(launched, basketry, tmp_path):
    tastes.sales(n_customers=4, n_bought=24).write_csv(path := tmp_path / "sales.csv")
    assert basketry("evaluate", path, "--model", "bprh", "--device", "cuda").status == 0
    assert launched == {"take_levels", "select_best"}
    launched.clear()
    bk.fit(path, "discovery", discover_with="bprh", effort="quick", device="cuda")
    assert "take_levels" in launched
    assert "leave out --device" in basketry("evaluate", path, "--learners", "--device", "cuda").err


def broken(fault):
    def fail(*_):
        raise RuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected\nand more")

    emulator.__spec__.loader.exec_module(cupy := module_from_spec(emulator.__spec__))
    setattr(cupy.cuda.runtime if fault == "getDeviceCount" else cupy, fault, fail)
    return cupy


@pytest.mark.parametrize(
    ("fault", "cause"), [(None, "needs CuPy"), ("getDeviceCount", "No NVIDIA GPU"), ("ones", "cannot compute")]
)
def test_a_gpu_that_cannot_be_used_is_refused_before_anything_is_read(fault, cause, basketry, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", fault and broken(fault))
    for command in ("fit", "absent.csv", "--out", tmp_path), ("demo", "--out", tmp_path), ("evaluate", "absent.csv"):
        done = basketry(*command, "--device", "cuda")
        assert (done.status, done.err.count("\n")) == (2, 1)
        assert cause in done.err
        assert 'pip install "basketry[gpu]"' in done.err
    for ask in bk.Motivations, bk.BPRH, bk.Ratings, lambda **device: bk.fit("absent.csv", **device):
        with pytest.raises(bk.BasketryError, match=cause):
            ask(device="cuda")
        with pytest.raises(bk.BasketryError, match="no device 'gpu': choose cpu or cuda"):
            ask(device="gpu")


def test_too_little_memory_is_a_message(monkeypatch):
    def exhausted(_):
        raise emulator.cuda.memory.OutOfMemoryError

    monkeypatch.setattr(emulator, "asarray", exhausted)
    with available("emulated"), pytest.raises(bk.BasketryError, match="memory is too small"):
        bk.BPRH(device="cuda").fit(tastes.shop(n_customers=4))
