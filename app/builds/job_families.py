"""Which jobs may be shards of one another."""

import re
from collections.abc import Collection

# A number on its own, or after the word shard. "cuda12", "3.11" and "x86_64" name environments, and stay.
_SHARD = re.compile(r"(?i)(?<=shard)[ _=:-]*(?:\d+|[a-z]\b)|(?<![\w.])\d+(?![\w.])")
# A number after one of these is a version.
_VERSIONED = re.compile(r"(?i)(?:cuda|rocm|gcc|g\+\+|clang|llvm|node|java|jdk|python|macos|windows|c\+\+)[ -]$")
_SAYS_SHARD = re.compile(r"(?i)shard|split|chunk|partition|(?<![\w.])\d+ ?(?:/|of) ?\d+(?![\w.])")


def job_family(name: str) -> str:
    return _SHARD.sub(lambda match: match[0] if _VERSIONED.search(name, 0, match.start()) else "#", name)


def are_called_shards(names: Collection[str]) -> bool:
    """For one family: by a word, or by a number and then their count, as in `test (1, 2)` and `test (2, 2)`."""
    if any(map(_SAYS_SHARD.search, names)):
        return True
    with_count = re.compile(rf"(?<![\w.])(\d+), ?{len(names)}(?![\w.])")
    numbers = {match[1] for name in names if (match := with_count.search(name))}
    return len(numbers) == len(names) and are_numbered_like_shards(names)


def are_numbered_like_shards(names: Collection[str]) -> bool:
    """For one family: a single number differs, and counts up from 0 or 1. Versions, such as 18 and 22, do not."""
    columns = zip(*(re.findall(r"\d+", name) for name in names), strict=False)
    varying = [numbers for column in columns if len(numbers := sorted(set(map(int, column)))) > 1]
    return len(varying) == 1 and varying[0][0] <= 1 and varying[0][-1] - varying[0][0] == len(varying[0]) - 1
