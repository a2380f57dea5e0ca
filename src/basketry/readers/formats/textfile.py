"""A text file, gzipped or not and in any usual encoding, as blocks of whole lines in UTF-8."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from basketry.errors import BasketryError

FIRST_BLOCK = 1 << 18
BLOCK = 1 << 23
MAX_LINE = 1 << 24
MAX_BYTES = 50 * 10**9
GZIP = b"\x1f\x8b"


def _is_wide(start: bytes) -> bool:
    """Whether text has two bytes to a character."""
    return start[:100].count(0) > 2


def _read_lines(stream: BufferedIOBase, size: int) -> bytes:
    """So many bytes and the rest of their line, so that the encoding is never judged by half a character."""
    if isinstance(stream, gzip.GzipFile):
        return stream.read(size) + stream.readline(1 << 16)
    start = stream.tell()  # Looking ahead spares a copy of the block.
    size = stream.seek(start + size) + len(stream.readline(1 << 16)) - start
    stream.seek(start)
    return stream.read(size)


@dataclass
class TextFile:
    path: Path
    encoding: str | None = None
    """Unless given, it is found at the first byte that is not plain ASCII."""

    def blocks(self) -> Iterator[bytes]:
        """Blocks that end where a line ends. The first is small."""
        rest, total = b"", 0
        for chunk in self._utf8():
            total += len(chunk)
            if total > MAX_BYTES:
                raise BasketryError(f"{self.path.name} is over {MAX_BYTES // 10**9} GB: export a shorter period.")
            end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r", 0, -1) + 1)
            if end:
                yield b"".join((rest, memoryview(chunk)[:end])) if rest or end < len(chunk) else chunk
            rest = chunk[end:] if end else rest + chunk
            if len(rest) > MAX_LINE:
                raise BasketryError(f"{self.path.name} has a line of over {MAX_LINE >> 20} MB: save it as CSV.")
        if rest := rest.rstrip(b"\x1a\0"):
            yield rest + b"\n"

    def lines(self) -> Iterator[str]:
        number = 0
        for block in self.blocks():
            lines = block.splitlines(keepends=True)
            try:
                yield from map(bytes.decode, lines)
            except UnicodeDecodeError as error:
                number += lines.index(error.object) + 1
                raise self._unreadable(f"Line {number:,} of {self.path.name}") from None
            number += len(lines)

    def _utf8(self) -> Iterator[bytes]:
        decoder = None
        try:
            for number, chunk in enumerate(self._chunks()):
                if self.encoding is None and (not chunk.isascii() or (number == 0 and _is_wide(chunk))):
                    self.encoding = self._detect(chunk, number == 0)
                if self.encoding is not None and codecs.lookup(self.encoding).name != "utf-8":
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    chunk = decoder.decode(chunk).encode()
                yield chunk.removeprefix(codecs.BOM_UTF8) if number == 0 else chunk
        except UnicodeError:
            raise self._unreadable(self.path.name) from None

    def _chunks(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as file:
                stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
                size = FIRST_BLOCK
                while chunk := _read_lines(stream, size):
                    yield chunk
                    size = BLOCK
        except (OSError, EOFError, zlib.error) as error:
            raise BasketryError(f"{self.path.name} is damaged or cut short ({error}): export it again.") from None

    def _detect(self, chunk: bytes, first: bool) -> str:
        from charset_normalizer import from_bytes

        if first and _is_wide(chunk):
            sample, candidates = chunk[: min(len(chunk), 4_096) // 4 * 4], ["utf_16", "utf_16_le", "utf_16_be"]
        else:
            start = re.search(rb"[\x80-\xff]", chunk).start()  # type: ignore[union-attr]
            sample = chunk[max(start - 100, 0) : chunk.find(b"\n", start + FIRST_BLOCK) + 1 or None]
            candidates = ["utf_8", "cp1252"]
        found = from_bytes(sample, cp_isolation=candidates, threshold=100, preemptive_behaviour=False)
        if (best := found.best()) is None:
            raise self._unreadable(self.path.name)
        return "utf_8" if any("utf_8" in match.could_be_from_charset for match in found) else best.encoding

    def _unreadable(self, what: str) -> BasketryError:
        return BasketryError(
            f"{what} is not {self.encoding or 'UTF-8, UTF-16 or Western European'} text: "
            "save the file as UTF-8 CSV, or name its encoding with --encoding."
        )
