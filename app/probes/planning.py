"""Gives each failure that a probe could test its probe: one that is there already, or a new one."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.approvals import vouching_writer
from app.builds.finding_tables import StoredDiagnosis
from app.builds.project import Project
from app.builds.pull_tables import Comparison
from app.builds.same_failure import Symptom
from app.builds.stale_verdicts import mark_commit
from app.builds.subjects import Subject
from app.builds.tables import Execution
from app.core.errors import RemoteError
from app.core.tasks import Work
from app.probes import questions
from app.probes.bisections import Breakage, bisection_of, bisections_up_to
from app.probes.needs import Need
from app.probes.queries import granted_runners, hypotheses_of_commit
from app.probes.questions import Question
from app.probes.queueing import enqueue, fits
from app.probes.tables import OPEN, UNCLAIMED, Hypothesis, Obstacle, Probe, ProbeState
from app.probes.tests_in_source import is_test_file, tests_in
from classifiers.models import Finding
from gpu_probes.models import BY_NAME, InvalidValueError, ProbeRequest

# A PR writes its own log, and so could ask for any number of probes.
MAX_PROBES_PER_COMMIT = 20
# Of each probe that runs a repository's code.
MAX_REPLAYS_PER_COMMIT = 3
SHARED_FOR = timedelta(days=1)
INCONCLUSIVE_SHARED_FOR = timedelta(minutes=10)
RETRY_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proposal:
    """A probe that could test a failure."""

    finding: Finding
    execution: Execution
    probe_name: str
    # For a bisection.
    breakage: Breakage | None = None
    # It starts only if someone asks for it.
    is_on_request: bool = False

    @property
    def key(self) -> tuple[int, str, str]:
        return self.execution.id, self.finding.signature, self.probe_name

    @property
    def runs_code(self) -> bool:
        return BY_NAME[self.probe_name].runs_code

    @property
    def runs_own_code(self) -> bool:
        """Whether it runs the PR's. A bisection runs only what has been merged."""
        return self.runs_code and self.probe_name != "bisect"


def request_probe(project: Project, session: Session, proposal: Proposal, even_if_answered: bool) -> bool:
    """Have the judge start it. Return False if it is left with the answer that it has."""
    hypothesis = _hypothesis(project, session, proposal)
    if probe := hypothesis.probe:
        if probe.state in OPEN:
            return True
        if probe.is_conclusive and not even_if_answered:
            return False
    hypothesis.requested_at, hypothesis.probe = project.now(), None
    return True


def plan(project: Project, subject: Subject, proposals: Sequence[Proposal]) -> bool:
    """Return whether anything changed."""
    if not proposals:
        return False
    with project.read() as session:
        linked = {_key(h) for h in hypotheses_of_commit(project, session, subject.sha) if h.probe_id}
        asker = _Asker(project, session, subject)
        asked = [(p, asker.question(p)) for p in proposals if p.key not in linked]
        with_matrix = {
            p.key: fuller for p, question in asked if question and (fuller := asker.with_matrix(p, question))
        }
    if not asked:
        return False
    needs_trust = bool(with_matrix) or any(question and p.runs_own_code for p, question in asked)
    may_run_code = needs_trust and is_vouched(project, subject)
    if may_run_code:
        asked = [(p, with_matrix.get(p.key) or (q and _with_others(project, q))) for p, q in asked]
    with project.write() as session:
        planner = _Planner(project, session, subject, may_run_code)
        changes = [planner.settle(proposal, question) for proposal, question in asked]
        if any(changes):
            mark_commit(project, session, subject.sha)
    return any(changes)


class _Asker:
    def __init__(self, project: Project, session: Session, subject: Subject) -> None:
        self._project, self._session, self._subject = project, session, subject
        self._runners = granted_runners(project, session)

    def question(self, proposal: Proposal) -> Question | None:
        """None if no runner could answer it, now or when it is back."""
        try:
            question = self._formulate(proposal) if self._runners else None
        except InvalidValueError as error:
            log.warning("Commit %s: cannot ask for %s: %s", self._subject.sha, proposal.probe_name, error)
            return None
        return self._if_it_fits(question)

    def with_matrix(self, proposal: Proposal, question: Question) -> Question | None:
        """A runner parses the file outside its wrapper, so the matrix needs the same trust as the PR's code."""
        if self._project.shadow:
            return None
        with suppress(InvalidValueError):
            return self._if_it_fits(questions.with_matrix(self._project, question, proposal.finding, self._subject.sha))
        return None

    def _if_it_fits(self, question: Question | None) -> Question | None:
        return question if question and any(fits(r, question.request, question.need) for r in self._runners) else None

    def _formulate(self, proposal: Proposal) -> Question | None:
        finding, execution, options = proposal.finding, proposal.execution, self._project.options.probes
        diagnosis = self._session.get(StoredDiagnosis, execution.id)
        job = questions.job_setting(diagnosis.environment if diagnosis else {}, execution, options)
        match proposal.probe_name:
            case "ptx-target":
                return questions.ptx_question(finding)
            case "cusparse-symbol":
                return questions.symbol_question(finding, job)
            case "sparse-kernels":
                return Question(ProbeRequest("sparse-kernels"), replace(job, runner_id=self._agent_on(execution, job)))
            case "health" if runner_id := self._agent_on(execution, Need()):
                return questions.health_question(runner_id)
            case "bisect" if span := proposal.breakage:
                return questions.question_about_test(self._project, "bisect", finding.test, job, span.good, span.bad)
            case name if proposal.runs_own_code and (base := self._merge_base()):
                return questions.question_about_test(self._project, name, finding.test, job, base, self._subject.sha)
        return None

    def _agent_on(self, execution: Execution, need: Need) -> int | None:
        """The runner that is the job's own machine."""
        for runner in self._runners:
            offer = runner.capabilities
            is_same = offer and execution.machine and execution.machine.lower() in map(str.lower, offer.ci_runners)
            if offer and is_same and need.is_met_by(offer.environment):
                return runner.id
        return None

    def _merge_base(self) -> str | None:
        comparison = self._session.get(Comparison, (self._project.id, self._subject.sha, self._subject.branch))
        return comparison.merge_base_sha if comparison else None


class _Planner:
    def __init__(self, project: Project, session: Session, subject: Subject, is_vouched: bool) -> None:
        self._project, self._session, self._subject, self._is_vouched = project, session, subject, is_vouched
        self._hypotheses = {_key(h): h for h in hypotheses_of_commit(project, session, subject.sha)}
        self._probes = {h.probe for h in self._hypotheses.values() if h.probe}

    def settle(self, proposal: Proposal, question: Question | None) -> bool:
        known = self._hypotheses.get(proposal.key)
        requested_at = known.requested_at if known else None
        if proposal.breakage:
            earlier = bisections_up_to(self._project, self._session, proposal.breakage.bad)
            probe = _unless_outdated(bisection_of(Symptom.of(proposal.finding), earlier), requested_at)
            # Each later commit has the breakage too, so the share is the breakage's.
            alike = len(
                {each.params["test"] for each in earlier if each.state != ProbeState.DROPPED} - {proposal.finding.test}
            )
        else:
            probe = self._shared(question, proposal.execution, requested_at) if question else None
            alike = sum(each.name == proposal.probe_name for each in self._probes)
        is_automatic = self._project.options.probes.is_automatic(proposal.probe_name) and not proposal.is_on_request
        if probe is None and not (is_automatic or requested_at):
            return False
        obstacle = None if probe else self._obstacle(proposal, question, alike)
        if question and not (probe or obstacle):
            pull = self._subject.pull if question.request.repository and not proposal.breakage else None
            probe = enqueue(self._project, self._session, question, pull.number if pull else None)
        if probe:
            self._probes.add(probe)
        hypothesis = known or _hypothesis(self._project, self._session, proposal)
        before = hypothesis.probe, hypothesis.obstacle
        hypothesis.probe, hypothesis.obstacle = probe, obstacle
        return before != (probe, obstacle)

    def _obstacle(self, proposal: Proposal, question: Question | None, alike: int) -> Obstacle | None:
        if question is None:
            return Obstacle.NO_RUNNER
        if len(self._probes) >= MAX_PROBES_PER_COMMIT or (proposal.runs_code and alike >= MAX_REPLAYS_PER_COMMIT):
            return Obstacle.TOO_MANY
        return Obstacle.UNAPPROVED if proposal.runs_own_code and not self._is_vouched else None

    def _shared(self, question: Question, execution: Execution, requested_at: datetime | None) -> Probe | None:
        """About one machine, the first probe after the job counts. Otherwise the newest does."""
        now, is_about_machine = self._project.now(), question.need.runner_id is not None
        since = execution.ended_at if is_about_machine else now - SHARED_FOR
        query = sa.select(Probe).filter_by(repository_id=self._project.id, key=question.key)
        query = query.where(Probe.state.in_(UNCLAIMED) | (Probe.started_at >= since))
        for probe in self._session.scalars(query.order_by(Probe.id if is_about_machine else Probe.id.desc())):
            if probe.state in OPEN:
                return probe
            if probe.state == ProbeState.DONE and probe.finished_at and probe.runner and not probe.runner.revoked_at:
                is_telling = probe.is_conclusive or now - probe.finished_at < INCONCLUSIVE_SHARED_FOR
                if is_telling and (requested_at is None or probe.finished_at > requested_at):
                    return probe
        return None


def _unless_outdated(probe: Probe | None, requested_at: datetime | None) -> Probe | None:
    """Only a request repeats a bisection, whatever came of it, because it takes so long."""
    if probe and requested_at and probe.state not in OPEN and (probe.finished_at or probe.created_at) < requested_at:
        return None
    return probe


def _with_others(project: Project, question: Question) -> Question:
    """A stress shuffles the other tests of the test's file, where its name has the file."""
    params = question.request.params
    path = params["test"].partition("::")[0] if question.request.probe == "stress" else ""
    if not is_test_file(path):
        return question
    return questions.with_others(question, fetch_tests(project, path, params["head"]))


def fetch_tests(project: Project, path: str, sha: str) -> dict[str, range]:
    # A name from a log could otherwise lead to another of GitHub's routes.
    if {"", ".", ".."} & set(path.split("/")):
        return {}
    try:
        return tests_in(path, project.api.file(path, sha) or b"")
    except RemoteError as error:
        if not error.is_refusal:
            raise
        log.warning("Cannot read the tests in %s: %s", path, error)
        return {}


def is_vouched(project: Project, subject: Subject) -> bool:
    try:
        return subject.pull is not None and vouching_writer(project, subject.pull, subject.sha) is not None
    except RemoteError as error:
        log.warning("Commit %s: cannot tell whether a writer stands behind it: %s", subject.sha, error)
        if not error.is_refusal:
            with project.write() as session:
                project.schedule(session, Work.PLAN_REPLAYS, subject.sha, RETRY_SECONDS)
        return False


def _hypothesis(project: Project, session: Session, proposal: Proposal) -> Hypothesis:
    if (hypothesis := session.get(Hypothesis, proposal.key)) is None:
        execution_id, signature, probe_name = proposal.key
        hypothesis = Hypothesis(execution_id=execution_id, signature=signature, probe_name=probe_name)
        hypothesis.repository_id, hypothesis.sha = project.id, proposal.execution.head_sha
        hypothesis.created_at = project.now()
        session.add(hypothesis)
    return hypothesis


def _key(hypothesis: Hypothesis) -> tuple[int, str, str]:
    return hypothesis.execution_id, hypothesis.signature, hypothesis.probe_name
