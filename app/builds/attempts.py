"""Groups a commit's executions into jobs, and tells which of these still count. Pure."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from app.builds.tables import Execution
from app.integrations.providers.interface import START_UP, State

_EXPRESSION = re.compile(r"\$\{\{.*?(?:\}\}|$)")


@dataclass(frozen=True)
class Attempts:
    """One job within one run. Only these are known to have tested the same code."""

    executions: tuple[Execution, ...]
    state: State
    # A later attempt or a newer run of the workflow has this job's current result.
    superseded: bool = False
    # The job's pass in a newer run of the workflow.
    newer_pass: Execution | None = None

    @property
    def latest(self) -> Execution:
        return self.executions[-1]

    @property
    def name(self) -> str:
        return self.latest.job.name

    @property
    def failed(self) -> list[Execution]:
        return [execution for execution in self.executions if execution.state == State.FAILED]

    @property
    def is_allowed_to_fail(self) -> bool:
        """GitHub does not say which jobs have `continue-on-error`, but only those can fail in a run that passes."""
        run = self.latest.run
        is_job = run.capabilities.allows_failures and not _is_report(self.latest) and not self.superseded
        is_allowed = (self.latest.may_fail and not self.superseded) or (
            is_job and run.state == State.PASSED and run.is_listed
        )
        return is_allowed and self.state == State.FAILED


def group_attempts(executions: list[Execution]) -> tuple[Attempts, ...]:
    executions = [e for e in executions if not (_is_report(e) and _repeats_a_job(e, executions))]
    copies = Counter((execution.run_id, execution.job.name, execution.attempt) for execution in executions)
    ambiguous = {(run_id, name) for (run_id, name, _), count in copies.items() if count > 1}
    groups: dict[tuple[int, str, str], list[Execution]] = defaultdict(list)
    positions = {run: run.position for run in {execution.run for execution in executions}}
    for execution in sorted(executions, key=lambda e: (e.job.name, positions[e.run], e.attempt, e.provider_id)):
        key = (execution.run_id, execution.job.name)
        # Jobs that share a name cannot be paired across attempts, so each stands alone.
        groups[*key, execution.provider_id if key in ambiguous else ""].append(execution)
    results: dict[str, list[Execution]] = defaultdict(list)
    for group in groups.values():
        results[group[-1].job.name].append(group[-1])
    return tuple(_attempts(group, results[name], executions) for (_, name, _), group in groups.items())


def _attempts(group: list[Execution], namesakes: list[Execution], executions: list[Execution]) -> Attempts:
    latest, state = group[-1], _state(group[-1])
    if len(namesakes) == 1 and state not in (State.FAILED, State.CANCELLED):
        # As nearly all jobs are, and nothing can replace it.
        return Attempts(tuple(group), state)
    newer = _newer_results(latest, namesakes)
    if _is_stand_in(latest):
        newer += [other for other in executions if other.run.state == State.PASSED and other.run.replaces(latest.run)]
    shares_name = sum(other.run is latest.run for other in namesakes) > 1
    # We cannot tell which later execution is its rerun, but a run passes only when they all do.
    is_rerun = (shares_name or _is_stand_in(latest)) and latest.state != State.PASSED and _has_since_passed(latest)
    is_made_up_for = state == State.CANCELLED and _is_made_up_for(latest, executions)
    newer_pass = next((other for other in reversed(newer) if other.state == State.PASSED), None)
    return Attempts(tuple(group), state, bool(newer) or is_rerun or is_made_up_for, newer_pass)


def _state(latest: Execution) -> State:
    run = latest.run
    is_left_behind = latest.attempt < run.attempt and run.capabilities.reruns_by != "job"
    is_over = is_left_behind or (run.state.is_final and run.is_listed)
    return State.CANCELLED if is_over and not latest.state.is_final else latest.state


def _newer_results(execution: Execution, namesakes: list[Execution]) -> list[Execution]:
    ran = [other for other in namesakes if other.state not in (State.SKIPPED, State.CANCELLED)]
    if execution.state == State.FAILED:
        # A failure stands until there is a result to take its place.
        ran = [other for other in ran if other.state.is_final]
    if not execution.run.capabilities.has_ordered_runs:
        # Builds join runs by what they tested, so an older run may have the newest build.
        ran = [other for other in ran if other.created_at >= execution.created_at]
    return [other for other in ran if other.run.replaces(execution.run)]


def _is_made_up_for(cancelled: Execution, executions: list[Execution]) -> bool:
    """For a cancelled job that has no later result under its own name."""
    run = cancelled.run
    if not run.capabilities.replaces_cancelled_jobs:
        return False
    later_runs = {other.run for other in executions if other.run.replaces(run)}
    if _has_since_passed(cancelled) or any(other.state == State.PASSED for other in later_runs):
        return True
    if cancelled.machine:
        return False
    # Until its matrix is expanded, one job stands for all of them.
    expanded = [e for e in executions if e.state != State.SKIPPED and _expands_to(cancelled.job.name, e.job.name)]
    known = {e.job.name for e in expanded if e.run is run and e.attempt <= cancelled.attempt}
    return any((e.run is run or e.run in later_runs) and e.job.name not in known for e in expanded)


def _expands_to(template: str, name: str) -> bool:
    first, *parts = _EXPRESSION.split(template)
    if not parts:
        return name.startswith((f"{template} (", f"{template} / "))
    # A name that begins with an expression could be any job's.
    return bool(first) and name != template and name.startswith(first) and name.endswith(parts[-1])


def _has_since_passed(execution: Execution) -> bool:
    run = execution.run
    # A trigger job takes on the new result of what it triggered, with no new attempt.
    has_gone_on = not execution.may_fail if run.capabilities.reruns_by == "job" else execution.attempt < run.attempt
    return has_gone_on and run.state == State.PASSED


def _is_stand_in(execution: Execution) -> bool:
    return execution.provider_id.startswith(START_UP)


def _is_report(execution: Execution) -> bool:
    """GitHub lists a check run that a job's step made among the jobs. It asked for no runner, and has no steps."""
    is_bare = not (execution.labels or execution.machine or execution.failed_steps or _is_stand_in(execution))
    return is_bare and execution.state == State.FAILED and execution.run.capabilities.lists_checks_as_jobs


def _repeats_a_job(report: Execution, executions: list[Execution]) -> bool:
    """Whether a job that had run by then has failed, or still may. If none did, only the report shows the failure."""
    made_at = report.ended_at
    begun = [e for e in executions if e.machine and e.started_at and e.started_at <= made_at]
    newest = {(e.job_id, e.run.event): e for e in sorted(begun, key=lambda e: (e.run.position, e.attempt))}
    return any(
        _state(e) in (State.FAILED, State.RUNNING) for e in newest.values() if e.run.provider == report.run.provider
    )
