"""Turns a log file, however it was saved or packed, into UTF-8 chunks of whole lines."""

import codecs
import gzip
import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, BinaryIO

from classifiers.models import LogError

MAX_LOG_BYTES = 2 * 1024**3
MAX_LINE_BYTES = 1024**2
MAX_ZIP_MEMBERS = 20_000
# Small enough to stay in the processor's cache while it is scanned.
CHUNK_BYTES = 256 * 1024

_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_ARCHIVES = {b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"7z\xbc\xaf": "7z", b"BZh91AY": "bzip2"}
_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# UTF-16 and UTF-32 soon have one of these bytes, and UTF-8 text has none.
_MAY_BE_WIDE = re.compile(rb"[\0\xfe\xff]")
_SAMPLE_BYTES = 4096
_NOT_IN_TEXT = bytes([*range(7), *range(14, 27), *range(28, 32)])
# Random bytes have 9% of those; a log that dumps a little binary data has far fewer.
_BINARY_SHARE = 0.05
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.git/|\._|\.DS_Store$)")
_NUMBERED = re.compile(r"-?\d+_(.*)\.txt")

# Gets the name of a zip's file that is no log, with the reason.
OnSkip = Callable[[str], object]


class _NotText(LogError):
    pass


def read_log(file: BinaryIO, max_bytes: int = MAX_LOG_BYTES, on_skip: OnSkip = lambda _: None) -> Iterator[bytes]:
    """Yield the log in chunks cut at newlines. Raises LogError if it is empty, binary, corrupt or too large."""
    blank = True
    try:
        for chunk in whole_lines(_limited(_unpack(file, max_bytes, on_skip), max_bytes)):
            blank = blank and chunk.isspace()
            yield chunk
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise LogError(f"the archive is corrupt or cut off: {error}") from error
    if blank:
        raise LogError("the log is empty")


def whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup bytes into chunks that end at a newline, keeping the first MAX_LINE_BYTES of each line."""
    pending = b""
    for piece in _evenly(pieces):
        first_end = piece.find(b"\n")
        room = MAX_LINE_BYTES - len(pending)
        if first_end < 0:
            pending += piece[:room]
            continue
        if first_end > room:
            piece = piece[:room] + piece[first_end:]
        end = piece.rfind(b"\n") + 1
        yield pending + memoryview(piece)[:end] if pending else piece[:end]
        pending = piece[end:]
    if pending:
        yield pending


def text_encoding(head: bytes) -> str:
    """The Unicode encoding of a file that starts with these bytes. A log mixes many programs' output, so no other."""
    if not _MAY_BE_WIDE.search(head[:16]):
        return "utf-8"
    # Importing it would slow down every start of `classify`.
    import chardet

    found = chardet.detect(
        head, max_bytes=_SAMPLE_BYTES, include_encodings=_UNICODE, no_match_encoding="utf-8", compat_names=False
    )
    return found["encoding"] or "utf-8"


def read_text(data: bytes, errors: str = "strict") -> str:
    """A small file as an editor saved it, with no byte order mark and with LF line ends."""
    return io.TextIOWrapper(io.BytesIO(data), text_encoding(data), errors).read().removeprefix("\ufeff")


def _evenly(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join tiny pieces and split huge ones."""
    held: list[bytes] = []
    size = 0
    for piece in pieces:
        for start in range(0, len(piece), 2 * CHUNK_BYTES):
            held.append(piece[start : start + 2 * CHUNK_BYTES])
            size += len(held[-1])
            if size >= CHUNK_BYTES // 2:
                yield b"".join(held)
                held, size = [], 0
    yield b"".join(held)


def _limited(pieces: Iterable[bytes], max_bytes: int) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        size += len(piece)
        if size > max_bytes:
            raise _too_large(max_bytes)
        yield piece


def _too_large(max_bytes: int) -> LogError:
    return LogError(f"the log is larger than the limit of {max_bytes:,} bytes")


def _pieces(file: io.BufferedIOBase | IO[bytes]) -> Iterator[bytes]:
    return _evenly(iter(lambda: file.read(CHUNK_BYTES), b""))


def _unpack(file: BinaryIO, max_bytes: int, on_skip: OnSkip) -> Iterator[bytes]:
    pieces = _pieces(file)
    head = next(pieces)
    pieces = chain([head], pieces)
    if not head.startswith((_GZIP, *_ZIP)):
        yield from _decode(pieces, max_bytes)
        return
    # Archives need seeking, which a pipe or a download does not offer.
    with tempfile.SpooledTemporaryFile(16 * CHUNK_BYTES) as packed:
        for piece in _limited(pieces, max_bytes):
            packed.write(piece)
        packed.seek(0)
        if head.startswith(_GZIP):
            yield from _decode(_pieces(gzip.GzipFile(fileobj=packed, mode="rb")), max_bytes)
        else:
            yield from _unzip(packed, max_bytes, on_skip)


def _unzip(packed: IO[bytes], max_bytes: int, on_skip: OnSkip) -> Iterator[bytes]:
    skipped = []
    try:
        with zipfile.ZipFile(packed) as archive:
            members = _log_members(archive)
            if sum(member.file_size for member in members) > max_bytes:
                raise _too_large(max_bytes)
            for member in members:
                try:
                    yield from _read_member(archive, member, max_bytes)
                except _NotText as error:
                    skipped.append(f"{member.filename}: {error}")
    except (RuntimeError, ValueError, OSError) as error:  # encrypted, an unknown compression, impossible offsets
        raise LogError(f"the zip cannot be read: {error}") from error
    if skipped and len(skipped) == len(members):
        raise LogError(f"the zip holds no text log ({'; '.join(skipped[:3])})")
    for note in skipped:
        on_skip(note)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, max_bytes: int) -> Iterator[bytes]:
    with archive.open(member) as file:
        magic, last = file.read(4), b"\n"
        file.seek(0)
        if magic in _ZIP:
            raise _NotText("it is a zip within the zip; unpack it first")
        for piece in _decode(
            _pieces(gzip.GzipFile(fileobj=file, mode="rb") if magic[:2] == _GZIP else file), max_bytes
        ):
            last = piece or last
            yield piece
    if not last.endswith(b"\n"):
        yield b"\n"


def _log_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """GitHub's zip has a job's whole log as `0_JOB.txt`, and may repeat it step by step as `JOB/1_STEP.txt`."""
    if len(archive.infolist()) > MAX_ZIP_MEMBERS:
        raise LogError(f"the zip has more than {MAX_ZIP_MEMBERS:,} files")
    files = [
        (m, PurePosixPath(m.filename)) for m in archive.infolist() if not (m.is_dir() or _CLUTTER.search(m.filename))
    ]
    whole = {path.parent / job[1] for _, path in files if (job := _NUMBERED.fullmatch(path.name)) and job[1]}
    logs = [member for member, path in files if not (path.parent in whole and path.suffix == ".txt")]
    return sorted(logs, key=lambda member: re.sub(r"\d+", lambda n: n[0].zfill(12), member.filename))


def _decode(pieces: Iterator[bytes], max_bytes: int) -> Iterator[bytes]:
    head = next(pieces)
    if (encoding := text_encoding(head)) != "utf-8":
        pieces = (text.encode() for text in codecs.iterdecode(chain([head], pieces), encoding, "replace"))
        head = next(pieces, b"")
    _refuse_binary(head)
    yield from _with_line_feeds(_limited(chain([head.removeprefix(codecs.BOM_UTF8)], pieces), max_bytes))


def _with_line_feeds(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """CR ends a line only in a file that has no LF at all. Elsewhere it is a progress bar's, however long that is."""
    with tempfile.SpooledTemporaryFile(16 * CHUNK_BYTES) as first_line:
        for piece in pieces:
            if b"\n" in piece:
                first_line.seek(0)
                yield from chain(_pieces(first_line), [piece], pieces)
                return
            first_line.write(piece)
        first_line.seek(0)
        yield from (piece.replace(b"\r", b"\n") for piece in _pieces(first_line))


def _refuse_binary(head: bytes) -> None:
    for magic, name in _OTHER_ARCHIVES.items():
        if head.startswith(magic):
            raise _NotText(f"the log is packed with {name}; unpack it first, or use gzip or zip")
    if head[257:262] == b"ustar":
        raise _NotText("the log is a tar archive; unpack it first")
    sample = head[: CHUNK_BYTES // 2]
    if len(sample) - len(sample.translate(None, _NOT_IN_TEXT)) > _BINARY_SHARE * len(sample):
        raise _NotText("the file is binary, not a text log")
