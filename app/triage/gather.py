"""Builds the case for each of a commit's failures from stored observations."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.attempts import Attempts
from app.builds.fetch_diffs import stored_diff
from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.pull_tables import Comparison
from app.builds.same_failure import Symptom, is_covered, is_same_error, may_be_repeat
from app.builds.subjects import Subject
from app.builds.tables import Execution
from app.integrations.providers.interface import State
from app.probes.trials import load_trials
from app.triage import other_pulls
from app.triage.base_results import BaseResults
from app.triage.case import Case, Outage, Repeat, RuleRecord
from app.triage.diff_suspects import (
    changed_set_up_behind,
    changed_source_behind,
    is_exhaustion,
    is_lost_connection,
    repository_path,
    touches_set_up,
)
from app.triage.known_flakes import Flakes
from app.triage.related_changes import RelatedChanges
from app.triage.reported_tests import load_reported
from app.triage.rule_records import rule_record
from classifiers.models import Finding, Kind, Verdict


@dataclass(frozen=True)
class _Found:
    finding: Finding
    symptom: Symptom
    execution: Execution

    def stands_for(self, earlier: "_Found") -> bool:
        """Given that their signatures are equal. What cannot be told apart has nothing else to compare."""
        return self.symptom.error is None or is_covered(earlier.symptom, [self.symptom])

    def recurs_as(self, other: "_Found") -> bool:
        return is_same_error(self.symptom, other.symptom) or may_be_repeat(self.finding, other.finding)


class Gatherer:
    """With `as_of`, it sees only the executions that had finished by then."""

    def __init__(
        self, project: Project, session: Session, subject: Subject, failed: list[Execution], as_of: datetime | None
    ) -> None:
        self._project, self._session, self._subject, self._as_of = project, session, subject, as_of
        findings = _load_findings(session, failed)
        self._reported = load_reported(session, failed, findings)
        for execution_id, reported in self._reported.items():
            findings[execution_id] += reported.gaps
        self._found = {e.id: [_Found(f, Symptom.of(f), e) for f in findings[e.id]] for e in failed}
        self._flakes = Flakes(project, session, subject, as_of)
        self.diff = stored_diff(project, session, subject)
        errors = {each.symptom.error for found in self._found.values() for each in found if each.symptom.error}
        self._began = min((execution.ended_at for execution in failed), default=project.now())
        self._base = BaseResults(
            project, session, subject, failed, errors, self._related.marks if failed else [], as_of
        )
        self._hits = other_pulls.load_hits(project, session, errors, self._began - other_pulls.LATELY, as_of)
        self._records: dict[tuple[str, bool], RuleRecord] = {}
        comparison = session.get(Comparison, (project.id, subject.sha, subject.branch))
        self._merge_base = comparison.merge_base_sha if comparison else None
        self._trials = load_trials(project, session, failed, self._merge_base, as_of)
        self._sick: dict[int, bool] = {}
        self._touches_set_up = touches_set_up(self.diff)

    @cached_property
    def _related(self) -> RelatedChanges:
        return RelatedChanges(self._project, self._session, self._subject)

    def symptoms(self, executions: list[Execution]) -> list[Symptom]:
        return [found.symptom for execution in executions for found in self._found[execution.id]]

    def has_read_shards(self, job: Attempts) -> bool:
        return self._base.has_read_shards(job.failed[0])

    def cases(self, job: Attempts, is_being_rerun: bool) -> list[tuple[Case, Execution]]:
        """One for each distinct failure of any attempt: a later attempt may have stopped before reaching it."""
        distinct: dict[tuple[str, bool], list[_Found]] = defaultdict(list)
        for found in (found for execution in reversed(job.failed) for found in self._found[execution.id]):
            kept = distinct[found.finding.signature, found.finding.generic]
            if not any(later.stands_for(found) for later in kept):
                kept.append(found)
        return [(self._case(job, each, is_being_rerun), each.execution) for kept in distinct.values() for each in kept]

    def _case(self, job: Attempts, found: _Found, is_being_rerun: bool) -> Case:
        finding, symptom, own = found.finding, found.symptom, found.execution
        failed = [e for e in job.failed if e is own or any(map(found.recurs_as, self._found[e.id]))]
        subject, first, last = self._subject, failed[0], failed[-1]
        passes = [e for e in job.executions if e.state == State.PASSED and e.attempt > last.attempt]
        hits = self._hits.get(symptom.error or "", [])
        doubts = self._base.doubts(first)
        inherited = other_pulls.inherited(subject.branch, self._tested_base(first), symptom, hits, first)
        if not symptom.is_outside:
            hits = other_pulls.beyond_doubt(self._related, hits, doubts, self._project.repository.default_branch)
        pull_url = subject.pull.url if subject.pull else ""
        reported = self._reported[own.id]
        test_files = [reported.matched[test].test.file for test in finding.tests if test in reported.matched]
        return Case(
            finding=finding,
            url=own.url,
            passed_on_rerun=passes[0].url if passes else None,
            passed_in_newer_run=job.newer_pass.url if job.newer_pass else None,
            repeats=tuple(self._repeat(finding, first, again) for again in failed[1:]),
            is_being_rerun=is_being_rerun and not passes,
            base=self._base.record(first, finding, symptom),
            landed=subject.landed,
            sightings=other_pulls.sightings(self._related, symptom, hits, failed, is_lost_connection(finding)),
            inherited=inherited,
            ran_out_too=None if passes and not finding.test else self._ran_out_too(found, hits, failed),
            outage=self._outage(finding, hits, failed),
            rule_record=self._rule_record(finding, last.job.capabilities.has_untrusted_jobs),
            diff_is_known=self.diff.complete,
            diff_url=f"{pull_url}/files" if pull_url else last.url,
            changed_source=changed_source_behind(finding, self.diff, test_files),
            changed_set_up=changed_set_up_behind(finding, self.diff, first.run.files),
            file=(file := repository_path(finding.path, self.diff.paths)),
            edits_file=file in self.diff.paths,
            touches_set_up=self._touches_set_up,
            trials=tuple(self._trials.get((own.id, finding.signature), ())),
            flake=self._flakes.known(own, finding, symptom, reported, doubts.shas),
        )

    def _tested_base(self, execution: Execution) -> str | None:
        logged = execution.tested_base_sha
        return logged if logged not in (None, self._subject.sha) else self._merge_base

    def _ran_out_too(self, found: _Found, hits: list[other_pulls.Hit], failed: list[Execution]) -> str | None:
        """One full machine does not explain why the job also ran out on another."""
        if (error := found.symptom.error) is None or not is_exhaustion(found.finding):
            return None
        branch, url = self._project.repository.default_branch, None
        for execution in {execution.machine: execution for execution in failed}.values():
            url = other_pulls.ran_out_too(self._session, self._related, branch, error, hits, execution, self._as_of)
            if url is None:
                break
        return url

    def _is_sick(self, execution: Execution) -> bool:
        if execution.id not in self._sick:
            self._sick[execution.id] = other_pulls.is_sick(self._session, self._related, execution)
        return self._sick[execution.id]

    def _repeat(self, finding: Finding, first: Execution, again: Execution) -> Repeat:
        # That a machine fails others in other ways does not explain why it runs out of something for this job.
        is_sick = not is_exhaustion(finding) and self._is_sick(again)
        return Repeat(
            url=again.url,
            on_another_machine=bool(first.machine and again.machine) and first.machine != again.machine,
            sick_machine=again.machine if is_sick else None,
        )

    def _outage(self, finding: Finding, hits: list[other_pulls.Hit], failed: list[Execution]) -> Outage | None:
        if finding.kind not in (Kind.NETWORK, Kind.MACHINE) or not finding.verdict.excuses:
            return None
        times = [execution.ended_at for execution in failed]
        hits = other_pulls.without_related(self._related, hits, times)
        return other_pulls.outage(self._session, hits, times, self._as_of)

    def _rule_record(self, finding: Finding, for_upload: bool) -> RuleRecord:
        if finding.verdict != Verdict.FLAKY or finding.rule is None:
            return RuleRecord()
        key = (finding.rule, for_upload)
        if key not in self._records:
            record = rule_record(self._project, self._session, finding.rule, self._began, self._as_of, for_upload)
            self._records[key] = record
        return self._records[key]


def _load_findings(session: Session, executions: list[Execution]) -> dict[int, list[Finding]]:
    query = sa.select(StoredFinding).where(StoredFinding.execution_id.in_([e.id for e in executions]))
    findings: dict[int, list[Finding]] = defaultdict(list)
    for row in session.scalars(query.order_by(StoredFinding.rank)):
        findings[row.execution_id].append(row.finding)
    return findings
