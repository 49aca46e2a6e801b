"""Tells whether a run shows the failure that is sought, by one line of text. Pure."""

import re

# In order of trust: pytest's first line of explanation, an exception, an assertion, then any complaint.
_ERROR_LINES = tuple(
    re.compile(pattern)
    for pattern in (r"^E {2,}\S", r"^[\w.]*(Error|Exception)\b", r"(?i)\bassert", r"(?i)\berror\b", r"(?i)fail|fault")
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FOLDERS = re.compile(r"/(?:[\w.+-]+/)+")
_NUMBER = re.compile(r"0x[0-9a-f]+|[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\b(?:nan|inf)\b)", re.IGNORECASE)
_LONGEST_LINE = 1000
# The end of a long message is mostly values.
_KEPT_CHARACTERS = 100


def error_line(output: str) -> str:
    """Empty if no line looks like an error. Every failure shows that."""
    lines = _lines(output)
    found = next((line for pattern in _ERROR_LINES for line in lines if pattern.search(line)), "")
    return _without_values(found)[:_KEPT_CHARACTERS].strip()


def shows(output: str, sought: str) -> bool:
    wanted = _without_values(sought)
    return not wanted or any(wanted in _without_values(line) for line in _lines(output))


def _lines(output: str) -> list[str]:
    return [line[:_LONGEST_LINE] for line in _COLOUR.sub("", output).splitlines()]


def _without_values(line: str) -> str:
    """Numbers, addresses and the checkout's folder differ between runs of one failure."""
    return " ".join(_NUMBER.sub("#", _FOLDERS.sub("", line)).split())
