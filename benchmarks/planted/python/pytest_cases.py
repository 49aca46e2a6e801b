"""One fault in a library or its tests, under pytest's ordinary modes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from textwrap import indent

from benchmarks.planted.cases import Case, Fault, matching
from benchmarks.planted.python import plants
from benchmarks.planted.python.library import Library, place_of, raising
from benchmarks.planted.python.reported_lines import any_error, crash, stating
from benchmarks.planted.python.survey import Site

_STYLES = {"": 6, "--tb=long": 1, "--tb=short": 4, "--tb=line": 1.5, "--tb=native": 2, "--tb=no": 1}
_OPTIONS = {"": 4, "-q": 3, "-v": 3, "-x": 2, "-rA": 1, "-l": 1, "-s": 0.5, "-n2": 1}
_WITH_SOURCE = ("", "--tb=long", "--tb=short", "--tb=native")
_DEAD_WORKER = r"node down: Not properly terminated|worker 'gw\d+' crashed while running"
# A log cannot show whether the code or the machine is to blame.
_HANG_VERDICTS = ("legit", "unknown", "flaky")
KILL_VERDICTS = ("legit", "unknown", "infra")
_PASSES_ON_RETRY = """

_ATTEMPTS = []


def test_mirror_is_reachable():
    _ATTEMPTS.append(1)
    if len(_ATTEMPTS) == 1:
        {failure}
"""
_RETRIED_FAILURES = (
    'raise ConnectionResetError(104, "Connection reset by peer")',
    'assert 0.31 < 0.25, "the answer came late"',
)


def choose_flags(library: Library, styles: tuple[str, ...] = tuple(_STYLES), without: tuple[str, ...] = ()) -> str:
    options = [option for option in _OPTIONS if option not in without]
    style = library.rng.choices(styles, [_STYLES[style] for style in styles])[0]
    option = library.rng.choices(options, [_OPTIONS[option] for option in options])[0]
    colour = "--color=yes" if library.rng.random() < 0.2 else ""
    return " ".join(filter(None, [style, option, colour]))


def pytest_case(library: Library, flags: str, file: str, fault: Fault, place: str | None, **options: object) -> Case:
    options.setdefault("stopped_early", "-x" in flags.split())
    tool = " ".join(["pytest", *re.sub(r"--color=yes|--cov\S*=\S+", "", flags).split()])
    return library.case(tool, " ".join(["pytest", *flags.split(), file]), fault, place, **options)


def tested_site(
    library: Library, most_callers: int = 6, where: Callable[[Site], object] = lambda site: True
) -> Site | None:
    return library.site(most_callers, lambda site: not site.is_doctest and where(site))


def raises(library: Library) -> Iterator[Case]:
    if site := tested_site(library, library.rng.choice([3, 6, 25])):
        flags = choose_flags(library)
        for plant in library.rng.sample(plants.RAISES, 2):
            yield pytest_case(library, flags, site.file, raising(site.function, plant, flags), place_of(site.function))


def chains(library: Library) -> Iterator[Case]:
    if site := tested_site(library):
        flags = choose_flags(library)
        for plant in library.rng.sample(plants.CHAINS, 2):
            yield pytest_case(library, flags, site.file, raising(site.function, plant, flags), place_of(site.function))


def wrong_value(library: Library, site: Site, flags: str = "") -> Fault:
    edits = site.function.starting_with(library.rng.choice(plants.WRONG_VALUES))
    return Fault("wrong value", any_error("--tb=line" in flags), edits)


def wrong_values(library: Library) -> Iterator[Case]:
    """The other fault is a raise, since two wrong values can fail a test in the same words."""
    if site := tested_site(library, 3, lambda site: site.function.returns_value):
        flags = choose_flags(library)
        other = raising(site.function, library.rng.choice(plants.RAISES), flags)
        for fault in (wrong_value(library, site, flags), other):
            yield pytest_case(library, flags, site.file, fault, place_of(site.function))


def assertions(library: Library) -> Iterator[Case]:
    site = tested_site(library, 3, lambda site: site.callers[0].function)
    if site and (test := site.callers[0].function):
        flags = choose_flags(library, _WITH_SOURCE)
        for code in library.rng.sample(library.rng.choice([plants.ASSERTIONS[:3], plants.ASSERTIONS]), 2):
            fault = Fault("failed assertion", any_error(), test.starting_with(code), path=test.path)
            yield pytest_case(library, flags, site.file, fault, place_of(test))


def import_faults(library: Library, site: Site, flags: str = "") -> Iterator[Fault]:
    function, plant = site.function, library.rng.choice(plants.IMPORTS)
    edits = {function.path: f"{function.text}\n{plant.code}\n"}
    yield Fault(plant.kind, stating(plant), edits, path=function.path)
    yield raising(function, library.rng.choice(plants.SYNTAX_ERRORS), flags)


def imports(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 25, lambda site: site.imported_on_collection):
        flags = choose_flags(library, _WITH_SOURCE)
        files = sorted({other.file for other in library.sites if not other.is_doctest} - {site.file})
        targets = " ".join([site.file, *files[: library.rng.randrange(3)]])
        for fault in import_faults(library, site, flags):
            yield pytest_case(library, flags, targets, fault, site.function.path, stopped_early=True)


def fixtures(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 40, lambda site: len(site.callers) + len(site.bystanders) <= 40):
        flags, scope = choose_flags(library), library.rng.choice(["function", "function", "module"])
        head = f'\n\nimport pytest\n\n\n@pytest.fixture(autouse=True, scope="{scope}")\ndef workspace():\n'
        head += "    yield\n" if library.rng.random() < 0.25 else ""
        for plant in library.rng.sample(plants.RAISES, 2):
            edits = {site.file: f"{library.checkout.read(site.file)}{head}{indent(plant.code, '    ')}\n"}
            path = None if "--tb=no" in flags or "--tb=line" in flags else site.file
            fault = Fault("broken fixture", stating(plant, "--tb=line" in flags), edits, path=path)
            yield pytest_case(library, flags, site.file, fault, "fixture")


def crashes(library: Library) -> Iterator[Case]:
    if site := tested_site(library):
        flags = choose_flags(library, without=("-n2",))
        for plant in plants.CRASHES:
            fault = replace(raising(site.function, plant), lines=crash(plant))
            yield pytest_case(library, flags, site.file, fault, place_of(site.function), stopped_early=True)
        fault = Fault("killed", matching(plants.KILL.error), site.function.starting_with(plants.KILL.code))
        yield pytest_case(library, flags, site.file, replace(fault, verdicts=KILL_VERDICTS), None, stopped_early=True)


def dead_workers(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 2):
        flags = library.rng.choice(["-n2", "-n2 -v", "-n2 -q"])
        for plant in plants.CRASHES:
            lines = crash(plant, _DEAD_WORKER)
            fault = replace(raising(site.function, plant), kind="dead worker", lines=lines)
            yield pytest_case(library, flags, site.file, fault, place_of(site.function), stopped_early=None)


def hangs(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 1):
        method = library.rng.choice(["signal", "thread"])
        flags = f"{choose_flags(library, _WITH_SOURCE, ('-n2', '-x'))} --timeout=1 --timeout-method={method}"
        lines = matching(r"Failed: Timeout" if method == "signal" else r"\+{5,} Timeout \+{5,}")
        for code in plants.HANGS:
            fault = Fault("hang", lines, site.function.starting_with(code), _HANG_VERDICTS, site.function.path)
            yield pytest_case(
                library, flags, site.file, fault, place_of(site.function), stopped_early=method == "thread"
            )


def reruns(library: Library) -> Iterator[Case]:
    if site := tested_site(library, 3):
        shown = library.rng.choice(["", "-rfR", "--rerun-show-tracebacks"])
        flags = f"{choose_flags(library, without=('-x', '-rA'))} --reruns=1 {shown}"
        added = _PASSES_ON_RETRY.format(failure=library.rng.choice(_RETRIED_FAILURES))
        setup, retried = {site.file: library.checkout.read(site.file) + added}, ("test_mirror_is_reachable",)
        for plant in library.rng.sample(plants.RAISES, 2):
            fault = raising(site.function, plant, flags)
            yield pytest_case(library, flags, site.file, fault, "reruns", setup=setup, retried_tests=retried)


def doctests(library: Library) -> Iterator[Case]:
    if site := library.site(3, lambda site: site.is_doctest and site.function.returns_value):
        flags = f"--doctest-modules {library.rng.choice(['', '-q', '-v'])}"
        for fault in (wrong_value(library, site), raising(site.function, library.rng.choice(plants.RAISES))):
            yield pytest_case(library, flags, site.file, fault, place_of(site.function))
