"""The marks that CI systems leave in a log."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from classifiers.cleaning import framed, strip_escapes
from classifiers.log import Block
from classifiers.scanner import Scanner

POST_STEP = "Post job cleanup"


class Mark(Enum):
    HEADER = auto()  # the log is one CI system's, from its beginning
    START = auto()
    START_ECHO = auto()  # a step starts by printing its script
    ECHO_END = auto()
    HEADING = auto()  # in text copied from GitHub's page, a step starts here if a SHELL line follows
    SHELL = auto()
    ANNOTATION = auto()
    PASSED = auto()
    FAILED = auto()
    CLEANUP = auto()  # what follows runs whatever happened
    CLEANUP_END = auto()
    END = auto()
    END_IF_PASSED = auto()  # the end of a job that, with no failed step marked, passed
    TRUNCATED = auto()


class Marker(NamedTuple):
    mark: Mark
    pattern: str
    # Set where the same text means nothing in another system's log.
    only_in: str | None = None


_MARKERS = [
    # GitHub Actions and Azure Pipelines
    Marker(Mark.HEADER, r"^(?P<github>Current runner version: ')"),
    Marker(Mark.START_ECHO, r"^##\[group\]Run (?P<name>.*)"),
    Marker(Mark.ECHO_END, r"^##\[endgroup\]"),
    Marker(Mark.HEADING, r"^Run (?P<name>.*)"),
    Marker(Mark.SHELL, r"^ *shell: \S"),
    Marker(Mark.FAILED, r"^(?:##\[error\]|Error: )?Process completed with exit code"),
    Marker(Mark.FAILED, r"^##\[error\](?:The operation was canceled|The action .* has timed out|\S+ exited with code)"),
    Marker(Mark.ANNOTATION, r"^##\[error\]"),
    Marker(Mark.START, rf"^(?P<name>{POST_STEP})\."),
    Marker(Mark.END_IF_PASSED, r"^Cleaning up orphan processes|^Terminate orphan process: "),
    Marker(Mark.TRUNCATED, r"This step has been truncated due to its large size"),
    Marker(Mark.START, r"^##\[section\]Starting: (?P<name>.*)"),
    # GitLab
    Marker(Mark.HEADER, r"^(?P<gitlab>Running with gitlab-runner )"),
    Marker(
        Mark.CLEANUP, r"section_start:\d+:(?:after_script|upload_artifacts_on_failure|archive_cache_on_f|cleanup_file)"
    ),
    Marker(Mark.CLEANUP, r"^(?:Running after_script|Uploading artifacts for failed job|Cleaning up (?:project|file))"),
    Marker(Mark.START, r"section_start:\d+:(?P<name>prepare_\w+|get_sources|restore_cache|\w+load_art\w+|\w+_script)"),
    Marker(Mark.START, r"(?:^|\r)\$ (?P<name>.*)", only_in="gitlab"),
    Marker(Mark.FAILED, r"(?:^|\r)ERROR: Job failed"),
    Marker(Mark.END_IF_PASSED, r"(?:^|\r)Job succeeded$|^Finished: SUCCESS$"),
    Marker(Mark.TRUNCATED, r"^Job's log exceeded limit of"),
    # Travis
    Marker(Mark.HEADER, r"(?P<travis>^travis_fold:start:(?:worker|system)_info|^Using worker: |^Worker information$)"),
    Marker(Mark.START, r"travis_time:start:\w+\s*(?:\$ (?P<name>.*))?"),
    Marker(Mark.PASSED, r'" exited with 0\.$', only_in="travis"),
    Marker(Mark.FAILED, r'^The command ".*" (?:failed and exited with \d+ during|exited with [1-9]\d*\.$)'),
    Marker(Mark.FAILED, r'^(?!ERROR: ).*" (?:failed and exited with \d+ during|exited with [1-9]\d*\.$)', "travis"),
    Marker(Mark.CLEANUP, r'(?:^|\r)The command "(?!.*" failed)', "travis"),  # it quotes a script of several lines
    Marker(Mark.FAILED, r"^No output has been received in the last|^The job exceeded the maximum time limit"),
    Marker(Mark.END, r"^Done\. Your build exited with|^Your build has been stopped"),
    Marker(Mark.TRUNCATED, r"^The (?:job exceeded the maximum log length|log length has exceeded the limit)"),
    # Jenkins
    Marker(Mark.HEADER, r"^(?P<jenkins>Started by (?:user|timer|upstream|an SCM|GitHub|remote))"),
    Marker(Mark.START, r"^\[[^\]]+\] \$ (?P<name>(?:\S*/)?(?:sh|bash|cmd|powershell\.exe) .*)"),
    Marker(Mark.FAILED, r"^Build step '.*' (?:marked build as failure|changed build result to)"),
    Marker(Mark.CLEANUP, r'^\[Pipeline\] \{ \(Declarative: Post Actions|^Stage ".*" skipped due to earlier failure'),
    Marker(Mark.START, r"^\[Pipeline\] \{ \((?P<name>.*)\)$"),
    Marker(Mark.CLEANUP_END, r"^\[Pipeline\] End of Pipeline"),
    Marker(Mark.END, r"^Finished: (?:FAILURE|ABORTED|UNSTABLE)$"),
    # CircleCI
    Marker(Mark.START, r"^#!/bin/(?:ba)?sh (?:--login )?-eo pipefail"),
    Marker(Mark.FAILED, r"^Exited with code (?:exit status )?[1-9]|^Too long with no output \(exceeded"),
    Marker(Mark.TRUNCATED, r"^\*+ (?:This is a preview of your output|Output truncated)|^Your output is too large"),
    # Buildkite
    Marker(Mark.HEADER, r"^(?P<buildkite>~~~ Preparing working directory)"),
    Marker(Mark.START, r"^~~~ (?P<name>[A-Z].*)"),
    Marker(Mark.FAILED, r"^(?:\S+ )?Error: The command (?:exited with status|was interrupted)"),
    Marker(Mark.FAILED, r"^🚨 Error: ", only_in="buildkite"),  # a hook or the checkout
]
_PATTERNS = [re.compile(marker.pattern) for marker in _MARKERS]
_SCANNER = Scanner([marker.pattern for marker in _MARKERS])
_MAX_MARKER_BYTES = 2000


def find_markers(block: Block) -> Iterator[tuple[int, Marker, re.Match[str]]]:
    """At most one for each line: the first listed."""
    for number, raw, positions in _SCANNER.scan(block):
        line = strip_escapes(raw)
        text = framed(line if len(line) < _MAX_MARKER_BYTES else line[:1000] + line[-1000:])
        for position in positions:
            if found := _PATTERNS[position].search(text):
                yield number, _MARKERS[position], found
                break
