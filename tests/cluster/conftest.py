import pytest
from distributed import LocalCluster


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback. One that dies is started again."""
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        memory_limit=None,
        silence_logs=50,
    ) as running:
        yield running


@pytest.fixture(scope="package")
def address(cluster):
    return cluster.scheduler_address
