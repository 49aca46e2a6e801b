"""Python libraries from PyPI. Where the faults go is found by running their tests."""

import random
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.planted import fetching
from benchmarks.planted.cases import Case, Project
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.python import (
    install_cases,
    lint_cases,
    machine_cases,
    pytest_cases,
    runner_cases,
    two_fault_cases,
)
from benchmarks.planted.python.library import Library
from benchmarks.planted.python.survey import read_sites, take_survey

_TOOLS = (
    "pytest==9.2.0 pytest-xdist==3.9.0 pytest-timeout==2.4.0 pytest-rerunfailures==16.7 pytest-cov==7.1.0 "
    "mypy==2.5.0 ruff==0.17.8 flake8==7.5.0 sphinx==9.0.4 tox==4.71.1 uv==0.13.15 pip==26.3.1 setuptools wheel"
)
_CONDA_TOOLS = "conda=26.7.3 mamba=2.5.0 pixi=0.69.0"
# How often each family is used in a library. A fraction is the chance that it is used at all.
_FAMILIES: dict[Callable[[Library], Iterator[Case]], float] = {
    pytest_cases.raises: 2,
    pytest_cases.chains: 0.7,
    pytest_cases.wrong_values: 1.5,
    pytest_cases.assertions: 0.8,
    pytest_cases.imports: 0.8,
    pytest_cases.fixtures: 0.8,
    pytest_cases.crashes: 0.35,
    pytest_cases.dead_workers: 0.25,
    pytest_cases.hangs: 0.4,
    pytest_cases.reruns: 0.5,
    pytest_cases.doctests: 1,
    two_fault_cases.two_tests: 0.7,
    two_fault_cases.crash_at_exit: 0.5,
    two_fault_cases.coverage_floor: 0.3,
    two_fault_cases.next_command: 0.5,
    runner_cases.unittests: 2,
    runner_cases.subtests: 0.5,
    runner_cases.scripts: 1.5,
    runner_cases.tox: 0.25,
    machine_cases.machine_faults: 0.5,
    lint_cases.linters: 1,
    lint_cases.formatter: 0.4,
    lint_cases.type_checker: 0.5,
    lint_cases.sphinx: 0.3,
    install_cases.python_installs: 0.7,
    install_cases.conda_installs: 0.7,
    install_cases.build_scripts: 0.3,
}


@dataclass(frozen=True)
class Source:
    name: str
    version: str
    package: str
    # pytest's arguments for the survey.
    tests: str

    def prepare(self, checkout: Checkout) -> None:
        if not (checkout.tools / "venv/bin/tox").exists():
            python = shlex.quote(sys.executable)
            checkout.must_run(f'{python} -m venv "$TOOLS/venv" && "$TOOLS/venv/bin/pip" install {_TOOLS}')
        if not (checkout.tools / "conda/bin/pixi").exists():
            checkout.must_run(f'micromamba create -y -p "$TOOLS/conda" -c conda-forge {_CONDA_TOOLS}')
        fetching.pypi_source(self.name, self.version, checkout.root)
        # The library's own settings would add flags to every mode, and ask for plugins.
        (checkout.root / "pytest.ini").write_text("[pytest]\n")
        take_survey(checkout, self.package, self.tests, self._environment(checkout))

    def cases(self, checkout: Checkout, rng: random.Random) -> Iterator[Case]:
        sites, seed = read_sites(checkout), rng.random()
        for family, times in _FAMILIES.items():
            # A seed for each family, so that a change to one leaves the others' recorded runs valid.
            own_rng = random.Random(f"{seed} {family.__name__}")
            library = Library(self.name, checkout, sites, self._environment(checkout), own_rng)
            for _ in range(int(times + own_rng.random())):
                yield from family(library)

    def _environment(self, checkout: Checkout) -> dict[str, str]:
        path = f"{checkout.tools}/venv/bin:/usr/bin:/bin"
        return {"PATH": path, "PYTHONPATH": f"{Path(self.package).parent}:.", "PYTHONUNBUFFERED": "1"}


_SOURCES = (
    Source("toolz", "1.0.0", "toolz", "--doctest-modules toolz"),
    Source("cachetools", "5.5.2", "src/cachetools", "tests"),
    Source("sqlparse", "0.5.3", "sqlparse", "tests"),
    Source("tabulate", "0.9.0", "tabulate", "--doctest-modules test tabulate"),
    Source("semver", "3.0.4", "src/semver", "tests"),
    Source("schema", "0.7.7", "schema", "test_schema.py"),
    Source("parse", "1.20.2", "parse.py", "tests"),
    Source("h11", "0.16.0", "h11", "h11/tests --ignore h11/tests/test_against_stdlib_http.py"),
    Source("idna", "3.10", "idna", "tests --ignore tests/test_idna_uts46.py"),
    Source("pyasn1", "0.6.1", "pyasn1", "tests/type"),
    Source("xmltodict", "0.14.2", "xmltodict.py", "tests"),
    Source("schedule", "1.2.2", "schedule", "test_schedule.py"),
    Source("tinydb", "4.8.2", "tinydb", "tests"),
    Source("voluptuous", "0.15.2", "voluptuous", "--doctest-modules voluptuous/tests/tests.py voluptuous"),
    Source("pathspec", "0.12.1", "pathspec", "tests"),
    Source("isodate", "0.7.2", "src/isodate", "tests"),
    Source("pycparser", "2.22", "pycparser", "tests/test_c_ast.py tests/test_c_lexer.py tests/test_c_generator.py"),
    Source("cssselect", "1.3.0", "cssselect", "tests"),
    Source("tomli", "2.2.1", "src/tomli", "tests"),
    Source("addict", "2.4.0", "addict", "test_addict.py"),
)
PROJECTS = [Project(source.name, source.prepare, source.cases, movable=True) for source in _SOURCES]
