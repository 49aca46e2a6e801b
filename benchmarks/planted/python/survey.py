"""Finds the places where a plant will be run: the functions that a library's quick, passing test files call."""

import ast
import json
import shutil
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from typing import Any

from benchmarks.planted.cases import with_line
from benchmarks.planted.checkout import Checkout, RecipeError

# Measured with tracing on. These keep a run to about a second.
_MAX_FILE_SECONDS = 1.0
_MAX_FILE_TESTS = 250


@dataclass(frozen=True)
class Function:
    path: str
    text: str
    node: ast.FunctionDef

    def starting_with(self, statements: str) -> dict[str, str]:
        """The edit that puts `statements` first in the body, after the docstring."""
        first = self.node.body[ast.get_docstring(self.node) is not None]
        line = min([first.lineno, *(decorator.lineno for decorator in getattr(first, "decorator_list", []))])
        margin = self.text.split("\n")[first.lineno - 1][: first.col_offset]
        return {self.path: with_line(self.text, line, indent(statements, margin))}

    @property
    def returns_value(self) -> bool:
        return any(isinstance(node, ast.Return) and node.value for node in self.node.body)


@dataclass(frozen=True)
class Test:
    name: str
    file: str
    function: Function | None
    # None for a doctest.
    module: str | None
    direct_call: str | None


@dataclass(frozen=True)
class Site:
    """A function of the library, and the tests of one file that do and do not call it."""

    function: Function
    file: str
    callers: list[Test]
    bystanders: list[Test]
    imported_on_collection: bool

    @property
    def is_doctest(self) -> bool:
        return self.callers[0].module is None

    @property
    def is_unittest(self) -> bool:
        return all((test.direct_call or "").endswith(".debug()") for test in self.callers)


def take_survey(checkout: Checkout, source: str, tests: str, environment: Mapping[str, str]) -> None:
    shutil.copy(Path(__file__).with_name("survey_plugin.py"), checkout.root.parent)
    variables = {**environment, "PYTHONPATH": f"{environment['PYTHONPATH']}:..", "SURVEY_SOURCE": source}
    # Files that fail here, say for want of a dependency, are left out afterwards.
    checkout.run(f"pytest -p survey_plugin --tb=no --timeout=3 --continue-on-collection-errors {tests}", variables)
    if not (checkout.root.parent / "survey.json").exists():
        raise RecipeError("the survey of its tests did not finish")


def read_sites(checkout: Checkout) -> list[Site]:
    survey = json.loads((checkout.root.parent / "survey.json").read_text())
    by_file: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, test in survey["tests"].items():
        by_file[test["file"]][name] = test
    called = {call.rpartition(":")[0] for test in survey["tests"].values() for call in test["calls"]}
    functions = {key: function for path in {*by_file, *called} for key, function in _functions(checkout, path).items()}
    imported = {call.rpartition(":")[0] for call in survey["imported"]}
    test_files = {test["file"] for test in survey["tests"].values() if test["module"]}
    sites = []
    for file, rows in sorted(by_file.items()):
        slow = len(rows) > _MAX_FILE_TESTS or sum(row["seconds"] for row in rows.values()) > _MAX_FILE_SECONDS
        if slow or any("failed" in row["outcomes"] for row in rows.values()):
            continue
        tests = [
            Test(name, file, functions.get(f"{file}:{row['line']}"), row["module"], row["direct_call"])
            for name, row in rows.items()
            if set(row["outcomes"]) == {"passed"}
        ]
        for call in sorted({call for test in tests for call in rows[test.name]["calls"]} & functions.keys()):
            if (function := functions[call]).path not in test_files:
                callers = [test for test in tests if call in rows[test.name]["calls"]]
                bystanders = [test for test in tests if call not in rows[test.name]["calls"]]
                sites.append(Site(function, file, callers, bystanders, function.path in imported))
    return sites


def _functions(checkout: Checkout, path: str) -> dict[str, Function]:
    """By the line that Python gives as a function's first, which is its first decorator's."""
    if not path.endswith(".py"):
        return {}
    text, functions = checkout.read(path), {}
    for node in ast.walk(ast.parse(text)):
        if not isinstance(node, ast.FunctionDef):
            continue
        body = node.body[ast.get_docstring(node) is not None :]
        # Python prints and ignores an error in `__del__`, and pytest calls `__repr__` for its own report.
        if body and body[0].lineno > node.lineno and node.name not in ("__del__", "__repr__", "__str__"):
            line = (node.decorator_list[0] if node.decorator_list else node).lineno
            functions[f"{path}:{line}"] = Function(path, text, node)
    return functions
