"""Every page in a browser. `browse` fails a test on any console error."""

from urllib.parse import urlencode

import polars as pl
import pytest
from playwright.sync_api import expect

import basketry as bk

TABS = ["/", "/motivations", "/segments", "/together", "/predictions", "/checks"]
HOSTILE = "</script><img src=x onerror=alert(1)>"
ODD = "../\"'><img src=x onerror=alert(2)>&amp; {{ 7 * 7 }} ?#%"
expect.set_options(timeout=60_000)


def names(page, region):
    return page.locator(f"#{region} .what a")


def shows(page, region, table):
    assert len(table)
    expect(names(page, region)).to_have_text(table["name"].to_list())


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tab_to(page, target, key="Tab"):
    for _ in range(80):
        page.keyboard.press(key)
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"The keyboard does not reach {target}")


def test_the_dashboard_draws_the_reports_charts_and_links_to_the_other_pages(site, browse, small_shop):
    page = browse(site)
    assert page.locator(".tile dd").all_inner_texts() == ["80", "1,200", "24", "4,800"]
    expect(page.locator("#glance-sales .barlayer")).to_be_visible()
    page.locator(".highlight.peak").click()
    expect(page.locator(".motivation:target h3")).to_have_text("Christmas")
    expect(page.locator(".motivation:target")).to_be_in_viewport()
    for tab, words in ("Together", "What goes together"), ("Predictions", "Does it beat"), ("Segments", "Buying power"):
        page.locator(".tabs").get_by_text(tab).click()
        expect(page.locator("main")).to_contain_text(words)
        expect(page.locator(".chart:not(.js-plotly-plot)")).to_have_count(0)
    page.locator(".power a").first.click()
    members = small_shop.segments.members().filter(segment=1)["customer"]
    expect(page.locator("#found tbody tr")).to_have_count(min(len(members), 25))
    assert set(page.locator("#found .whole").all_inner_texts()) <= set(members)


@pytest.fixture(scope="module")
def odd(serve, small_sales, tmp_path_factory):
    """Customers keep to their own aisles, so there is much to discover; and all kinds of text are hostile."""
    own = pl.col("customer").str.slice(1).cast(int) % 4 != pl.col("product").str.slice(1, 1).cast(int)
    sales = small_sales.filter(own).with_columns(
        pl.col("name").replace("Oats", HOSTILE),
        pl.col("product").replace("000", ODD),
        pl.col("customer").replace("c1", ODD),
        pl.col("category").replace("Breakfast", HOSTILE[::-1] + ODD),
    )
    people = sales.select("customer", **{HOSTILE: pl.lit(HOSTILE)}).unique()
    folder = tmp_path_factory.mktemp("odd") / "shop"
    bk.fit(sales, customers=people, n_motivations=4, effort="quick").save(folder)
    return serve(folder)


def test_users_text_stays_text_on_every_page_and_each_fits_a_phone(odd, browse):
    page = browse(odd, "/shopper?" + urlencode({"q": HOSTILE, "customer": HOSTILE}), width=360, expects=[404])
    page.get_by_label(f"Add {HOSTILE} to the cart").click()
    expect(page.locator("#cart .chips li")).to_contain_text(HOSTILE)
    names(page, "found").first.click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    page.get_by_text("Make a mailing list").click()
    page.get_by_role("button", name="Preview the list").click()
    expect(page.locator("#preview .grid")).to_be_visible()
    assert fits(page)
    asked = {"/customers": {"q": ODD}, "/customer": {"id": ODD, "aisle": HOSTILE}, "/products": {"q": HOSTILE}}
    asked |= {
        "/product": {"id": ODD},
        "/product?id=": {"id": HOSTILE},
        "/campaigns": {"typed": f"</textarea>{HOSTILE}"},
    }
    asked |= {"/shopper": {"cart": ODD, f"rate.{ODD}": 5}, "/docs": {}} | {tab: {} for tab in TABS}
    for path, parameters in asked.items():
        status = page.goto(f"{odd.url}{path.partition('?')[0]}?{urlencode(parameters)}").status
        assert (path, status, page.locator("img").count(), fits(page)) == (path, 404 if "?" in path else 200, 0, True)
        if path in (
            "/",
            "/motivations",
            "/customers",
            "/customer",
            "/products",
            "/product",
            "/product?id=",
            "/shopper",
        ):
            assert "onerror=alert" in page.locator("main").inner_text()


def test_a_customer_is_found_and_their_shelves_follow_the_slider_and_the_aisle(odd, browse):
    page, shop = browse(odd, "/customers"), odd.live.edition.shop
    page.keyboard.press("/")
    page.keyboard.type("c21")
    expect(page.locator("#found tbody tr")).to_have_count(1)
    tab_to(page, page.get_by_role("link", name="c21"))
    page.keyboard.press("Enter")
    for shelf in "next-basket", "buy-again", "discover":
        shows(page, shelf, shop.recommend("c21", shelf))
    lines = shop.data.to_frame().filter(customer="c21")
    assert page.locator(".tile dd").all_inner_texts()[:2] == [str(lines["basket"].n_unique()), str(len(lines))]
    assert page.locator(".trips > div").count() == lines["basket"].n_unique()
    assert page.locator("#segment h3").inner_text() == shop.segments.members().filter(customer="c21")["segment_name"][0]
    latest = shop.data.products.filter(
        pl.col("product").is_in(lines.filter(time=lines["time"].max())["product"].implode())
    )
    assert page.locator(".order[open] .chips a").all_inner_texts() == latest["name"].to_list()

    tab_to(page, page.get_by_role("slider"))
    page.keyboard.press("End")
    page.get_by_label("Only from").select_option("Baby")
    shows(page, "discover", shop.recommend("c21", "discover", long_tail=1, category="Baby"))
    expect(page.locator("#buy-again")).to_contain_text("They have bought nothing here")
    expect(page).to_have_url(f"{odd.url}/customer?id=c21&aisle=Baby&tail=100")
    page.goto(f"{odd.url}/customer?id=nobody")
    expect(page.locator(".lead")).to_contain_text("knows no order of this customer")
    lists = {key: shop.recommend("nobody", "discover", long_tail=share) for key, share in (("End", 1), ("Home", 0))}
    assert not lists["End"].equals(lists["Home"])
    for key, table in lists.items():
        page.get_by_role("slider").press(key)
        shows(page, "discover", table)


def test_a_product_is_found_with_what_goes_with_it_and_who_would_buy_it(site, browse, small_shop):
    page = browse(site, "/products")
    page.get_by_role("searchbox").press_sequentially("caviar")
    expect(page.locator("#found")).to_contain_text("No product matches")
    page.get_by_role("searchbox").fill("nappeis")
    page.get_by_role("link", name="Nappies").click()
    for region, by in ("together", "cart"), ("afterwards", "next"), ("similar", "similar"):
        shows(page, region, small_shop.related("010", by, 8))
    expect(page.locator("#audience .whole")).to_have_text(
        small_shop.audience("010", 8, control=0).table["customer"].to_list()
    )
    expect(page.locator("#product-sales .barlayer")).to_be_visible()
    page.get_by_label("Likeliest").press("ArrowRight")
    page.get_by_label("Segment").select_option("2")
    shows(page, "together", small_shop.related("010", "llr", 8, segment=2))
    expect(page.locator("#together")).to_contain_text("this segment's baskets with it")


def test_a_shopper_fills_a_cart_by_keyboard(site, browse, small_shop):
    page = browse(site, "/shopper")
    expect(page.locator("#cart")).to_contain_text("The cart is empty")
    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("dog fo\n")
    shows(page, "found", small_shop.search("dog fo", 9, prefix=True))
    tab_to(page, page.get_by_label("Add Dog food to the cart"))
    page.keyboard.press("Enter")
    shows(page, "suggested", small_shop.related("020", k=8))
    expect(page.locator("#found").get_by_label("Remove Dog food from the cart")).to_be_focused()

    # Presses that come before the last one is answered are not lost.
    added = page.locator("#suggested button").evaluate_all(
        "all => all.slice(0, 3).map(one => (one.click(), one.value))"
    )
    expect(page.locator("#cart [name=cart]")).to_have_count(4)
    page.get_by_label("Shopping as").fill("c5")
    shows(page, "suggested", small_shop.related(["020", *added], k=8, customer="c5"))
    page.wait_for_url("**/shopper?*customer=c5*")
    page.reload()
    page.locator("#cart").get_by_label("Remove Dog food").press("Enter")
    shows(page, "suggested", small_shop.related(added, k=8, customer="c5"))
    expect(page.locator("#cart button").first).to_be_focused()
    page.get_by_text("Empty the cart").click()
    expect(page.locator("#cart")).to_contain_text("The cart is empty")


def test_a_visitor_rates_from_one_aisle_and_gets_products_from_another(site, browse, small_shop):
    page = browse(site, "/shopper")
    expect(page.locator("#liked")).to_contain_text("No ratings yet")
    page.locator("[name=from]").select_option("Pets")
    shows(page, "sample", sample := small_shop.ratings.sample(6, category="Pets"))
    stars = page.locator(".stars").first
    tab_to(page, stars.get_by_label("1 star"))
    for key in ["Space"] + ["ArrowRight"] * 3:
        page.keyboard.press(key)
    ratings = {sample["product"][0]: 4}
    shows(page, "liked", small_shop.recommend(shelf="discover", k=7, ratings=ratings))
    expect(stars.get_by_label("4 stars")).to_be_focused()
    expect(stars.get_by_label("4 stars")).to_be_checked()
    page.locator("[name=from]").select_option("Breakfast")
    page.locator("[name=for]").select_option("Baby")
    shows(page, "liked", small_shop.recommend(shelf="discover", k=7, ratings=ratings, category="Baby"))
    expect(page.locator("#sample .chips")).to_contain_text(f"{sample['name'][0]} 4 of 5")
    page.get_by_text("Start again").click()
    expect(page.locator("#liked")).to_contain_text("No ratings yet")


def test_a_campaign_is_uploaded_previewed_and_downloaded_as_the_command_writes_it(
    site, browse, small_folder, basketry, tmp_path
):
    offers, stop, own = tmp_path / "offers.csv", tmp_path / "stop.csv", tmp_path / "own.csv"
    offers.write_text("offer;product;cost\nOATS;Oats;0,50\n=BABY;Nappies;2,00\nGONE;Caviar;1,00\n")
    stop.write_text("customer\nc7\n")
    flags = ["--per-customer", 1, "--stock", 20, "--budget", 9, "--do-not-contact", stop, "--out", own]
    assert basketry("campaign", "coupons", small_folder, offers, *flags).status == 0

    page = browse(site, "/campaigns")
    send = page.get_by_role("button", name="Preview the list")
    send.click()
    expect(page.locator(".mistake")).to_contain_text("There are no offers")
    page.get_by_label("Least chance").fill("900")  # Wrong, but of no account for coupons.
    page.get_by_label("Coupons", exact=True).check()
    page.get_by_label("A file of offers").set_input_files(offers)
    page.get_by_label("People not to contact").set_input_files(stop)
    for label, value in ("Most for one customer", "1"), ("Stock of each", "20"), ("Budget", "9"):
        page.get_by_label(label).fill(value)
    page.get_by_label("Budget").press("Enter")
    expect(page.locator("#preview .tile dd").first).to_have_text(str(len(pl.read_csv(own))))
    expect(page.locator(".remark").first).to_contain_text("Left out of offers.csv")
    expect(page.locator("#preview")).to_be_focused()
    for link, expected in ("Download CSV", own), ("Control group’s record", tmp_path / "own.csv.campaign.json"):
        with page.expect_download() as download:
            page.get_by_role("link", name=link).click()
        assert download.value.path().read_bytes() == expected.read_bytes()

    page.get_by_label("A file of offers").set_input_files(
        {"name": "big.csv", "mimeType": "text/csv", "buffer": b"x" * 5_000_001}
    )
    expect(page.locator(".outdated")).to_be_visible()
    send.click()
    expect(page.locator("#toast")).to_contain_text("over the limit of 5 MB")


def test_every_example_on_the_apis_page_can_be_sent(site, browse):
    page = browse(site, "/docs")
    forms = page.locator("[data-try]")
    assert forms.count() == len(site.get("/openapi.json").json()["paths"])
    for form in forms.all():
        form.get_by_role("button").press("Enter")
        expect(form.locator("output")).to_contain_text("200 in")
    expect(page.locator("#search pre")).to_contain_text('"rank": 1')


def test_signing_in_and_out_and_a_server_that_is_gone(serve, small_folder, browse):
    locked = serve(small_folder, token="a-token-for-these-tests")
    page = browse(locked, "/customers?q=c11", expects=[401, "ERR_INTERNET_DISCONNECTED"])
    page.get_by_label("Token").fill("a guess")
    page.keyboard.press("Enter")
    expect(page.locator(".mistake")).to_contain_text("not the token")
    page.get_by_label("Token").fill("a-token-for-these-tests")
    page.keyboard.press("Enter")
    expect(page.locator("#found .whole")).to_have_text(["c11"])
    page.context.set_offline(True)
    page.get_by_role("searchbox").fill("c12")
    expect(page.locator("#toast")).to_contain_text("The server does not answer")
    page.context.set_offline(False)
    page.get_by_role("searchbox").press("Enter")
    expect(page.locator("#found .whole")).to_have_text(["c12"])
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    assert page.goto(locked.url + "/customers").status == 401
