"""The two loops over the bytes of a regular block. They are run through `compute.native.call`, by `scan.py`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from basketry.compute.jit import inline
from basketry.compute.native import bare

TILE = 1_024
QUOTE, NEWLINE, RETURN = b'"\n\r'
ZERO, ONE, TOP = np.uint64(0), np.uint64(1), np.uint64(63)
SEED, MIXER = np.uint64(0x243F6A8885A308D3), np.uint64(0x9E3779B97F4A7C15)


@intrinsic
def _word(_: Any, text: Any, at: Any) -> Any:
    """Eight bytes from any position."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(arguments[0], [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(text, types.int64), build


@intrinsic
def _mix(_: Any, word: Any) -> Any:
    """The two halves of a 128-bit product, folded into one."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(builder.zext(arguments[0], wide), wide(int(MIXER)))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), narrow)

    return types.uint64(types.uint64), build


@intrinsic
def _marks(_: Any, text: Any, at: Any, byte: Any) -> Any:
    """A bit for each of 64 bytes: whether it is that byte."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = ir.VectorType(ir.IntType(8), 64), ir.VectorType(ir.IntType(32), 64)
        address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), vector.as_pointer())
        one = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        same = builder.icmp_unsigned(
            "==", builder.load(address, align=1), builder.shuffle_vector(one, one, lanes(None))
        )
        return builder.bitcast(same, ir.IntType(64))

    return types.uint64(text, types.int64, types.uint8), build


@bare("uint8", None, "uint8", None, None, "int32", None)
def find_cells(text: Any, length: int, tail: Any, separator: int, width: int, ends: Any, room: int) -> int:
    """List where each cell ends, after a first −1, and count the whole rows. A blank row gets a set of empty cells.

    The result is −1 at a row of another width, a stray quote, a carriage return alone or a zero byte.
    `tail` holds the bytes after the last multiple of 64, filled up with spaces.
    """
    ends[0] = -1
    cell, last = 0, width
    was_quoted = was_plain = was_closing = was_return = ZERO  # Of the byte before the 64.
    for low in range(0, length, 64):
        source, offset = (text, low) if low + 64 <= length else (tail, 0)
        quotes, newlines = _marks(source, offset, QUOTE), _marks(source, offset, NEWLINE)
        returns, borders = _marks(source, offset, RETURN), newlines | _marks(source, offset, separator)
        quoted = quotes ^ was_quoted  # Becomes the running parity: from each opening quote up to its closing one.
        for doubling in range(6):
            quoted ^= quoted << np.uint64(1 << doubling)
        plain, closing = ~(quotes | borders | returns), quotes & ~quoted
        returns &= ~quoted
        stray = (plain << ONE | was_plain) & quotes & quoted | (closing << ONE | was_closing) & plain
        if stray | (returns << ONE | was_return) & ~newlines | _marks(source, offset, 0):
            return -1
        was_quoted, was_plain, was_closing, was_return = quoted >> TOP, plain >> TOP, closing >> TOP, returns >> TOP
        borders &= ~quoted
        while borders:
            at = low + np.int64(trailing_zeros(borders))
            borders &= borders - ONE
            cell += 1
            ends[cell] = at
            if (text[at] == NEWLINE) != (cell == last):
                start = ends[last - width] + 1
                if text[start] != NEWLINE and text[start] != RETURN:
                    return -1
                while cell < last:
                    cell += 1
                    ends[cell] = at
            if cell == last:
                last += width
                if last >= room:
                    return -1
    return cell // width


@inline
def _content(text: Any, ends: Any, cell: int) -> tuple[int, int]:
    """Where a cell starts and ends, without its quotes or a carriage return."""
    low, high = ends[cell] + 1, ends[cell + 1] + 0
    if low < high and text[high - 1] == RETURN:
        high -= 1
    return (low + 1, high - 1) if low < high and text[low] == QUOTE else (low, high)


@inline
def _hash(text: Any, length: int, low: int, high: int) -> np.uint64:
    if low >= high:
        return SEED
    state, rest = SEED * np.uint64(high - low), ZERO
    while low + 8 < high:
        state = _mix(state ^ _word(text, low))
        low += 8
    if low + 8 <= length:
        rest = _word(text, low) << np.uint64(8 * (low + 8 - high))
    else:
        for at in range(low, high):
            rest = rest >> np.uint64(8) | np.uint64(text[at]) << np.uint64(56)
    return _mix(_mix(state ^ rest))


@bare("uint8", None, "int32", None, None, "int32", None, "uint64", "int64", "uint64", "int32", "uint8")
def code_cells(
    text: Any,
    length: int,
    ends: Any,
    width: int,
    n_rows: int,
    slots: Any,
    n_bits: int,
    hashes: Any,
    size: Any,
    tile: Any,
    codes: Any,
    fresh: Any,
) -> int:
    """Code one column, adding to a `HashTable` of `size[0]` entries, the first of which stands for no value.

    The new values go to `fresh`, unquoted and each after a zero byte. The result is the length of that.
    `tile` is room for the hashes of `TILE` rows, or of all.
    """
    shift, mask, used = np.uint64(64 - n_bits), (1 << n_bits) - 1, 0
    for first in range(0, n_rows, TILE):
        rows = range(first, min(first + TILE, n_rows))
        for row in rows:
            low, high = _content(text, ends, row * width)
            tile[row - first] = _hash(text, length, low, high)
        for row in rows:  # In a loop without branches, the cache misses overlap.
            codes[row] = slots[tile[row - first] >> shift]
        for row in rows:
            wanted = tile[row - first]
            if hashes[codes[row]] == wanted:
                codes[row] -= 1
                continue
            slot = np.int64(wanted >> shift)
            while slots[slot] and hashes[slots[slot]] != wanted:
                slot = (slot + 1) & mask
            if not slots[slot]:
                slots[slot], hashes[size[0]] = size[0], wanted
                size[0] += 1
                low, high = _content(text, ends, row * width)
                fresh[used] = 0
                used += 1
                while low < high:
                    fresh[used] = text[low]
                    used += 1
                    low += 2 if text[low] == QUOTE else 1
            codes[row] = slots[slot] - 1
    return used
