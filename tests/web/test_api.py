import json
from datetime import datetime

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from basketry.web import settings as limits

FILTERS = "category=Baby&category=pets&exclude=010&in_stock=false"
FLAGS, KEYWORDS = (
    "--category Baby --category pets --exclude 010 --any-stock",
    {"category": ["Baby", "pets"], "exclude": "010"},
)
QUESTIONS = {
    "recommend?customer=c1": ("recommend --customer c1", lambda shop: shop.recommend("c1")),
    f"recommend?customer=c1&customer=nobody&shelf=buy-again&k=3&{FILTERS}": (
        f"recommend --customer c1 --customer nobody --shelf buy-again -k 3 {FLAGS}",
        lambda shop: shop.recommend(["c1", "nobody"], "buy-again", 3, **KEYWORDS),
    ),
    "recommend?customer=c2&shelf=discover&long_tail=0.5&as_of=2025-02-01": (
        "recommend --customer c2 --shelf discover --long-tail 0.5 --as-of 2025-02-01",
        lambda shop: shop.recommend("c2", "discover", long_tail=0.5, as_of="2025-02-01"),
    ),
    "recommend?customer=c3&shelf=buy-again&as_set=threshold&as_of=2025-10-20": (
        "recommend --customer c3 --shelf buy-again --as-set threshold --as-of 2025-10-20",
        lambda shop: shop.recommend("c3", "buy-again", as_set="threshold", as_of="2025-10-20"),
    ),
    "related?product=000": ("related 000", lambda shop: shop.related("000")),
    f"related?product=Wipes&by=llr&segment=1&{FILTERS}": (
        f"related Wipes --by llr --segment 1 {FLAGS}",
        lambda shop: shop.related("Wipes", "llr", segment=1, **KEYWORDS),
    ),
    "search?q=dog+fod&customer=c4&k=2": (
        "search dog fod --customer c4 -k 2",
        lambda shop: shop.search("dog fod", 2, customer="c4"),
    ),
    f"search?q=wip&prefix=true&{FILTERS}": (
        f"search wip --prefix {FLAGS}",
        lambda shop: shop.search("wip", prefix=True, **KEYWORDS),
    ),
}


@pytest.mark.parametrize("address", QUESTIONS)
def test_python_the_command_line_and_http_agree(site, small_shop, small_folder, basketry, tmp_path, address):
    (command, *flags), ask = QUESTIONS[address][0].split(), QUESTIONS[address][1]
    assert basketry(command, small_folder, *flags, "--out", tmp_path / "rows.json").status == 0
    rows = ask(small_shop).to_dicts()
    assert rows
    assert site.get(f"/api/{address}").json() == json.loads((tmp_path / "rows.json").read_text()) == rows


def test_the_post_forms_give_pythons_answers(site, small_shop):
    def post(name, **body):
        return site.post(f"/api/{name}", json=body | KEYWORDS | {"exclude": ["010"]}).json()

    def rows(table):
        assert len(table)
        assert "010" not in table["product"]
        return table.to_dicts()

    shop, history = small_shop, [["011", "012"], {"time": "2025-12-30", "products": ["020", "unknown"]}]
    assert post("cart", products=["011", "Bib"], customer="c1") == rows(
        shop.related(["011", "Bib"], customer="c1", **KEYWORDS)
    )
    baskets = [["011", "012"], (datetime(2025, 12, 30), ["020"])]
    assert post("visitor", history=history) == rows(shop.recommend(history=baskets, **KEYWORDS))
    assert post("visitor", history=history, customer="c1") == rows(shop.recommend("c1", history=baskets, **KEYWORDS))
    assert post("visitor", ratings={"011": 5}) == rows(shop.recommend(shelf="discover", ratings={"011": 5}, **KEYWORDS))
    assert post("batch", customers=["c9", 7, "c1"], k=2) == rows(shop.recommend(["c9", "7", "c1"], k=2, **KEYWORDS))
    assert site.get("/api/sample?k=3&category=Pets").json() == shop.ratings.sample(3, category="Pets").to_dicts()


def test_strangers_get_popular_products(site):
    for answer in site.get("/api/recommend?customer=nobody"), site.post("/api/visitor", json={}):
        assert [row["reason"].startswith("popular") for row in answer.json()] == [True] * 10


def test_health_says_what_is_served(site, small_shop):
    state = site.get("/api/health").json()
    assert state | {"warm": None, "version": None} == {
        **{"status": "ok", "version": None, "generation": "save-000001.basketry", "warm": None, "problem": None},
        **{"parts": small_shop.parts, "customers": 80, "baskets": 1_200, "products": 24},
    }


MISTAKES = [
    ("related?product=Nappys", None, 404, "no product 'Nappys': try 'Nappies'"),
    ("cart", {"products": ["000", "caviar"]}, 404, "no product 'caviar'"),
    ("visitor", {"ratings": {"caviar": 3}}, 404, "caviar"),
    ("nothing", None, 404, "nothing at this address"),
    ("cart", None, 405, "another method"),
    ("recommend", None, 422, "A value for customer is missing"),
    ("recommend?customer=c1&k=0", None, 422, "k is '0': it should be greater than or equal to 1."),
    ("recommend?customer=c1&k=1001", None, 422, "less than or equal to 1000"),
    ("recommend?customer=c1&k=1&k=2", None, 422, "k is wrong"),
    ("recommend?customer=c1&shelf=top", None, 422, "'buy-again'"),
    ("recommend?customer=c1&long_tail=nan", None, 422, "finite"),
    (
        "recommend?customer=c1&long_tail=0.5",
        None,
        422,
        "long_tail and unsold are for products new to the customer: add shelf=discover.",
    ),
    ("recommend?customer=c1&as_of=9999-12-31", None, 422, "too far"),
    ("search?q=milk&catagory=Baby", None, 422, "no parameter 'catagory'"),
    ("search?q=milk&category=Babies", None, 422, "try 'Baby'"),
    ("search?q=" + "a" * (limits.MAX_TEXT + 1), None, 422, "at most 1000 characters"),
    ("cart?k=3", {"products": ["000"]}, 422, "move it to the body"),
    ("cart", ["000"], 422, "not a JSON object"),
    ("cart", {"products": ["\ud800"]}, 422, "not a JSON object"),
    ("cart", {"products": [None]}, 422, "products[0] is wrong"),
    ("cart", {"products": ["000"] * (limits.MAX_CART + 1)}, 422, "at most 500 items"),
    ("visitor", {"history": [{"time": "soon", "products": ["000"]}]}, 422, "'soon' is not a date"),
    ("visitor", {"history": [{"items": ["000"]}]}, 422, "no parameter 'history[0].items'"),
    ("visitor", {"history": [["000"]], "ratings": {"000": 5}}, 422, "Ratings are a new visitor's"),
    ("visitor", {"ratings": {"000": 99}}, 422, "from 1 to 5"),
    ("batch", {"customers": list(range(limits.MAX_BATCH + 1))}, 422, "at most 1000 items"),
    ("batch", {"customers": list(range(200)), "k": 1_000}, 422, "limit of 100,000 rows"),
    ("batch", {"customers": ["c" * 999] * 1_000, "exclude": ["c" * 999] * 9}, 413, "limit of 1 MB"),
]


def test_a_mistake_gets_its_status_and_one_sentence(site):
    for address, body, status, words in MISTAKES:
        answer = site.request("GET" if body is None else "POST", f"/api/{address}", json=body)
        assert (address[:50], answer.status_code) == (address[:50], status)
        assert words in answer.json()["detail"]


def test_a_body_without_a_length_has_the_same_limit(site):
    assert site.post("/api/cart", data=iter([b'{"products":', b'["000"]}'])).status_code == 200
    assert site.post("/api/cart", data=iter([b" " * limits.MAX_BODY, b"{}"])).status_code == 413


def test_a_caller_cannot_name_a_file_to_read(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "visits.csv", "2025-02-01":
        (tmp_path / name).write_text("customer,time\nc1,2025-11-01\n")
    assert "is not a date" in site.get("/api/recommend?customer=c1&as_of=visits.csv").json()["detail"]
    assert site.post("/api/visitor", json={"history": "visits.csv"}).status_code == 422
    rows = [site.get(f"/api/recommend?customer=c1&as_of={time}").json() for time in ("2025-02-01", "2025-02-01T00:00")]
    assert rows[0] == rows[1]


REAL = {
    **dict.fromkeys(("product", "products"), ("000", "Wipes")),
    **{"category": ("Pets",), "segment": "1", "as_of": "2025-06-01", "ratings": {"000": 4}, "history": (("000",),)},
}


@pytest.mark.parametrize("mode", schemathesis.GenerationMode, ids=lambda mode: mode.value)
def test_schemathesis_finds_no_fault(site, mode):
    schema, statuses = schemathesis.openapi.from_dict(site.get("/openapi.json").json()), set()
    checks = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
    for operation in (one.ok() for one in schema.get_all_operations() if one.ok().path != "/api/health"):

        @seed(0)
        @settings(
            max_examples=10,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode), st.booleans())
        def check(case, is_blind):
            # Random text names no product, and would get no further than that.
            for fields in (case.query, case.body) * (not is_blind):
                if isinstance(fields, dict):
                    fields.update(json.loads(json.dumps({name: REAL[name] for name in REAL.keys() & fields})))
            statuses.add(case.call_and_validate(base_url=site.url, checks=checks).status_code)

        check()
    assert (200 if mode.is_positive else 422) in statuses
