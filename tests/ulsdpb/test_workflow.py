"""The two commands, and what they do to a folder."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from basketry import BasketryError, ulsdpb
from basketry.ulsdpb import outputs

OUT, COUNTS = Path("output/M3/FULL"), Path("output/M3/initial_c_jm.csv")
VARIANTS = "FULL", "NO_VAR", "LDA_X"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*.*")}


def rewrite(path, change):
    np.savetxt(path, change(np.loadtxt(path, delimiter=",", ndmin=2)), delimiter=",")


def test_the_published_commands_write_the_published_files(project, basketry):
    shutil.rmtree("output")
    first = basketry("ulsdpb", "initialize", "-M", 3, "-S", 0, "-N_ITER", 20, "-N_BURN", 10)
    assert first.status == 0 and "Log likelihood: -" in first.out
    y = np.loadtxt("data/y.csv", delimiter=",", dtype=int)
    np.testing.assert_allclose(np.loadtxt(COUNTS, delimiter=",").sum(axis=1), np.bincount(y[:, 2]))

    second = basketry("ulsdpb", "estimate", "-MODEL", "FULL", "-M", 3, "-N_ITER", 5, "-N_SAVE_PER", 3)
    assert float(second.out.split()[-1]) == pl.read_csv(OUT / "elbo.csv")["total"][-1]
    assert set(contents(OUT)) == {"elbo.csv", "state_0000000002.npz", "state_0000000004.npz", *outputs.OPENING}
    files = {path.stem: dict(np.load(path)) for path in OUT.glob("*.npz")}
    np.testing.assert_array_equal(files["data"]["y"], y)
    assert (files["misc_settings"]["model"], files["vi_settings"]["n_iter"]) == ("FULL", 5)


def test_only_the_seed_decides_the_result(project):
    def run(seed, threads):
        ulsdpb.initialize(3, seed, 20, 10, threads=threads)
        return ulsdpb.estimate("FULL", 3, 10, 10, threads=threads).elbo

    assert run(1, 1) == run(1, 3) != run(2, 1)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_least_data_run_and_resume(project, variant, caplog):
    Path("data/y.csv").write_text("0,0,0\n")
    Path("data/x.csv").write_text("")
    Path("data/w.csv").unlink()
    ulsdpb.initialize(1, 0, 1, 0)
    with caplog.at_level("INFO"):
        result = ulsdpb.estimate(variant, 1, 4, 4, resume=ulsdpb.estimate(variant, 1, 2, 2).path)
    assert np.load(result.path)["gamma"].shape == (1, 0) and np.isfinite(result.elbo)
    assert "w.csv is missing" in caplog.text


def test_a_large_covariate_is_used_as_it_is(project):
    def effect(scale):
        rewrite("data/x.csv", lambda x: x * [scale, 1])
        return np.load(ulsdpb.estimate("NO_VAR", 3, 60, 60).path)["beta"][:, 0]

    np.testing.assert_allclose(effect(100), effect(10_000) * 10_000, rtol=0.02)


def test_covariates_beyond_float64_are_refused(project):
    rewrite("data/x.csv", lambda x: x + np.array([0, 1.7e9]))
    with pytest.raises(BasketryError, match=r"Line 1 of x.csv has .* in column 2, whose typical size"):
        ulsdpb.estimate("FULL", 3, 10, 10)


def test_lost_precision_is_an_error_and_no_result(project, monkeypatch):
    monkeypatch.setattr(ulsdpb.inputs, "LARGEST_SCALE", 1e30)
    rewrite("data/x.csv", lambda x: x[:, [0, 0]] * 1e12)
    with pytest.raises(BasketryError, match="too large and too alike"):
        ulsdpb.estimate("FULL", 3, 30, 30)
    assert not outputs.states_in(OUT)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.transpose, "has 3 lines of 9 numbers, but there are 9 products and 3 motivations: transpose it"),
        (lambda counts: counts[1:], "has 8 lines"),
        (lambda counts: counts * np.where(np.arange(9) == 4, -1, 1)[:, None], "Line 5 of initial_c_jm.csv has -"),
        (np.ones_like, "could never part"),
    ],
)
def test_wrong_starting_counts_are_refused(project, change, message):
    rewrite(COUNTS, change)
    with pytest.raises(BasketryError, match=message):
        ulsdpb.estimate("FULL", 3, 5, 5)
    assert not OUT.exists()


def test_starting_counts_may_leave_a_product_out(project):
    rewrite(COUNTS, lambda counts: counts * (np.arange(9) > 0)[:, None])
    assert np.load(ulsdpb.estimate("FULL", 3, 10, 10).path)["eta_q_phi"][0].sum() > 10


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("initialize -M 3 -S 0 -N_ITER 5 -N_BURN 5", "N_BURN is 5"),
        ("initialize -M 0 -S 0 -N_ITER 5 -N_BURN 1", "M is 0"),
        ("estimate -MODEL FULL -M 4 -N_ITER 5 -N_SAVE_PER 5", "initialize with -M 4 first"),
        ("estimate -MODEL FULL -M 3 -N_ITER 5 -N_SAVE_PER 0", "N_SAVE_PER is 0"),
        ("estimate -MODEL VAR -M 3 -N_ITER 5 -N_SAVE_PER 5", "NO_VAR"),
        ("estimate -MODEL FULL -M 3 -N_ITER 5", "-N_SAVE_PER is missing"),
        ("estimate -MODEL FULL -M 3 -N_ITER 5 -N_SAVE_PER 5 --resume output", "no saved state at output"),
    ],
)
def test_a_mistake_gets_one_sentence(project, basketry, line, message):
    done = basketry("ulsdpb", *line.split())
    assert (done.status, done.err.count("\n")) == (2, 1) and message in done.err


@pytest.mark.parametrize("variant", VARIANTS)
def test_resuming_goes_on_where_the_run_stopped(project, variant):
    first = ulsdpb.estimate(variant, 3, 40, 20)
    before = contents(first.path.parent)
    second = ulsdpb.estimate(variant, 3, 45, 20, resume=first.path.parent)
    after = contents(first.path.parent)
    assert after.pop("elbo.csv").startswith(before.pop("elbo.csv"))
    assert after == before | {"state_0000000044.npz": second.path.read_bytes()}
    totals = pl.read_csv(second.path.with_name("elbo.csv"))["total"]
    assert len(totals) == 45 and first.elbo - 0.01 < totals[40] < first.elbo + 1


def test_a_state_without_its_history_leaves_the_earlier_rows_blank(project):
    state = shutil.copy(ulsdpb.estimate("FULL", 3, 5, 5).path, project)
    ulsdpb.estimate("FULL", 3, 7, 7, resume=state)
    assert pl.read_csv(OUT / "elbo.csv")["total"].cast(float).is_nan().to_list() == [True] * 5 + [False] * 2


def test_a_state_of_another_run_is_refused_and_nothing_moves(project):
    state = ulsdpb.estimate("FULL", 3, 5, 5).path
    before = contents(OUT)

    def refused(message, variant="FULL", m=3, n_iter=9, path=state):
        with pytest.raises(BasketryError, match=message):
            ulsdpb.estimate(variant, m, n_iter, 5, resume=path)

    refused("already has 5 iterations", n_iter=5)
    refused("a state of FULL, not of NO_VAR", variant="NO_VAR")
    refused("of shape", m=4)
    (project / state.name).write_bytes(state.read_bytes()[:999])
    refused("damaged", path=project / state.name)
    rewrite("data/y.csv", lambda y: np.vstack([y, y[-1]]))
    refused("other purchases")
    assert contents(OUT) == before


@pytest.mark.parametrize("resume", [None, OUT / "state_0000000003.npz"])
def test_a_new_run_keeps_the_earlier_one(project, resume):
    ulsdpb.estimate("FULL", 3, 12, 4)
    before = contents(OUT)
    (OUT / "notes.txt").write_text("mine")
    ulsdpb.estimate("FULL", 3, 6, 4, resume=resume)
    assert sorted(outputs.states_in(OUT)) == [3, 5] and len(outputs.elbo_lines(OUT)) == 6
    assert contents(OUT / "earlier-1") | ({resume.name: resume.read_bytes()} if resume else {}) == before
    assert (OUT / "notes.txt").exists()


def test_a_failed_save_leaves_no_part_of_a_file_and_the_run_can_go_on(project, monkeypatch):
    ulsdpb.estimate("FULL", 3, 4, 4)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(BasketryError, match="No space left"):
        patch.setattr(outputs.Outers, "__iter__", full_disk)
        ulsdpb.estimate("FULL", 3, 8, 4, resume=OUT)
    assert list(outputs.states_in(OUT)) == [3] and not list(OUT.glob("*.tmp"))
    assert ulsdpb.estimate("FULL", 3, 8, 4, resume=OUT).path.exists() and len(outputs.elbo_lines(OUT)) == 8


def test_two_runs_cannot_share_a_folder(project):
    with outputs.claimed(OUT), pytest.raises(BasketryError, match="Another run"):
        ulsdpb.estimate("FULL", 3, 4, 4)
