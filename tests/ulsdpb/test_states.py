"""The saved arrays mean what the original's mean, and the bound that is reported is theirs."""

from contextlib import suppress

import numpy as np
import polars as pl
import pytest

from basketry import ulsdpb
from basketry.compute.pool import Pool
from basketry.motivations.published import export
from basketry.motivations.published.run import Run
from basketry.ulsdpb import expfam, inputs, outputs
from tests.motivations import twin
from tests.shared import shared

BOUNDS = {"FULL": -249_927.866, "NO_VAR": -249_569.562, "LDA_X": -243_797.490}
LAST = "state_0000000099.npz"


def trips_of(folder, variant):
    trips = twin.published_trips(folder)
    return trips.pooled() if variant == "LDA_X" else trips


def twin_terms(folder, path, variant):
    return twin.terms(trips_of(folder, variant), twin.from_published(path, variant))


def unpickled(path):
    """The arrays that need no pickle, and all the keys."""
    arrays = {}
    with np.load(path) as saved:
        for key in saved:
            with suppress(ValueError):
                arrays[key] = saved[key]
        return arrays, set(saved)


@pytest.mark.parametrize("variant", BOUNDS)
def test_each_saved_state_has_the_bound_of_its_row(project, variant, monkeypatch):
    monkeypatch.setattr(export, "CHUNK", 64)
    result = ulsdpb.estimate(variant, 3, 25, 10)
    states, elbo = outputs.states_in(result.path.parent), pl.read_csv(result.path.with_name("elbo.csv"))
    assert (sorted(states), len(elbo), elbo["total"][-1]) == ([9, 19, 24], 25, result.elbo)
    assert elbo["total"].diff().min() > -0.01
    for iteration, path in states.items():
        terms = twin_terms(project, path, variant)
        expected = dict.fromkeys(outputs.TERMS, 0) | terms | {"total": sum(terms.values())}
        assert elbo.row(iteration, named=True) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", ["initial_state.npz", "state_0000000009.npz"])
def test_the_arrays_of_a_state_agree_with_each_other(project, name):
    path = ulsdpb.estimate("FULL", 3, 10, 10).path.with_name(name)
    saved, trips, q = np.load(path), twin.published_trips(project), twin.from_published(path, "FULL")
    for factor in "beta", "gamma", "rho", "mu_kappa":
        for found, given in zip(
            expfam.mvn.map_from_eta_to_mu_cov(saved[f"eta_q_{factor}"]), getattr(q, factor), strict=True
        ):
            np.testing.assert_allclose(found, given, atol=1e-10)
    by_trip, by_item, entropy = twin.best_z(trips, q.mu, twin.expected_log_phi(q.phi))
    np.testing.assert_allclose(saved["counts_basket"], by_trip, atol=1e-10)
    np.testing.assert_allclose(saved["counts_phi"], by_item, atol=1e-10)
    assert saved["entropy_q_z"].sum() == pytest.approx(entropy)
    for factor in q.beta, q.gamma, q.rho:
        factor[0][:] += 1e-30  # The twin takes a mean of exactly zero for a fixed factor.
    np.testing.assert_allclose(saved["sum_ib_eps_alpha_sq"], twin.squared_errors(trips, q).sum(axis=0))
    np.testing.assert_allclose(saved["entropy_q_kappa"], np.linalg.slogdet(2 * np.pi * np.e * q.kappa[1])[1] / 2)


def test_the_initial_state_is_the_published_start(project):
    saved = np.load(ulsdpb.estimate("FULL", 3, 1, 1).path.with_name("initial_state.npz"))
    counts = np.loadtxt("output/M3/initial_c_jm.csv", delimiter=",")
    np.testing.assert_allclose(saved["eta_q_phi"], counts + 1 / 9, rtol=1e-6)
    assert not saved["mu_q_alpha"].any() and (saved["sigma_sq_q_alpha"] == 1).all()


@pytest.mark.parametrize("variant", BOUNDS)
def test_an_original_state_comes_back_out_as_it_went_in(variant, tmp_path):
    folder = shared("ulsdpb/synthetic")
    original = folder / "output" / "M10" / variant
    with Pool() as pool, inputs.saved_state(original / LAST) as saved:
        run = Run(pool, twin.published_trips(folder), variant, 10, saved, 1)
    for name, arrays in {LAST: run.export().arrays, "prior.npz": run.prior}.items():
        outputs.write_arrays(tmp_path / name, arrays)
        (ours, _), (theirs, keys) = unpickled(tmp_path / name), unpickled(original / name)
        assert set(ours) == keys
        assert {key for key in ours if not ours[key].size} == keys - set(theirs)
        for key, values in theirs.items():
            assert (ours[key].shape, ours[key].dtype) == (values.shape, values.dtype), key
            if not key.startswith("ss_"):
                # q(z) is worked out anew. The original's is half an iteration old, and its LDA_X has not converged.
                moving = {"counts_basket": 0.1, "counts_phi": 1, "entropy_q_z": 0.05} if variant == "LDA_X" else {}
                tolerance = moving.get(key, 1e-3)
                np.testing.assert_allclose(ours[key], values, rtol=1e-3, atol=tolerance, err_msg=key)


@pytest.mark.parametrize(
    ("data", "m", "variant", "bound"),
    [*(("synthetic", 10, *pair) for pair in BOUNDS.items()), ("grocery-250", 30, "FULL", -741_964.4)],
)
def test_a_hundred_iterations_reach_the_published_bound(published, data, m, variant, bound):
    folder = published(data)
    header = (folder / "output" / f"M{m}" / variant / "elbo.csv").read_text().split()[0]
    result = ulsdpb.estimate(variant, m, 100, 100, folder=folder)
    assert result.path.name == LAST and result.elbo > bound
    assert result.elbo == pytest.approx(sum(twin_terms(folder, result.path, variant).values()), abs=1e-4)
    assert result.path.with_name("elbo.csv").read_text().split()[0] == header


@pytest.mark.parametrize("variant", BOUNDS)
def test_a_run_of_the_original_goes_on(published, variant):
    folder = published("synthetic")
    out = folder / "output" / "M10" / variant
    rows = (out / "elbo.csv").read_text().split()
    result = ulsdpb.estimate(variant, 10, 101, 100, resume=out, folder=folder)
    assert BOUNDS[variant] < result.elbo < BOUNDS[variant] + 50
    assert (out / "elbo.csv").read_text().split()[:-1] == rows and (out / LAST).exists()


def test_the_sampler_reaches_the_published_likelihood(published):
    start = ulsdpb.initialize(10, 0, 1_000, 500, folder=published("synthetic"))
    assert start.log_likelihood == pytest.approx(-269_041, rel=0.005)
