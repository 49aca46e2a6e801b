"""`citriage classify`: diagnose logs in a terminal."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.rules import RulesOption, complain, load_rules
from app.core.errors import UserError
from classifiers.baseline import Baseline, read_baseline
from classifiers.cleaning import printable
from classifiers.diagnosis import diagnose
from classifiers.models import Diagnosis, Finding, LogError, Verdict
from classifiers.reading import read_log

if TYPE_CHECKING:
    from app.cli.explainer import Explainer

_FINDINGS_IN_FULL = 3
_ITEMS_LISTED = 20
_MEANING = {
    Verdict.LEGIT: ("red", "a real failure"),
    Verdict.FLAKY: ("yellow", "comes and goes, so rerun the job"),
    Verdict.INFRA: ("blue", "the machine or the CI set-up is broken"),
    Verdict.UNKNOWN: ("magenta", "cannot tell, so read the excerpt"),
}


def classify(
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help="Text, gzip or zip; - is standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line, a line for each log.")] = False,
    baseline: Annotated[
        str | None, typer.Option(metavar="PASSING_LOG", help="A passing run of the same job, to compare with.")
    ] = None,
    rules: RulesOption = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Ask the model at CITRIAGE_EXPLAIN_URL about each unexcused failure.")
    ] = False,
    diff: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --explain: the change, as `git diff` prints it.")
    ] = None,
) -> None:
    """Find the line that broke each log, and say whose problem it is."""
    ruleset, passing = load_rules(rules), _load_baseline(baseline)
    explainer, unread = load_explainer(explain, diff), False
    for name in logs:
        try:
            diagnosis = diagnose(log_chunks(name), ruleset, passing)
        except LogError as error:
            unread = True
            complain(f"{name}: {error}")
            if as_json:
                print(json.dumps({"file": name, **asdict(Diagnosis(Verdict.UNKNOWN, ())), "error": str(error)}))
        else:
            if as_json:
                more = {"explanations": explainer.as_json(name, diagnosis)} if explainer else {}
                typer.echo(json.dumps({"file": name, **asdict(diagnosis), **more}))
                continue
            typer.echo(_encodable(_describe(name, diagnosis)))
            for text in explainer.as_text(name, diagnosis) if explainer else ():
                typer.echo(_encodable(text))
    if unread:
        raise typer.Exit(2)


def load_explainer(explain: bool, diff: Path | None = None) -> "Explainer | None":
    if not explain:
        if diff:
            raise UserError("--diff is only for --explain.")
        return None
    # It imports pydantic and httpx, which would slow down every other run.
    from app.cli.explainer import Explainer

    return Explainer(diff)


def log_chunks(name: str) -> Iterator[bytes]:
    def on_skip(note: str) -> None:
        complain(f"{name}: skipped {note}")

    try:
        if name == "-":
            if sys.stdin is None:
                raise LogError("standard input is closed")
            yield from read_log(sys.stdin.buffer, on_skip=on_skip)
        else:
            with Path(name).open("rb") as file:
                yield from read_log(file, on_skip=on_skip)
    except OSError as error:
        raise LogError(error.strerror or str(error)) from error


def _load_baseline(name: str | None) -> Baseline | None:
    try:
        return None if name is None else read_baseline(log_chunks(name))
    except LogError as error:
        complain(f"baseline {name}: {error}")
        raise typer.Exit(2) from None


def _describe(name: str, diagnosis: Diagnosis) -> str:
    colour, meaning = _MEANING[diagnosis.verdict]
    lines = [f"{printable(name)}: {typer.style(diagnosis.verdict, fg=colour, bold=True)} ({meaning})"]
    for finding in diagnosis.findings[:_FINDINGS_IN_FULL]:
        lines += ["", *_in_full(finding)]
    rest = diagnosis.findings[_FINDINGS_IN_FULL:]
    lines += _listed("Also", [f"line {f.line} ({f.verdict}): {(f.test or f.text.strip())[:160]}" for f in rest])
    lines += _listed("Nearly as likely", [f"line {r.line}: {r.text.strip()[:160]}" for r in diagnosis.runners_up])
    lines += _listed("Tests may not have run", [diagnosis.stopped_early] if diagnosis.stopped_early else [])
    lines += _listed("Changed since the passing run", [f"{c.name}: {c.before} -> {c.after}" for c in diagnosis.changes])
    return "\n".join([*lines, ""])


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "replace").decode(encoding)


def _in_full(finding: Finding) -> Iterator[str]:
    about = ", ".join(filter(None, [finding.verdict, finding.rule, f"line {finding.line}"]))
    yield f"{typer.style(printable(finding.headline), bold=True)} ({about})"
    more = f" and {len(finding.tests) - 1} more" if len(finding.tests) > 1 else ""
    place = finding.path and ":".join(map(str, filter(None, [finding.path, finding.path_line])))
    inside = f" in {finding.function}" if finding.function else ""
    yield from _labelled(Step=finding.step, Test=finding.test and finding.test + more, At=place and place + inside)
    width = len(str(finding.excerpt.last_line))
    for number, text in enumerate(finding.excerpt.text.split("\n"), finding.excerpt.first_line):
        found = number == finding.line
        row = f"{'>' if found else ' '} {number:>{width}} | {printable(finding.text if found else text[:200])}".rstrip()
        yield typer.style(row, bold=True) if found else typer.style(row, dim=True)
    yield from _labelled(Remedy=finding.remedy, Run=finding.test_command)


def _labelled(**values: str | None) -> list[str]:
    return [f"  {label}: {printable(value)}" for label, value in values.items() if value]


def _listed(heading: str, items: list[str]) -> list[str]:
    more = [f"and {len(items) - _ITEMS_LISTED} more; --json has them all"] if len(items) > _ITEMS_LISTED else []
    return ["", f"{heading}:", *(f"  {printable(item)}" for item in items[:_ITEMS_LISTED] + more)] if items else []
