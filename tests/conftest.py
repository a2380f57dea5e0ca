"""A small shop with known motivations, a way to run commands, and a browser."""

import os
import shutil
from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import basketry as bk
from tests.gpu.devices import running_on

AISLES = {
    "Breakfast": ["Oats", "Milk", "Honey", "Coffee", "Butter", "Jam"],
    "Baby": ["Nappies", "Wipes", "Formula", "Bib", "Dummy", "Rusks"],
    "Pets": ["Dog food", "Cat food", "Litter", "Chew", "Lead", "Bird seed"],
    "Christmas": ["Tinsel", "Bauble", "Wreath", "Crackers", "Mince pies", "Fairy lights"],
}

TURNS = ["test_docs.py", "readers", "data", "storage", "compute", "ulsdpb", "motivations", "simulate"]
TURNS += ["web", "report", "ranker", "cli"]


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


@pytest.fixture
def visit(browser):
    """Open an address in a new page. Any console error, dialog or request to another address fails the test."""
    faults, pages = [], []

    def open_page(address, width=1280):
        def guard(route):
            if route.request.url == address:
                route.continue_()
            else:
                faults.append(f"request to {route.request.url}")
                route.abort()

        page = browser.new_page(viewport={"width": width, "height": 900})
        pages.append(page)
        page.route("**/*", guard)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
