"""A job that cannot fit in memory is refused before it starts, with a cure that works."""

import re
import resource
import tracemalloc

import psutil
import pytest

import basketry as bk
from basketry.compute.memory import GB, room
from basketry.motivations.room import bytes_needed


@pytest.fixture(scope="module")
def data(small_csv):
    return bk.read(small_csv)


def with_room(monkeypatch, free):
    for module in "shop.room", "motivations.fitting", "readers.columns.table":
        monkeypatch.setattr(f"basketry.{module}.room", lambda: free)


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux enforces the limit")
def test_a_limit_on_the_process_counts():
    limits, before = resource.getrlimit(resource.RLIMIT_AS), room()
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + GB // 4, limits[1]))
    try:
        assert room() == pytest.approx(GB / 4, rel=0.2) and room() < before
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def test_the_motivations_take_about_what_is_foreseen():
    data = bk.read(bk.simulate_store(n_customers=4_000, n_products=300, seed=0).sales)
    model = bk.Motivations(n_motivations=64, sweeps=3, max_iterations=2, threads=1)
    model.fit(data.sample(1))
    tracemalloc.start()
    model.fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.7 * peak < bytes_needed(data, model) <= peak


def test_the_number_of_motivations_that_is_suggested_fits(data, monkeypatch):
    with_room(monkeypatch, 700_000)
    for fit in (
        lambda: bk.fit(data, "motivations", n_motivations=24),
        lambda: bk.Motivations(n_motivations=24).fit(data),
    ):
        with pytest.raises(bk.BasketryError, match=r"needs about .* ask for --motivations 16 or fewer"):
            fit()
    assert bk.fit(data, "motivations", n_motivations=16, sweeps=3, max_iterations=2).parts == ["motivations"]


def test_nothing_is_fitted_and_the_parts_that_have_room_are_named(small_csv, basketry, tmp_path, monkeypatch):
    with_room(monkeypatch, 2_000_000)
    with monkeypatch.context() as patch:
        patch.setattr(bk.Motivations, "fit", None)
        result = basketry("fit", small_csv, "--out", tmp_path / "shop")
    assert result.status == 2 and "the reorder part needs about" in result.err and not (tmp_path / "shop").exists()
    only = re.search(r"--only (\S+),", result.err)[1]
    assert basketry("fit", small_csv, "--out", tmp_path / "shop", "--only", only).status == 0


def test_an_export_too_large_to_read_is_refused(small_csv, small_sales, tmp_path, monkeypatch):
    small_sales.write_parquet(tmp_path / "sales.parquet")
    with_room(monkeypatch, 100_000)
    monkeypatch.setattr("basketry.readers.columns.table.FEW_ROWS", 1_000)
    for source in small_csv, tmp_path / "sales.parquet", small_sales:
        with pytest.raises(bk.BasketryError, match=r"with at least 4,800 rows, needs about .* a --cluster"):
            bk.read(source)
