"""Real processes in hard places: forked, interrupted, without room, without rights, and with nobody listening."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest

import basketry as bk
from basketry.shop.parts import PARTS
from basketry.storage.export import write_parts
from basketry.storage.manifest import MANIFEST, fingerprint
from tests.contract.mutations import parquet

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def shell(line, *arguments):
    """`basketry` is the command, and the arguments are $1, $2 and so on."""
    command = ["bash", "-c", f'basketry() {{ "$0" -m basketry "$@"; }}; {line}', sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


FORKED = """
import multiprocessing, sys
import basketry as bk
from basketry.compute import fork

fork.PATIENCE, shop = 0.3, bk.load(sys.argv[1])

def lists(_=None):
    return [table.rows() for table in (shop.recommend("7"), shop.related("7"), shop.search("thing"))]

def table(_=None):
    try:
        return shop.segments.summary().rows()
    except bk.BasketryError as error:
        return str(error)

def forked(*works):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return [pool.apply(work) for work in works]

assert forked(lists, table) == [lists(), table()]
refusal, again = forked(table, lists)
assert again == lists() and (refusal == table() or "forkserver" in refusal)
"""


def test_a_forked_process_answers_or_refuses_and_never_hangs(folder):
    done = python(FORKED, folder)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ('basketry search "$1" thing >/dev/full', 2, "The output could not be written"),
        ('basketry search "$1" thing --out "$2/found.csv" 2>/dev/full >&- && test -s "$2/found.csv"', 0, ""),
        ('ulimit -f 1; basketry search "$1" thing -k 80 --out "$2/a.parquet"; s=$?; ls -A "$2"; exit $s', 2, "room"),
    ],
    ids=["a full output", "a full log and no output", "a full disk"],
)
def test_without_room_or_a_listener(line, status, words, folder, tmp_path):
    done = shell(line, folder, tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", bool(words)), done.stderr
    assert words in done.stderr


DEAF = """
import signal, time
from basketry.cli import ending, main

def run(_):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        time.sleep({})
        raise RuntimeError("Query interrupted")

signal.signal(signal.SIGINT, signal.default_int_handler)
ending.GRACE, main._run = 1, run
raise SystemExit(main.main())
"""


@pytest.mark.parametrize("busy", [0.3, 3_600])
def test_ctrl_c_ends_a_command_whose_library_hides_it(busy):
    done = python(DEAF.format(busy))
    assert (done.returncode, "Traceback" in done.stderr) == (128 + signal.SIGINT, False)


READ_ONLY = """
import os, sys
import basketry as bk
from basketry.cli.main import main
from basketry.storage import saving

bk.load(sys.argv[1]).search("thing"), main(["forget"])  # Another user may not be able to read Python's own files.
if os.geteuid() == 0:
    os.seteuid(65534)
print(len(bk.load(sys.argv[1]).search("thing")), main(["forget", sys.argv[1], "7"]))
"""


def test_a_read_only_shop_answers_and_refuses_a_change(folder):
    with tempfile.TemporaryDirectory() as place:
        copy = shutil.copytree(folder, Path(place, "shop"))
        subprocess.run(["chmod", "-R", "a=rX", place], check=True)
        done = python(READ_ONLY, copy, env=os.environ | {"HOME": place})
    assert done.stdout == "10 2\n" and "could not be written" in done.stderr, done.stderr


@pytest.mark.parametrize("name", ["Crème [1] *? %20 #x {a} 'q'", os.fsdecode(b"caf\xe9"), "~old"], ids=range(3))
def test_any_name_will_do_for_a_path(name, sales, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).mkdir()
    Path(name, f"{name}.csv").write_text(sales.head(200).write_csv(), encoding="utf-8")
    Path(name, f"{name}.parquet").write_bytes(parquet(sales.slice(200, 100)))
    Path(name, "loop").symlink_to("loop")
    bk.fit(name, "search").save(f"{name}/{name}")
    found = bk.load(f"{name}/{name}").search("thing")
    for ending in "parquet", "json":
        write_parts([found[:4], found[4:]], path := Path(name, f"found.{ending}"))
        assert getattr(pl, f"read_{ending}")(path.read_bytes()).equals(found)


def test_an_empty_path_is_not_the_current_folder(sales, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales.head(9).write_csv("sales.csv")
    with pytest.raises(bk.BasketryError, match="path is empty"):
        bk.read("")


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "shop")


@pytest.mark.parametrize("name", ["data", *PARTS])
def test_a_part_that_is_missing_damaged_or_from_another_release_is_named(name, copy):
    manifest = json.loads((copy / MANIFEST).read_text())
    index = copy / manifest["generation"] / name / "values.json"

    def refusal():
        (copy / MANIFEST).write_text(json.dumps(manifest))
        with pytest.raises(bk.BasketryError, match="fit it again") as caught:
            bk.load(copy).part(name)
        return str(caught.value)

    whole = json.loads(index.read_text())
    index.write_text(index.read_text().swapcase())
    assert "damaged" in refusal()
    index.write_text(json.dumps({key: type(value)() for key, value in whole.items()}))
    manifest["bundles"][name]["values.json"] = fingerprint(index)
    assert f"{name} part" in refusal()
    index.unlink()
    assert "missing" in refusal()
    del manifest["bundles"][name]
    assert name in refusal()
