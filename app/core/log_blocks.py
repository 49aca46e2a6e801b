"""The stored form of a log: gzip members of about 1 MB of whole lines each, which together are one gzip file."""

import gzip
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import NamedTuple

from app.core.log_store import LogStore

BLOCK_BYTES = 1 << 20
# Level 1 is about three times as fast as the default, and logs compress well at any level.
COMPRESSION_LEVEL = 1


class Block(NamedTuple):
    first_line: int
    last_line: int
    offset: int
    size: int


@dataclass(frozen=True)
class PackedLog:
    key: str
    blocks: tuple[Block, ...]

    @property
    def lines(self) -> int:
        return self.blocks[-1].last_line if self.blocks else 0


def pack(store: LogStore, key: str, chunks: Iterable[bytes]) -> PackedLog:
    """Store chunks that are cut at newlines."""
    blocks: list[Block] = []
    with TemporaryFile() as file:
        for text in _regroup(chunks):
            first_line = blocks[-1].last_line + 1 if blocks else 1
            last_line = first_line + text.count(b"\n") - text.endswith(b"\n")
            packed = gzip.compress(text, COMPRESSION_LEVEL, mtime=0)
            blocks.append(Block(first_line, last_line, file.tell(), len(packed)))
            file.write(packed)
        file.seek(0)
        store.put(key, file)
    return PackedLog(key, tuple(blocks))


def read_chunks(store: LogStore, log: PackedLog) -> Iterator[bytes]:
    return (_unpack(store, log, block) for block in log.blocks)


def read_lines(store: LogStore, log: PackedLog, first: int, last: int) -> list[bytes]:
    """Lines `first` to `last`, counted from 1. Only the blocks that hold them are read."""
    lines: list[bytes] = []
    for block in log.blocks:
        if block.first_line <= last and first <= block.last_line:
            start, end = max(first, block.first_line), min(last, block.last_line)
            lines += _unpack(store, log, block).split(b"\n")[start - block.first_line : end - block.first_line + 1]
    return lines


def _unpack(store: LogStore, log: PackedLog, block: Block) -> bytes:
    return gzip.decompress(store.get_range(log.key, block.offset, block.size))


def _regroup(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if len(pending) >= BLOCK_BYTES and pending.endswith(b"\n"):
            yield bytes(pending)
            pending.clear()
    if pending:
        yield bytes(pending)
