"""The k best of many scores, inside a kernel.

A key is a score's bits, made to sort as integers, above an item's number, reversed: so ties go to the lower number.
"""

from typing import Any

import numpy as np

from basketry.compute.jit import inline

LOW, LEAST = 0x7FFFFFFF, -(1 << 63)
SHORT = 160
"""Up to this many keys are simply kept in order: vector minima and maxima beat the mispredicted branches of a heap."""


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
    """Keep the key if it is among the `len(heap)` best so far; once there are as many, the least is first.

    Gives the new size. Only `best_first` puts the keys in `heap[:size]`.
    """
    if len(heap) <= SHORT:
        for at in range(0 if size else len(heap)):
            heap[at] = LEAST
        if key > heap[0]:
            for at in range(len(heap) - 1):
                heap[at] = min(max(heap[at], key), heap[at + 1])
            heap[-1] = max(heap[-1], key)
        return min(size + 1, len(heap))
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
    if len(heap) <= SHORT:
        for at in range(len(heap) // 2):
            heap[at], heap[-1 - at] = heap[-1 - at], heap[at]
        return
    for left in range(size - 1, 0, -1):
        key, heap[left] = heap[left], heap[0]
        _sink(heap, left, key)
