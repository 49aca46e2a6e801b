"""Folds repeats of one error, and what failed only because of it, into one clue."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace

from classifiers.clues import Clue, is_comparison
from classifiers.models import Verdict
from classifiers.paths import Checkout
from classifiers.readers.exception_chains import PYTHON
from classifiers.signatures import normalise

# After one of these, every later call in the process fails too. The group is the error's name in words.
_POISONS_CUDA = re.compile(
    r"(?i)illegal[ _]?(?:memory access|address|instruction)|misaligned[ _]?address|device-side assert|ErrorAssert\b"
    r"|ERROR_ASSERT|thread: \[[\d,]+\],? Assertion|launch[ _]?fail(?:ure|ed)\b|launch timed out|ECC.?(?:error|uncorr)"
    r"|^=+ (?:Invalid __|Out-of-range|Misaligned)"
)
_FAILS_ON_POISONED_CUDA = re.compile(
    rf"{_POISONS_CUDA.pattern}|STATUS_(?:EXECUTION_FAILED|NOT_INITIALIZED|INTERNAL_ERROR|MAPPING_ERROR|ALLOC_FAILED)"
)
# After one of these, the compiler misreads the rest of the file.
_PARSE_ERROR = re.compile(
    r"expected .{0,30}(?:[;,{}()]|declaration|expression|unqualified-id)|[sS]yntax error|stray "
    r"|does not name a (?:template )?type|no template named"
)
# What a process says when the one that it talks to has died.
_PEER_DIED = re.compile(r"Connection (?:closed|reset) by (?:remote )?peer|^(?:E +)?(?:BrokenPipeError|EOFError)\b")


def folded(clues: list[Clue], checkout: Checkout) -> list[Clue]:
    """In the order of the log. Errors that differ stay apart."""
    clues = _fold_misread(fold_followers(clues, checkout))
    for key in (_same_test, lambda clue: _same_place(clue, checkout), lambda clue: _same_message(clue, checkout)):
        clues = _fold_by(key, clues)
    return clues


def fold_followers(clues: list[Clue], checkout: Checkout) -> list[Clue]:
    """Folds the errors that another one brings on in the same program. In the order of the log."""
    return _fold_bereft(_fold_poisoned(sorted(clues, key=lambda clue: clue.line)), checkout)


def _fold_by(key: Callable[[Clue], Hashable | None], clues: list[Clue]) -> list[Clue]:
    groups: dict[Hashable, list[Clue]] = {}
    for clue in clues:
        groups.setdefault((key(clue) or clue, clue.verdict), []).append(clue)
    return [replace(first, peers=(*first.peers, *rest)) if rest else first for first, *rest in groups.values()]


def _same_test(clue: Clue) -> Hashable | None:
    """Python's runners report a test's teardown and its subtests apart, each with an error of its own."""
    return clue.test and (clue.test.name, clue.report.error_type if clue.report.language == PYTHON else None)


def _same_place(clue: Clue, checkout: Checkout) -> Hashable | None:
    """A compiler says several things about one wrong line; a parametrised test fails one statement many ways."""
    frame = checkout.own_frame(clue.frames)
    if not frame or not frame.line or not (clue.in_source or clue.report.frames):
        return None
    if clue.in_source:  # each symbol that a probe can look up is a question of its own
        return checkout.relative(frame.path), frame.line, clue.hit and clue.hit.rule.probe and clue.text
    return checkout.relative(frame.path), frame.line, frame.function, clue.report.error_type


def _same_message(clue: Clue, checkout: Checkout) -> Hashable | None:
    if clue.verdict.excuses and clue.hit:
        return clue.hit.rule
    if clue.test and clue.generic:
        return "only the name is known"
    if clue.report.error_type == "linker error" and not (clue.hit and clue.hit.rule.probe):
        return clue.hit and clue.hit.rule  # one missing library or definition leaves many symbols undefined
    gist, frame = checkout.relative("\n".join(clue.report.gist)), checkout.own_frame(clue.frames)
    if clue.in_source:
        return normalise(gist), None if clue.report.stack_varies else checkout.relative((frame or clue.frames[0]).path)
    if is_comparison(clue.report):  # with its values taken out, one comparison reads like any other
        return None if frame and frame.line else gist
    return normalise(gist), clue.test is None


def _fold_bereft(clues: list[Clue], checkout: Checkout) -> list[Clue]:
    traced = [clue for clue in clues if clue.report.language and not clue.test and checkout.own_frame(clue.frames)]
    bereft = [clue for clue in traced if _PEER_DIED.search(clue.text) and not clue.verdict.excuses]
    dead = next(
        (clue for clue in traced if clue not in bereft and clue.verdict is Verdict.LEGIT and not clue.generic), None
    )
    if not (dead and bereft):
        return clues
    return [_with_consequences(clue, bereft) if clue is dead else clue for clue in clues if clue not in bereft]


def _fold_poisoned(clues: list[Clue]) -> list[Clue]:
    first = next((clue for clue in clues if _POISONS_CUDA.search(clue.text)), None)
    if first is None:
        return clues
    later = [clue for clue in clues if clue.line > first.line and _fails_on_poisoned_context(clue, first)]
    return [_with_consequences(clue, later) if clue is first else clue for clue in clues if clue not in later]


def _fails_on_poisoned_context(clue: Clue, first: Clue) -> bool:
    """A second report with a place in a kernel is a fault of its own, which another process met."""
    is_original = clue.text.startswith("=========") and "Program hit" not in clue.text
    is_same_sort = clue.verdict.excuses == first.verdict.excuses or not _POISONS_CUDA.search(clue.text)
    return is_same_sort and not is_original and bool(_FAILS_ON_POISONED_CUDA.search(" ".join(clue.report.gist)))


def _with_consequences(clue: Clue, more: list[Clue]) -> Clue:
    return replace(clue, consequences=(*clue.consequences, *more))


def _fold_misread(clues: list[Clue]) -> list[Clue]:
    misread: set[str] = set()
    in_file: dict[Clue, str] = {}
    for clue in clues:
        if clue.in_source and (clue.frames[0].path in misread or _PARSE_ERROR.search(clue.text)):
            misread.add(in_file.setdefault(clue, clue.frames[0].path))
    return _fold_by(in_file.get, clues)


def members(clue: Clue) -> list[Clue]:
    """The clue and its peers, theirs included."""
    return [clue, *(member for peer in clue.peers for member in members(peer))]


def taken_down(clue: Clue) -> list[Clue]:
    """Those, and all that followed from them."""
    return [each for member in members(clue) for each in (member, *member.consequences)]
