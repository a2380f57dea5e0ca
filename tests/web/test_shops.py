"""Shops that lack parts, customers, dates or sales, and what people do to forms and addresses."""

import gzip
import html
import io
import re
import zipfile

import polars as pl
import pytest

import basketry as bk
from basketry.web.pages import campaigns

PAGES = "/ /motivations /segments /together /predictions /checks /customers /products /campaigns /docs /offers.csv"
PAGES += " /customer?id=c1 /product?id=000 /products?q=oat /shopper?q=oat&add=000&rate.001=5&customer=c1"
SHOPS = {
    "catalogue": (
        lambda sales: bk.fit(sales.select("product", "name").unique(), only="search"),
        {"/": "Your catalogue", "/customers": "knows no customers", "/campaigns": "can run no campaign"},
    ),
    "no customers": (
        lambda sales: bk.fit(sales.select("basket", "product", "name"), only="affinity"),
        {"/product?id=000": "of baskets with it", "/products?q=oat": "Oats", "/segments": "has no segments part"},
    ),
    "no dates": (
        lambda sales: bk.fit(sales.drop("time"), only="segments"),
        {"/customer?id=c1": "Order 15", "/product?id=000": "has no affinity part", "/shopper": "no discovery part"},
    ),
}


def text(answer):
    assert (answer.url, answer.status_code) == (answer.url, 200)
    return html.unescape(answer.text)


@pytest.mark.parametrize("kind", SHOPS)
def test_every_page_shows_what_the_shop_has_and_says_what_it_lacks(serve, small_sales, tmp_path, kind):
    fit, expected = SHOPS[kind]
    fit(small_sales).save(tmp_path)
    site = serve(tmp_path)
    for path in {*PAGES.split(), *expected}:
        assert expected.get(path, "") in text(site.get(path))
    answer = site.get("/api/recommend?customer=c1")
    assert (answer.status_code, "no reorder part" in answer.json()["detail"]) == (422, True)
    assert site.live.edition.fault is None


def test_an_edited_address_breaks_no_page(site):
    fields = "q aisle segment sort page tail by buyers cart add remove customer from for round more kind days rate.000"
    for value in "", "-1", "9" * 30, "7", "²", "\0", "a%ffb", "nan":
        asked = dict.fromkeys(fields.split(), value)
        for path in "/customers", "/customer?id=c1", "/products", "/product?id=000", "/shopper", "/campaigns":
            text(site.get(path, params=asked))
    assert [site.get(path).status_code for path in ("/customer", "/product", "/list?key=1", "/a/b")] == [
        422,
        404,
        422,
        404,
    ]
    assert 'href="../static/app.css"' in site.get("/a/b").text


def test_lists_are_paged(site):
    def customers(page):
        return re.findall(r'href="customer\?id=(\w+)"', site.get(f"/customers?sort=customer&page={page}").text)

    assert [one for page in range(1, 5) for one in customers(page)] == sorted(f"c{n}" for n in range(80))
    assert [site.get(f"/customer?id=c1&page={page}").text.count('class="order"') for page in (1, 2)] == [10, 5]


def preview(site, name=None, content=b"", **fields):
    return text(site.post("/campaigns", data=fields, files={"offers": (name or "", content)}))


def download(site, page, ending):
    return site.get("/list", params={"key": re.search(r"key=(\w+)", page)[1], "as": ending})


def test_each_kind_of_campaign_gives_pythons_list(site, small_shop):
    def listed(*upload, **fields):
        return pl.read_excel(io.BytesIO(download(site, preview(site, *upload, **fields), ".xlsx").content))

    table = small_shop.audience(["Pets", "Oats"], 9, days=7, control=0.2).table
    assert listed(kind="audience", typed="Pets\r\nOats\n", size=9, days=7, control=20)["customer"].equals(
        table["customer"]
    )
    example, book = site.get("/offers.csv").content, io.BytesIO()
    (offers := pl.read_csv(example, infer_schema=False)).rename({"product": "Thing"}).write_excel(book)
    table = small_shop.on_sale(offers, 2, min_chance=0.01, wide=True).table["customer", "offer_1", "offer_2"]
    fields = {"per_customer": 2, "min_chance": 1, "wide": "on"}
    assert listed("offers.csv", example, **fields)[table.columns].equals(table)
    assert listed("../a/b.xlsx", book.getvalue(), columns="product=Thing", **fields)[table.columns].equals(table)
    assert "Nobody is chosen" in preview(site, typed="Oats", min_chance=100, wide="on")


def test_only_the_latest_lists_are_kept(site):
    pages = [preview(site, typed="Oats") for _ in range(campaigns.KEPT + 1)]
    assert [download(site, page, ".csv").status_code for page in pages[:2]] == [422, 200]


def test_a_bad_upload_is_named(site, monkeypatch):
    def packed(**files):
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, inside in files.items():
                archive.writestr(name, inside)
        return content.getvalue()

    monkeypatch.setattr(campaigns, "MAX_UNPACKED", 10**6)
    monkeypatch.setattr(campaigns, "MAX_PAIRS", 160)
    for content, words in (
        (b"", "mine.csv is empty"),
        (b"%PDF-1.7", "mine.csv is a PDF"),
        (b"colour,size\nred,2\n", "No column of mine.csv"),
        (b"product\nCaviar\n", "no product 'Caviar'"),
        (b"product\n000\n001\n002\n", "3 offers are over 2"),
        (gzip.compress(b"product\n000\n"), "upload the table as CSV or Excel"),
        (packed(a="product\n000\n"), "upload the table as CSV or Excel"),
        (packed(**{"[Content_Types].xml": " " * 2 * 10**6}), "unpacks to over 1 MB"),
    ):
        page = preview(site, "mine.csv", content)
        assert words in page
        assert "basketry-" not in page
    assert "both a file and a typed list" in preview(site, "mine.csv", b"product\n000\n", typed="Oats")
    assert "per_customer is '0'" in preview(site, typed="Oats", per_customer=0)
    assert site.post("/campaigns", files={"offers": ("a.csv", b"x" * 5_000_001)}).status_code == 413
    assert (
        site.post("/campaigns", data=b"x", headers={"Content-Type": "multipart/form-data; boundary=a"}).status_code
        == 400
    )
