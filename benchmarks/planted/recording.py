"""Runs a case's commands, and keeps each raw output so that it is never run twice."""

import hashlib
import json
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.planted.cases import Case, Surroundings
from benchmarks.planted.checkout import Checkout, Run


@dataclass(frozen=True)
class Recorder:
    raw: Path
    checkout: Checkout
    second_checkout: Checkout

    def passing(self, case: Case) -> Run:
        command = case.pass_command or case.command
        return self._run(f"{pass_id(case)}.pass", self.checkout, case, command, case.setup, case.pass_surroundings)

    def failing(self, case: Case, again: bool = False) -> Run:
        name = f"{case_id(case)}.again" if again else case_id(case)
        checkout = self.second_checkout if again else self.checkout
        return self._run(name, checkout, case, case.command, _edits(case), case.fault.surroundings)

    def _run(
        self,
        name: str,
        checkout: Checkout,
        case: Case,
        command: str,
        edits: Mapping[str, str],
        surroundings: Surroundings | None,
    ) -> Run:
        kept = self.raw / f"{name}.json"
        if kept.exists():
            return Run(**json.loads(kept.read_text()))
        with ExitStack() as stack:
            stack.enter_context(checkout.edited(edits))
            variables = stack.enter_context(surroundings(checkout)) if surroundings else {}
            # Python trusts a compiled file of the same size and second, which could be the previous plant's.
            variables = {"PYTHONDONTWRITEBYTECODE": "1", **case.environment, **variables}
            run = checkout.run(command, variables, case.timeout_seconds)
        if not run.timed_out:
            kept.write_text(json.dumps(asdict(run)))
        return run


def case_id(case: Case) -> str:
    return _digest(case.command, dict(case.environment), _edits(case), case.fault.kind)


def pass_id(case: Case) -> str:
    return _digest(case.pass_command or case.command, dict(case.environment), dict(case.setup))


def _edits(case: Case) -> dict[str, str]:
    return {**case.setup, **case.fault.edits, **(case.second.edits if case.second else {})}


def _digest(*parts: object) -> str:
    # A case's id seeds its dress, which must not depend on where citriage is installed.
    text = json.dumps(parts, sort_keys=True).replace(str(Path(sys.executable).parent), "")
    return hashlib.sha256(text.encode()).hexdigest()[:10]
