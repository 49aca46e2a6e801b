"""Writes a clue up as a finding: masked, signed, and with its excerpt."""

import hashlib
import re
from itertools import chain

from classifiers.clues import Clue
from classifiers.folding import members, taken_down
from classifiers.headlines import headline
from classifiers.hits import all_facts
from classifiers.log import Log
from classifiers.masking import mask_text
from classifiers.models import Excerpt, Finding, Verdict
from classifiers.paths import Checkout
from classifiers.readers.report import Frame
from classifiers.rule import Role
from classifiers.signatures import PLACE_MARK, normalise, signature, values_in

# A bare `AssertionError` could be anything.
_MIN_WORDS = 2
_MAX_EXPLANATION_LINES = 10
# Past these, the rest is kept as one digest, so that a difference there is still seen.
_MAX_MESSAGES, _MAX_VALUES = 5, 100
# An outage or a full disk strikes whichever file is next.
_FILE = re.compile(
    r"(?P<host>\w+://[^\s/]+)/[^\s'\"`)>\]]*|(?<![\w<])[\w.~-]*(?:[/\\][\w.~+-]+){2,}"
    r"|[\w.+-]+\.(?:whl|conda|tar\.\w+|tgz|zip|jar|deb|rpm)\b"
)


def write_up(
    clue: Clue, shown: range, step_name: str | None, log: Log, checkout: Checkout, versions: dict[str, str]
) -> Finding:
    rule = clue.hit.rule if clue.hit else None
    facts = {name: mask_text(fact) for name, fact in all_facts(clue.hit).items()} if clue.hit else {}
    tests = _tests(taken_down(clue)) or ([facts["test"]] if "test" in facts else [])
    # Runners report in any order, so nothing that identifies a failure may depend on it.
    peers = [clue] if clue.verdict.excuses else sorted(members(clue), key=lambda peer: _tests([peer]))
    said = [mask_text(checkout.relative(_said(peer))) for peer in peers]
    places = [mask_text(place) for peer in peers for place in _places(peer, checkout)]
    message = "\n".join(_distinct(said)) + "".join(PLACE_MARK + place for place in _distinct(places))
    frame = checkout.own_frame(clue.frames) or next(iter(clue.frames), Frame(""))
    return Finding(
        line=clue.line,
        text=mask_text(clue.text),
        verdict=clue.verdict,
        signature=signature(message, min(_tests(members(clue)) or tests, default=None)),
        excerpt=Excerpt(shown[0], shown[-1], mask_text("\n".join(map(log.text, shown)))),
        rule=rule.id if rule else None,
        title=_title(clue),
        kind=clue.kind,
        facts=facts,
        remedy=rule.remedy_for(versions | facts) if rule and not _doubted(clue) else "",
        message=message,
        generic=clue.generic or (not tests and not places and _too_common(clue, message)),
        step=_masked(step_name),
        test=next(iter(tests), None),
        path=_masked(frame.path),
        path_line=frame.line,
        probe=rule.probe if rule else None,
        error_type=_masked(clue.report.error_type),
        function=_masked(frame.function),
        statement=_masked(frame.statement),
        explanation=_explanation(clue, log),
        values=_bounded(list(chain.from_iterable(map(values_in, dict.fromkeys(said)))), _MAX_VALUES),
        occurrences=len({_occurrence(each, checkout) for each in taken_down(clue) if each.test or each in peers}),
        tests=tuple(tests),
        headline=headline(clue, _title(clue), next(iter(tests), None), _masked(frame.path), mask_text(_said(clue))),
    )


def _masked(text: str | None) -> str | None:
    return mask_text(text) if text else None


def _tests(clues: list[Clue]) -> list[str]:
    return [mask_text(name) for name in dict.fromkeys(clue.test.name for clue in clues if clue.test)]


def _said(clue: Clue) -> str:
    """The message. An excuse is the same wherever it strikes, so it is only the line that proves it."""
    line = re.sub(r"^\s*E {3,}", "", clue.text).strip()
    if clue.verdict.excuses:
        return _FILE.sub(lambda file: file["host"] or "<file>", line)
    if len(clue.report.lines) == 1:
        facts = sorted(clue.hit.facts.items()) if clue.hit else []
        further = [fact for name, fact in facts if name not in ("line", "column") and fact not in clue.text]
    else:
        further = [line] if clue.line != clue.report.line and line not in " ".join(clue.report.gist) else []
    return "\n".join(text.strip() for text in (*clue.report.gist, *further))


def _places(clue: Clue, checkout: Checkout) -> list[str]:
    """Where the project's code was, and the library's function that raised, if one did. Never a line's number."""
    frames = clue.report.frames
    if not frames or clue.report.stack_varies or clue.verdict.excuses:
        return []
    own = checkout.own_frame(frames)
    in_package = frames[0] is not own and "-packages" in frames[0].path
    chosen = [own or frames[0], *([Frame(frames[0].path, None, frames[0].function)] if own and in_package else [])]
    parts = (
        (checkout.relative(f.path), f.function and f" in {f.function}", f.statement and f": {f.statement}")
        for f in chosen
    )
    return ["".join(filter(None, part)) for part in parts]


def _distinct(texts: list[str]) -> tuple[str, ...]:
    by_form = {normalise(text): text for text in reversed(texts)}
    forms = sorted(by_form)
    return _bounded([*(by_form[form] for form in forms[:_MAX_MESSAGES]), *forms[_MAX_MESSAGES:]], _MAX_MESSAGES)


def _bounded(texts: list[str], most: int) -> tuple[str, ...]:
    if len(texts) <= most:
        return tuple(texts)
    digest = hashlib.sha256("\0".join(texts[most:]).encode(errors="replace")).hexdigest()
    return (*texts[:most], f"and more (h{digest[:16]})")


def _occurrence(clue: Clue, checkout: Checkout) -> tuple[str | None, str | None, int | None]:
    """Several ranks or translation units that report one place are one occurrence."""
    frame = checkout.own_frame(clue.frames) or next(iter(clue.frames), Frame(""))
    return clue.test.name if clue.test else None, checkout.relative(frame.path), frame.line


def _explanation(clue: Clue, log: Log) -> tuple[str, ...]:
    lines = [line for line in clue.report.message if line != clue.line][:_MAX_EXPLANATION_LINES]
    return tuple(mask_text(re.sub(r"^E  ", "", log.text(line)).strip()) for line in lines)


def _too_common(clue: Clue, message: str) -> bool:
    if clue.verdict.excuses or clue.in_source:
        return False
    return len(message.split()) < _MIN_WORDS or (clue.hit is not None and clue.hit.rule.generic)


def _doubted(clue: Clue) -> bool:
    """An excuse that the job seems to have got past."""
    return clue.hit is not None and clue.hit.rule.verdict.excuses and clue.verdict is Verdict.UNKNOWN


def _title(clue: Clue) -> str:
    if clue.test and clue.role is not Role.CAUSE:
        return "A test failed"
    if clue.hit:
        return clue.hit.rule.title + (", but the job went on" if _doubted(clue) else "")
    return clue.title
