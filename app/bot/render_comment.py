"""Writes a summary as Markdown that fits in a comment. The wording is in templates/."""

from dataclasses import dataclass
from itertools import takewhile
from textwrap import dedent
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.bot import markdown
from app.bot.summary import Summary
from app.triage.assessment import Failure

MARKER = "<!-- citriage -->"
# GitHub refuses 65,536.
MAX_BYTES = 60_000
EXCERPT_WIDTH = 300

# Finished Markdown to put below a failure, by its execution and signature.
Notes = dict[tuple[int, str], str]


@dataclass(frozen=True)
class Detail:
    """How much is shown: entries in full, further entries folded, and list items in each."""

    entries: int
    lines: int
    items: int
    excerpt_lines: int
    console_lines: int


_DETAILS = (
    Detail(3, 40, 10, 8, 100),
    Detail(3, 20, 5, 8, 50),
    Detail(2, 10, 3, 5, 20),
    Detail(1, 5, 1, 3, 0),
    Detail(0, 0, 0, 0, 0),
)


def _cause(failure: Failure, height: int) -> str:
    return markdown.block(error_text(failure, height))


def error_text(failure: Failure, height: int) -> str:
    """The error's line, then what the tool's report adds."""
    finding = failure.finding
    lines, at = finding.excerpt.text.split("\n"), max(0, finding.line - finding.excerpt.first_line)
    if finding.generic:
        # The line itself tells little, so what led to it may tell more.
        shown = [*lines[:at], finding.text][-height:]
    elif finding.explanation or (finding.statement and finding.statement not in "".join(lines[at + 1 :])):
        statement = [f"    {finding.statement}"] if finding.statement else []
        as_printed = {line.removeprefix("E  ").strip(): line for line in lines}
        explanation = [as_printed.get(line, line) for line in finding.explanation if line]
        shown = [finding.text, *explanation[: height - 1 - len(statement)], *statement]
    else:
        is_report = finding.error_type or not finding.rule
        shown = [finding.text, *takewhile(str.strip, lines[at + 1 : at + height] if is_report else ())]
    text = dedent("\n".join(markdown.clip(line.rstrip(), EXCERPT_WIDTH) for line in shown)).strip("\n")
    # The runner's folder would push the message off a phone's screen.
    return text.replace(finding.path, failure.file) if finding.path and failure.file else text


def _console(lines: list[str], height: int) -> str:
    return markdown.block("\n".join(markdown.clip(line, EXCERPT_WIDTH) for line in lines[-height:]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


_templates = Environment(
    loader=PackageLoader("app.bot"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters.update(code=markdown.code, prose=markdown.prose, block=markdown.block, cause=_cause, count=_count)
_templates.filters.update(console=_console, html_code=markdown.html_code, html_prose=markdown.html_prose)
_templates.globals.update(link=markdown.link, html_link=markdown.html_link)


def render(template: str, **context: Any) -> str:
    return _templates.get_template(template).render(context).strip() + "\n"


def render_summary(summary: Summary, notes: Notes, **context: Any) -> str:
    # Notes are the first thing to go.
    with_notes = [(_DETAILS[0], notes)] if notes else []
    for detail, shown in [*with_notes, *((detail, {}) for detail in _DETAILS)]:
        text = render("summary.md.j2", summary=summary, detail=detail, notes=shown, **context)
        if len(text.encode()) <= MAX_BYTES:
            break
    return f"{render('removal.md.j2', summary=summary, **context)}\n{text}" if summary.removal else text
