"""Linters, the type checker and Sphinx, on a file of the library that passes them."""

from collections.abc import Iterator

from benchmarks.planted.cases import WRAPPERS, Case, Fault, matching
from benchmarks.planted.python.library import Library, place_of
from benchmarks.planted.python.survey import Function

# By the code that both ruff and flake8 give each.
_LINTS = {
    "F821": "print(pending_rows)",
    "F841": "leftover = 3",
    "F541": 'print(f"starting")',
    "F632": 'print(__name__ is "main")',
    "E711": "print(__doc__ == None)",
    "E722": "try:\n    print()\nexcept:\n    pass",
}
_TYPE_ERRORS = {
    "return-value": "return str(count)",
    "attr-defined": "return count.length",
    "arg-type": "return len(count)",
    "operator": 'return count + "1"',
    "union-attr": "return len({1: 'a'}.get(count).strip())",
    "call-overload": "return sum(range(count, 1, 2, 3))",
}
_PAGE = "Guide\n=====\n\nHow to use {}.\n\n{}\n"
_PAGE_FAULTS = {
    "See :ref:`upgrading`.": "undefined label",
    ".. toctree::\n\n   changelog": "toctree contains reference to nonexisting",
    ".. code-blok:: python\n\n   pass": "Unknown directive type",
    "Installing it\n-----": "Title underline too short",
    "Pass ``strict to turn it on.": "Inline literal start-string without end-string",
}


def _passing(library: Library, command: str) -> Function | None:
    """A function in a file on which the command, with the file's path after it, finds nothing."""
    functions = {site.function.path: site.function for site in library.sites}
    for path in library.rng.sample(sorted(functions), min(3, len(functions))):
        if library.checkout.run(f"{command} {path}", library.environment).exit_code == 0:
            return functions[path]
    return None


def linters(library: Library) -> Iterator[Case]:
    form = library.rng.choice(["full", "full", "concise", "github", "grouped", "pylint"])
    tool = library.rng.choice([f"ruff check --output-format={form}"] * 2 + ["flake8", "flake8 --show-source"])
    command = f"{tool} --isolated --select={','.join(_LINTS)}"
    colour = {"FORCE_COLOR": "1"} if library.rng.random() < 0.3 else {}
    if function := _passing(library, command):
        for code in library.rng.sample(list(_LINTS), 2):
            lines = matching(rf"(^|\d:? \[?){code}\b")
            fault = Fault("lint", lines, function.starting_with(_LINTS[code]), path=function.path)
            place = place_of(function)
            yield library.case(tool, f"{command} {function.path}", fault, place, environment=colour, wrappers=WRAPPERS)


def formatter(library: Library) -> Iterator[Case]:
    if site := library.site():
        path, mode = site.function.path, library.rng.choice(["--check", "--check", "--diff"])
        formatted = library.checkout.must_run(f"ruff format --isolated - < {path}", library.environment)
        lines = matching(r"File would be reformatted$", r"^Would reformat", r"^--- \S+\.py$")
        fault = Fault("formatting", lines, {path: f"{formatted}LIMITS={{ 'depth':4 }}\n"}, path=path)
        tool = f"ruff format {mode}"
        yield library.case(tool, f"{tool} --isolated {path}", fault, None, setup={path: formatted}, wrappers=WRAPPERS)


def type_checker(library: Library) -> Iterator[Case]:
    tool = library.rng.choice(["mypy", "mypy", "mypy --pretty", "mypy --show-column-numbers --show-error-context"])
    command = f'{tool} --config-file= --cache-dir="$TOOLS/mypy" --follow-imports=skip --ignore-missing-imports'
    colour = {"MYPY_FORCE_COLOR": "1", "TERM": "xterm"} if library.rng.random() < 0.3 else {}
    if function := _passing(library, command):
        path = function.path
        for statement in library.rng.sample(list(_TYPE_ERRORS.values()), 2):
            edits = {path: f"{function.text}\n\ndef scaled(count: int) -> int:\n    {statement}\n"}
            fault = Fault("type error", matching(r"\.py:[\d:]+ error: "), edits, path=path)
            yield library.case(tool, f"{command} {path}", fault, path, environment=colour, wrappers=WRAPPERS)


def sphinx(library: Library) -> Iterator[Case]:
    tool, page = library.rng.choice(["sphinx-build -W", "sphinx-build -W -q"]), "guide/index.rst"
    setup = {page: _PAGE.format(library.name, ""), "guide/conf.py": f'project = "{library.name}"\n'}
    for text in library.rng.sample(list(_PAGE_FAULTS), 2):
        fault = Fault("docs warning", matching(_PAGE_FAULTS[text]), {page: _PAGE.format(library.name, text)}, path=page)
        yield library.case(tool, f"{tool} -E -b text guide guide/_build", fault, page, setup=setup, wrappers=WRAPPERS)
