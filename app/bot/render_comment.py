"""Writes a summary as Markdown that fits in a comment. The wording is in templates/."""

from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.bot import markdown
from app.bot.summary import Summary
from classifiers.models import Finding

MARKER = "<!-- citriage -->"
# GitHub refuses 65,536.
MAX_BYTES = 60_000
EXCERPT_WIDTH = 240


@dataclass(frozen=True)
class Detail:
    """How much is shown: entries in full, further entries as one line, and list items in each."""

    entries: int
    lines: int
    items: int
    excerpt_lines: int
    console_lines: int


_DETAILS = (
    Detail(15, 150, 10, 14, 100),
    Detail(8, 80, 5, 8, 50),
    Detail(4, 25, 3, 5, 20),
    Detail(1, 5, 1, 3, 0),
    Detail(0, 0, 0, 0, 0),
)


def _excerpt(finding: Finding, height: int) -> str:
    """The cause with a little of what led to it, and more of what follows."""
    lines = finding.excerpt.text.split("\n")
    cause = finding.line - finding.excerpt.first_line
    first = max(0, min(cause - height // 4, len(lines) - height))
    shown = [
        markdown.clip(line.rstrip(), EXCERPT_WIDTH * (3 if index == cause else 1))
        for index, line in enumerate(lines[first : first + height], first)
    ]
    return markdown.block("\n".join(shown).strip("\n") or finding.text[:EXCERPT_WIDTH])


def _console(lines: list[str], height: int) -> str:
    return markdown.block("\n".join(markdown.clip(line, EXCERPT_WIDTH) for line in lines[-height:]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


_templates = Environment(
    loader=PackageLoader("app.bot"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters.update(code=markdown.code, prose=markdown.prose, excerpt=_excerpt, count=_count)
_templates.filters.update(console=_console, html_code=markdown.html_code)
_templates.globals.update(link=markdown.link)


def render(template: str, **context: Any) -> str:
    return _templates.get_template(template).render(context).strip() + "\n"


def render_summary(summary: Summary, **context: Any) -> str:
    for detail in _DETAILS:
        text = render("summary.md.j2", summary=summary, detail=detail, **context)
        if len(text.encode()) <= MAX_BYTES:
            break
    return text
