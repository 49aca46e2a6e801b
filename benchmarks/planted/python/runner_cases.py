"""The same faults under unittest, tox and plain scripts."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.planted.cases import Case, Fault
from benchmarks.planted.python import plants
from benchmarks.planted.python.library import Library, place_of, raising
from benchmarks.planted.python.pytest_cases import KILL_VERDICTS, import_faults, tested_site, wrong_value
from benchmarks.planted.python.reported_lines import crash
from benchmarks.planted.python.survey import Site

_SCRIPTS = {
    "script": "def main():\n    checks.{call}\n\n\nprint('running the smoke check')\nmain()\n",
    "script, process pool": (
        "from concurrent.futures import ProcessPoolExecutor\n\n\ndef work():\n    checks.{call}\n\n\n"
        "with ProcessPoolExecutor(1) as pool:\n    pool.submit(work).result()\n"
    ),
    "script, asyncio": "import asyncio\n\n\nasync def main():\n    checks.{call}\n\n\nasyncio.run(main())\n",
    "script, logging": (
        "import logging\n\nlogging.basicConfig(format='%(asctime)s %(levelname)s %(message)s')\ntry:\n"
        "    checks.{call}\nexcept Exception:\n    logging.exception('the smoke check stopped')\n    exit(2)\n"
    ),
}
_SUBTESTS = """import unittest


class BatchTest(unittest.TestCase):
    def test_every_size(self):
        for size in (1, 8, 64):
            with self.subTest(size=size):
                checks.{call}
"""
_TOX = """[tox]
skipsdist = true
work_dir = {{env:TOOLS}}/tox

[testenv]
allowlist_externals = pytest
pass_env = CI, PYTHON*
change_dir = {{toxinidir}}/..
commands = pytest {}
"""


def _two_faults(library: Library, site: Site) -> list[Fault]:
    first, second = library.rng.sample(plants.RAISES + plants.CHAINS, 2)
    choice = library.rng.random()
    if choice < 0.15:
        return list(import_faults(library, site))
    if choice < 0.5 and site.function.returns_value:
        return [wrong_value(library, site), raising(site.function, second)]
    return [raising(site.function, first), raising(site.function, second)]


def _calling(library: Library, site: Site, template: str) -> tuple[str, dict[str, str]]:
    """A program that runs one of the library's tests by itself, and the variables that let it import that test."""
    test = site.callers[0]
    assert test.module
    folder = test.file.removesuffix(f"{test.module.replace('.', '/')}.py") or "."
    text = f"import {test.module} as checks\n{template.format(call=test.direct_call)}"
    return text, {"PYTHONPATH": f"{library.environment['PYTHONPATH']}:{folder}"}


def unittests(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 6, lambda site: site.is_unittest):
        flags = library.rng.choice(["", " -v", " -v", " -b", " -f", " --locals"])
        command = f"python -m unittest{flags} {site.file}"
        for fault in _two_faults(library, site):
            stopped = True if fault.kind in ("broken import", "syntax error") else flags == " -f" and None
            yield library.case(f"unittest{flags}", command, fault, place_of(site.function), stopped_early=stopped)


def subtests(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 25, lambda site: site.callers[0].direct_call):
        text, environment = _calling(library, site, _SUBTESTS)
        runner = library.rng.choice(["unittest", "unittest -v", "pytest"])
        command, setup = f"python -m {runner} test_batches.py", {"test_batches.py": text}
        for fault in _two_faults(library, site):
            place = place_of(site.function)
            yield library.case(f"{runner}, subTest", command, fault, place, setup=setup, environment=environment)


def scripts(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 25, lambda site: site.callers[0].direct_call):
        tool = library.rng.choice(["script", *_SCRIPTS])
        text, environment = _calling(library, site, _SCRIPTS[tool])
        faults, handler = _two_faults(library, site), library.rng.choice(["", "-X faulthandler "])
        if tool == "script":
            plant = library.rng.choice([*plants.CRASHES, plants.KILL])
            fault = replace(raising(site.function, plant), lines=crash(plant))
            faults.append(replace(fault, verdicts=KILL_VERDICTS) if plant is plants.KILL else fault)
        for fault in faults:
            command, setup = f"python {handler}ci/smoke.py", {"ci/smoke.py": text}
            yield library.case(tool, command, fault, place_of(site.function), setup=setup, environment=environment)


def tox(library: Library) -> Iterator[Case]:
    if site := tested_site(library):
        setup = {"ci/tox.ini": _TOX.format(f"{library.rng.choice(['-q', '--tb=short'])} {site.file}")}
        for fault in _two_faults(library, site):
            yield library.case("tox", "tox -c ci/tox.ini -e py", fault, place_of(site.function), setup=setup)
