"""The benchmark itself: its labels must be right whatever the classifier does."""

import json
import random
import sys
from dataclasses import replace

import pytest

from benchmarks.planted import scoring
from benchmarks.planted.cases import Case, Fault, Project, matching
from benchmarks.planted.ci_marks import CI_SYSTEMS
from benchmarks.planted.dressing import Dress, dress
from benchmarks.planted.generating import generate
from benchmarks.planted.job import Job, Line, Role
from benchmarks.planted.prefixes import PREFIXES

# Reports the first line with "error: " in it, under one signature for all.
NAIVE_CLASSIFIER = """
import json, sys
for file in sys.argv[3:]:
    lines = open(file, "rb").read().split(b"\\n")
    line = next(number for number, text in enumerate(lines, 1) if b"error: broken" in text)
    finding = {"line": line, "text": "", "signature": "same", "generic": False}
    print(json.dumps({"verdict": "flaky", "findings": [finding]}))
"""


def case(script, place=None):
    fault = Fault("script", matching("^error: "), {"check.sh": script})
    return Case("sh", "echo run >> ../runs; sh check.sh", fault, place)


def broken(part):
    return case(f"echo checking $PWD; echo error: broken {part}; exit 1", "check.sh")


def generated(tmp_path, *cases):
    project = Project("tiny", lambda checkout: (checkout.root / "check.sh").write_text("true"), lambda *_: cases)
    return generate(project, tmp_path / "out", tmp_path / "work")


@pytest.mark.parametrize("wrapper", [None, *PREFIXES])
@pytest.mark.parametrize("ci", CI_SYSTEMS)
def test_the_label_follows_its_line_through_dressing(ci, wrapper):
    job = Job("tiny", "make", [Line("in /real"), Line("the fault", Role.FAULT), Line("done")], 1, random.Random(0))

    lines = dress(job, Dress(ci, wrapper, harmless_errors=True, interleaved=True, clean_up=True), "/real", {})

    labelled = [line for line in lines if line.role]
    assert labelled
    assert labelled == [line for line in lines if "the fault" in line.text]
    assert not any("\n" in line.text or "/real" in line.text for line in lines)


def test_labels_count_lines_in_the_written_logs(tmp_path):
    generated(tmp_path, broken("gear"), broken("belt"))

    folder = tmp_path / "out/tiny"
    gear, belt = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    for file, lines in (("file", "lines"), ("again", "again_lines")):
        assert b"error: broken gear" in (folder / gear[file]).read_bytes().split(b"\n")[gear[lines][0][0] - 1]
    assert (gear["other"], belt["other"]) == (belt["file"], gear["file"])
    assert b"broken" not in (folder / gear["pass_file"]).read_bytes()
    assert (tmp_path / "work/projects/tiny/tiny/check.sh").read_text() == "true"


def test_a_plant_that_does_not_fail_is_dropped(tmp_path):
    outcome = generated(tmp_path, case("echo error: harmless"))

    assert (outcome.rows, outcome.dropped, outcome.problems) == ([], 1, [])


@pytest.mark.parametrize(
    ("wrong", "problem"),
    [(case("exit 1"), "no line states"), (replace(broken("gear"), pass_command="false"), "fails without the fault")],
)
def test_a_case_that_cannot_be_labelled_is_reported(tmp_path, wrong, problem):
    outcome = generated(tmp_path, wrong)

    assert outcome.rows == []
    assert problem in outcome.problems[0]


def test_generating_again_runs_nothing(tmp_path):
    first = generated(tmp_path, broken("gear"))

    assert generated(tmp_path, broken("gear")).rows == first.rows
    assert (tmp_path / "work/projects/tiny/runs").read_text().count("run") == 3


def test_the_scorer_catches_a_shared_signature_and_an_excuse(tmp_path):
    generated(tmp_path, broken("gear"), broken("belt"))

    scores = scoring.score([tmp_path / "out/tiny"], [sys.executable, "-c", NAIVE_CLASSIFIER])

    assert [score.misses for score in scores] == [["verdict", "excused", "shared"], ["verdict", "excused"]] * 2
