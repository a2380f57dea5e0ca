import gc
import json
import re
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

import polars as pl
import pytest

import basketry as bk
from basketry.search.model import Search
from basketry.web import live


def until(is_so):
    deadline = monotonic() + 60
    while not is_so():
        assert monotonic() < deadline
        sleep(0.01)


@pytest.fixture(scope="module")
def saves(small_sales, tmp_path_factory):
    """Two shops under the same generation's name, as when a folder is removed and fitted again."""
    root = tmp_path_factory.mktemp("saves")
    for name in "Oats", "Oats, rolled":
        catalogue = small_sales.select("product", pl.col("name").replace("Oats", name)).unique()
        bk.fit(catalogue, only="search").save(root / name)
    return root / "Oats", root / "Oats, rolled"


@pytest.fixture
def served(serve, saves, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "POLL", 0.01)
    return serve(shutil.copytree(saves[0], tmp_path / "shop"))


def oats(site):
    answer = site.get("/api/search?q=oats")
    assert answer.status_code == 200
    return answer.json()[0]["name"]


def problem(site):
    return site.get("/api/health").json()["problem"]


def test_new_saves_are_taken_up_without_failing_a_request(served, saves):
    first, seen, done = weakref.ref(served.live.edition.shop), [], []

    def ask():
        with type(served)(served.url, None) as client:
            while not done:
                seen.append(oats(client))
                assert client.get("/products?q=oats").ok

    with ThreadPoolExecutor(2) as clients:
        asking = [clients.submit(ask) for _ in range(2)]
        try:
            until(lambda: seen)
            for save in saves[1], saves[0], saves[1]:
                bk.load(save).save(served.live.folder)
                until(lambda name=save.name: seen[-1] == name or any(one.done() for one in asking))
        finally:
            done.append(True)
        [one.result() for one in asking]
    until(lambda: served.get("/api/health").json()["generation"] == "save-000004.basketry")
    assert (seen[0], oats(served), problem(served)) == ("Oats", "Oats, rolled", None)
    until(lambda: gc.collect() >= 0 and first() is None)


def test_the_old_shop_answers_while_the_folder_is_gone_damaged_or_too_new(served, saves, tmp_path, caplog):
    folder, draft = served.live.folder, shutil.copytree(saves[1], tmp_path / "draft")
    shutil.rmtree(folder)
    until(lambda: "There is no folder" in (problem(served) or ""))

    table = next(draft.glob("*/data/products.parquet")).relative_to(draft)
    (draft / table).write_bytes((draft / table).read_bytes()[::-1])
    draft.rename(folder)
    until(lambda: "products.parquet has changed" in problem(served))
    assert oats(served) == "Oats"
    assert "is damaged" in served.get("/products").text
    assert sum("products.parquet has changed" in line for line in caplog.messages) == 1

    shutil.copy(saves[1] / table, folder / table)  # The manifest stays as it is, as when a slow copy ends.
    until(lambda: problem(served) is None)
    assert oats(served) == "Oats, rolled"

    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    until(lambda: "upgrade Basketry" in (problem(served) or ""))
    assert oats(served) == "Oats, rolled"


def test_a_whole_shop_that_cannot_answer_is_not_taken_up(served, saves, monkeypatch):
    shop, bundle = bk.load(saves[1]), Search.to_bundle
    with monkeypatch.context() as patch:
        oats(served)
        patch.setattr(Search, "to_bundle", lambda model: {"language": bundle(model)["language"]})
        shop.save(served.live.folder)
    until(lambda: "cannot be used" in (problem(served) or ""))
    assert oats(served) == "Oats"


def test_a_damaged_shop_is_not_served(basketry, saves, tmp_path):
    folder = shutil.copytree(saves[0], tmp_path / "shop")
    next(folder.glob("*/search/values.json")).unlink()
    done = basketry("serve", folder, "--port", 0)
    assert (done.status, "is damaged (values.json is missing)" in done.err) == (2, True)


def test_an_update_appears_and_a_forgotten_customer_goes(serve, small_sales, basketry, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "POLL", 0.01)
    bk.fit(small_sales.filter(pl.col("customer") != "c2"), only="search").save(tmp_path / "shop")
    small_sales.write_csv(tmp_path / "sales.csv")
    site = serve(tmp_path / "shop")
    assert "knows no order" in site.get("/customer?id=c2").text
    assert basketry("update", tmp_path / "shop", tmp_path / "sales.csv").status == 0
    until(lambda: "knows no order" not in site.get("/customer?id=c2").text)

    key = re.search(r"key=(\w+)", site.post("/campaigns", data={"kind": "audience", "typed": "Oats"}).text)[1]
    assert basketry("forget", tmp_path / "shop", "c2").status == 0
    until(lambda: "knows no order" in site.get("/customer?id=c2").text)
    assert 'id=c2"' not in site.get("/customers?q=c2").text
    assert site.get(f"/list?key={key}&as=.csv").status_code == 422
