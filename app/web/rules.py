"""How the rules are doing, what they miss, and a place to draft a new one."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter, Response
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredFinding, StoredLog
from app.builds.project import Project
from app.builds.tables import Execution
from app.core.log_blocks import PackedLog
from app.integrations.providers.interface import State
from app.web.access import Fields, Reader, RepositoryView
from app.web.causes import Wanted, causes_of
from app.web.concurrency_limits import SCANS
from app.web.draft_rules import as_toml, try_draft
from app.web.log_visibility import with_visible_logs
from app.web.period import Period, Recent
from app.web.rerun_outcomes import MAY_BE_RERUN, NEXT_RESULT
from app.web.totals import totals
from classifiers.models import Kind, Verdict
from classifiers.ruleset import RuleError

# A draft is tried on this many of the newest logs, as long as they fit in about this many megabytes.
TRIAL_LOGS, TRIAL_BLOCKS = 100, 200
_DRAFT_KEYS = ("id", "title", "verdict", "kind", "pattern", "remedy")

router = APIRouter(prefix="/repos/{owner}/{repo}/rules")


@dataclass
class Record:
    hits: int = 0
    # By how the rerun ended, for the jobs whose leading cause it named.
    reruns: Counter[State] = field(default_factory=Counter)


@router.get("")
def rules(view: Reader, period: Recent) -> Response:
    with view.project.read() as session:
        records = _records(view.project, session, period)
        unknown = causes_of(view, session, period, Wanted(lacks_a_rule=True), 8)
    return view.page("rules.html", period=period, records=records, unknown=unknown)


@router.get("/draft")
def draft_form(view: Reader, line: str = "") -> Response:
    start = {"id": "team/", "verdict": "legit", "kind": "other", "pattern": _pattern_for(line)}
    return _form(view, start)


@router.post("/draft")
def draft_trial(view: Reader, fields: Fields) -> Response:
    draft = {key: value for key in _DRAFT_KEYS if (value := fields.get(key, "").strip())}
    services, logs = view.services, _recent_logs(view)
    try:
        with SCANS.take():
            effects = services.processes.run(try_draft, services.logs, logs, view.project.options.rules_config(), draft)
    except RuleError as error:
        return _form(view, draft, 400, fault=str(error))
    example = next((effect.text for effect in effects if effect.is_picked), None)
    return _form(view, draft, effects=effects, tried=len(logs), toml=as_toml(draft, example))


def _form(view: RepositoryView, draft: dict[str, str], status: int = 200, **outcome: Any) -> Response:
    return view.page("draft.html", status, here=f"{view.root}/rules/draft", draft=draft, kinds=list(Kind), **outcome)


def _pattern_for(line: str) -> str:
    """The line itself, with any number in place of each number."""
    return re.sub(r"\b\d+\b", r"\\d+", re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", line.strip()[:300]))


def _records(project: Project, session: Session, period: Period) -> list[tuple[str, Verdict, Record]]:
    def found(*columns: Any) -> sa.Select[*tuple[Any, ...]]:
        query = (
            sa.select(StoredFinding.rule, StoredFinding.verdict, *columns).select_from(Execution).join(StoredFinding)
        )
        return query.where(period.failures(project), StoredFinding.rule.is_not(None))

    records: dict[tuple[str, Verdict], Record] = defaultdict(Record)
    counted = found(sa.func.count()).group_by(StoredFinding.rule, StoredFinding.verdict)
    for rule, verdict, hits in totals(project, session, counted):
        records[rule, verdict].hits = hits
    reruns = found(NEXT_RESULT).where(StoredFinding.rank == 0, MAY_BE_RERUN)
    for rule, verdict, result in totals(project, session, reruns):
        records[rule, verdict].reruns[result] += 1
    return sorted(((*key, record) for key, record in records.items()), key=lambda row: (-row[2].hits, row[0]))


def _recent_logs(view: RepositoryView) -> dict[int, PackedLog]:
    query = sa.select(StoredLog).join(Execution).order_by(Execution.completed_at.desc()).limit(TRIAL_LOGS)
    query = query.where(
        Execution.repository_id == view.project.id, Execution.state == State.FAILED, with_visible_logs(view)
    )
    logs, room = {}, TRIAL_BLOCKS
    with view.project.read() as session:
        for row in session.scalars(query):
            if 0 < len(row.blocks) <= room:
                logs[row.execution_id], room = row.packed, room - len(row.blocks)
    return logs
