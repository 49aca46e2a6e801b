"""Finds the tests in a source file, and those of them that a patch changes. Pure."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

_PYTHON_TESTS = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_CPP_TESTS = re.compile(r"(?i)test.*\.(?:c|cc|cpp|cxx|cu|hip)$")
# GoogleTest, then Catch2 and doctest.
_CPP_TEST = re.compile(r'(\s*)(?:TEST(?:_F)?\(\s*(\w+),\s*(\w+)\s*\)|TEST_CASE\(\s*"([^"\\]+)")')
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


def is_test_file(path: str) -> bool:
    return bool(_PYTHON_TESTS.search(path) or _CPP_TESTS.search(path))


def tests_in(path: str, source: bytes) -> dict[str, range]:
    """Each test's lines, by the name that its runner prints when it fails."""
    if not path.endswith(".py"):
        return dict(_cpp_tests(source.decode("utf-8-sig", errors="replace").split("\n")))
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return dict(_python_tests(path, ast.parse(source).body))
    return {}


def changed_tests(tests: dict[str, range], patch: str) -> list[str]:
    added, removed_before = set(), set()
    number = 0
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif line.startswith("-"):
            removed_before.add(number)
        elif not line.startswith("\\"):
            if line.startswith("+"):
                added.add(number)
            number += 1
    # What was removed just above a test's first line belonged to something else.
    return [name for name, lines in tests.items() if added.intersection(lines) or removed_before & set(lines[1:])]


def _python_tests(prefix: str, body: list[ast.stmt]) -> Iterator[tuple[str, range]]:
    for node in body:
        if isinstance(node, ast.ClassDef) and (node.name.startswith("Test") or node.bases):
            yield from _python_tests(f"{prefix}::{node.name}", node.body)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            first = min(part.lineno for part in (node, *node.decorator_list))
            yield f"{prefix}::{node.name}", range(first, (node.end_lineno or first) + 1)


def _cpp_tests(lines: list[str]) -> Iterator[tuple[str, range]]:
    """A test ends at the first closing brace that is indented as it is."""
    name, first, closing = None, 0, ""
    for number, line in enumerate(lines, 1):
        if start := _CPP_TEST.match(line):
            name, first, closing = start[4] or f"{start[2]}.{start[3]}", number, start[1] + "}"
        if name and (line.startswith(closing) or (start and line.rstrip().endswith("}"))):
            yield name, range(first, number + 1)
            name = None
