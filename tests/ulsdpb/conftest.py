import shutil

import numpy as np
import pytest

from basketry.data import ragged
from tests.motivations import twin
from tests.shared import shared


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder, with small data and starting counts for M = 3."""
    trips = twin.random_trips(0, n_customers=30)
    basket = ragged.owners(trips.trip_start)
    y = np.column_stack([ragged.owners(trips.customer_start)[basket], basket, trips.item])
    counts = np.random.default_rng(0).gamma(1, 3, (9, 3))
    for name, values in {"data/y": y, "data/x": trips.x, "data/w": trips.w, "output/M3/initial_c_jm": counts}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(tmp_path / f"{name}.csv", values, fmt="%.17g", delimiter=",")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def published(tmp_path):
    """Copy one of the outside folders, with the original package's results."""

    def copy(name):
        source = shared(f"ulsdpb/{name}")
        for path in filter(lambda path: path.is_file(), source.rglob("*")):
            target = tmp_path / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        return tmp_path

    return copy
