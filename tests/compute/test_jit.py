"""A cached kernel loads without Numba's compiler, and leaves Numba whole for others."""

import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from basketry.compute.jit import kernel

@kernel
def spread(n):
    if n < 0:
        raise ValueError("negative")
    return np.sort(np.cumsum(np.ones(n)))[::-1].copy()

print(spread(3).tolist(), "scipy.linalg" in sys.modules)
try:
    spread(-1)
except ValueError as error:
    print(error)
if sys.argv[1:]:
    import numba
    print(numba.njit(lambda: spread(2).sum())())
"""


def test_a_cached_kernel_starts_light(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    runs = [subprocess.run([sys.executable, script, *more], capture_output=True, text=True) for more in ([], ["x"])]
    assert runs[1].stdout == "[3.0, 2.0, 1.0] False\nnegative\n3.0\n", runs[1].stderr
