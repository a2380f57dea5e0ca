from datetime import datetime

import pytest

from basketry import read

HEADER = (
    "Name,Email,Financial Status,Paid at,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,"
    "Lineitem sku,Billing Name,Notes,Cancelled at,Refunded Amount,Vendor,Id"
)


def order(name, email, *lines, status="paid", at="2024-03-09 23:30:00 -0500", cancelled="", refunded="0.00"):
    total = sum(quantity * 5 for quantity, _, _ in lines)
    first = (
        f'{name},{email},{status},{at},{total},{at},{{}},{{}},5.00,{{}},Billed,"a\nnote",{cancelled},{refunded},Acme,1'
    )
    return [
        (f"{name},,,,,,{{}},{{}},5.00,{{}},,,,,Acme," if at else first).format(*one) for at, one in enumerate(lines)
    ]


MUG, TEA, CARD = (1, "Mug", "007"), (2, "Tea - Green", ""), (1, "Card", "")
ORDERS = [
    order("#1001", "A@example.com", MUG, TEA),
    order("#1002", "a@example.com", CARD, (1, "Mug", ""), at="2024-03-11 08:00:00 -0400"),
    order("#1003", "", TEA, CARD),
    order("#1004", "b@example.com", MUG, TEA, cancelled="2024-03-10 09:00:00 -0400"),
    order("#1005", "b@example.com", MUG, TEA, status="refunded", refunded="15.00"),
    order("#1006", "b@example.com", MUG, TEA, status="partially_refunded", refunded="15.00"),
    order("#1007", "c@example.com", MUG, TEA, status="partially_refunded", refunded="5.00"),
]
ROWS = [row for rows in ORDERS for row in rows]
SOLD = [
    ("#1001", "a@example.com", "007", 1, 5),
    ("#1001", "a@example.com", "Tea - Green", 2, 10),
    ("#1002", "a@example.com", "007", 1, 5),
    ("#1002", "a@example.com", "Card", 1, 5),
    ("#1003", None, "Card", 1, 5),
    ("#1003", None, "Tea - Green", 2, 10),
    ("#1007", "c@example.com", "007", 1, 5),
    ("#1007", "c@example.com", "Tea - Green", 2, 10),
]
COLUMNS = ("basket", "customer", "product", "quantity", "amount")


@pytest.mark.parametrize("step", [1, -1])
def test_orders_that_stand_are_the_sales(parse, bought, step):
    data = parse(HEADER, *ROWS[::step])
    assert bought(data, *COLUMNS) == SOLD
    assert (data.audit.lines, data.audit.dropped) == (8, {"cancelled or refunded": 6})
    assert data.products.select("name", "brand").row(0) == ("Mug", "Acme")
    assert any("refunded in part" in note and note.endswith(": 1.") for note in data.audit.notes)


def test_exports_pasted_together(parse, bought):
    assert bought(parse(HEADER, ",,,,$,,,,$,,,,,$,,", *ROWS[:4], HEADER, *ROWS[4:]), *COLUMNS) == SOLD


def test_times_are_the_shops_own(parse, bought):
    times = dict(bought(parse(HEADER, *ROWS), "basket", "time"))
    assert (times["#1001"], times["#1002"]) == (datetime(2024, 3, 9, 23, 30), datetime(2024, 3, 11, 8))


def test_an_export_in_overlapping_parts(save, tmp_path, bought):
    save("\n".join([HEADER, *ROWS[:6]]), "orders_export_1.csv")
    save("\n".join([HEADER, *ROWS[4:]]), "orders_export_2.csv")
    data = read(tmp_path)
    assert bought(data, *COLUMNS) == SOLD
    assert data.audit.rows == 16
    assert len(set(data.audit.notes)) == len(data.audit.notes)


def test_the_users_columns_come_first(parse):
    assert parse(HEADER, *ROWS, columns={"product": "Lineitem name"}).products["product"][1] == "Mug"
