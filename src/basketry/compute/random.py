"""Random numbers inside kernels: a pure function of a key and a counter, so threads share no state."""

import numpy as np

from basketry.compute.jit import inline


@inline
def random_bits(key: np.uint64, counter: int) -> np.uint64:
    """64 random bits: the SplitMix64 stream that starts at `key`, at position `counter`."""
    z = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def uniform(key: np.uint64, counter: int) -> np.float32:
    """A float32 in [0, 1)."""
    return np.float32(np.int64(random_bits(key, counter) >> np.uint64(40))) * np.float32(2.0**-24)
