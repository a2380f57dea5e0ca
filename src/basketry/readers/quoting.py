"""Where quotes, separators and line ends stand in a block of text, as sets with one bit for each byte."""

from functools import cached_property

import numpy as np

STEP = 1 << 18
QUOTE, NEWLINE, RETURN = b'"\n\r'


class Marks:
    """A block that starts outside quotes."""

    def __init__(self, block: bytes, separator: str) -> None:
        self.block = block
        self.has_quotes = QUOTE in block
        self._separator = ord(separator)
        self._found: dict[int, np.ndarray] = {}

    def ends_in_quotes(self) -> bool:
        return self.has_quotes and _count(self._bits(QUOTE)) % 2 == 1

    def last_row_end(self) -> int:
        """The position after the last line break outside quotes, or zero."""
        ends = self._unquoted(NEWLINE)
        word = int(np.flatnonzero(ends).max(initial=0))
        return 64 * word + int(ends[word]).bit_length()

    def is_regular(self) -> bool:
        """Whether it is whole rows, with quotes only around cells or doubled, and no carriage return alone."""
        if self.block[-1] != NEWLINE or self.ends_in_quotes():
            return False
        if RETURN in self.block and (_after(self._unquoted(RETURN)) & ~self._bits(NEWLINE)).any():
            return False
        if not self.has_quotes:
            return True
        quotes = self._bits(QUOTE)
        plain = ~(quotes | self._bits(self._separator) | self._bits(NEWLINE) | self._bits(RETURN))
        return not ((_after(plain) & quotes & self._quoted) | (_after(quotes & ~self._quoted) & plain)).any()

    def sizes(self) -> tuple[int, int, int]:
        """How many rows, blank rows and separators a regular block has."""
        ends = self._unquoted(NEWLINE)
        starts = _after(ends)
        starts[0] |= 1
        blank = starts & (ends | self._bits(RETURN))
        return _count(ends), _count(blank), _count(self._unquoted(self._separator))

    def _bits(self, byte: int) -> np.ndarray:
        if byte not in self._found:
            data, words = np.frombuffer(self.block, dtype=np.uint8), np.zeros(len(self.block) // 64 + 1, dtype="<u8")
            for low in range(0, len(data) if byte in self.block else 0, STEP):
                packed = np.packbits(data[low : low + STEP] == byte, bitorder="little")
                words.view(np.uint8)[low // 8 :][: len(packed)] = packed
            self._found[byte] = words
        return self._found[byte]

    def _unquoted(self, byte: int) -> np.ndarray:
        return self._bits(byte) & ~self._quoted if self.has_quotes else self._bits(byte)

    @cached_property
    def _quoted(self) -> np.ndarray:
        """From each opening quote up to its closing one: the running parity of the quotes."""
        parity = self._bits(QUOTE).copy()
        for reach in (1, 2, 4, 8, 16, 32):
            parity ^= parity << reach
        parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> 63)
        return parity


def _after(words: np.ndarray) -> np.ndarray:
    """The bytes that follow the marked ones."""
    moved = words << 1
    moved[1:] |= words[:-1] >> 63
    return moved


def _count(words: np.ndarray) -> int:
    return int(np.bitwise_count(words).sum())
