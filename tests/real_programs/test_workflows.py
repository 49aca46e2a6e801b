"""The docs' steps for GitHub Actions, checked by actionlint."""

import re
import subprocess
from pathlib import Path
from textwrap import indent

from tests.real_programs.programs import program

ROOT = Path(__file__).parents[2]
JOB = """\
on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.12"]
    steps:
"""


def faults(steps):
    command = [program("actionlint"), "-oneline", "-"]
    done = subprocess.run(command, input=JOB + indent(steps, "      "), capture_output=True, text=True)
    return done.stdout + done.stderr


def test_every_snippet_is_valid():
    pages = [page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))]
    snippets = [snippet for page in pages for snippet in re.findall(r"(?ms)^```ya?ml\n(.*?)^```", page)]
    assert len(snippets) >= 2
    assert [faults(snippet) for snippet in snippets] == [""] * len(snippets)
    assert "pyton" in faults("- run: echo ${{ matrix.pyton }}\n")
