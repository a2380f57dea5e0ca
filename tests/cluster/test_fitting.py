"""A cluster's shop is one machine's, byte for byte, whatever happens to its workers."""

import os
import pickle
import signal
import socket
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.affinity import pairs
from basketry.compute.cluster.connection import Cluster
from basketry.compute.cluster.groups import Groups
from basketry.compute.held import total
from basketry.compute.pool import Pool
from basketry.motivations.inference.ascent import Ascent
from basketry.storage.manifest import Manifest

QUICK = {"n_motivations": 4, "max_iterations": 12, "sweeps": 30}


@pytest.fixture(scope="module")
def export(small_sales, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    for number, part in enumerate(small_sales.iter_slices(2_000)):
        part.write_parquet(folder / f"part-{number}.parquet")
    return folder


def test_the_command_saves_the_same_shop(small_csv, small_folder, address, basketry, tmp_path):
    assert basketry("fit", small_csv, "--out", tmp_path, "--motivations", 4, "--cluster", address).status == 0
    assert Manifest.read(tmp_path).bundles == Manifest.read(small_folder).bundles
    assert (tmp_path / "report.html").read_bytes() == (small_folder / "report.html").read_bytes()


def test_the_sharded_parts_need_no_shard_on_the_client(small_sales, address, monkeypatch, tmp_path):
    """Without a calendar, so that the market goes by depth; and with more shards than tasks."""
    monkeypatch.setattr("basketry.data.build.LINES_PER_SHARD", 250)
    days = (pl.col("time").dt.ordinal_day()).alias("day")
    small_sales.with_columns(days).drop("time").write_parquet(export := tmp_path / "sales.parquet")
    fit = partial(bk.fit, export, "motivations,reorder", effort="quick", columns={"time": "day"}, **QUICK)
    alone = fit()
    with monkeypatch.context() as patch:
        patch.setattr(Groups, "__iter__", None)
        patch.setattr(
            Groups, "__getitem__", lambda self, run, get=Groups.__getitem__: get(self, slice(run.start, run.stop))
        )
        shared = fit(cluster=address)
    assert shared.reorder.learnt and len(shared.data.shards) == 16
    np.testing.assert_array_equal(shared.motivations.counts, alone.motivations.counts)
    assert_frame_equal(shared.motivations.effects(), alone.motivations.effects())
    assert_frame_equal(shared.recommend(), alone.recommend(), check_exact=True)
    shared.save(tmp_path / "shop")
    assert_frame_equal(bk.load(tmp_path / "shop").data.to_frame(), alone.data.to_frame())


def test_an_iteration_moves_only_parameters_and_sums(small_sales, address, monkeypatch, tmp_path):
    moved = []
    send, gather, advance = Cluster.send, Cluster.gather, Ascent.advance

    def measured(self):
        sizes = []
        with monkeypatch.context() as patch:
            note = lambda value: sizes.append(len(pickle.dumps(value))) or value  # noqa: E731
            patch.setattr(Cluster, "send", lambda self, value, **options: send(self, note(value), **options))
            patch.setattr(Cluster, "gather", lambda self, futures: note(gather(self, futures)))
            state = advance(self)
        moved.append(sum(sizes))
        return state

    monkeypatch.setattr(Ascent, "advance", measured)
    for copies in 1, 5:
        rows = pl.concat(small_sales.with_columns(pl.col("customer", "basket") + f"-{n}") for n in range(copies))
        rows.write_parquet(tmp_path / "sales.parquet")
        data = bk.read(tmp_path / "sales.parquet", cluster=address)
        bk.Motivations(**QUICK | {"max_iterations": 1}).fit(data)
    assert 0 < moved[1] == pytest.approx(moved[0], rel=0.01)


def test_a_worker_killed_in_mid_fit_changes_nothing(export, cluster, monkeypatch):
    alone, advance, killed = bk.Motivations(**QUICK).fit(bk.read(export)), Ascent.advance, []

    def fatal(self):
        if len(self.history) == 6:
            client = self.locals.cluster.client
            [holder, *_] = client.who_has(self.best.posteriors.futures)[self.best.posteriors.futures[0].key]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return advance(self)

    monkeypatch.setattr(Ascent, "advance", fatal)
    shared = bk.Motivations(**QUICK).fit(bk.read(export, cluster=cluster.scheduler_address))
    assert killed
    np.testing.assert_array_equal(shared.history, alone.history)
    np.testing.assert_array_equal(shared.counts, alone.counts)
    cluster.wait_for_workers(2, timeout=60)


def test_idle_workers_share_the_counting_of_pairs(export, address):
    def neighbours(data):
        with pytest.MonkeyPatch.context() as patch, Pool() as pool:
            patch.setattr("basketry.affinity.stretches.LINES_PER_TASK", 500)
            return vars(pairs.Pairs.public(data).neighbours(5, pool=pool)), pool.share(lambda _: os.getpid(), range(4))

    shared, processes = bk.read(export, cluster=address).in_one_place(neighbours)()
    np.testing.assert_equal(shared, neighbours(bk.read(export))[0])
    assert len(set(processes) - {os.getpid()}) == 2


@pytest.mark.parametrize(
    "asked",
    [{}, {"shelf": "buy-again", "as_of": "2025-06-01", "customers": ["c7", "stranger", "c3", "c70"]}],
    ids=["everyone", "some-in-the-past"],
)
def test_lists_are_those_of_one_machine_in_its_order(small_folder, address, monkeypatch, asked):
    monkeypatch.setattr("basketry.shop.batches.ROWS_AT_ONCE", 300)
    shop = bk.load(small_folder)
    assert_frame_equal(shop.recommend(**asked, cluster=address), shop.recommend(**asked), rel_tol=1e-5)


def test_floats_add_up_alike_however_they_are_grouped(address):
    values = list((10 ** np.random.default_rng(0).uniform(-4, 4, (64, 50))).astype(np.float32))
    assert (total(values) != np.cumsum(values, axis=0)[-1]).any()
    cluster = Cluster(address)
    for groups in 8, 32:
        cluster.n_groups = lambda groups=groups: groups
        np.testing.assert_array_equal(Groups.dealt(cluster, values).sum(np.negative), -total(values))


@pytest.mark.parametrize("form", ["tcp://127.0.0.1:{}", "htp://127.0.0.1:{}"], ids=["closed", "malformed"])
def test_an_address_where_nothing_listens_is_refused(small_csv, basketry, tmp_path, monkeypatch, form):
    monkeypatch.setattr("basketry.compute.cluster.connection.CONNECTING", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = form.format(held.getsockname()[1])
        result = basketry("fit", small_csv, "--out", tmp_path / "shop", "--cluster", address)
    assert result.status == 2 and f"No Dask scheduler answers at {address}" in result.err
    assert len(result.err.splitlines()) == 1 and not (tmp_path / "shop").exists()


def test_without_dask_the_extra_is_named(small_csv, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(bk.BasketryError, match=r"basketry\[cluster\]"):
        bk.fit(small_csv, cluster="tcp://127.0.0.1:1")
