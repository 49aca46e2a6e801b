"""The forms in which test runners name a failed test, as listed in runners.toml."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from classifiers.rule import PLACEHOLDER


@dataclass(frozen=True, eq=False)
class Form:
    runner: str
    # Its groups fill `name`, `key` and commands. `path` and `line` locate the test; `message` is why it failed.
    pattern: str
    name: str = "{test}"
    # What the runner's forms for one test have in common, where that is not the name.
    key: str | None = None
    # The test's report runs on to the line before `until`. If that leaves nothing, it starts above, after `since`.
    until: str | None = None
    since: str | None = None
    # The line of the report that says what went wrong.
    message: str | None = None
    # The line of the report that gives `path` and `line`.
    place: str | None = None
    # A line of the report showing that this is only a group, which failed because a test in it did.
    unless: str | None = None
    # More groups, from the nearest line above or below that matches.
    above: str | None = None
    below: str | None = None
    # The form counts only in the section between these headings, as it would be too common elsewhere.
    after: str | None = None
    before: str | None = None
    # The report is whatever the test printed, so its first line need not be the message.
    chatty: bool = False
    # The line says what went wrong, so it is a report even with nothing under it.
    complete: bool = False
    # The prefix that the runner may put before each line of the test's output, which then stands above.
    source: str | None = None
    # The form gives a failure's message, and only its position says which test's.
    unnamed: bool = False
    # The runner's final list. When it is there, a test that it leaves out passed on a retry.
    final: bool = False

    @property
    def language(self) -> str | None:
        return _LANGUAGES.get(self.runner)


@dataclass(frozen=True, eq=False)
class Retry:
    """How a runner says that a test failed and then passed. `test` is its name, as the runner's forms give it."""

    runner: str
    pattern: str
    # Where the line lists several tests, this picks out each.
    each: str | None = None
    after: str | None = None
    before: str | None = None


@dataclass(frozen=True, eq=False)
class Stop:
    """How a runner says that it left tests unrun."""

    pattern: str
    reason: str


_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
FORMS = [Form(**form) for form in _TABLE["form"]]
RETRIES = [Retry(**retry) for retry in _TABLE["retry"]]
STOPS = [Stop(**stop) for stop in _TABLE["stop"]]
# The first and the last line of a run. One that starts and never ends was cut short.
RUNS: dict[str, tuple[str, str]] = {run["runner"]: (run["start"], run["end"]) for run in _TABLE["run"]}
_LANGUAGES: dict[str, str] = {runner: language for language, names in _TABLE["languages"].items() for runner in names}
TALLIES: list[str] = _TABLE["tallies"]
FAILURE_MARKS: list[str] = _TABLE["failure_marks"]


def fill(template: str, groups: dict[str, str]) -> str | None:
    values = _spellings(groups["test"], groups.get("types")) | groups if "test" in groups else groups
    if any(name not in values for name in PLACEHOLDER.findall(template)):
        return None
    return PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], template)


def _spellings(test: str, parameter_types: str | None) -> dict[str, str]:
    """The test's name as different runners want it."""
    head, bracket, parameters = test.partition("[")
    # A runner that passes the name on to a second shell or parser gets only names that need no quoting there.
    safe = {"identifier": r"[\w:#]+", "plain": r'[^"\\;]+'}
    return {
        **{spelling: test for spelling, pattern in safe.items() if re.fullmatch(pattern, test)},
        "catch_spec": re.sub(r"[][\\,*~]", r"\\\g<0>", test),
        "bare": re.split(r"[(\[{]", test)[0].rpartition(".")[2],
        "dotted": (head.partition("::")[2] or head).replace("::", ".") + bracket + parameters,
        "regex": _escaped(test),
        "go_regex": "/".join(f"^{_escaped(part)}$" for part in test.split("/")),
        "jest_regex": _escaped(test.replace(" \u203a ", " ")),
        "vitest_regex": _escaped(test).replace(" > ", " (> )?"),
        "node": head.replace(".", "::") + bracket + parameters,
        "dotted_out": re.sub(r"[^\w:#]", ".", test),
        "doctest_spec": re.sub(r"[\\,]", r"\\\g<0>", test),
        "junit_method": f"{test}({parameter_types})" if parameter_types else test,
    }


def _escaped(text: str) -> str:
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", text)
