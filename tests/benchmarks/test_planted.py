"""The classifier on what the real tools print for faults planted in our own small projects."""

import shutil
import sys
from pathlib import Path

import pytest

from benchmarks.planted import scoring
from benchmarks.planted.generating import all_projects, generate

# Each project, with the programs that it needs beyond our development tools.
PROJECTS = {"pantry": ["bash"], "ruler": ["g++", "cmake", "make"]}


@pytest.mark.parametrize("name", PROJECTS)
def test_every_planted_fault_is_found(name, tmp_path):
    if missing := [program for program in PROJECTS[name] if not shutil.which(program)]:
        pytest.skip(f"not installed: {', '.join(missing)}")
    outcome = generate(all_projects()[name], tmp_path / "out", tmp_path / "work")
    assert outcome.rows
    assert outcome.problems == []

    scores = scoring.score([tmp_path / "out" / name], [str(Path(sys.executable).with_name("citriage"))])

    assert [scoring.describe_miss(score) for score in scores if score.misses] == []
