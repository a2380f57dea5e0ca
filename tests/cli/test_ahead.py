"""Compiling on spare cores during the first fit."""

import subprocess

import pytest

from basketry.cli import ahead


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The processes of a new installation on two cores."""
    processes, start = [], subprocess.Popen
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(ahead, "available_threads", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1])
    return processes


def test_a_later_part_is_compiled_once_and_only_with_a_core_to_spare(started, tmp_path):
    for parts, threads in (["search"], None), (["segments", "search"], 1):
        with ahead.compiling_ahead(parts, threads):
            assert not started
    for _ in range(2):
        with ahead.compiling_ahead(["segments", "search"], None):
            pass
    assert [process.returncode for process in started] == [0]
    assert list(tmp_path.glob("kernels.*.o"))


def test_a_fit_that_fails_ends_the_compiling(started):
    with pytest.raises(KeyboardInterrupt), ahead.compiling_ahead(["motivations", "affinity"], None):
        raise KeyboardInterrupt
    assert [process.returncode for process in started] == [-9]
