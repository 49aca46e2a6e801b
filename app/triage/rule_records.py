"""How often reruns bore out each rule's "flaky" in a repository."""

from datetime import datetime, timedelta
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.tables import Execution
from app.integrations.providers.interface import UNTRUSTED
from app.triage.case import RuleRecord
from app.triage.other_pulls import OUTAGE_WINDOW, Hit, burst, failed_since, load_hits, passed_on_rerun
from classifiers.models import Verdict

# The record covers a rule's latest rerun commits within this time, so that a rule can earn its trust back.
RECORD_COMMITS = 20
RECORD_SPAN = timedelta(days=90)
_MAX_ROWS = 2000


def flaky_rules(project: Project, session: Session) -> list[str]:
    query = sa.select(StoredFinding.rule).filter_by(repository_id=project.id, verdict=Verdict.FLAKY).distinct()
    return sorted(rule for rule in session.scalars(query) if rule)


def rule_record(
    project: Project, session: Session, rule: str, at: datetime, as_of: datetime | None, for_upload: bool = False
) -> RuleRecord:
    """Any PR can make ordinary uploads, so they count only `for_upload`: when the job to be judged is one too."""
    passed = passed_on_rerun(as_of)
    query = sa.select(Execution.head_sha, Execution.completed_at, StoredFinding.error, passed).join(StoredFinding)
    query = query.where(
        StoredFinding.repository_id == project.id,
        StoredFinding.verdict == Verdict.FLAKY,
        StoredFinding.rule == rule,
        failed_since(at - RECORD_SPAN),
        sa.true() if for_upload else ~Execution.provider_id.startswith(UNTRUSTED),
        passed | _repeated(as_of),
    )
    rows = session.execute(query.order_by(Execution.completed_at.desc(), Execution.head_sha).limit(_MAX_ROWS)).all()
    errors = {error for _, _, error, _ in rows if error}
    hits: dict[str, list[Hit]] = {}
    loaded_since = None
    # The record reaches back at least to here, and further if there were outages.
    latest_commits = set(list(dict.fromkeys(sha for sha, *_ in rows))[:RECORD_COMMITS])
    reach = min((failed_at for sha, failed_at, _, _ in rows if failed_at and sha in latest_commits), default=at)
    # Forty shards of one commit are one trial.
    trials: dict[str, bool] = {}
    for sha, failed_at, error, has_passed in rows:
        if not failed_at or (sha not in trials and len(trials) == RECORD_COMMITS):
            continue
        if loaded_since is None or failed_at - OUTAGE_WINDOW < loaded_since:
            # Twice as far back as is needed so far, so that a few look-ups do.
            reach = min(reach, failed_at)
            loaded_since = reach - abs(at - reach) - OUTAGE_WINDOW
            hits = load_hits(project, session, errors, loaded_since, as_of)
        if not burst(hits.get(error or "", []), failed_at):
            trials[sha] = trials.get(sha, True) and has_passed
    latest = list(trials.values())[:RECORD_COMMITS]
    return RuleRecord(borne_out=sum(latest), refuted=len(latest) - sum(latest))


@lru_cache(maxsize=2)
def _repeated(as_of: datetime | None) -> sa.Exists:
    later, its_finding = aliased(Execution), aliased(StoredFinding)
    return sa.exists().where(
        later.run_id == Execution.run_id,
        later.job_id == Execution.job_id,
        later.attempt > Execution.attempt,
        later.completed_at <= as_of if as_of else sa.true(),
        its_finding.execution_id == later.id,
        its_finding.signature == StoredFinding.signature,
    )
