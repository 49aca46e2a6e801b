"""A pytest plugin that notes which of the library's functions each test calls. It runs in the library's checkout."""

import json
import os
import sys
import unittest
from collections.abc import Generator
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

_SOURCE = str(Path(os.environ["SURVEY_SOURCE"]).resolve())
_tests: dict[str, dict[str, Any]] = {}
_called: set[tuple[str, int]] = set()
_called_on_import: set[tuple[str, int]] = set()


def _note_call(frame: FrameType, event: str, argument: object) -> None:
    if frame.f_code.co_filename.startswith(_SOURCE):
        _called.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))


def _relative(calls: set[tuple[str, int]]) -> list[str]:
    return sorted(f"{os.path.relpath(path)}:{line}" for path, line in calls)


def _direct_call(item: Any) -> str | None:
    """How a script can run this test without pytest."""
    if not isinstance(item, pytest.Function) or item.module is None:
        return None
    if item.cls and issubclass(item.cls, unittest.TestCase):
        return f'{item.cls.__name__}("{item.name}").debug()'
    return f"{item.name}()" if not item.cls and not item.fixturenames else None


@pytest.hookimpl(wrapper=True)
def pytest_collection() -> Generator[None, object, object]:
    sys.settrace(_note_call)
    result = yield
    sys.settrace(None)
    _called_on_import.update(_called)
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: Any) -> Generator[None, object, object]:
    module = getattr(item, "module", None)
    code = getattr(getattr(item, "function", None), "__code__", None)
    _tests[item.nodeid] = test = {
        "file": os.path.relpath(item.path),
        "line": code.co_firstlineno if code and code.co_filename == str(item.path) else None,
        "module": module.__name__ if module else None,
        "direct_call": _direct_call(item),
        "seconds": 0,
        "outcomes": [],
    }
    _called.clear()
    sys.settrace(_note_call)
    result = yield
    sys.settrace(None)
    test["calls"] = _relative(_called - _called_on_import)
    return result


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    _tests[report.nodeid]["seconds"] += report.duration
    _tests[report.nodeid]["outcomes"].append(report.outcome)


def pytest_sessionfinish() -> None:
    Path("../survey.json").write_text(json.dumps({"tests": _tests, "imported": _relative(_called_on_import)}))
