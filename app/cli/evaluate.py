"""`citriage evaluate`: measure the classifier on labelled logs."""

import json
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.classify import load_explainer, log_chunks
from app.cli.rules import RulesOption, complain, load_rules
from app.core.errors import UserError
from classifiers.baseline import read_baseline
from classifiers.cleaning import printable
from classifiers.diagnosis import diagnose
from classifiers.evaluation import FIGURES, Label, LabelError, judge, read_labels
from classifiers.log import Log
from classifiers.models import Diagnosis, LogError
from classifiers.ruleset import RuleSet

if TYPE_CHECKING:
    from app.cli.explainer import Explainer


def evaluate(
    folder: Annotated[Path, typer.Argument(help="Holds labels.jsonl and the logs that it names.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures and misses as one JSON object.")] = False,
    baseline: Annotated[bool, typer.Option("--baseline", help="Compare with each log's pass_file, if any.")] = False,
    show_misses: Annotated[bool, typer.Option("--misses", help="List every log that was judged wrongly.")] = False,
    rules: RulesOption = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also score the lines that the model at CITRIAGE_EXPLAIN_URL cites.")
    ] = False,
) -> None:
    """Score the classifier on a folder of labelled logs."""
    ruleset, explainer = load_rules(rules), load_explainer(explain)
    results: dict[str, list[bool]] = defaultdict(list)
    misses = []
    for label in _load_labels(folder / "labels.jsonl"):
        diagnosis, marks = _score(folder, label, ruleset, baseline, explainer)
        for figure, counts in marks:
            results[figure].append(counts)
        if wrong := [figure for figure, counts in marks if counts == (figure == "excused")]:
            first = diagnosis.findings[0]
            misses.append({"file": label.file, "figures": wrong, "verdict": diagnosis.verdict, "line": first.line})
            if show_misses and not as_json:
                found = f"got {diagnosis.verdict}, line {first.line}: {first.text.strip()[:120]}"
                typer.echo(printable(f"{label.file} missed {', '.join(wrong)}; {found}"))
    if explainer and not any(results["answered"]):
        why = "the model never answered" if results["answered"] else 'no log has "lines" and an unexcused failure'
        raise UserError(f"Nothing to score for --explain: {why}.")
    names = [name for name in (*FIGURES, *(explainer.FIGURES if explainer else ())) if name in results]
    figures = {name: {"count": sum(results[name]), "total": len(results[name])} for name in names}
    if as_json:
        typer.echo(json.dumps({"figures": figures, "misses": misses}))
        return
    for name, tally in figures.items():
        share = f"{tally['count'] / tally['total']:6.1%}  {tally['count']}/{tally['total']}"
        typer.echo(f"{name:8} {share}{'  (lower is better)' if name == 'excused' else ''}")


def _load_labels(path: Path) -> list[Label]:
    try:
        return read_labels(path.read_bytes())
    except (LabelError, OSError) as error:
        complain(f"{path}: {error.strerror if isinstance(error, OSError) else error}")
        raise typer.Exit(2) from None


def _score(
    folder: Path, label: Label, rules: RuleSet, compare: bool, explainer: "Explainer | None"
) -> tuple[Diagnosis, list[tuple[str, bool]]]:
    name = label.pass_file if compare else None
    try:
        baseline = read_baseline(log_chunks(str(folder / name))) if name else None
        name = label.file
        with Log() as log:
            blocks = log.load(log_chunks(str(folder / name)))
            diagnosis = diagnose((block.data for block in blocks), rules, baseline)
            marks = list(judge(label, diagnosis, log))
            return diagnosis, marks + (explainer.judge(label, diagnosis, log) if explainer else [])
    except LogError as error:
        complain(f"{name}: {error}")
        raise typer.Exit(2) from None
