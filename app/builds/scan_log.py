"""The part of a diagnosis that runs in a scanning process. It touches no database."""

import json
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from app.core.log_blocks import PackedLog, pack, read_chunks
from app.core.log_store import LogStore
from classifiers.baseline import read_baseline
from classifiers.diagnosis import diagnose
from classifiers.masking import mask_chunks
from classifiers.models import Diagnosis, Excerpt, Finding
from classifiers.reading import read_log
from classifiers.ruleset import RuleSet, rules_with

# What git prints on checking out GitHub's test merge.
_TEST_MERGE = re.compile(rb"HEAD is now at \w+ Merge (\w{40,64}) into (\w{40,64})")
_CHECKOUT = re.compile(rb"HEAD is now at (\w{7,64}) (?!Merge \w{40,64} into)")


def warm_up() -> None:
    _rules("{}")


def store_log(store: LogStore, key: str, path: Path, max_bytes: int) -> tuple[PackedLog, list[str]]:
    """Also return the files of a zip that are no logs, each with the reason."""
    skipped: list[str] = []
    with path.open("rb") as file:
        return pack(store, key, mask_chunks(read_log(file, max_bytes, skipped.append))), skipped


def diagnose_log(
    store: LogStore, log: PackedLog, config: dict[str, Any], passing: PackedLog | None = None
) -> Diagnosis:
    """An excuse stands without the passing log, which may have met the same fault and survived it."""
    rules = _rules(json.dumps(config))
    diagnosis = diagnose(read_chunks(store, log), rules)
    if passing is None or diagnosis.verdict.excuses:
        return diagnosis
    return diagnose(read_chunks(store, log), rules, read_baseline(read_chunks(store, passing)))


def diagnose_notes(notes: bytes, last_line: int, config: dict[str, Any]) -> list[Finding]:
    """What rules find in notes that end a log at `last_line`."""
    before = last_line - notes.count(b"\n")
    return [
        replace(f, line=f.line + before, excerpt=Excerpt(f.line + before, f.line + before, f.text))
        for f in diagnose([notes], _rules(json.dumps(config))).findings
        if f.rule
    ]


def tested_base(store: LogStore, log: PackedLog, head_sha: str) -> str | None:
    """The base commit that was merged in, or `head_sha` itself if none was.

    Only the first block is read: the checkout comes before the PR's own code can print anything.
    """
    beginning = next(read_chunks(store, log), b"")
    if (match := _TEST_MERGE.search(beginning)) and match[1].decode() == head_sha:
        return match[2].decode()
    checked_out = _CHECKOUT.search(beginning)
    return head_sha if checked_out and head_sha.startswith(checked_out[1].decode()) else None


@lru_cache(maxsize=4)
def _rules(config: str) -> RuleSet:
    return rules_with(json.loads(config))
