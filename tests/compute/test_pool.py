import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from basketry.compute.pool import Pool


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_results_keep_their_order_and_no_thread_stays():
    before = threading.active_count()
    with Pool(3) as pool:
        assert pool.sum(lambda n, unit: time.sleep((3 - n) * unit) or [n], range(4), 0.01) == [0, 1, 2, 3]
        assert pool.start(np.add, 1, 2)() == 3
    assert threading.active_count() == before


def test_blas_is_serial_until_the_last_pool_closes_even_after_an_error():
    before = blas_threads()
    with pytest.raises(ZeroDivisionError), Pool(2) as outer:
        with Pool(2):
            pass
        assert set(blas_threads()) <= {1}
        outer.map(lambda n: 1 / n, [1, 0])
    assert blas_threads() == before
