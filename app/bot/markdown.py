"""Puts other people's text into GitHub's Markdown so that it stays text: no markup, no mention, no link."""

import html
import re
from itertools import groupby
from urllib.parse import quote

# Control codes, line separators, marks that reorder text, and halves of surrogate pairs.
_INVISIBLE = re.compile("[\0-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub links these even when they are escaped, but never inside code.
_LINKED = re.compile(r"(?i)[@#<>\[\]&$]|://|www\.|gh-\d|[0-9a-f]{7}|:\w+:")
_MARKUP = re.compile(r"[\\*_~|!]")
_WORD = re.compile(r"(\(*)(.+?)([.,;:)]*)", re.DOTALL)


def code(text: str, limit: int = 200) -> str:
    text = clip(" ".join(_INVISIBLE.sub(" ", text).split()), limit) or "?"
    ticks = _longer_than_any_run(text, 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def html_code(text: str, limit: int = 100) -> str:
    """For use inside an HTML tag, where Markdown is not read."""
    return f"<code>{html.escape(clip(' '.join(_INVISIBLE.sub(' ', text).split()), limit))}</code>"


def block(text: str) -> str:
    text = "\n".join(_INVISIBLE.sub(" ", line) for line in text.split("\n"))
    fence = _longer_than_any_run(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def prose(text: str, limit: int = 700) -> str:
    """Plain text in which `backticks` mark code. It must not begin a line."""
    spans = _spans(text, limit)
    return "".join(code(part, limit) if is_code else _MARKUP.sub(r"\\\g<0>", part) for is_code, part in spans)


def html_prose(text: str, limit: int = 300) -> str:
    return "".join(html_code(part, limit) if is_code else html.escape(part) for is_code, part in _spans(text, limit))


def link(label: str, url: str) -> str:
    """`label` is ours; `url` may be anyone's."""
    return f"[{label}]({address})" if (address := _address(url)) else label


def html_link(label: str, url: str) -> str:
    return f'<a href="{html.escape(address)}">{label}</a>' if (address := _address(url)) else label


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _address(url: str) -> str | None:
    return quote(url[:500], safe=":/?&=#%+,;-._~", errors="replace") if re.match(r"https?://", url) else None


def _spans(text: str, limit: int) -> list[tuple[bool, str]]:
    """Each piece of the text, and whether it is code."""
    pieces: list[tuple[bool, str]] = []
    for index, part in enumerate(clip(" ".join(_INVISIBLE.sub(" ", text).split()), limit).split("`")):
        pieces += [(True, part)] if index % 2 else _words(part)
    # Neighbouring code is joined, because two spans that touch would read as another fence.
    runs = groupby((piece for piece in pieces if piece[1]), key=lambda piece: piece[0])
    return [(is_code, "".join(part for _, part in run)) for is_code, run in runs]


def _words(text: str) -> list[tuple[bool, str]]:
    pieces: list[tuple[bool, str]] = []
    for word in re.split("( )", text):
        parts = _WORD.fullmatch(word) if _LINKED.search(word) else None
        pieces += [(False, parts[1]), (True, parts[2]), (False, parts[3])] if parts else [(False, word)]
    return pieces


def _longer_than_any_run(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
