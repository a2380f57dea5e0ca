"""Roles, baskets, returns, merchandise and side tables."""

import random
from collections import Counter
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from basketry import BasketryError, read


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("Member_number,Date,itemDescription", "customer time product"),
        ("Transaction,Item,period_day", "basket product -"),
        ("user_id,order_id,SKU,Qty,Unit Price (€)", "customer basket product quantity price"),
        ("household_id,Invoice #,product,product_id,sales_value", "customer basket name product amount"),
        ("Customer Name,Customer ID,Order Date,Ship Date,Product ID", "- customer time - product"),
        ("dim_customer_id,Belegnummer,Artikelnummer,Menge", "customer basket product quantity"),
    ],
)
def test_common_names_find_their_roles(parse, header, roles):
    names = header.split(",")
    found = parse(header, ",".join("2024-01-31" if "Date" in name else "1" for name in names)).audit.columns
    assert {role: name for role, name in zip(roles.split(), names, strict=True) if role != "-"}.items() <= found.items()


def test_an_unclear_role_lists_the_columns_and_the_flag(parse, bought):
    with pytest.raises(BasketryError, match="--column product=NAME, with one of who, what"):
        parse("who,what", "c1,a")
    with pytest.raises(BasketryError, match="--column basket=order_id or --column 'basket=Invoice ID'"):
        parse("order_id,Invoice ID,sku", "1,2,a")
    with pytest.raises(BasketryError, match=r"no column 'whom' for --column customer: choose from who, what\."):
        parse("who,what", "c1,a", columns={"customer": "whom", "product": "what"})
    data = parse("who,what,till,no", "c1,a,1,2", columns={"customer": "WHO", "product": "what", "basket": "till+no"})
    assert bought(data, "customer", "basket", "product") == [("c1", "1/2", "a")]


def test_options_are_checked(parse):
    for options, message in [
        ({"colums": {}}, "'colums': use columns"),
        ({"columns": {"client": "x"}}, "no role 'client'"),
        ({"columns": {"brand": "x"}}, "no column 'x'"),
        ({"trip_columns": "x"}, "no column 'x'"),
        ({"encoding": "x"}, "no encoding"),
        ({"merchandise": ["x"]}, "no product 'x'"),
    ]:
        with pytest.raises(BasketryError, match=message):
            parse("basket,product", "1,a", **options)


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("qty,price", ["1,30", "2,30", "3,30", "4,30"]),
        ("qty,price", ["1,30", "2,60", "3,90", "4,120"]),
        ("AMOUNT,SALES_PRICE", ["1,30", "2,60", "3,90", "4,120"]),
        ("amount,total", ["1,30", "2,60", "3,90", "4,120"]),
        ("amount,qty,price", ["30,1,35", "60,2,35", "90,3,35", "120,4,35"]),
    ],
)
def test_quantity_and_money_are_told_apart(parse, bought, header, rows):
    data = parse(f"basket,product,{header}", *(f"{number},a,{row}" for number, row in enumerate(rows)))
    assert bought(data, "quantity", "amount") == [(1, 30), (2, 60), (3, 90), (4, 120)]


def test_an_amount_alone_is_money(parse, bought):
    assert bought(parse("basket,product,amount", "1,a,3"), "quantity", "amount") == [(1, 3)]


def test_an_order_total_is_not_a_line_total(parse):
    rows = [f"{n},{product},{price},{n + 2}" for n in range(1, 7) for product, price in (("a", n), ("b", 2))]
    assert parse("basket,product,price,total", *rows).to_frame()["amount"].sum() == 33


def test_a_return_undoes_the_latest_purchase_before_it(parse, bought):
    data = parse(
        "basket,customer,date,product,quantity,price",
        "1,c1,2024-01-01,a,5,2",
        "2,c1,2024-01-02,a,2,3",
        "C3,c1,2024-01-03,a,-3,3",
        "4,c1,2024-01-04,a,1,2",
        "C5,c2,2024-01-01,a,-1,2",
        "6,c2,2024-01-02,a,1,2",
        "7,,2024-01-01,a,1,2",
        "C8,,2024-01-02,a,-1,2",
    )
    assert bought(data, "basket", "quantity", "amount") == [("1", 4, 8), ("4", 1, 2), ("6", 1, 2), ("7", 1, 2)]
    assert data.audit.dropped == {"return": 1, "purchase that was returned": 1, "return with no purchase to undo": 2}


def test_a_return_on_its_order_undoes_that_order(parse, bought):
    rows = ["1,c1,2024-01-01,a,0.1", "1,c1,2024-01-01,a,0.2", "2,c1,2024-01-02,a,1", "1,c1,2024-01-09,a,-0.3"]
    assert bought(parse("basket,customer,date,product,quantity", *rows), "basket", "quantity") == [("2", 1)]


def test_returns_and_cancellations_without_a_minus_in_the_quantity(parse, bought):
    rows = ["1,c1,a,3,9,Sale", "2,c1,a,1,3,Return", "3,c1,a,1,-3,Sale", "4,c1,b,1,5,Cancelled"]
    data = parse("basket,customer,product,quantity,amount,status", *rows)
    assert bought(data, "basket", "quantity", "amount") == [("1", 1, 3)]
    assert data.audit.dropped == {"return": 2, "cancelled or refunded": 1}


def test_views_are_not_purchases(parse, bought):
    data = parse("user,item,event", "c1,a,view", "c1,b,add_to_cart", "c1,c,buy")
    assert (bought(data, "product"), data.events["event"].to_list()) == ([("c",)], ["view", "cart"])


@pytest.mark.parametrize("seed", range(10))
def test_netting_agrees_with_a_stack(seed):
    rng = random.Random(seed)
    rows = [(step, rng.choice("xyz"), step, rng.choice("ab"), rng.choice([1, 2, 5, -1, -4])) for step in range(80)]
    stacks = {}
    for basket, customer, _, product, quantity in rows:
        stack = stacks.setdefault((customer, product), [])
        stack[:] = stack + [str(basket)] * quantity if quantity > 0 else stack[:quantity]
    data = read(pl.DataFrame(rows, ["basket", "customer", "time", "product", "quantity"], orient="row"))
    units = Counter(basket for stack in stacks.values() for basket in stack)
    assert dict(data.to_frame().select("basket", "quantity").rows()) == units


@pytest.mark.parametrize("without", [[], ["basket"], ["time"], ["customer"], ["basket", "time"]], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_every_row_is_accounted_for_in_any_order(seed, without):
    rng = random.Random(seed)
    choices = {
        "basket": [*map(str, range(25)), None],
        "customer": ["c1", "c2", "c3", None],
        "time": ["2024-01-01", "2024-01-02", "2024-01-02 10:15" if seed % 2 else "2024-01-03", None],
        "product": ["a", "b", "c", " a", None],
        "name": ["x", "y", None],
        "quantity": ["1", "2", "0.3", "-1", "0", None],
        "price": ["0.1", "2.55", None],
        "store": ["s1", "s2", None],
    }
    sales = pl.DataFrame({name: rng.choices(values, k=200) for name, values in choices.items()}).drop(without)
    one, other = (read(rows, trip_columns=["store"]) for rows in (sales, sales.sample(200, shuffle=True, seed=1)))
    assert one.audit.rows == 200
    assert one.audit == other.audit
    assert_frame_equal(one.to_frame(), other.to_frame(), check_exact=True)
    assert_frame_equal(one.products, other.products)
    assert one.to_frame()["basket"].n_unique() == one.n_baskets


def test_without_a_basket_id_a_basket_is_a_customers_day(parse, bought):
    data = parse("customer,time,product", "c1,2024-01-01 18:00,b", "c1,2024-01-01 09:00,a", "c1,2024-01-02 09:00,a")
    assert bought(data, "basket", "time", "product") == [
        ("c1/2024-01-01", datetime(2024, 1, 1, 9), "a"),
        ("c1/2024-01-01", datetime(2024, 1, 1, 9), "b"),
        ("c1/2024-01-02", datetime(2024, 1, 2, 9), "a"),
    ]


def test_anonymous_lines_are_not_one_customer(parse):
    data = parse("customer,date,product", ",2024-01-01,a", ",2024-01-01,b", "c1,2024-01-01,a")
    assert (data.n_baskets, data.n_customers, data.baskets_per_product.tolist()) == (3, 1, [2, 1])


def test_cells_on_an_orders_first_line_hold_for_the_rest(parse, bought):
    data = parse("order,customer,date,product", "1,c1,2024-01-01,a", "1,,,b")
    assert bought(data, "customer", "time", "product") == [("c1", datetime(2024, 1, 1), one) for one in "ab"]


@pytest.mark.parametrize(
    ("rows", "n_baskets"),
    [
        (["c1,2024-01-01,s1", "c2,2024-01-01,s1"], 2),
        ([",2024-01-01,s1", ",2024-01-02,s1"], 2),
        ([",2024-01-01,s1", ",2024-01-01,s2"], 2),
        (["c1,2024-01-01,s1", ",2024-01-02,s1"], 2),
        ([",2024-01-01 23:59,s1", ",2024-01-02 00:01,s1"], 1),
        (["c1,2024-01-01,s1", "c1,2024-01-03,s2"], 1),
    ],
)
def test_receipt_numbers_that_recur(parse, rows, n_baskets):
    assert parse("receipt,product,customer,time,store", *(f"1,a,{row}" for row in rows)).n_baskets == n_baskets


def test_a_product_gets_its_commonest_description(parse):
    rows = ["1,a,Lamp", "2,a,Lantern", "3,a, Lantern ", "4,a,", "5,a,", "6,a,", "7,b,"]
    assert parse("basket,sku,description", *rows).products["name"].to_list() == ["Lantern", "b"]


def test_customers_names_do_not_name_products(parse):
    data = parse("customer,name,product", "c1,x,a", "c1,x,b", "c2,y,a", "c2,y,b")
    assert data.products["name"].to_list() == ["a", "b"]


CHARGES = "POSTAGE|DOTCOM POSTAGE|Next Day Carriage|AMAZON FEE|Bank Charges|Manual|Adjust bad debt|NONE|Discount|\
Carrier bag 10p|5p Bag|shopping bags|GASOLINE-REG UNLEADED|Bottle deposit|Gift Voucher £20.00|Shipping & Handling"
GOODS = "JUMBO BAG RED|POSTAGE STAMP NOTEBOOK|BABY CARRIAGE|GROUND COFFEE|Manual Toothbrush|Tea bags|Diesel Jeans|\
Fuel Filter|Mug with free postage|RED RETROSPOT SHOPPING BAG|Birthday card|Sirloin tip|Post-it notes|Red Bag|Premium"


def test_charges_are_marked_and_their_lines_stay():
    names = [*CHARGES.split("|"), *GOODS.split("|")]
    for ids in (names, [f"p{number}" for number in range(len(names))]):
        data = read(pl.DataFrame({"basket": 1, "product": ids, "name": names}))
        assert set(data.products.filter(~pl.col("merchandise"))["name"]) == set(CHARGES.split("|"))
        assert data.n_purchases == len(names)


def test_the_user_overrules_merchandise(parse):
    rows = ["basket,product,department", "1,Postage,", "1,7,", "1,TIP-204,Bags", "1,Pump 4,FUEL"]

    def others(**options):
        return parse(*rows, **options).products.filter(~pl.col("merchandise"))["product"].to_list()

    assert others() == ["Postage", "Pump 4"]
    assert others(merchandise=["Postage"], not_merchandise=[7]) == ["7", "Pump 4"]
    assert others(products=pl.DataFrame({"id": ["Pump 4", "7"], "Merchandise": ["yes", "no"]})) == ["7", "Postage"]


def test_a_product_table_adds_to_the_sales(parse, save):
    listed = save("id;Title;Rayon;Stock;Size\n01;Milk;Dairy;0;1,5\n03;Tea;Drinks;12;2\n", "products.csv")
    data = parse("basket,sku,name", "1,01,mlk", "1,02,Jam", products=listed, columns={"category": "Rayon"})
    assert data.products.select("product", "name", "category", "in_stock", "Size").rows() == [
        ("01", "Milk", "Dairy", False, 1.5),
        ("02", "Jam", None, True, None),
        ("03", "Tea", "Drinks", True, 2),
    ]
    assert "1 of 2 products are not in products.csv, such as 02." in data.audit.notes


def test_a_customer_table_keeps_its_names_and_gets_types(parse, save):
    people = save("Customer ID,Age,Income,Region,zip,branch\n2,41,1.5,01,1234,1\n3,NA,2,20,2000,x\n", "people.csv")
    data = parse("customer_id,product", "1,a", "2,a", customers=people)
    assert data.customers.columns == ["customer", "Age", "Income", "Region", "zip", "branch"]
    assert data.customers.dtypes == [pl.String, pl.Int64, pl.Float64, pl.String, pl.String, pl.String]
    assert data.customers.rows() == [
        ("1", *[None] * 5),
        ("2", 41, 1.5, "01", "1234", "1"),
        ("3", None, 2, "20", "2000", "x"),
    ]


def test_a_side_table_that_matches_nothing_is_refused(parse):
    with pytest.raises(BasketryError, match=r"such as '007'.*such as '7'"):
        parse("customer,product", "007,a", customers=pl.DataFrame({"customer": [7]}))


def test_trip_columns_are_kept_for_each_basket(parse, bought):
    rows = ["1,a,web,,12", "1,b,web,2.5,12", "2,a,shop,0,7"]
    data = parse("basket,product,Channel,discount,store_id", *rows, trip_columns=["channel", "discount", "store_id"])
    assert set(bought(data, "Channel", "discount", "store_id")) == {("web", 2.5, "12"), ("shop", 0, "7")}
