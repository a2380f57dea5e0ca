import json

import polars as pl
import pytest

from basketry import BasketryError, read
from basketry.cli.main import main
from basketry.data.dataset import Dataset
from tests.shared import shared

LOG = [
    "user,item,event,time",
    "c1,a,View,2024-01-30 10:00",
    "c1,a,add_to_cart,2024-01-30 10:01",
    "c1,a,remove_from_cart,2024-01-30 10:02",
    "c1,b,purchase,2024-01-30 10:03",
    "c2,c,fav,2024-01-31 09:00",
    "c2,c,,2024-01-31 09:00",
    "c2,c,view,",
    ",b,view,2024-01-31 09:00",
]


def events(data, *more):
    customers, products = [*data.customers["customer"], None], data.products["product"]
    rows = data.events.select("customer", "product", "event", *more).rows()
    return [(customers[customer], products[product], *rest) for customer, product, *rest in rows]


@pytest.mark.parametrize("step", [1, -1])
def test_events_are_kept_beside_purchases(parse, bought, step):
    data = parse(LOG[0], *LOG[1:][::step])
    assert bought(data, "customer", "product") == [("c1", "b")]
    assert events(data) == [(None, "b", "view"), ("c1", "a", "view"), ("c1", "a", "cart"), ("c2", "c", "like")]
    assert data.events["time"][2] - data.events["time"][1] == 60
    assert (data.audit.lines, data.audit.dropped) == (5, {"not a purchase": 1, "no event": 1, "no time": 1})
    assert Dataset.from_bundle(data.to_bundle()).events.equals(data.events)


def test_a_logs_own_names_are_asked_for(save, capsys):
    path = str(save("user_id,item_id,behavior_type\nc1,a,1\nc1,a,4\nc1,b,3\n"))
    with pytest.raises(BasketryError, match=r"\('1', '3', '4'\).*--event 1=view"):
        read(path)
    main(["inspect", path, "--json", "--event", "1=view", "--event", "3=cart", "--event", "4=buy"])
    facts = json.loads(capsys.readouterr().out)
    assert (facts["events"], facts["purchases"], facts["lines"]) == ({"view": 1, "cart": 1}, 1, 3)


@pytest.mark.parametrize(
    "rows, options, message",
    [
        (LOG, {"events": {"view": "look"}}, "cannot mean 'look'"),
        (["user,item", "c1,a"], {"events": {"pv": "view"}}, "--column event=NAME"),
        (LOG[:3], {}, "No row of sales.csv is a purchase"),
        (["user,item,type,qty", "c1,a,buy,1", "c1,b,glance,1"], {}, "'glance'"),
    ],
)
def test_a_log_that_cannot_be_read_says_why(parse, rows, options, message):
    with pytest.raises(BasketryError, match=message):
        parse(*rows, **options)


@pytest.mark.parametrize("title, values", [("type", ["Toy", "Cart", "Book"]), ("event", ["Fair", "Expo", ""])])
def test_a_column_that_only_has_the_name_is_no_event(parse, title, values):
    data = parse(f"user,item,qty,{title}", *(f"c1,p{at},1,{value}" for at, value in enumerate(values)))
    assert (data.n_purchases, len(data.events), "event" in data.audit.columns) == (3, 0, False)


def test_where_only_returns_are_marked_the_rest_are_sales(parse, bought):
    data = parse("order,user,item,qty,type", "1,c1,a,3,", "1,c1,a,1,Return")
    assert bought(data, "quantity") == [(2,)]


def test_ratings(parse):
    data = parse("user,item,rating", "c1,a,4.5", "c2,a,1")
    assert (events(data, "rating"), data.n_purchases) == ([("c1", "a", "rating", 4.5), ("c2", "a", "rating", 1)], 2)
    data = parse("user,item,event,rating", "c1,a,buy,", "c1,b,rate,2")
    assert (events(data, "rating"), data.n_purchases) == ([("c1", "b", "rating", 2)], 1)


def test_a_broken_rating_is_named_and_words_are_no_ratings(parse):
    with pytest.raises(BasketryError, match="on line 4"):
        parse("user,item,rating", "c1,a,4", "c2,a,1", "c3,a,#DIV/0!")
    assert parse("user,item,rating", "c1,a,PG", "c2,b,R").events.is_empty()


def test_a_products_average_rating_is_nobodys(parse):
    data = parse("order,user,item,rating", *(f"{n},c{n},p{n % 6},{n % 6}" for n in range(12)))
    assert data.events.is_empty()


def test_taobao():
    data = read(shared("taobao/events.parquet"))
    assert (data.n_customers, len(data.products), data.audit.dropped) == (15_449, 11_953, {})
    assert dict(data.events.group_by("event").agg(pl.len()).rows()) == {"view": 873_954, "cart": 195_476}
    assert data.to_frame()["quantity"].sum() == 92_180 + 15_449
