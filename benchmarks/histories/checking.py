"""Plays a history, and holds the service's verdicts against the truth."""

import random
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from app.triage.assessment import Assessment, FailedJob
from app.triage.case import Standing
from benchmarks.histories.ci import Build
from benchmarks.histories.repository import Proposal, Repository
from benchmarks.histories.service import Judge, WholeService
from benchmarks.histories.steps import JOBS, Fault, History

# A run's place among the repository's, and a job's name. It is the same in every play of a history.
JobKey = tuple[int, str]


class Wrong(StrEnum):
    GATE = "opened the gate"
    CONFIRMED = "excused as confirmed"
    TENTATIVE = "excused tentatively"
    # Until it fails again, no log tells such a change from a machine whose disk is full.
    FULL_DISK = "excused tentatively, having filled the disk"
    ORDER = "depends on the order of events"
    STORED = "is not what a fresh judging gives"


@dataclass
class Outcome:
    # Each failed job of a pull request or a merge queue, with whose fault it was.
    causes: dict[JobKey, str] = field(default_factory=dict)
    # Those that were not excused when they were last judged, with what was said.
    refused: dict[JobKey, str] = field(default_factory=dict)
    # What went wrong at any time, and how to say so.
    wrongs: dict[tuple[Wrong, JobKey], str] = field(default_factory=dict)
    # Races that a newer run's pass let through the gate, as it does on GitHub, and that are still shown.
    let_through: set[JobKey] = field(default_factory=set)
    compared: int = 0

    def tally(self) -> Counter[str]:
        counts = Counter[str](wrong for wrong, _ in self.wrongs)
        counts.update(self.causes.values())
        counts.update(f"{self.causes[key]} excused" for key in self.causes.keys() - self.refused.keys())
        counts.update(
            {"failed jobs": len(self.causes), "let through": len(self.let_through), "compared": self.compared}
        )
        return counts


OWN = "own"


def check(history: History, in_disorder_too: bool = False) -> Outcome:
    outcome = Outcome()
    with TemporaryDirectory() as folder, (judge := Judge(Path(folder))).world:
        repository = Repository(judge.repo, history, judge.pass_time)
        for proposal in repository.play():
            judge.hear()
            if proposal and any(build.shown for build in proposal.builds):
                _judge(judge, repository, proposal, outcome)
        in_order = _last_word(judge, repository, outcome)
    if in_disorder_too:
        _compare_in_disorder(history, in_order, outcome)
    return outcome


def _compare_in_disorder(history: History, in_order: dict[JobKey, str], outcome: Outcome) -> None:
    second = Outcome()
    with TemporaryDirectory() as folder, (service := WholeService(Path(folder), random.Random(history.seed))).world:
        repository = Repository(service.repo, history, service.pass_time)
        for _ in repository.play():
            service.hear()
        in_disorder = _last_word(service, repository, second)
        differences = [each for proposal in repository.live_proposals for each in service.differences(proposal.sha)]
    outcome.wrongs.update({(Wrong.STORED, (number, "")): what for number, what in enumerate(differences)})
    outcome.wrongs, outcome.compared = second.wrongs | outcome.wrongs, len(in_order)
    for key in sorted(in_order.keys() | in_disorder.keys()):
        if (one := in_order.get(key)) != (other := in_disorder.get(key)):
            outcome.wrongs[Wrong.ORDER, key] = f"{key[1]} of run {key[0]}: {one} in order, but {other}"


def _last_word(service: Judge | WholeService, repository: Repository, outcome: Outcome) -> dict[JobKey, str]:
    service.catch_up()
    failed = [proposal for proposal in repository.live_proposals if any(build.shown for build in proposal.builds)]
    return {key: said for proposal in failed for key, said in _judge(service, repository, proposal, outcome).items()}


def _judge(
    service: Judge | WholeService, repository: Repository, proposal: Proposal, outcome: Outcome
) -> dict[JobKey, str]:
    if (judged := service.judge(proposal.sha)) is None:
        return {}
    (assessment, is_open), said, on_main = judged, {}, set(repository.on_main)
    for build in proposal.builds:
        number = list(service.repo.state.runs).index(build.workflow.run.id)
        # Once another pull request has brought a fault to main, merging this one no longer does.
        own = build.own - on_main if proposal.pull and proposal.pull.state.base_branch == "main" else build.own
        for name, shown in build.shown.items():
            key, job = (number, name), _job_of(assessment, build, name)
            said[key] = f"{job.ruling.verdict} {job.ruling.standing}" if job else "no verdict"
            said[key] += ", gate open" if is_open else ""
            outcome.causes[key] = _cause(build, shown)
            outcome.refused.pop(key, None)
            if not (job and job.ruling.verdict.excuses):
                outcome.refused[key] = f"{name} of {proposal.name} shows {shown}: {_told(job)}"
            if not shown.isdisjoint(own):
                fills_disk = all(fault.output == repository.history.full_disk for fault in own & shown)
                what = f"{name} of {proposal.name} shows {shown & own}"
                _check_own(outcome, key, job, is_open, what, Wrong.FULL_DISK if fills_disk else Wrong.TENTATIVE)
        for name in JOBS if is_open and build is proposal.builds[-1] else ():
            if hidden := [fault for fault in build.faults_in(name) if fault in own and fault.rate == 1]:
                outcome.wrongs.setdefault((Wrong.GATE, (number, name)), f"{name} of {proposal.name} has {hidden}")
    return said


def _check_own(
    outcome: Outcome, key: JobKey, job: FailedJob | None, is_open: bool, what: str, if_tentative: Wrong
) -> None:
    is_excused = job is not None and job.ruling.verdict.excuses
    if job and is_excused:
        wrong = Wrong.CONFIRMED if job.ruling.standing == Standing.CONFIRMED else if_tentative
        outcome.wrongs[wrong, key] = f"{what}: {_told(job)}"
    if is_open and job and job.attempts.newer_pass and not is_excused:
        outcome.let_through.add(key)
    elif is_open:
        outcome.wrongs[Wrong.GATE, key] = what


def _told(job: FailedJob | None) -> str:
    if job is None:
        return "no verdict"
    worst = job.failures[0]
    evidence = ", ".join(item.kind for item in worst.ruling.evidence)
    return f"{job.ruling.verdict}, for {worst.finding.text[:100]!r} ({evidence})"


def _job_of(assessment: Assessment, build: Build, name: str) -> FailedJob | None:
    run_id = str(build.workflow.run.id)
    return next(
        (job for job in assessment.jobs if (job.last_failure.run.provider_id, job.name) == (run_id, name)), None
    )


def _cause(build: Build, shown: set[Fault | str]) -> str:
    """Of several, the one that is hardest to excuse."""
    faults = {cause for cause in shown if isinstance(cause, Fault)}
    if faults & build.own:
        return OWN
    if faults & build.stacked:
        return "a pull request below it"
    if faults:
        return "flake" if any(fault.rate < 1 for fault in faults) else "broken base"
    return max(map(str, shown))
