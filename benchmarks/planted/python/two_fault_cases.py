"""A failed test and an independent second fault, which may come after pytest's summary."""

from collections.abc import Iterator
from dataclasses import replace
from textwrap import indent

from benchmarks.planted.cases import Case, Fault, matching
from benchmarks.planted.python import plants
from benchmarks.planted.python.library import Library, raising
from benchmarks.planted.python.pytest_cases import choose_flags, pytest_case, tested_site
from benchmarks.planted.python.reported_lines import crash
from benchmarks.planted.python.survey import Function

# With a message, so that no line of one fault can be taken for the other's.
_RAISES = [plant for plant in plants.RAISES if "NotImplementedError" not in plant.code]
_FLOOR = "[run]\nsource = .\n\n[report]\nfail_under = {}\ninclude = {}\n"


def _only_planted(function: Function, plant: plants.Plant, flags: str) -> Fault:
    return replace(raising(function, plant, flags), lines=matching(plant.error))


def two_tests(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 3, lambda site: any(test.function for test in site.bystanders)):
        flags = choose_flags(library, without=("-x",))
        test = library.rng.choice([test.function for test in site.bystanders if test.function])
        if all(caller.function is not test for caller in site.callers):
            first, second = library.rng.sample(_RAISES, 2)
            fault = _only_planted(site.function, first, flags)
            yield pytest_case(library, flags, site.file, fault, None, second=_only_planted(test, second, flags))


def crash_at_exit(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 3):
        flags, plant = choose_flags(library, without=("-n2",)), library.rng.choice(plants.CRASHES)
        hook = f"\n\nimport atexit\n\n\n@atexit.register\ndef release_handles():\n{indent(plant.code, '    ')}\n"
        second = Fault("crash at exit", crash(plant), {site.file: library.checkout.read(site.file) + hook})
        fault = _only_planted(site.function, library.rng.choice(_RAISES), flags)
        yield pytest_case(library, flags, site.file, fault, None, second=second)
        if library.rng.random() < 0.4:
            yield pytest_case(library, flags, site.file, second, None, stopped_early=None)


def coverage_floor(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 3):
        flags = f"{choose_flags(library, without=('-n2', '-x'))} --cov --cov-config=ci/coverage.ini"
        covered = f"{site.function.path}, ci/*"
        setup = {"ci/coverage.ini": _FLOOR.format(1, covered)}
        untested = "".join(f"def step_{number}():\n    return {number}\n" for number in range(40))
        edits = {"ci/coverage.ini": _FLOOR.format(99, covered), "ci/steps.py": untested, "ci/__init__.py": ""}
        floor = Fault("coverage floor", matching("FAIL Required test coverage", "Coverage failure: total"), edits)
        fault = _only_planted(site.function, library.rng.choice(_RAISES), flags)
        yield pytest_case(library, flags, site.file, fault, None, second=floor, setup=setup)
        yield pytest_case(library, flags, site.file, floor, None, setup=setup)


def next_command(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 3):
        flags, (first, second) = choose_flags(library), library.rng.sample(_RAISES, 2)
        script = "def check_examples():\n{}\n\n\ncheck_examples()\n"
        setup = {"ci/examples.py": script.format('    print("4 examples checked")')}
        edits = {"ci/examples.py": script.format(indent(second.code, "    "))}
        later = Fault("next command", matching(second.error), edits)
        case = pytest_case(library, flags, site.file, _only_planted(site.function, first, flags), None, setup=setup)
        command = f"{case.command} || failed=1; python ci/examples.py || failed=1; test -z $failed"
        yield replace(case, command=command, second=later)
