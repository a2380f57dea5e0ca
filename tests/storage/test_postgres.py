"""Reading from and writing to a real PostgreSQL, which these tests start for themselves."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import traceback
from datetime import date, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import polars as pl
import psycopg
import pytest
from polars.testing import assert_frame_equal

from basketry import BasketryError, read
from basketry.readers.formats import postgres as reader
from basketry.storage import postgres
from basketry.storage.postgres import write_postgres
from tests.readers.whole import read_table

PASSWORD = "hunter2@hunter3/hunter4:#%"


@pytest.fixture
def closed_port():
    """A loopback port that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="module")
def url():
    """A throw-away cluster on a private socket. PostgreSQL refuses to run as root."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not any(found):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL's initdb is not installed")
    programs = Path(next(filter(None, found))).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as home:

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=home, user=user, check=True)

        Path(home, "password").write_text(PASSWORD)
        if user:
            shutil.chown(home, user)
        run("initdb", "-U", "analyst", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "start", "-l", "log", "-o", f"-k {home} -h '' -F -c DateStyle=SQL,DMY -c TimeZone=UTC")
        try:
            yield f"postgresql://analyst:{quote(PASSWORD, safe='')}@{quote(home, safe='')}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def sql(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        yield connection.execute


def test_a_table_and_a_query_read_like_the_file(url, sql, small_sales, small_csv, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", 50_000)
    write_postgres(small_sales, url, "Sales")
    expected = read(small_csv).to_frame()
    for source, options in [
        (f"{url}?table=sales", {}),
        (f"{url}?application_name=a b&table=public.Sales".replace(quote(PASSWORD, safe=""), PASSWORD), {}),
        (f"{url}?query=SELECT * FROM \"Sales\" WHERE name LIKE '%' AND name <> 'a@example.com'", {}),
        (url, {"query": 'SELECT * FROM "Sales"; -- all'}),
    ]:
        assert_frame_equal(read(source, **options).to_frame(), expected)
    data = read(small_csv, customers=f"{url}?query=SELECT+'c1'+AS+customer,+40+AS+age")
    assert data.customers["age"].drop_nulls().to_list() == [40]
    for source in (url, f"{url}?table=sale"):
        with pytest.raises(BasketryError, match="table=NAME, using one of Sales"):
            read(source)


def test_a_nightly_update_remembers_the_query_and_no_password(url, sql, small_sales, basketry, tmp_path):
    write_postgres(small_sales.head(100), url, "sales")
    flags = "--query", "TABLE sales", "--customers", f"{url}?query=SELECT+'c1'+AS+customer", "--only", "search"
    assert basketry("fit", url, "--out", tmp_path / "shop", *flags).status == 0
    sql("UPDATE sales SET basket = 'later', time = '2026-01-01' WHERE basket = 'b0'")
    done = basketry("update", tmp_path / "shop", url)
    assert ("New: 1 basket." in done.err, "give --customers" in done.err) == (True, True), done.err
    assert not any(b"hunter" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_values_keep_their_spelling(url, sql):
    query = "SELECT 12345678901234567891 AS a, '007' AS a, E'x,\"\\ny' AS b, NULL AS c, true AS d, ARRAY[1] AS e"
    assert read_table(f"{url}?query={query}").rows() == [("12345678901234567891", "007", 'x,"\ny', None, "true")]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM sales RETURNING *",
        "SELECT nextval('numbers') AS basket, 1 AS product",
        "SELECT 1) AS q; COMMIT; DROP TABLE sales; SELECT * FROM (SELECT 1",
    ],
)
def test_reading_changes_nothing(url, sql, query):
    sql("CREATE TABLE sales AS SELECT 1 AS basket, 1 AS product; CREATE SEQUENCE numbers")
    with pytest.raises(BasketryError, match="nothing was changed"):
        read(url, query=query)
    assert sql("SELECT count(*), nextval('numbers') FROM sales").fetchall() == [(1, 1)]


def test_names_and_values_are_written_as_they_are(url, sql):
    row = ("=1,'\"\n\\.", "", None, 7, 0.1, True, date(2024, 1, 2), datetime(2024, 1, 2, 3), timedelta(1), ["a"])
    frame = pl.DataFrame([row], ['a"b %s', *"bcdefghij"], orient="row")
    write_postgres(frame, url, 'x"; DROP SCHEMA public; --%')
    found = sql('SELECT * FROM "x""; DROP SCHEMA public; --%"')
    assert ([column.name for column in found.description], found.fetchall()) == (frame.columns, [row])
    with pytest.raises(BasketryError, match="63 bytes"):
        write_postgres(frame, url, "x" * 64)


def test_a_table_is_replaced_only_when_asked_and_only_whole(url, sql, monkeypatch):
    monkeypatch.setattr(postgres, "BATCH", 1)
    write_postgres(pl.DataFrame({"a": ["old"]}), url, "t")
    with pytest.raises(BasketryError, match="add --replace"):
        write_postgres(pl.DataFrame({"a": ["new"]}), url, "t")
    for column, name in [("a", "t"), ("b", "t"), ("a", "other")]:
        with pytest.raises(BasketryError, match="nothing was changed"):
            write_postgres(pl.DataFrame({column: ["fine", "no\0text"]}), url, name, replace=True)
    assert sql("SELECT a, to_regclass('other') FROM t").fetchall() == [("old", None)]
    write_postgres(pl.DataFrame({"b": [1]}), url, "t", replace=True)
    sql("CREATE VIEW v AS SELECT * FROM t")
    write_postgres(pl.DataFrame({"b": [2]}), url, "t", replace=True)
    assert sql("SELECT b FROM v").fetchall() == [(2,)]


def test_from_a_database_and_back_without_a_trace_of_the_password(url, sql, small_sales, basketry, tmp_path):
    write_postgres(small_sales, url, "sales")
    shop = tmp_path / "shop"
    by_parameter = url.replace(":" + quote(PASSWORD, safe=""), "") + f"?password={PASSWORD}&table=sales"
    runs = [
        basketry("fit", f"{url}?table=sales", "--out", shop, "--motivations", 4, "--only", "motivations"),
        basketry("inspect", by_parameter, "--json"),
        basketry("motivations", shop, f"--out={url}", "--table", "why"),
        basketry("motivations", shop, "--out", url, "--table", "why"),
        basketry("motivations", shop, "--out", url, "--table", "why", "--replace"),
        basketry("motivations", shop, "--out", url),
        basketry("inspect", url.replace("hunter2", "hunter9") + "?table=sales"),
    ]
    assert [run.status for run in runs] == [0, 0, 0, 2, 0, 2, 2]
    assert "password authentication failed" in runs[-1].err
    assert sql("SELECT count(*) FROM why").fetchall() == [(4,)]
    assert not any("hunter" in run.out + run.err for run in runs)
    assert not any(b"hunter2" in path.read_bytes() for path in shop.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:hunter2@HERE/shop?table=t",
        f"postgresql+psycopg://me:{PASSWORD}@HERE/shop",
        "postgresql://me:hunter2 hunter3%zz@HERE/shop",
        "postgresql://me:hunter2?hunter3=hunter4@HERE/shop",
        "postgresql://me@HERE/shop?sslmode=no&password=hunter2@hunter3&table=t",
        "postgresql://me:hunter2@HERE/shop?password=hunter3&hunter4=x",
        "postgresql://me@HERE/shop&password=hunter2",
        "postgresql://me:hunter2/shop",
        "postgres:/me:hunter2@HERE/shop",
        "mysql://me:hunter2@HERE/shop",
        "host=HERE user=me password=hunter2",
    ],
)
def test_no_message_holds_the_password(address, closed_port, basketry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = address.replace("HERE", f"127.0.0.1:{closed_port}")
    for arguments in (
        [address],
        ["inspect", address],
        ["inspect", "a.csv", address],
        ["inspect", "a.csv", f"--unknown={address}"],
        ["fit", "a.csv", "--out", address],
        ["fit", "a.csv", "--out", "shop", "--seed", address],
        ["motivations", address],
        ["motivations", "shop", "--out", address, "--table", "t"],
    ):
        done = basketry(*arguments)
        assert done.status == 2
        assert "hunter" not in done.out + done.err
    with pytest.raises(BasketryError) as caught:
        read(address)
    assert "hunter" not in "".join(traceback.format_exception(caught.value))


def test_an_address_where_nothing_listens(closed_port):
    with pytest.raises(BasketryError, match=rf"cannot be reached .*port {closed_port} failed: Connection refused"):
        read(f"postgresql://127.0.0.1:{closed_port}/shop?table=sales")


def test_a_missing_extra_names_its_install_command(closed_port, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(BasketryError, match=r'pip install "basketry\[postgres\]"'):
        read(f"postgresql://127.0.0.1:{closed_port}/shop?table=sales")


def test_an_export_becomes_tables_that_join(url, sql, basketry, small_csv, small_sales):
    for table in "sales", "products", "customers":
        assert basketry("export", small_csv, "--show", table, "--out", url, "--table", table).status == 0
    query = "SELECT count(*) FROM sales JOIN products USING (product) JOIN customers USING (customer)"
    assert sql(query + " WHERE name = 'Oats'").fetchone() == (len(small_sales.filter(name="Oats")),)
