"""Turns a project's cases into OUT/PROJECT/logs and OUT/PROJECT/labels.jsonl."""

import importlib
import json
import pkgutil
import random
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.planted import recipes
from benchmarks.planted.cases import Case, Project
from benchmarks.planted.checkout import RecipeError, Run
from benchmarks.planted.dressing import choose_dress, dress
from benchmarks.planted.fetching import moved_checkout, prepared_checkout
from benchmarks.planted.job import Job, Line, Role
from benchmarks.planted.recording import Recorder, case_id, pass_id

Row = dict[str, Any]
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")


class CaseError(Exception):
    """The recipe is wrong about a case, which therefore has no label."""


@dataclass
class Outcome:
    rows: list[Row] = field(default_factory=list)
    # Plants that did not make the command fail.
    dropped: int = 0
    problems: list[str] = field(default_factory=list)


def all_projects() -> dict[str, Project]:
    modules = [importlib.import_module(m.name) for m in pkgutil.iter_modules(recipes.__path__, f"{recipes.__name__}.")]
    return {project.name: project for module in modules for project in getattr(module, "PROJECTS", ())}


def generate(project: Project, out: Path, work: Path, seed: int = 0) -> Outcome:
    folder = out / project.name
    (folder / "raw").mkdir(parents=True, exist_ok=True)
    (folder / "logs").mkdir(exist_ok=True)
    checkout = prepared_checkout(project, work)
    recorder = Recorder(folder / "raw", checkout, moved_checkout(checkout) if project.movable else checkout)
    outcome = Outcome()
    places: dict[str, dict[str, Row]] = defaultdict(dict)
    cases = {case_id(case): case for case in project.cases(checkout, random.Random(f"{seed} {project.name}"))}
    for name, case in cases.items():
        try:
            row = _labelled(project.name, case, recorder, seed)
        except (CaseError, RecipeError) as error:
            outcome.problems.append(f"{project.name}/raw/{name}.json ({case.tool}; {case.fault.kind}): {error}")
            continue
        if row is None:
            outcome.dropped += 1
            continue
        outcome.rows.append(row)
        # Two plants that the project catches can fail in the very same words. No log tells those apart.
        places[case.place or name].setdefault(re.sub(r"0x\w+|\d+", "", recorder.failing(case).output), row)
    for rows in (list(place.values()) for place in places.values()):
        for row, other in zip(rows, rows[1:] + rows[:1], strict=True):
            row["other"] = other["file"] if other is not row else None
    _write_labels(folder, outcome.rows)
    return outcome


def _labelled(project: str, case: Case, recorder: Recorder, seed: int) -> Row | None:
    passing = recorder.passing(case)
    if passing.exit_code:
        raise CaseError(f"the command fails without the fault too: see {pass_id(case)}.pass.json")
    first = recorder.failing(case)
    if first.exit_code == 0 or (again := recorder.failing(case, again=True)).exit_code == 0:
        return None
    name = case_id(case)
    chosen = choose_dress(case.wrappers, random.Random(f"{seed} {project} {name}"))
    marked = {"": _marked(first, case), ".again": _marked(again, case), ".pass": _unmarked(passing)}
    logs = {}
    for suffix, run in (("", first), (".again", again), (".pass", passing)):
        command = (case.pass_command if run is passing else None) or case.command
        # The passing run shares the first one's seed, and so its harmless errors.
        job = Job(
            project, command, marked[suffix], run.exit_code, random.Random(f"{seed} {project} {name} {run is again}")
        )
        paths = {str(recorder.checkout.tools): "/opt", sys.base_prefix: "/usr/local"}
        rewrites = {**case.rewrites, **{re.escape(path): shown for path, shown in paths.items() if path != "/usr"}}
        logs[suffix] = dress(job, chosen.elsewhere(job.rng) if run is again else chosen, run.folder, rewrites)
        text = "".join(f"{line.text}\n" for line in logs[suffix])
        (recorder.raw.parent / f"logs/{name}{suffix}.log").write_bytes(text.encode())
    named = case.fault.path and _names(_COLOUR.sub("", first.output), Path(case.fault.path))
    return {
        "file": f"logs/{name}.log",
        "lines": _ranges(logs[""], Role.FAULT),
        "second_lines": _ranges(logs[""], Role.SECOND_FAULT) or None,
        "verdicts": list(case.fault.verdicts),
        "again": f"logs/{name}.again.log",
        "again_lines": _ranges(logs[".again"], Role.FAULT),
        "again_second_lines": _ranges(logs[".again"], Role.SECOND_FAULT) or None,
        "pass_file": f"logs/{name}.pass.log",
        "project": project,
        "tool": case.tool,
        "fault": case.fault.kind,
        "second_fault": case.second.kind if case.second else None,
        "dress": [*chosen.names(), *case.dress, *(["colour"] if _COLOUR.search(first.output) else [])],
        "faults": 2 if case.second else 1,
        "path": case.fault.path if named else None,
        "stopped_early": case.stopped_early,
        "retried_tests": list(case.retried_tests) or None,
    }


def _names(output: str, path: Path) -> bool:
    name = "/".join(path.parts[-2:]) if path.name == "__init__.py" else path.name
    return re.search(rf'(?<![\w-]){re.escape(name)}(?:[:(]|", line )\d', output) is not None


def _unmarked(run: Run) -> list[Line]:
    return [Line(text) for text in run.output.removesuffix("\n").split("\n")]


def _marked(run: Run, case: Case) -> list[Line]:
    if run.timed_out:
        raise CaseError(f"still running after {case.timeout_seconds} s")
    lines = _unmarked(run)
    plain = [_COLOUR.sub("", line.text).rstrip("\r") for line in lines]
    for fault, role in ((case.fault, Role.FAULT), (case.second, Role.SECOND_FAULT)):
        if fault is None:
            continue
        indexes = [index for index in fault.lines(plain) if lines[index].role is None]
        if not indexes:
            raise CaseError(f"no line states the {fault.kind}")
        for index in indexes:
            lines[index] = Line(lines[index].text, role)
    return lines


def _ranges(lines: list[Line], role: Role) -> list[list[int]]:
    ranges: list[list[int]] = []
    for number in (number for number, line in enumerate(lines, 1) if line.role is role):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges


def _write_labels(folder: Path, rows: list[Row]) -> None:
    known = [{key: value for key, value in row.items() if value is not None} for row in rows]
    (folder / "labels.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in known))
    current = {folder / row[key] for row in rows for key in ("file", "again", "pass_file")}
    for stale in set((folder / "logs").iterdir()) - current:
        stale.unlink()
