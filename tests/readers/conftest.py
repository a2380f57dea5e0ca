import pytest

from basketry import read


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="sales.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def parse(save):
    """Read a table whose rows are given one to an argument."""
    return lambda *rows, **options: read(save("\n".join(rows) + "\n"), **options)


@pytest.fixture
def bought():
    """A dataset's purchases as sorted tuples of the named columns."""
    return lambda data, *names: sorted(data.to_frame().select(names).rows(), key=str)
