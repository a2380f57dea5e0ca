"""Whatever is typed or saved, the answer is a result or one sentence; and what is written well is read back."""

import csv
import json
import zlib
from datetime import datetime, timedelta
from uuid import UUID

import numpy as np
import polars as pl
import pytest

import basketry as bk
from tests.contract.models import assert_no_nan, outcome
from tests.contract.mutations import SALES, pick, spoilt, text, workbook
from tests.web.conftest import serving

ROUNDS = 4
"""Raise it to search further: each round has a seed of its own."""


def rounds(name, times=1):
    return (np.random.default_rng([zlib.crc32(name.encode()), number]) for number in range(ROUNDS * times))


def survives(question, *arguments, **options):
    found = outcome(question, *arguments, **options)
    if isinstance(found, str):
        assert "\n" not in found and len(found) < 1_000 and ": " in found, found
    elif isinstance(found, bk.Dataset):
        assert found.n_purchases and found.to_frame()["product"].str.len_chars().min()
        assert found.audit.lines + sum(found.audit.dropped.values()) == found.audit.rows
        found = found.to_frame()
    assert_no_nan({"answer": getattr(found, "table", found)})


@pytest.mark.parametrize("name", SALES)
def test_spoilt_sales(name, tmp_path):
    (path := tmp_path / name).write_bytes(SALES[name])
    assert bk.read(path).n_baskets > 0
    for random in rounds(name):
        path.write_bytes(spoilt(random, SALES[name]))
        survives(bk.read, path)


SHEETS = {
    "offers": (
        b"offer,product,category,start,end,stock,cost\nA,007,,2025-03-13,2025-03-20,5,0.5\nB,,Aisle 4,,,,1\n",
        lambda shop, path: shop.coupons(path, budget=3),
    ),
    "list of offers": (b"product\n007\nThing 7\n100\n", lambda shop, path: shop.on_sale(path)),
    "do not contact": (b"customer,note\n007,x\n7,\n", lambda shop, path: shop.audience("7", do_not_contact=path)),
    "visits": (b"customer,time\n007,2025-02-13\n7,2025-03-14 10:00\n", lambda shop, path: shop.recommend(as_of=path)),
    "history": (b"customer,time,product\n7,2025-03-13,0\nx,2025-03-14,7\n", lambda shop, p: shop.recommend(history=p)),
    "products": (
        b"product,name,category,in_stock,weight\n7,Tea,Drinks,yes,1.5\n0,Mug,Home,0,2\n",
        lambda shop, path: bk.read(pl.DataFrame({"basket": [1, 1], "product": ["7", "0"]}), products=path),
    ),
}


@pytest.mark.parametrize("name", SHEETS)
def test_spoilt_side_files(name, shop, tmp_path):
    content, use = SHEETS[name]
    (path := tmp_path / "side.csv").write_bytes(content)
    use(shop, path)
    for random in rounds(name):
        path.write_bytes(spoilt(random, content))
        survives(use, shop, path)


def test_any_query(shop):
    for random in rounds("query", 15):
        survives(shop.search, text(random, 8), prefix=random.random() < 0.5)
        survives(shop.related, text(random))


def test_any_time(shop):
    for random in rounds("time", 3):
        when = spoilt(random, b"2025-03-14 10:00:00").decode(errors="replace") if random.integers(2) else text(random)
        survives(shop.recommend, "7", as_of=when)
        survives(shop.recommend, history=[(when, ["7"])])
        survives(shop.audience, "7", start=when)


VISITORS = b'{"history": [["7"], {"time": "2025-03-14", "products": [0]}]}', b'{"ratings": {"7": 5}}'


def test_any_parameter_of_the_api(folder, monkeypatch):
    monkeypatch.delenv("BASKETRY_TOKEN", raising=False)
    with serving(folder) as site:
        sound = {"customer": "7", "product": "7", "q": "thing"}
        paths = site.get("/openapi.json").json()["paths"]
        for path in paths:
            names = [one["name"] for one in paths[path].get("get", {}).get("parameters", ())]
            for random in rounds(path, 3) if names else ():
                asked = {name: sound[name] for name in names if name in sound} | {pick(random, names): text(random, 2)}
                answer = site.get(path, params=asked)
                assert answer.status_code in (200, 404, 422) and answer.json() is not None, asked
        for random in rounds("visitor", 3):
            body = spoilt(random, pick(random, VISITORS))
            answer = site.post("/api/visitor", data=body, headers={"Content-Type": "application/json"})
            assert answer.status_code in (200, 400, 404, 422) and answer.json() is not None, body


def test_binary_ids_are_spelled_as_uuids():
    data = bk.read(pl.DataFrame({"customer": [(uuid := UUID(int=2**128 - 7)).bytes], "product": [b"tea"]}))
    assert data.to_frame().select("customer", "product").rows() == [(str(uuid), "tea")]


def write_csv(table, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=",;\t|"[len(table) % 4]).writerows([table.columns, *table.rows()])


WRITERS = {
    "csv": write_csv,
    "jsonl": lambda table, path: path.write_text("".join(json.dumps(row) + "\n" for row in table.to_dicts())),
    "xlsx": lambda table, path: path.write_bytes(workbook(table)),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_ids_are_read_as_they_were_written(kind, tmp_path):
    for random in rounds(kind):
        ids = [f"p{text(random)[:90]}q".replace("\0", "") for _ in range(random.integers(1, 30))]
        table = pl.DataFrame({"customer": ids[::-1], "product": ids, "quantity": 1})
        WRITERS[kind](table, path := tmp_path / f"sales.{kind}")
        assert bk.read(path).to_frame().equals(bk.read(table).to_frame())


DATES = "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%a %d-%b-%y", "%Y%m%d", "%Y/%m/%d"
CLOCKS = " %H:%M:%S", "T%H:%M:%SZ", " %I:%M:%S %p", " %H:%M:%S.%f", " %H:%M:%S +0100", ", %H:%M:%S UTC"


def test_dates_are_read_rightly_or_asked_about():
    asked = []
    for random in rounds("dates", 4):
        seconds = random.integers(pick(random, [10**6, 10**8]), size=random.integers(1, 9))
        start = datetime(1995, 1, 1) + timedelta(days=int(random.integers(12_000)))
        times, spelling = [start + timedelta(seconds=int(one)) for one in seconds], pick(random, DATES)
        spelling += pick(random, CLOCKS)
        table = pl.DataFrame({"product": "a", "time": [f"{time:{spelling}}" for time in times]}).with_row_index(
            "basket"
        )
        found = outcome(bk.read, table)
        asked.append(isinstance(found, str))
        if asked[-1]:
            assert "which number is the day" in found
        else:
            assert found.to_frame().sort("basket")["time"].to_list() == times, spelling
    assert np.mean(asked) < 0.3


def test_numbers_are_read_rightly_or_asked_about():
    for random in rounds("numbers", 4):
        digits, marks = random.integers(4), pick(random, [",.", ".,", " ,", "'.", "\u202f,"])
        values = (1 + 10 ** random.uniform(0, 6, random.integers(1, 6))).round(digits)
        form, grouped = pick(random, ["{}", "${}", "{} €", "EUR {}", " {} "]), "," * random.integers(2)
        spelt = [form.format(f"{one:{grouped}.{digits}f}".translate(str.maketrans(",.", marks))) for one in values]
        found = outcome(bk.read, pl.DataFrame({"product": "a", "amount": spelt}).with_row_index("basket"))
        if isinstance(found, str):
            assert "--decimal" in found and digits in (0, 3)
        elif (digits, marks) != (0, ".,"):  # Outside a file with semicolons, 1.200 is taken at its word.
            assert found.to_frame().sort("basket")["amount"].to_list() == pytest.approx(values), spelt
