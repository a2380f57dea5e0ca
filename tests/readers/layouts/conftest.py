import pytest


@pytest.fixture
def folder(tmp_path):
    """Write tables, given as lines parted by " / ", into one folder as CSV files."""

    def write(**tables):
        path = tmp_path / "export"
        path.mkdir(exist_ok=True)
        for name, text in tables.items():
            (path / f"{name}.csv").write_text(text.replace(" / ", "\n") + "\n")
        return path

    return write
