"""Completes a test's command with what the log says about the program that ran it."""

import re
import shlex
from dataclasses import replace

from classifiers.cleaning import clean
from classifiers.clues import Clue
from classifiers.log import clip
from classifiers.mentions import FailedTest
from classifiers.scanner import Scanner
from classifiers.survey import Survey

PLACEHOLDER = "./TEST_BINARY"
# A program that a shell or a CI system echoes. A name with a dot is a script's or a folder's.
_PROGRAM = r"(?:[\w.+-]*/)+(?!(?:configure|gradlew|mvnw|bootstrap)\b)[\w+-]+(?:\.exe)?"
_STARTED = re.compile(rf"(?:^(?:##\[group\]Run |\++ |\$ |(?=\./))|&& )(?P<program>{_PROGRAM})(?= -|\s*$| &&)")
_CATCH = re.compile(r"^(?P<program>[\w.+-]+) is a Catch2? v")
_TEST_DIR = re.compile(r"\bctest .*--test-dir[ =](?P<folder>[\w./][\w./+-]*)(?: |$)")
_SCANNER = Scanner([r"(?:Run |\+ |\$ |&& )\S*/", r"^\./", " is a Catch", "--test-dir"])


def with_programs(clues: list[Clue], survey: Survey) -> list[Clue]:
    if not any(clue.test and (clue.test.command or "").startswith((PLACEHOLDER, "ctest ")) for clue in clues):
        return clues
    blocks = survey.log.blocks(range(survey.step.first, survey.step.last + 1))
    told = [(number, clip(clean(line))) for block in blocks for number, line, _ in _SCANNER.scan(block)]
    started = [(number, match["program"]) for number, text in told for match in _STARTED.finditer(text)]
    banners = [(number, match["program"]) for number, text in told if (match := _CATCH.search(text))]
    folders = {match["folder"] for _, text in told if (match := _TEST_DIR.search(text))}
    drivers = {line: test for test in survey.failed.programs if test.command for line in test.lines}
    # A script is often echoed whole before it runs, so of several programs the nearest need not be the one.
    programs = {program for _, program in started}

    def command_of(test: FailedTest) -> str | None:
        command = test.command or ""
        if command.startswith(PLACEHOLDER):
            banner = next((name for number, name in reversed(banners) if number < test.line), None)
            fitting = [program for program in programs if banner in (None, program.rpartition("/")[2])]
            if driver := drivers.get(test.line):
                is_filtered = test.form.runner == "gtest" and driver.form.runner != "bazel" and driver.name != test.name
                command = f"GTEST_FILTER={shlex.quote(test.name)} " * is_filtered + (driver.command or "")
            elif len(fitting) == 1 or banner:
                command = command.replace(PLACEHOLDER, fitting[0] if len(fitting) == 1 else f"./{banner}", 1)
        if len(folders) == 1:
            command = command.replace("ctest --output", f"ctest --test-dir {min(folders)} --output", 1)
        return command or None

    return [replace(c, test=replace(c.test, command=command_of(c.test))) if c.test else c for c in clues]
