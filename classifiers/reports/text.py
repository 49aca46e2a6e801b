"""Turns a report's bytes into UTF-8 that an XML parser accepts."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from classifiers.reading import text_encoding
from classifiers.reports.models import ReportError

# Stands in for the escape character, which XML forbids, until colour codes are removed.
ESCAPE = "\u241b"

_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.:-]{1,40})""")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,8}));")
_LONGEST_REFERENCE = 12


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Test runners copy whatever a test printed into their XML, so forbidden characters are replaced."""
    pending, has_begun = "", False
    for piece in _decoded(iter(chunks)):
        text = pending + piece if has_begun else piece.lstrip("\ufeff \t\r\n")
        has_begun = has_begun or bool(text)
        cut = text.rfind("&", -_LONGEST_REFERENCE)
        text, pending = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield _allowed(text)
    if not has_begun:
        raise ReportError("the file is empty")
    yield _allowed(pending)


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    head = next(chunks, b"")
    return codecs.iterdecode(chain([head], chunks), _encoding(head), errors="replace")


def _encoding(head: bytes) -> str:
    if not (match := _DECLARED.match(head)):
        return text_encoding(head)
    declared = match[1].decode()
    try:
        # A declaration that was legible as ASCII and says UTF-16 is left over from before a conversion.
        return declared if b"<?xml ".decode(declared, "replace") == "<?xml " else "utf-8"
    except (LookupError, UnicodeError):
        raise ReportError(f"it declares the encoding {declared}, which is unknown; save it as UTF-8") from None


def _allowed(text: str) -> bytes:
    text = _REFERENCE.sub(_allowed_reference, text.replace("\x1b", ESCAPE))
    return _FORBIDDEN.sub("\ufffd", text).encode()


def _allowed_reference(match: re.Match[str]) -> str:
    code = int(match[1], 16) if match[1] else int(match[2])
    if code > 0x10FFFF or _FORBIDDEN.match(chr(code)):
        return ESCAPE if code == 0x1B else "\ufffd"
    return match[0]
