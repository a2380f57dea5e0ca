import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from basketry.errors import BasketryError
from basketry.storage.saved import SavedShop
from basketry.storage.saving import save


def put(folder, mark, size=3):
    bundle = {"mark": mark, "array": np.full(size, mark), "inner": {"table": pl.DataFrame({"mark": [mark]})}}
    save(folder, {"data": bundle, "part": {"mark": mark}}, {"report.html": f"report {mark}"})


def mark_in(folder):
    """The mark of the save in the folder, which all of its files must agree on."""
    saved = SavedShop(folder)
    data = saved.read("data")
    (mark,) = {data["mark"], *data["array"], *data["inner"]["table"]["mark"], saved.read("part")["mark"]}
    return mark


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my [shöp] *"


def test_a_second_save_replaces_the_first_and_keeps_the_users_files(folder):
    put(folder, 1)
    (folder / "notes.txt").write_text("mine")
    (folder / "save-000007").mkdir()
    (folder / "save-000007" / "plan.txt").write_text("mine too")
    put(folder, 2)
    assert mark_in(folder) == 2
    assert (folder / "report.html").read_text() == "report 2"
    assert (folder / "notes.txt").read_text() == "mine"
    assert (folder / "save-000007" / "plan.txt").read_text() == "mine too"
    assert len(list(folder.glob("*.basketry"))) == 1


def test_an_empty_folder_a_link_and_missing_parents_are_fine(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    for mark, name in enumerate(["empty", "link", "a/b/c"]):
        put(tmp_path / name, mark)
        assert mark_in(tmp_path / name) == mark
    assert (tmp_path / "link").is_symlink()


@pytest.mark.parametrize(
    "name, text",
    [
        ("thesis.txt", "years of work"),
        ("report.html", "someone else's"),
        ("manifest.json", '{"name": "an app", "version": 1}'),
        ("manifest.json", "not JSON"),
        (".hidden", ""),
    ],
)
def test_a_folder_that_is_not_a_shop_is_left_alone(folder, name, text):
    folder.mkdir()
    (folder / name).write_text(text)
    before = contents(folder)
    with pytest.raises(BasketryError, match="not a saved shop"):
        put(folder, 1)
    assert contents(folder) == before


@pytest.mark.parametrize("target", ["file", "file/shop"])
def test_a_file_in_the_way_is_left_alone(tmp_path, target):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(BasketryError, match="not a folder"):
        put(tmp_path / target, 1)
    assert (tmp_path / "file").read_text() == "mine"


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_newer_shop_is_neither_read_nor_replaced(folder):
    put(folder, 1)
    edit_manifest(folder, version=2)
    before = contents(folder)
    for attempt in (lambda: SavedShop(folder), lambda: put(folder, 2)):
        with pytest.raises(BasketryError, match="upgrade Basketry"):
            attempt()
    assert contents(folder) == before


@pytest.mark.parametrize("harm", ["remove", "cut", "flip"])
def test_harm_to_any_file_is_named_and_a_new_save_mends_it(folder, harm):
    put(folder, 1)
    for name in ["manifest.json", "*/data/values.json", "*/data/arrays.npz", "*/data/inner/table.parquet"]:
        (path,) = folder.glob(name)
        raw = path.read_bytes()
        if harm == "remove":
            path.unlink()
        else:
            path.write_bytes(raw[:-9] if harm == "cut" else raw[:-9] + bytes([raw[-9] ^ 1]) + raw[-8:])
        with pytest.raises(BasketryError, match=f"damaged.*{path.name}"):
            mark_in(folder)
        put(folder, 2)
        assert mark_in(folder) == 2


@pytest.mark.parametrize(
    "changes",
    [
        {"generation": "../elsewhere"},
        {"generation": None},
        {"version": "1"},
        {"bundles": []},
        {"bundles": {"data": {"../../notes.txt": {"bytes": 0, "crc32": 0}}}},
        {"bundles": {"data": {"values.json": {}}}},
    ],
)
def test_an_edited_manifest_is_damage(folder, changes):
    put(folder, 1)
    edit_manifest(folder, **changes)
    with pytest.raises(BasketryError, match=r"damaged.*manifest"):
        SavedShop(folder)


def test_a_reader_is_told_when_its_save_is_gone(folder):
    put(folder, 1)
    saved = SavedShop(folder)
    put(folder, 2)
    with pytest.raises(BasketryError, match="load it again"):
        saved.read("data")


@pytest.mark.parametrize("earlier", [False, True])
def test_saves_at_once_leave_one_whole_shop(folder, earlier):
    if earlier:
        put(folder, 9)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda mark: put(folder, mark), range(8)))
    assert (folder / "report.html").read_text() == f"report {mark_in(folder)}" != "report 9"
    assert len(names(folder)) == 4
    assert names(folder.parent) == [folder.name]


def stop_at_sync(monkeypatch, step, stop):
    """Call `stop` in place of the given sync of a file or folder, which follows every write."""
    steps = iter(range(1_000))
    monkeypatch.setattr(os, "fsync", lambda handle: next(steps) == step and stop())


@pytest.mark.parametrize("earlier", ["nothing", "empty", "shop"])
def test_killed_at_any_step_leaves_the_old_shop_or_the_new(tmp_path, monkeypatch, earlier):
    outcomes = set()
    for step in range(20):
        folder = tmp_path / str(step) / "shop"
        (folder if earlier == "empty" else folder.parent).mkdir(parents=True)
        if earlier == "shop":
            put(folder, 1)
        # What is on the disk at this step is what a kill would leave: no clean-up has run yet.
        left = {}
        with monkeypatch.context() as patch:
            stop_at_sync(patch, step, lambda left=left, folder=folder: left.update(contents(folder.parent)))
            put(folder, 2)
        if not left:
            break
        folder = tmp_path / f"{step}-killed" / "shop"
        for path, raw in sorted(left.items()):
            (folder.parent / path).mkdir(parents=True) if raw is False else (folder.parent / path).write_bytes(raw)
        outcomes.add(mark_in(folder) if (folder / "manifest.json").exists() else None)
        assert earlier != "nothing" or (folder / "report.html").exists() or not folder.exists()
        put(folder, 3)
        assert (mark_in(folder), len(names(folder)), names(folder.parent)) == (3, 4, ["shop"])
    assert not left
    assert outcomes == {1 if earlier == "shop" else None, 2}


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize(
    "error, raised", [(OSError(errno.ENOSPC, "No space"), BasketryError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_save_leaves_no_trace(folder, monkeypatch, earlier, error, raised):
    def fail():
        raise error

    if earlier:
        put(folder, 1)
    before = contents(folder.parent)
    stop_at_sync(monkeypatch, 0, fail)
    with pytest.raises(raised):
        put(folder, 2)
    assert contents(folder.parent) == before


@pytest.mark.skipif(os.name == "nt", reason="limits on file size are POSIX")
def test_a_real_refusal_to_write_is_a_sentence_whichever_library_meets_it(folder):
    put(folder, 1)
    before = contents(folder)
    script = """
import pathlib, resource, sys, numpy as np, polars as pl
from basketry import BasketryError
from basketry.storage.saving import save
resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, 5_000))
noise = np.random.default_rng(0).random(100_000)
for value, page in [(noise, ""), (pl.DataFrame({"noise": noise}), ""), (1, "x" * 10_000)]:
    try:
        save(pathlib.Path(sys.argv[1]), {"data": {"value": value}}, {"report.html": page})
    except BasketryError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-B", "-c", script, folder], capture_output=True, text=True)
    assert done.stdout.count("could not be written") == 3, done.stderr
    assert contents(folder) == before
