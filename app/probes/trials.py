"""What the probes have found out about failures, in the form that verdicts are derived from."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredDiagnosis
from app.builds.project import Project
from app.builds.same_failure import Symptom
from app.builds.tables import Execution
from app.probes.held_memory import may_be_the_changes_own
from app.probes.needs import Need
from app.probes.queries import hypotheses_of_executions
from app.probes.questions import RECENT, job_setting
from app.probes.tables import Obstacle, Probe, ProbeState
from gpu_probes.models import ProbeResult


@dataclass(frozen=True)
class Trial:
    """One probe of one failure."""

    name: str
    state: ProbeState | Obstacle
    result: ProbeResult | None = None
    need: Need = field(default_factory=Need)
    job_cuda: str | None = None
    # The job's machine, if the probe ran on it soon enough to speak for it.
    machine: str | None = None
    # The failures in a replay's output.
    at_head: tuple[Symptom, ...] = ()
    at_base: tuple[Symptom, ...] = ()
    # Whether a replay's base is the very one that the job tested. CI often tests a merge with a later one.
    is_tested_base: bool = False


def load_trials(
    project: Project, session: Session, executions: list[Execution], merge_base: str | None, as_of: datetime | None
) -> dict[tuple[int, str], list[Trial]]:
    """By execution and signature. With `as_of`, only the results that had come by then."""
    by_id = {execution.id: execution for execution in executions}
    trials: dict[tuple[int, str], list[Trial]] = defaultdict(list)
    for hypothesis in hypotheses_of_executions(project, session, list(by_id)):
        probe, key = hypothesis.probe, (hypothesis.execution_id, hypothesis.signature)
        if probe is None:
            if hypothesis.obstacle and not as_of:
                trials[key].append(Trial(hypothesis.probe_name, hypothesis.obstacle))
        # A bisection is looked up by its breakage instead.
        elif probe.name != "bisect" and _applies(probe, merge_base, as_of):
            execution = by_id[hypothesis.execution_id]
            machine = execution.machine if _speaks_for_machine(session, probe, execution, executions) else None
            trials[key].append(_trial(project, session, probe, execution, machine))
    return trials


def _applies(probe: Probe, merge_base: str | None, as_of: datetime | None) -> bool:
    """One commit can head two PRs, and a replay against the one's base says nothing about the other's."""
    is_known = as_of is None or (probe.finished_at is not None and probe.finished_at <= as_of)
    return is_known and probe.params.get("base", merge_base) == merge_base


def _speaks_for_machine(session: Session, probe: Probe, execution: Execution, failed: list[Execution]) -> bool:
    """A machine does not explain a job that has failed on others too, however vague the error."""
    if probe.need.runner_id is None or probe.started_at is None or probe.started_at - execution.ended_at > RECENT:
        return False
    machines = {e.machine for e in failed if (e.run_id, e.job_id) == (execution.run_id, execution.job_id)}
    return probe.name != "health" or (len(machines) == 1 and not may_be_the_changes_own(session, probe, execution))


def _trial(project: Project, session: Session, probe: Probe, execution: Execution, machine: str | None) -> Trial:
    diagnosis = session.get(StoredDiagnosis, execution.id)
    tested_head_alone = execution.tested_base_sha == execution.head_sha or (
        execution.tested_base_sha is None and execution.run.event == "push"
    )
    return Trial(
        name=probe.name,
        state=probe.state,
        result=probe.result,
        need=probe.need,
        job_cuda=job_setting(diagnosis.environment if diagnosis else {}, execution, project.options.probes).cuda,
        machine=machine,
        at_head=probe.symptoms_at("head"),
        at_base=probe.symptoms_at("base"),
        is_tested_base=tested_head_alone or execution.tested_base_sha == probe.params.get("base", ""),
    )
