"""The command that runs a failed test, from commands.toml and what the log says about how the test was started."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from classifiers.cleaning import clean
from classifiers.log import clip
from classifiers.mentions import FailedTest
from classifiers.readers.report import groups_of
from classifiers.runners import fill
from classifiers.scanner import Scanner
from classifiers.survey import Survey

UNKNOWN_PROGRAM = "./TEST_BINARY"
# Their tests are programs, which may have tests of their own.
_DRIVERS = ("ctest", "meson", "bazel")
_MAX_SCRIPT_LINES = 200
# A command as a CI system, a traced shell or npm echoes it, or make, or xcodebuild itself.
_ECHO = r"^(?:Run |\++ |\$ |> )(?P<line>.+)|^(?P<line__2>(?:\./|java -|    /\S+/xcodebuild ).+)"
_ONLY_NAMES_A_PROGRAM = re.compile(r"^(?:echo|cd|which|export)\b|\b(?:install|add|npm i) |--version")
# A name with any other dot is a script's or a folder's.
_PROGRAM = re.compile(r"(?:[\w.+-]*/)+(?!(?:configure|gradlew|mvnw|bootstrap)\b)[\w+-]+(?:\.(?:exe|out|elf))?(?= -|$)")
# Arguments are copied as they were written, so they must have nothing that a shell would run or look up.
_PLAIN_ARGUMENTS = re.compile(r"""(?:"[^"$`\\!]*"|'[^']*'|[\w @%+=:,./*-])+""")


@dataclass(frozen=True)
class Command:
    runners: list[str]
    # Filled from the groups of the test's form and of the patterns below. One that ends in `?` may be left out.
    # `{program}` is the test's own program, and `{file}` is made relative to the repository.
    words: list[str]
    # False if it runs other tests too, as the runner cannot select this one.
    alone: bool = True
    # Each of these must match, if given: the test's name, lines of its report, and a line above it in the step.
    name: str | None = None
    report: list[str] = field(default_factory=list)
    above: str | None = None
    # Finds the runner in a command that the log echoes. What follows is `{arguments}`: those to `keep`, less `drop`.
    echoed: str | None = None
    keep: str = ".+"
    drop: str = ""


class Offer(NamedTuple):
    """A command, quoted for a POSIX shell."""

    text: str
    alone: bool


_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
COMMANDS = [Command(**command) for command in _TABLE["command"]]


class Commands:
    """For the tests of one step. The step is searched only for what their commands need."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._lines_matching = cache(self._search)
        self._arguments = cache(self._find_arguments)
        self._program = cache(self._find_program)

    def offer(self, test: FailedTest) -> Offer | None:
        commands = [command for command in COMMANDS if test.form.runner in command.runners]
        if any("{program}" in command.words for command in commands) and (offer := self._through_driver(test)):
            return offer
        for unknown in ({}, {"program": UNKNOWN_PROGRAM}):
            for command in commands:
                if (groups := self._groups(command, test)) and (text := self._text(command, unknown | groups)):
                    return Offer(text, command.alone)
        return None

    def _through_driver(self, test: FailedTest) -> Offer | None:
        driver = self._drivers.get(test.line)
        if not (driver and (offer := self.offer(driver))):
            return None
        if test.form.runner == "gtest" and driver.form.runner != "bazel" and driver.name != test.name:
            return Offer(f"GTEST_FILTER={shlex.quote(test.name)} {offer.text}", True)
        return Offer(offer.text, driver.name == test.name)

    def _groups(self, command: Command, test: FailedTest) -> dict[str, str] | None:
        """None if the command is not for this test."""
        found = [re.search(command.name, test.name)] if command.name else []
        for pattern in command.report:
            texts = map(self._survey.log.text, (test.line, *test.lines))
            found.append(next(filter(None, map(re.compile(pattern).search, texts)), None))
        if command.above and all(found):
            earlier = (match for number, match in reversed(self._lines_matching(command.above)) if number < test.line)
            found.append(next(earlier, None))
        if not all(found):
            return None
        groups = {"name": test.name} | test.groups | {k: v for match in found for k, v in groups_of(match).items()}
        if groups.get("file", "").startswith("/"):
            groups["file"] = self._survey.checkout.relative(groups["file"])
        if "{program}" in command.words and (program := self._program(groups.get("banner"), groups.get("stem"))):
            groups["program"] = program
        return groups

    def _text(self, command: Command, groups: dict[str, str]) -> str | None:
        """None if a part is unknown, or would pass for an option."""
        words = []
        for template in command.words:
            if template.startswith("{arguments}"):
                word = self._arguments(command.echoed or "", command.keep, command.drop)
            else:
                word = fill(template.removesuffix("?"), groups)
                word = shlex.quote(word) if word and word.startswith("-") == template.startswith("-") else None
            if word:
                words.append(word)
            elif not template.endswith("?"):
                return None
        return " ".join(words)

    def _find_program(self, banner: str | None, stem: str | None) -> str | None:
        """A script is often echoed whole before it runs, so of several programs the nearest need not be the one."""
        programs = {found[0] for command in self._echoed if (found := _PROGRAM.match(command))}
        named = {program for program in programs if Path(program).stem == (banner or stem)}
        fitting = named if named or banner else programs
        return min(fitting) if len(fitting) == 1 else banner and f"./{banner}"

    def _find_arguments(self, echoed: str, keep: str, drop: str) -> str | None:
        """None unless the log shows just one way in which the runner was started."""
        ways = set()
        for command in self._echoed:
            if found := re.search(echoed, command):
                rest = re.sub(rf"(?<!\S)(?:{drop})(?: |$)", "", command[found.end() :]).strip()
                ways.add(" ".join(kept[0] for kept in re.finditer(rf"(?<!\S)(?:{keep})(?!\S)", rest)))
        ways.discard("")
        return min(ways) if len(ways) == 1 and _PLAIN_ARGUMENTS.fullmatch(min(ways)) else None

    @cached_property
    def _drivers(self) -> dict[int, FailedTest]:
        drivers = (test for test in self._survey.failed.programs if test.form.runner in _DRIVERS)
        return {line: driver for driver in drivers for line in driver.lines}

    @cached_property
    def _echoed(self) -> set[str]:
        step, log = self._survey.step, self._survey.log
        script = [log.text(number) for number in range(step.first + 1, step.output)[:_MAX_SCRIPT_LINES]]
        lines = [groups_of(found)["line"] for _, found in self._lines_matching(_ECHO)] + script
        return {command for line in lines for command in _commands_in(line)}

    def _search(self, pattern: str) -> list[tuple[int, re.Match[str]]]:
        step = self._survey.step
        blocks = self._survey.log.blocks(range(step.first, step.last + 1))
        texts = ((number, clip(clean(line))) for block in blocks for number, line, _ in _scanner(pattern).scan(block))
        return [(number, found) for number, text in texts if (found := re.search(pattern, text))]


@cache
def _scanner(pattern: str) -> Scanner:
    return Scanner([pattern])


def _commands_in(line: str) -> Iterator[str]:
    """Without their redirections. GitHub lists a step's settings under its script, as `name: value`."""
    for part in re.split(r"&&|;(?= )| \|+ ", line):
        command = re.sub(r" [\d&]?[<>].*", "", part).strip()
        if not (_ONLY_NAMES_A_PROGRAM.search(command) or re.match(r"[\w-]+: ", command)):
            yield command
