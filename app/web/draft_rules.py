"""Tries a draft rule on stored logs. It runs in a scanning process, and touches no database."""

import json
from dataclasses import dataclass
from typing import Any

from app.core.log_blocks import PackedLog, read_chunks
from app.core.log_store import LogStore
from classifiers.diagnosis import diagnose
from classifiers.hits import Hit, find_hits
from classifiers.log import Log
from classifiers.models import Verdict
from classifiers.ruleset import RuleSet, rules_with


@dataclass(frozen=True)
class Effect:
    """What the draft does to a log in which it matches a line."""

    execution_id: int
    line: int
    text: str
    # Whether the diagnosis names that line, rather than a likelier cause.
    is_picked: bool
    before: Verdict
    after: Verdict

    @property
    def newly_excuses(self) -> bool:
        return self.after.excuses and not self.before.excuses


def try_draft(
    store: LogStore, logs: dict[int, PackedLog], config: dict[str, Any], draft: dict[str, str]
) -> list[Effect]:
    """Raises RuleError."""
    others = [table for table in config.get("rule", []) if table.get("id") != draft.get("id")]
    before, after = rules_with(config), rules_with(config | {"rule": [*others, draft]})
    alone, effects = RuleSet(rule for rule in after if rule.id == draft["id"]), []
    for execution_id, log in logs.items():
        try:
            hit = _first_hit(store, log, alone) if len(alone) else None
        except FileNotFoundError:
            continue
        if hit:
            old, new = diagnose(read_chunks(store, log), before), diagnose(read_chunks(store, log), after)
            picked = next((finding for finding in new.findings if finding.rule == draft["id"]), None)
            line, text = (picked.line, picked.text) if picked else (hit.line, hit.text)
            effects.append(Effect(execution_id, line, text, picked is not None, old.verdict, new.verdict))
    return effects


def as_toml(draft: dict[str, str], example: str | None) -> str:
    lines = ["[[rule]]", *(f"{key} = {_string(value)}" for key, value in draft.items())]
    return "\n".join(lines + ([f"match = [{_string(example)}]"] if example else [])) + "\n"


def _first_hit(store: LogStore, packed: PackedLog, rules: RuleSet) -> Hit | None:
    with Log() as log:
        for _ in log.load(read_chunks(store, packed)):
            pass
        hits = find_hits(log, range(1, log.line_count + 1), rules).by_line
    return hits[min(hits)] if hits else None


def _string(text: str) -> str:
    """Single quotes spare a pattern its doubled backslashes."""
    if ("\\" in text or '"' in text) and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
