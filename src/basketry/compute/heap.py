"""The k best of many scores, inside a kernel.

A key is a score's bits, made to sort as integers, above an item's number, reversed: so ties go to the lower number.
"""

from typing import Any

import numpy as np

from basketry.compute.jit import inline

LOW = 0x7FFFFFFF


@inline
def key_of(score: Any, item: Any) -> Any:
    bits = np.int64(np.float32(score + np.float32(0)).view(np.int32))
    return (bits ^ (bits >> 31 & LOW)) << 32 | (LOW - np.int64(item))


@inline
def item_of(key: Any) -> Any:
    return LOW - (key & LOW)


@inline
def score_in(key: Any) -> Any:
    return np.int32((key >> 32) ^ (key >> 63 & LOW)).view(np.float32)


@inline
def _sink(heap: np.ndarray, size: int, key: Any) -> None:
    """Put a key in place of the least."""
    at = 0
    while 2 * at + 1 < size:
        left = 2 * at + 1
        child = left + (heap[min(left + 1, size - 1)] < heap[left])
        if heap[child] >= key:
            break
        heap[at], at = heap[child], child
    heap[at] = key


@inline
def offer(heap: np.ndarray, size: int, key: Any) -> int:
    """Keep the key if it is among the `len(heap)` best so far, the least of which is first. Gives the new size."""
    if size < len(heap):
        at = size
        while at and heap[(at - 1) >> 1] > key:
            heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
        heap[at] = key
        return size + 1
    if key > heap[0]:
        _sink(heap, size, key)
    return size


@inline
def best_first(heap: np.ndarray, size: int) -> None:
    for left in range(size - 1, 0, -1):
        key, heap[left] = heap[left], heap[0]
        _sink(heap, left, key)
