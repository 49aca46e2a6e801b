"""Applies a rule set to the lines of a log."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from classifiers.cleaning import clean
from classifiers.log import SHOWN_CHARACTERS, Log, clip
from classifiers.rule import LINES_BEFORE, WINDOW_LINES, Match, Role, Rule
from classifiers.ruleset import RuleSet

_KEPT = 300
# After this many real errors that could not be kept, only the end of the step is still read.
_FLOOD = 20_000
# Noise only changes how other lines are weighed, which matters near the end.
_END_LINES = 5000
_PRECEDENCE = {role: position for position, role in enumerate(Role)}
# A line's number and text, and the positions of the rules that match it.
_Matching = tuple[int, str, tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Hit:
    line: int
    text: str
    rule: Rule
    facts: dict[str, str]
    # The next best rule's, kept where this rule is for one language only.
    rival: "Hit | None" = None

    def in_language(self, language: str | None) -> "Hit | None":
        if language is None or self.rule.language in (None, language):
            return self
        return self.rival and self.rival.in_language(language)

    @property
    def is_evidence(self) -> bool:
        return self.rule.role in (Role.CAUSE, Role.ERROR)


@dataclass
class Hits:
    by_line: dict[int, Hit] = field(default_factory=dict)
    # A line of a real failure that had to be passed over.
    overflow_at: int | None = None


@dataclass
class _Alike:
    """The lines that one combination of rules matches: the first different ones, and the last."""

    seen: set[str] = field(default_factory=set)
    last: deque[int] = field(default_factory=lambda: deque(maxlen=_KEPT))
    kept: int = 0
    any_real: bool = False


def find_hits(log: Log, lines: range, rules: RuleSet, wanted: Callable[[Hit], bool] = lambda _: True) -> Hits:
    """For each line that a rule matches, the best such rule. Memory is bounded however many lines match."""
    hits = Hits()
    groups: dict[tuple[int, ...], _Alike] = defaultdict(_Alike)

    def keep(number: int, text: str, positions: tuple[int, ...]) -> Hit | None:
        hit = best_hit(log, number, text, (rules.rules[position] for position in positions))
        return hits.by_line.setdefault(number, hit) if hit and wanted(hit) else None

    def take(matching: Iterator[_Matching]) -> None:
        passed_over = 0
        for number, text, positions in matching:
            group = groups[positions]
            if (shown := text[:SHOWN_CHARACTERS]) in group.seen and not _look_around(rules, positions):
                group.last.append(number)
            elif group.kept >= _KEPT:
                group.last.append(number)
                hits.overflow_at = number if group.any_real else hits.overflow_at
                if (passed_over := passed_over + group.any_real) > _FLOOD:
                    return
            elif hit := keep(number, text, positions):
                group.seen.add(shown)
                group.kept += 1
                group.any_real |= hit.is_evidence and not hit.rule.verdict.excuses

    take(_matching_lines(log, lines[:-_END_LINES], rules, with_noise=len(lines) < _FLOOD))
    take(_matching_lines(log, lines[-_END_LINES:], rules, with_noise=True))
    for positions, group in groups.items():
        for number in group.last:
            keep(number, clean(log.raw(number)), positions)
    return Hits(dict(sorted(hits.by_line.items())), hits.overflow_at)


def _look_around(rules: RuleSet, positions: tuple[int, ...]) -> bool:
    return any(rules.rules[position].context or rules.rules[position].before for position in positions)


def _matching_lines(log: Log, lines: range, rules: RuleSet, with_noise: bool) -> Iterator[_Matching]:
    ignored = set() if with_noise else {n for n, rule in enumerate(rules) if rule.role is Role.NOISE}
    sightings = (each for block in log.blocks(lines) for each in rules.scanner.scan(block))
    for number, line, candidates in (each for each in sightings if not ignored.issuperset(each.patterns)):
        text = clean(line)
        if positions := rules.scanner.confirm(text.encode(), candidates):
            yield number, text, positions


def best_hit(log: Log, number: int, text: str, rules: Iterable[Rule]) -> Hit | None:
    line, window = text.encode(), _window(log, range(number, number + WINDOW_LINES + 1))
    above = _window(log, range(number - LINES_BEFORE, number))
    matches = [match for rule in rules if (match := rule.apply(line, window, above))]
    hit = None
    for match in sorted(matches, key=_precedence)[::-1]:
        facts = {name: clip(fact) for name, fact in (match.rule.details_in(window) | match.facts).items()}
        shown = clip(text, keep=len(line[: match.start].decode(errors="ignore")))
        hit = Hit(number, shown, match.rule, facts, hit if match.rule.language else None)
    return hit


def all_facts(hit: Hit) -> dict[str, str]:
    """What the message says, and what is known about it besides."""
    if hit.rule.probe == "cusparse-symbol" and "symbol" in hit.facts:
        from classifiers.cusparse import symbol_facts

        return symbol_facts(hit.facts["symbol"]) | hit.facts
    return hit.facts


def _precedence(match: Match) -> tuple[bool, int, bool, int]:
    rule = match.rule
    # A language's form for any exception says less than a rule that knows this one to be a wrapper.
    is_catch_all = rule.role is Role.ERROR and rule.language is not None
    return not rule.custom, _PRECEDENCE[rule.role] + 2 * is_catch_all, rule.verdict.excuses, -match.length


def _window(log: Log, lines: range) -> Callable[[], bytes]:
    """Built on first use, as few rules need it."""
    built: list[bytes] = []

    def window() -> bytes:
        if not built:
            built.append(b" ".join(" ".join(map(log.text, lines)).encode().split()))
        return built[0]

    return window
