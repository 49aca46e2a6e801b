"""The templates' filters."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from app.web.measurements import in_words, table_of

_BETWEEN_PARTS = re.compile(r"(?<=[/._:])(?=[A-Za-z{])")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 60 else f"{seconds:.0f} s"


@pass_context
def ago(context: Context, moment: datetime | None) -> Markup:
    if moment is None:
        return Markup("never")
    seconds = (context["now"] - moment).total_seconds()
    unit, size = next((unit for unit in _UNITS if seconds >= unit[1]), _UNITS[-1])
    words = "just now" if unit == "s" else f"{seconds // size:.0f} {unit} ago"
    tag = Markup('<time datetime="{}" title="{}">{}</time>')
    return tag.format(moment.isoformat(timespec="seconds"), f"{moment:%Y-%m-%d %H:%M} UTC", words)


def percent(share: float) -> str:
    """Rounding never turns "some" into none, or "most" into all."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<1%" if share < 0.01 else ">99%"
    return f"{share:.0%}"


def prose(text: str) -> Markup:
    """Plain text in which `backticks` mark code."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts)


def breakable(name: str) -> Markup:
    """A path or a test's name, which may wrap between its parts."""
    return Markup("<wbr>").join(_BETWEEN_PARTS.split(name))


def marked(text: str, wanted: str) -> Markup:
    parts = enumerate(re.split(f"({re.escape(wanted)})", text, flags=re.I | re.A) if wanted else [text])
    return Markup().join(Markup("<mark>{}</mark>").format(part) if index % 2 else part for index, part in parts)


def label(key: str) -> str:
    """From a name in snake case."""
    return key.replace("_", " ").capitalize()[:40]


def web_link(url: str | None) -> str:
    """An address that came from outside, or nothing if it is not a web page's."""
    return url if url and url.startswith(("http://", "https://")) else ""


FILTERS: dict[str, Callable[..., Any]] = {
    "count": count,
    "duration": duration,
    "ago": ago,
    "percent": percent,
    "prose": prose,
    "breakable": breakable,
    "marked": marked,
    "label": label,
    "in_words": in_words,
    "table_of": table_of,
    "web_link": web_link,
    "number": "{:,}".format,
}
