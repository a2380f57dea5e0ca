import json
import os
import signal
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.campaigns.records import RECORDS
from basketry.cli.main import COMMANDS

PROGRAM = [sys.executable, "-m", "basketry"]


def files(folder):
    """Without the list that other tests' campaigns leave in a shop that they share."""
    return {
        path.relative_to(folder): hash(path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file() and path.name != RECORDS
    }


def test_fit_writes_the_folder_that_python_writes(basketry, small_csv, small_folder, tmp_path):
    done = basketry("fit", small_csv, "--out", tmp_path / "shop", "--motivations", 4)
    assert (done.status, done.out) == (0, f"Report: {tmp_path / 'shop' / 'report.html'}\n")
    assert "80 customers, 1,200 baskets and 24 products" in done.err
    assert files(tmp_path / "shop") == files(small_folder)


def test_flags_reach_the_reader_and_the_model(basketry, small_sales, tmp_path):
    small_sales.drop("category").rename({"customer": "x", "product": "y=z"}).write_parquet(tmp_path / "sales.parquet")
    small_sales.select("product", "category").unique().write_parquet(tmp_path / "products.parquet")
    done = basketry(
        *("fit", tmp_path / "sales.parquet", "--out", tmp_path / "shop", "--products", tmp_path / "products.parquet"),
        *("--column", "customer=x", "--column", "product=y=z", "--motivations", 3, "--max-iterations", 2),
        *("--only", "motivations"),
    )
    assert done.status == 0, done.err
    shop = bk.load(tmp_path / "shop")
    assert (shop.data.n_customers, shop.data.products["category"].n_unique()) == (80, 4)
    assert (len(shop.motivations.names), shop.motivations.converged) == (3, False)


def test_demo_fits_the_sample(basketry, small_shop, tmp_path, monkeypatch):
    monkeypatch.setattr("basketry.readers.sample.complete_journey", lambda zone: small_shop.data)
    monkeypatch.chdir(tmp_path)
    done = basketry("demo", "--effort", "quick")
    assert done.out == f"Report: {tmp_path / 'demo-shop' / 'report.html'}\n"
    assert bk.load("demo-shop").data.n_baskets == 1_200


def test_inspect_accounts_for_every_row(basketry, small_sales, tmp_path):
    pl.concat([small_sales, small_sales.head(5).with_columns(quantity=pl.lit(0, pl.Int64))]).write_parquet(
        tmp_path / "sales.parquet"
    )
    facts = json.loads(basketry("inspect", tmp_path / "sales.parquet", "--json").out)
    assert [facts[name] for name in ("customers", "baskets", "products", "lines")] == [80, 1_200, 24, 4_800]
    assert (sum(facts["dropped"].values()), facts["rows"]) == (5, 4_805)
    assert facts["first"] == str(small_sales["time"].min())
    words = basketry("inspect", tmp_path / "sales.parquet").out.split()
    assert {"4,805", "4,800", "1,200", "5"} <= set(words)


def test_motivations_prints_a_line_for_each(basketry, small_shop, small_folder):
    header, *lines = basketry("motivations", small_folder).out.splitlines()
    assert header.split()[:3] == ["motivation", "name", "share"]
    for line, row in zip(lines, small_shop.motivations.summary().to_dicts(), strict=True):
        assert row["name"] in line
        assert f"{row['share']:.1%}" in line


@pytest.mark.parametrize("show", ["summary", "products", "categories", "timeline"])
def test_motivations_writes_what_python_answers(basketry, small_shop, small_folder, tmp_path, show):
    model = small_shop.motivations
    expected = getattr(model, show)() if hasattr(model, show) else getattr(model, f"typical_{show}")(2)
    for ending in ("parquet", "csv", "json", "xlsx"):
        done = basketry("motivations", small_folder, "--show", show, "-k", 2, "--out", tmp_path / f"a.{ending}")
        assert (done.status, done.out) == (0, "")
    assert_frame_equal(pl.read_parquet(tmp_path / "a.parquet"), expected)


@pytest.mark.parametrize(
    "flags, ask",
    [
        ("effects", lambda model: model.effects()),
        ("coefficients", lambda model: model.coefficients()),
        ("correlations", lambda model: model.correlations()),
        ("carry-over", lambda model: model.carry_over()),
        ("journey --customer c7", lambda model: model.journey("c7")),
        ("basket --product 000 --product 011", lambda model: model.of_basket(["000", "011"])),
        (
            "basket --product 030 --customer c7 --as-of 2025-12-20",
            lambda model: model.of_basket(["030"], "c7", "2025-12-20"),
        ),
        ("forecast", lambda model: model.forecast()),
        (
            "forecast --customer c7 --customer c2 --as-of 2026-06-01",
            lambda model: model.forecast(["c7", "c2"], "2026-06-01"),
        ),
        (
            "forecast-products --customer c7 --as-of 2026-06-01 -k 3",
            lambda model: model.forecast_products(["c7"], "2026-06-01", 3),
        ),
        ("comparison", lambda model: model.comparison()),
        ("stability", lambda model: model.stability()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_analysis_is_what_python_answers(basketry, small_folder, tmp_path, flags, ask):
    expected = ask(bk.load(small_folder).motivations)
    assert basketry("motivations", small_folder, "--show", *flags.split(), "--out", tmp_path / "a.parquet").status == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "a.parquet"), expected)
    header, *lines = basketry("motivations", small_folder, "--show", *flags.split()).out.splitlines()
    assert (header.split(), len(lines)) == (expected.columns, len(expected))


@pytest.mark.parametrize(
    "show, cure", [("effects", "--customers"), ("correlations", "NO_VAR"), ("carry-over", "--variant FULL")]
)
def test_a_table_that_a_variant_lacks_says_how_to_get_it(basketry, small_shop, tmp_path, show, cure):
    bk.fit(small_shop.data, "motivations", n_motivations=4, variant="LDA_X").save(tmp_path)
    done = basketry("motivations", tmp_path, "--show", show)
    assert (done.status, done.out) == (2, "")
    assert cure in done.err


@pytest.mark.parametrize(
    "command, cause",
    [
        ("fitt", 'did you mean "fit"'),
        ("--fast", "--fast"),
        ("fit", "INPUT is missing"),
        ("fit SALES", "--out is missing"),
        ("fit SALES more.csv --out new", "more.csv is more than"),
        ("fit absent.csv --out new", "absent.csv"),
        ("fit SALES --out new --motivatons 3", "did you mean --motivations"),
        ("fit SALES --out new --motivations many", '"many"'),
        ("fit SALES --out new --motivations 0", "from 1 to"),
        ("fit SALES --out new --motivations 400", "400"),
        ("fit SALES --out new --variant best", "LDA_X"),
        ("fit SALES --out new --threads 0", "threads"),
        ("fit SALES --out new --only motivations,magic", "no part 'magic'"),
        ("fit SALES --out new --column customer", "has no ="),
        ("fit SALES --out new --column shopper=x", "no role 'shopper'"),
        ("fit SALES --out new --column time=a --column time=b", "twice"),
        ("fit absent.csv --out .", "not a saved shop"),
        ("demo --out mine.txt", "not a folder"),
        ("motivations .", "no saved shop"),
        ("motivations absent", "no folder absent"),
        ("motivations SHOP -k 0", "-k is 0"),
        ("motivations SHOP --customer c1", "--customer has no effect on --show summary"),
        ("motivations SHOP --show forecast --product 000", "use --show basket"),
        ("motivations SHOP --show journey --customer c1 --as-of 2025-06-01", "--as-of has no effect"),
        ("motivations SHOP --show journey", "add --customer"),
        ("motivations SHOP --show journey --customer c1 --customer c2", "--customer once"),
        ("motivations SHOP --show journey --customer nobody", "nobody"),
        ("motivations SHOP --show basket", "add --product"),
        ("motivations SHOP --show basket --product caviar", "caviar"),
        ("motivations SHOP --show forecast --as-of soon", "soon"),
        ("motivations SHOP --show selection", "--motivations auto"),
        ("motivations SHOP --out a.txt", ".xlsx"),
        ("motivations SHOP --out mine.txt/a.csv", "not a folder"),
        ("motivations " + "long" * 100, "cannot be read"),
        ("fit SALES --out " + "long" * 100, "could not be written"),
    ],
    ids=lambda text: text[:50],
)
def test_a_mistake_is_one_sentence(basketry, small_csv, small_folder, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").write_text("mine")
    done = basketry(*({"SALES": small_csv, "SHOP": small_folder}.get(word, word) for word in command.split()))
    *notes, message = done.err.splitlines()
    assert (done.status, done.out) == (2, "")
    assert cause in message
    assert message.endswith(".")
    assert all(note.startswith("Read ") for note in notes)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine.txt", "mine")]


def test_help_imports_nothing_heavy():
    script = f"""
import sys
from basketry.cli.main import main
assert not any(main([*command, "--help"]) for command in [[], *([name] for name in {list(COMMANDS)})])
print("heavy:", sorted({{"numpy", "polars", "numba", "scipy", "duckdb", "plotly", "jinja2"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("heavy: []\n"), done.stderr
    assert "How many motivations to find" in done.stdout


def test_a_closed_pipe_is_quiet(small_folder):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PROGRAM, "motivations", small_folder], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(os.name == "nt", reason="signals are POSIX")
def test_ctrl_c_is_quiet_and_leaves_the_earlier_shop(small_shop, small_csv, tmp_path):
    small_shop.save(tmp_path)
    before = files(tmp_path)
    with subprocess.Popen(
        [*PROGRAM, "fit", small_csv, "--out", tmp_path, "--sweeps", "200000"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits "ignore".
    ) as process:
        assert process.stderr.readline().startswith("Read ")
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGINT)  # A shell shows both as 130.
    assert files(tmp_path) == before


@pytest.mark.parametrize("ending", ["csv", "parquet", "json"])
def test_everyones_lists_are_the_same_written_in_parts(basketry, small_folder, tmp_path, monkeypatch, ending):
    whole, parts = (tmp_path / f"{name}[1].{ending}" for name in ("whole", "parts"))
    assert "240 rows" in basketry("recommend", small_folder, "-k", 3, "--out", whole).err
    monkeypatch.setattr("basketry.shop.batches.ROWS_AT_ONCE", 100)
    assert "240 rows" in basketry("recommend", small_folder, "-k", 3, "--out", parts).err
    read = getattr(pl, f"read_{ending}")
    assert read(parts.read_bytes()).equals(read(whole.read_bytes())) and len(list(tmp_path.iterdir())) == 2
