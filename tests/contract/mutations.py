"""Small files of every kind that is read, and seeded ways to spoil them."""

import gzip
import io
import json
import re
import zipfile

import polars as pl
from xlsxwriter import Workbook

BITS = [
    *'"\',;\t|\n\r \0\\/-+.:()[]{}<>=%#*?&^$~`_',
    *("", '""', "\r\n", "\ufeff", "\u00a0", "\u2028", "\u202e", "é", "İ", "ß", "茶", "😀", "²", "٣", "１", "½"),
    *("0", "-0", "1", "-1", "00", "13", "31", "60", "99", "1e3", "1e999", "1e-999", "9" * 19, "9" * 40, "9" * 5_000),
    *("NaN", "inf", "null", "NULL", "N/A", "true", "Total", "€", "1,234", "1.234", "(3)", "3-", "\\ud800", "\\u0000"),
    *("2024-02-30", "0000-00-00", "9999-12-31", "0001-01-01", "24:00", "25:61", "12 pm", "Z", "+25:00", "May"),
    *("customer", "product", "time", "quantity", "price", "items", "id", "x" * 300, "7", "007", "thing", "Aisle 4"),
    *("\u0301", "20241301"),
]  # fmt: skip
TOKEN = re.compile(r"\w+|.", re.DOTALL)


def pick(random, options):
    return options[random.integers(len(options))]


def text(random, most=5):
    return "".join(pick(random, BITS) for _ in range(random.integers(most + 1)))


def spoilt_text(random, whole):
    """With a few words or marks changed, in one place or wherever they stand."""
    tokens = TOKEN.findall(whole)
    for _ in range(random.integers(1, 4)):
        at, way, bit = random.integers(len(tokens)), random.integers(6), pick(random, BITS)
        if way == 0 and len(bit) < 50:
            tokens = [bit if token == tokens[at] else token for token in tokens]
        elif way == 1:
            tokens[at : at + random.integers(40)] = [bit]
        else:
            tokens[at] = [bit, bit, tokens[at] + bit, pick(random, tokens)][way % 4]
    return "".join(tokens)


def spoilt(random, content):
    if content.startswith(b"PK") and random.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = pick(random, [name for name in members if not re.search("theme|docProps", name)])
        return zipped(members | {name: spoilt(random, members[name])})
    if content.isascii() and random.random() < 0.9:
        return spoilt_text(random, content.decode()).encode()
    at = random.integers(len(content))
    return content[:at] + random.bytes(1) + content[at + 1 :] * (random.random() < 0.8)


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def workbook(table):
    with Workbook(content := io.BytesIO(), {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.set_column(0, 0, None, book.add_format({"num_format": "00000"}))
        for number, row in enumerate([table.columns, *table.rows()]):
            sheet.write_row(number, 0, row)
    return content.getvalue()


def parquet(table):
    table.write_parquet(content := io.BytesIO(), compression="uncompressed")
    return content.getvalue()


ROWS = [(n // 2, f"c{n // 4}", f"2024-01-{13 + n // 2} 10:30:00", f"0{n % 3}", n % 4 + 1, 2.5) for n in range(8)]
TABLE = pl.DataFrame(ROWS, ["basket", "customer", "time", "product", "quantity", "price"], orient="row")
CSV = TABLE.write_csv().encode()
ORDERS = [
    {"id": n, "customer": {"id": n % 2}, "date": 1_700_000_000 + n, "items": [{"sku": "a"}, "b"]} for n in range(3)
]
INSTACART = {
    "orders.csv": "order_id,user_id,eval_set,order_number,order_dow,order_hour_of_day,days_since_prior_order\n"
    "1,1,prior,1,2,08,\n2,1,prior,2,3,07,15.0\n3,2,prior,1,0,12,\n",
    "order_products__prior.csv": "order_id,product_id,add_to_cart_order,reordered\n1,5,1,0\n2,5,1,1\n3,6,1,0\n",
    "products.csv": "product_id,product_name,aisle_id,department_id\n5,Tea,1,1\n6,Mug,1,1\n",
    "aisles.csv": "aisle_id,aisle\n1,tea\n",
    "departments.csv": "department_id,department\n1,drinks\n",
}
RELATED = {
    "order_items.csv": "order_id,product_id,quantity\n1,a,1\n1,b,2\n2,a,1\n",
    "orders.csv": "order_id,customer_id,date\n1,c1,2024-01-13\n2,c2,2024-01-14\n",
    "products.csv": "product_id,name,category,in_stock\na,Tea,Drinks,yes\nb,Mug,Home,no\n",
    "customers.csv": "customer_id,age,town\nc1,40,Ely\nc2,31,Rye\n",
}
SALES = {
    "sales.csv": CSV,
    "german.csv": b"customer;date;time;product;quantity;price\n"
    b'1;13.01.24;9:05;"a; b";2;1.234,50\n1;14.01.24;17:00;c;1-;2,00\n',
    "parts.csv": b"user,item,year,month,day,hour,amount\nu,a,2024,1,13,1430,$3\nv,b,2024,Feb,2,900,$4\n",
    "events.tsv": b"user\titem\tevent\tday\trating\nu\ta\tview\t1\t\nu\ta\tbuy\t2\t\nv\tb\trate\t3.5\t4\n",
    "shopify.csv": b"Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku\n"
    b"#1,a@b.c,paid,2024-01-13 10:00:00 -0500,1,Tea,t\n#1,,,,2,Mug,\n#2,,refunded,2024-01-14 10:00:00 -0500,1,Tea,t\n",
    "wide.csv": b"customer,Item 1,Item 2,Item 3\nc1,tea,mug,\nc2,mug,,\nc3,jam,tea,mug\n",
    "ticks.csv": b"basket,tea,mug,jam,oats\n1,1,0,1,0\n2,0,1,0,0\n3,1,1,1,1\n",
    "lists.txt": b'tea,mug\nmug\njam,"oats, rolled",tea\nmug,tea,jam,oats\noats\ntea,jam\n',
    "fimi.dat": b"1 2 3 4 5\n2 3\n1 3 5\n4\n2 5 7 9\n",
    "sales.jsonl": TABLE.write_ndjson().encode(),
    "orders.json": json.dumps(ORDERS, indent=1).encode(),
    "sales.csv.gz": gzip.compress(CSV, mtime=0),
    "sales.parquet": parquet(TABLE.with_columns(pl.col("time").str.to_datetime())),
    "sales.xlsx": workbook(TABLE.with_columns(pl.col("time").str.to_datetime())),
    "months.zip": zipped({"a.csv": CSV, "b.jsonl": TABLE.tail(4).write_ndjson()}),
    "instacart.zip": zipped(INSTACART),
    "related.zip": zipped(RELATED),
}  # fmt: skip
