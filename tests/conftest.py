"""A small shop with known motivations, a way to run commands, and a browser."""

import gc
import os
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import polars as pl
import pytest

import basketry as bk
from tests.gpu.devices import running_on
from tests.tabs import Tab

AISLES = {
    "Breakfast": ["Oats", "Milk", "Honey", "Coffee", "Butter", "Jam"],
    "Baby": ["Nappies", "Wipes", "Formula", "Bib", "Dummy", "Rusks"],
    "Pets": ["Dog food", "Cat food", "Litter", "Chew", "Lead", "Bird seed"],
    "Christmas": ["Tinsel", "Bauble", "Wreath", "Crackers", "Mince pies", "Fairy lights"],
}

TURNS = ["test_docs.py", "readers", "data", "storage", "compute", "ulsdpb", "motivations", "simulate"]
TURNS += ["contract", "cluster", "web", "report", "ranker", "cli"]


# Imports and the compiler leave millions of objects, which the collector would search again and again.
gc.set_threshold(100_000)


def pytest_collection_modifyitems(items):
    """While one process compiles every kernel for the manual's examples, the other runs tests that need few.

    Long files come next, so that the two end together.
    """
    turn = {name: place for place, name in enumerate(TURNS)}
    items.sort(key=lambda item: turn.get(item.nodeid.split("::")[0].split("/")[1], len(TURNS)))


@pytest.fixture(scope="session")
def small_sales():
    """A year of 80 customers. Each basket is from one category, and Christmas sells only in December."""
    random = np.random.default_rng(0)
    rows = []
    for basket in range(1_200):
        time = datetime(2025, 1, 1, 9) + timedelta(days=int(random.integers(365)), hours=int(random.integers(10)))
        aisle = 3 if time.month == 12 and random.random() < 0.8 else int(random.choice(3, p=[0.5, 0.3, 0.2]))
        category, names = list(AISLES.items())[aisle]
        for item in random.choice(len(names), 4, replace=False):
            rows.append((f"c{basket % 80}", f"b{basket}", time, f"0{aisle}{item}", names[item], category, 1))
    return pl.DataFrame(rows, ["customer", "basket", "time", "product", "name", "category", "quantity"], orient="row")


@pytest.fixture(scope="session")
def small_csv(small_sales, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "sales.csv"
    small_sales.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


@pytest.fixture(scope="session")
def small_shop(small_csv):
    return bk.fit(small_csv, n_motivations=4)


@pytest.fixture(scope="session")
def small_folder(small_shop, tmp_path_factory):
    """The small shop, saved. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("saved") / "shop"
    small_shop.save(folder)
    return folder


@pytest.fixture
def device(request):
    """The test runs on it. See `tests.gpu.devices.on`."""
    with running_on(request.param) as device:
        yield device


@pytest.fixture
def basketry(capsys):
    """Run a command in this process, and return its `status`, `out` and `err`."""
    from basketry.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def tab(browser):
    return Tab(browser)


@pytest.fixture
def visit(tab, tmp_path_factory):
    """Open a report. Any console error, dialog or request to another address fails the test, and none is sent."""

    shown = tmp_path_factory.getbasetemp() / "report.html"

    def open_page(address, width=1280, read_only=False):
        """A test that only reads may be given the page as another such test left it."""
        if not (read_only and tab.untouched == (address, width)):
            # Chromium compiles Plotly once, as long as it stands at the same line of the same file.
            html = Path(url2pathname(urlparse(address).path)).read_bytes()
            shown.write_bytes(b"\n" * (20_000 - html.count(b"\n", 0, html.index(b"<script>"))) + html)
            tab.open(shown.as_uri(), width, shown.as_uri().__eq__)
        tab.untouched = (address, width) if read_only else None
        return tab.page

    tab.page.route(re.compile("^(?!file:)"), lambda route: route.abort())
    with tab.watched():
        yield open_page
    tab.page.unroute_all()
