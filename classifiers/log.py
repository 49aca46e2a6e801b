"""A log of any size, readable by line number in bounded memory."""

import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, Self

from classifiers.cleaning import Line, is_chatter, parse, strip_escapes
from classifiers.reading import whole_lines

_IN_MEMORY_BYTES = 16 * 1024**2
# Rules see a whole line. Everything else, and the reader, sees this much of it.
SHOWN_CHARACTERS = 1000


class Block(NamedTuple):
    first_line: int
    data: bytes


class Log:
    def __init__(self) -> None:
        self.line_count = 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._first_lines: list[int] = []
        # Each block's offset in the file, and its size.
        self._extents: list[tuple[int, int]] = []
        self._lines_of = lru_cache(8)(self._split)
        self.line = lru_cache(8192)(self._line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._lines_of.cache_clear()
        self.line.cache_clear()

    def load(self, chunks: Iterable[bytes]) -> Iterator[Block]:
        """Take in the log, yielding each block as it is. Escapes are stripped only from what is read back."""
        for chunk in whole_lines(chunks):
            data = chunk if chunk.endswith(b"\n") else chunk + b"\n"
            self._first_lines.append(self.line_count + 1)
            self._extents.append((self._file.tell(), self._file.write(data)))
            self.line_count += count_lines(data)
            yield Block(self._first_lines[-1], data)

    def blocks(self, lines: range) -> Iterator[Block]:
        """Exactly these lines."""
        if not lines:
            return
        first, last = self._block_of(lines[0]), self._block_of(lines[-1])
        for index in range(first, last + 1):
            start = self._first_lines[index]
            if first < index < last:
                yield Block(start, self._read(index))
            else:
                wanted = self._lines_of(index)[max(lines.start - start, 0) : lines.stop - start]
                yield Block(max(lines.start, start), b"\n".join(wanted) + b"\n")

    def raw(self, number: int) -> bytes:
        """A line with its prefixes; empty outside the log."""
        if not 1 <= number <= self.line_count:
            return b""
        index = self._block_of(number)
        return self._lines_of(index)[number - self._first_lines[index]]

    def text(self, number: int) -> str:
        return self.line(number).text

    def beside(self, number: int, others: range) -> Iterator[tuple[int, str]]:
        """Those of the other lines that the same program printed, each with its text."""
        source = self.line(number).source
        for other in others:
            line = self.line(other)
            if line.source.startswith(source) and not is_chatter(line.text):
                yield other, line.text

    def _line(self, number: int) -> Line:
        line = parse(self.raw(number))
        return line if len(line.text) <= SHOWN_CHARACTERS else line._replace(text=clip(line.text))

    def _block_of(self, number: int) -> int:
        return bisect_right(self._first_lines, number) - 1

    def _read(self, index: int) -> bytes:
        offset, size = self._extents[index]
        self._file.seek(offset)
        data = strip_escapes(self._file.read(size))
        if len(data) < size:  # stripping is slow, and most blocks are read again
            self._file.seek(offset)
            self._extents[index] = offset, self._file.write(data)
        return data

    def _split(self, index: int) -> list[bytes]:
        return self._read(index).split(b"\n")[:-1]


def count_lines(data: bytes) -> int:
    return len(data) - len(data.replace(b"\n", b""))  # three times as fast as `count`


def clip(text: str, keep: int = 0) -> str:
    """Shorten a long line around position `keep`. Cuts between words, as half a secret would escape masking."""
    if len(text) <= SHOWN_CHARACTERS:
        return text
    if keep > SHOWN_CHARACTERS // 2:
        return clip("… " + text[text.rfind(" ", 0, keep - 100) + 1 :])
    return text[: max(text.rfind(" ", 0, SHOWN_CHARACTERS - 2), 0)] + " …"
