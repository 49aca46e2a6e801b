"""Which of a commit's failures are worth a probe."""

from collections.abc import Iterable, Iterator

from app.builds.project import Project
from app.builds.subjects import Subject
from app.builds.tables import Execution
from app.probes.planning import Proposal
from app.probes.questions import may_be_a_kernel_fault, proposed_probes
from app.triage.assessment import FailedJob, Failure
from app.triage.case import Standing
from classifiers.models import Verdict


def proposals_of(project: Project, subject: Subject, jobs: Iterable[FailedJob]) -> list[Proposal]:
    if subject.pull and not subject.pull.is_open:
        return []
    return [
        proposal
        for job in jobs
        if job.counts
        for failure in job.failures
        for proposal in _proposals(project, subject, failure, job.execution_of(failure))
        if not (proposal.runs_code and project.shadow)
    ]


def _proposals(project: Project, subject: Subject, failure: Failure, execution: Execution) -> Iterator[Proposal]:
    finding, ruling = failure.finding, failure.ruling
    is_cleared = ruling.verdict.excuses and ruling.standing == Standing.CONFIRMED
    for name in proposed_probes(finding, execution, project.options.probes, project.now()):
        proposal = Proposal(finding, execution, name)
        if name == "bisect":
            if failure.breakage and (subject.landed or ruling.verdict == Verdict.UPSTREAM):
                # The branch's own failure starts it, so that no PR decides what the runners spend hours on.
                yield Proposal(finding, execution, name, failure.breakage, is_on_request=ruling.verdict.excuses)
        elif proposal.runs_code:
            is_called_for = {"stress": ruling.new_intermittent, "sanitize": may_be_a_kernel_fault(finding)}
            if subject.pull and not is_cleared:
                yield Proposal(finding, execution, name, is_on_request=not is_called_for.get(name, True))
        elif not subject.landed:
            yield proposal
