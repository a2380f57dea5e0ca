"""`update` and `forget` on whole shops. How two exports are joined is tested in `tests/readers/test_merge.py`."""

import errno
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.storage.saving import holding
from tests.conftest import AISLES

PERSON = "mx-secret-4711"


def week(day=2, customers=("c1", "c2", "c3", "aaa", PERSON), days=6):
    """Pet owners, two of them new, who all take to a new product."""
    rows = [
        (who, f"{who}/{day + n}", datetime(2026, 1, 1, 10) + timedelta(day + n), product, name, "Pets", 1)
        for who in customers
        for n in range(days)
        for product, name in [("00", "Hamster wheel"), (f"02{n % 6}", AISLES["Pets"][n % 6])]
    ]
    return pl.DataFrame(rows, ["customer", "basket", "time", "product", "name", "category", "quantity"], orient="row")


@pytest.fixture(scope="module")
def updated_folder(small_folder, small_sales, tmp_path_factory):
    folder = shutil.copytree(small_folder, tmp_path_factory.mktemp("updated") / "shop")
    returned = week().filter(customer=PERSON).tail(2).with_columns(basket=pl.lit(f"C-{PERSON}"), quantity=-1)
    overlap = small_sales.filter(pl.col("time") > datetime(2025, 12, 20))
    bk.load(folder).update(pl.concat([overlap, week(), returned], how="vertical_relaxed")).save(folder)
    return folder


@pytest.fixture(scope="module")
def light(small_sales, tmp_path_factory):
    """A shop that is quick to update."""
    folder = tmp_path_factory.mktemp("light") / "shop"
    bk.fit(small_sales.head(200), only="search").save(folder)
    return folder


@pytest.fixture
def folder(light, tmp_path):
    return shutil.copytree(light, tmp_path / "shop")


def export(frame, path):
    frame.write_csv(path)
    return path


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_part_knows_what_is_new_and_keeps_its_names(updated_folder, small_shop):
    shop = bk.load(updated_folder)
    assert shop.parts == small_shop.parts
    assert shop.data.n_baskets == 1_200 + 29
    assert shop.data.products["product"].to_list() == [*small_shop.data.products["product"], "00"]
    assert shop.data.customers["customer"].to_list() == [*small_shop.data.customers["customer"], "aaa", PERSON]
    assert shop.recommend("aaa", "buy-again", 1)["product"].to_list() == ["00"]
    assert "00" in shop.recommend("c5", "discover")["product"]
    assert shop.search("hamster")["product"].to_list() == ["00"]
    assert shop.related("00", k=1)["product"][0].startswith("02")
    assert "00" in shop.ratings.recommend_for({}, 30)["product"]
    assert "aaa" in shop.audience("00", k=5, control=0).table["customer"]
    assert (shop.motivations.names, shop.segments.names) == (small_shop.motivations.names, small_shop.segments.names)
    assert shop.motivations.of_basket(["00"]).sort("purchases")["name"][-1] == "Pets"
    assert shop.segments.members().filter(customer="aaa")["orders"].to_list() == [6]
    assert "Hamster wheel" in (updated_folder / "report.html").read_text(encoding="utf-8")


def test_the_earlier_models_stay_as_they_were_and_threads_change_nothing(small_folder, small_shop):
    shop = bk.load(small_folder)
    ranker, motivations = shop.reorder, shop.motivations
    assert shop.recommend("aaa")["reason"].str.contains("popular").all()
    assert shop.update(week(), threads=1) is shop
    assert not shop.recommend("aaa")["reason"].str.contains("popular").all()
    assert ranker.signals.data.n_baskets == 1_200
    assert_frame_equal(motivations.forecast(), small_shop.motivations.forecast())
    other = bk.load(small_folder).update(week(), threads=3)
    assert_frame_equal(shop.recommend(), other.recommend(), check_exact=True)
    assert_frame_equal(shop.related("00"), other.related("00"), check_exact=True)
    np.testing.assert_array_equal(shop.motivations.counts, other.motivations.counts)


def traces(folder, text):
    """The files that hold the text. Parquet is compressed, so its tables are read."""
    found = []
    for path, raw in files(folder).items():
        if path.suffix == ".parquet":
            raw = pl.read_parquet(folder / path).write_json().encode()
        if text.encode() in raw:
            found.append(path.parts[1:] or path.parts)
    return found


def lengths(folder):
    """The number of rows of every saved array and table."""
    (save,) = folder.glob("save-*")
    found = {path.relative_to(save): len(pl.read_parquet(path)) for path in save.rglob("*.parquet")}
    for path in save.rglob("*.npz"):
        with np.load(path) as arrays:
            found |= {path.relative_to(save) / name: len(np.atleast_1d(one)) for name, one in arrays.items()}
    return found


def test_forget_leaves_no_trace_and_later_exports_do_not_bring_them_back(updated_folder, basketry, tmp_path):
    folder = shutil.copytree(updated_folder, tmp_path / "shop")
    assert {place[0] for place in traces(folder, PERSON)} == {"data", "segments"}
    before, members = lengths(folder), bk.load(folder).segments.members()
    done = basketry("forget", folder, PERSON, "c17")
    assert done.status == 0
    assert traces(folder, PERSON) == traces(folder, '"c17"') == []
    by_customer, after = [name for name, length in before.items() if length in (82, 83)], lengths(folder)
    assert {name.parts[0] for name in by_customer} >= {"data", "segments", "visitors"}
    assert {name: after[name] for name in by_customer} == {name: before[name] - 2 for name in by_customer}

    shop = bk.load(folder)
    assert shop.recommend(PERSON)["reason"].str.contains("popular").all()
    assert shop.recommend("aaa", "buy-again", 1)["product"].to_list() == ["00"]
    assert shop.motivations.counts.sum() == pytest.approx(shop.data.n_purchases, rel=1e-4)
    assert_frame_equal(shop.segments.members(), members.filter(~pl.col("customer").is_in([PERSON, "c17"])))

    assert basketry("update", folder, export(week(day=4), tmp_path / "later.csv")).status == 0
    assert traces(folder, PERSON) == []
    assert bk.load(folder).segments.members().filter(customer="aaa")["orders"].to_list() == [8]


def test_the_forgotten_stay_out_of_a_new_fit_a_stale_copy_and_another_folder(folder, basketry, tmp_path):
    people = pl.DataFrame({"customer": [PERSON, "c1"], "email": ["mx@example.com", "c1@example.com"]})
    views = week().with_columns(event=pl.lit("view"))
    log = pl.concat([week(), views], how="diagonal").with_columns(pl.col("event").fill_null("buy"))
    bk.load(folder).update(log, customers=people).save(folder)
    stale = bk.load(folder, lazy=False)
    bk.load(folder).forget(PERSON).save(folder)
    assert bk.load(folder).data.events.height == len(views) * 4 // 5
    sales = export(week(), tmp_path / "sales.csv")
    for bring_back in (
        lambda: stale.save(folder),
        lambda: bk.fit(sales, only="search").save(folder),
        lambda: (folder / "manifest.json").unlink() or basketry("fit", sales, "--out", folder, "--only", "search"),
    ):
        bring_back()
        assert traces(folder, PERSON) == traces(folder, "mx@example.com") == []
        assert "aaa" in bk.load(folder).data.customers["customer"]
    bk.load(folder).save(tmp_path / "copy")
    assert PERSON not in bk.load(tmp_path / "copy").update(week(day=20)).data.customers["customer"]


def test_a_repeated_run_leaves_the_folder_alone(folder, basketry, tmp_path):
    night = export(week(), tmp_path / "night.csv")
    assert "New: 30 baskets, 2 customers, 1 product." in basketry("update", folder, night).err
    before = files(folder)
    assert "Nothing is new" in basketry("update", folder, night).err
    assert files(folder) == before


def test_a_missed_export_is_pointed_out(folder, basketry, tmp_path):
    bk.fit(week(), only="search").save(folder)
    assert "missed" not in basketry("update", folder, export(week(day=8, days=1), tmp_path / "a.csv")).err
    done = basketry("update", folder, export(week(day=10, days=1), tmp_path / "b.csv"))
    assert "no sales between 2026-01-09 and 2026-01-11" in done.err


def test_mistakes_change_nothing(folder, basketry, tmp_path):
    before = files(folder)
    for words, cure in [
        (("forget", folder, "nobody"), "has no customer 'nobody'"),
        (("forget", folder), "give their id"),
        (("update", folder, tmp_path / "missing.csv"), "check the path"),
        (("update", tmp_path, folder), "holds no saved shop"),
        (("update", folder, export(week().drop("basket"), tmp_path / "a.csv")), "--column basket=NAME"),
    ]:
        done = basketry(*words)
        assert (done.status, cure in done.err) == (2, True), done.err
    assert files(folder) == before
    (folder / "forgotten.json").write_text("{")
    assert "restore it from a copy" in basketry("update", folder, export(week(), tmp_path / "b.csv")).err


@pytest.mark.parametrize("command", ["update", "forget"])
def test_killed_at_any_step_it_leaves_a_whole_shop_and_a_second_run_finishes(command, folder, tmp_path, monkeypatch):
    from basketry.cli.main import main

    bk.load(folder).update(week(days=1)).save(folder)
    subject = str(export(week(day=9, days=1), tmp_path / "night.csv")) if command == "update" else PERSON
    old, left, replace = bk.load(folder).data.n_baskets, [], os.replace

    def copy_what_a_kill_would_leave(*paths):
        left.append(shutil.copytree(folder, tmp_path / f"before-{len(left)}"))
        replace(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_what_a_kill_would_leave)
        assert main([command, str(folder), subject]) == 0
    new = bk.load(folder).data.n_baskets
    assert {bk.load(one, lazy=False).data.n_baskets for one in left} == {old, new} != {old}
    for one in left:
        assert main([command, str(one), subject]) == 0
        assert bk.load(one).data.n_baskets == new
        assert (one / "report.html").read_bytes() == (folder / "report.html").read_bytes()
        assert len(list(one.iterdir())) == len(list(folder.iterdir()))


def test_a_full_disk_leaves_the_old_shop(folder, basketry, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    night, before = export(week(), tmp_path / "night.csv"), files(folder)
    monkeypatch.setattr(os, "fsync", full)
    for words in ("update", folder, night), ("forget", folder, "c1"):
        done = basketry(*words)
        assert (done.status, "make room" in done.err, files(folder) == before) == (2, True, True)


def test_commands_at_once_take_turns_and_lose_nothing(folder, tmp_path):
    from basketry.cli.main import main

    before = bk.load(folder).data
    nights = [export(week(day, [f"n{day}"], 1), tmp_path / f"{day}.csv") for day in range(3)]
    commands = [["update", str(folder), str(night)] for night in nights] + [["forget", str(folder), "c1"]]
    with ThreadPoolExecutor(4) as pool:
        with holding(folder):
            runs = [pool.submit(main, words) for words in commands]
            threading.Event().wait(0.3)
            assert not any(run.done() for run in runs)
        assert [run.result() for run in runs] == [0] * 4
    assert {*bk.load(folder).data.customers["customer"]} == {*before.customers["customer"], "n0", "n1", "n2"} - {"c1"}


def test_two_loaded_copies_lose_neither_ones_changes(folder):
    one, other, third = (bk.load(folder) for _ in range(3))
    one.update(week(customers=["x"])), other.update(week(customers=["y"])), third.forget("c1")
    for shop in one, other, third:
        shop.save(folder)
    customers = bk.load(folder).data.customers["customer"]
    assert [name in customers for name in ("x", "y", "c1")] == [True, True, False]


def test_a_shop_that_outgrows_its_models_learns_again_and_gains_the_parts_that_it_lacked(small_sales, caplog):
    sales = small_sales.filter(pl.col("customer") < "c3")
    firsts = sales.filter(pl.col("basket") == pl.col("basket").sort_by("time").first().over("customer"))
    shop = bk.fit(firsts, n_motivations=3)
    names = shop.motivations.names, shop.segments.names
    assert "reorder" not in shop.parts
    with caplog.at_level("INFO", "basketry"):
        shop.update(sales)
    assert "learn again" in caplog.text
    assert len(shop.recommend("c1", "buy-again", 3)) == 3
    assert shop.quality.evaluation.n_visits > 0
    assert (shop.motivations.names, shop.segments.names) == names
    assert "December" in shop.motivations.effects()["level"]


def test_small_updates_add_up_to_learning_again(folder, basketry, tmp_path):
    said = []
    for day, flags in (9, ()), (19, ()), (29, ("--relearn", "never")), (30, ()), (31, ()):
        done = basketry("update", folder, export(week(day, ["c1"], 1), tmp_path / "night.csv"), *flags)
        said.append("learn again" in done.err)
    assert said == [False, False, False, True, False]


def test_a_catalogue_alone(tmp_path, basketry):
    (tmp_path / "range.csv").write_text("Nr;Titel;in_stock\n1;Red mug;yes\n2;Blue mug;yes\n")
    (tmp_path / "next.csv").write_text("Nr;Titel;in_stock\n0;Green mug;yes\n2;Blue mug;no\n")
    flags = "--only", "search", "--column", "product=Nr", "--column", "name=Titel"
    assert basketry("fit", tmp_path / "range.csv", "--out", tmp_path / "shop", *flags).status == 0
    assert basketry("update", tmp_path / "shop", tmp_path / "next.csv").status == 0
    assert sorted(bk.load(tmp_path / "shop").search("mug")["name"]) == ["Green mug", "Red mug"]


def test_no_password_is_remembered():
    from basketry.readers.recall import Recall
    from basketry.readers.settings import ReadSettings

    url = "postgresql://ann:hunter2@127.0.0.1/shop"
    given = ReadSettings(query="SELECT * FROM dblink('password=hunter2', 'TABLE sales')")
    assert "hunter2" not in json.dumps(vars(Recall.of(url, given, {"products": f"{url}?table=products"})))
