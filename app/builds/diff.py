"""What a change touches, kept without its code."""

import re
from dataclasses import dataclass, field

from app.integrations.github.payloads import ChangedFile

_TEST_FILE = re.compile(r"(?i)test|spec")
_NAME = re.compile(r"[A-Za-z_]\w{3,}")
_HOST = re.compile(r"://(?:[^/\s@]{0,200}@)?([\w-]+(?:\.[\w-]+)+)")
MAX_NAMES = 20_000


@dataclass(frozen=True)
class Diff:
    paths: list[str] = field(default_factory=list)
    # Each maps to a path: identifiers in the changed parts of test files, and hosts in added lines.
    test_names: dict[str, str] = field(default_factory=dict)
    hosts: dict[str, str] = field(default_factory=dict)
    complete: bool = True


def summarise(files: list[ChangedFile], limit: int) -> Diff:
    """`limit` is the number of files at which GitHub stops listing."""
    diff = Diff(complete=len(files) < limit)
    for file in files:
        diff.paths.extend(filter(None, (file.filename, file.previous_filename)))
        if _TEST_FILE.search(file.filename) and len(diff.test_names) < MAX_NAMES:
            diff.test_names.update(dict.fromkeys(_NAME.findall(file.patch), file.filename))
        added = "\n".join(line for line in file.patch.split("\n") if line.startswith("+"))
        diff.hosts.update(dict.fromkeys(_HOST.findall(added.lower()), file.filename))
    return diff
