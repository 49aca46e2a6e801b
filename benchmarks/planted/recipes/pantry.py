"""A tiny Python project of our own. It needs no network and only our development tools, so CI runs it."""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.planted import fetching
from benchmarks.planted.cases import Case, Project
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.python import lint_cases, pytest_cases, runner_cases, two_fault_cases
from benchmarks.planted.python.library import Library
from benchmarks.planted.python.survey import read_sites, take_survey

_ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
    "PYTHONPATH": ".",
    "PYTHONUNBUFFERED": "1",
    # Our other plugins take longer to load than these tests take to run.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "xdist.plugin,pytest_timeout",
}
_FAMILIES = (
    pytest_cases.raises,
    pytest_cases.wrong_values,
    pytest_cases.fixtures,
    pytest_cases.imports,
    two_fault_cases.crash_at_exit,
    runner_cases.unittests,
    runner_cases.scripts,
    lint_cases.formatter,
)


def _prepare(checkout: Checkout) -> None:
    fetching.own_source("pantry", checkout.root)
    take_survey(checkout, "pantry", "tests", _ENVIRONMENT)


def _cases(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    library = Library("pantry", checkout, read_sites(checkout), _ENVIRONMENT, rng)
    for family in _FAMILIES:
        yield from family(library)


PROJECTS = [Project("pantry", _prepare, _cases, movable=True)]
