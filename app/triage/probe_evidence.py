"""What a probe's result shows about one failure, and no more than that. Pure."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum

from app.builds.same_failure import Symptom, is_covered
from app.probes.held_memory import sickness_explains
from app.probes.needs import release
from app.probes.tables import Obstacle, ProbeState
from app.probes.trials import Trial
from app.triage.base_story import Outcome as BaseOutcome
from app.triage.case import Case
from app.triage.evidence import Evidence, say
from classifiers.models import Verdict
from gpu_probes.models import Environment, Outcome, ProbeResult, Reading, Replay


class Shown(StrEnum):
    """Each value is a kind of evidence."""

    UNDER_WAY = "probe_under_way"
    NO_RUNNER = "probe_no_runner"
    NO_FREE_RUNNER = "probe_no_free_runner"
    UNAPPROVED = "probe_unapproved"
    TOO_MANY = "probe_too_many"
    NO_RESULT = "probe_no_result"
    INCONCLUSIVE = "probe_inconclusive"
    # A result that decides nothing.
    MEASURED = "probe_measured"
    CAUSE = "probe_confirmed"
    SICK_MACHINE = "probe_machine_sick"
    HEALTHY_MACHINE = "probe_machine_healthy"
    GOOD_KERNELS_HERE = "probe_kernels_good_here"
    GOOD_KERNELS = "probe_kernels_good"
    INTRODUCED = "replay_introduced"
    BROKEN_ON_BASE = "replay_broken_on_base"
    FLAKY_ON_BASE = "replay_flaky_on_base"
    OTHER_ERROR = "replay_other_error"
    STRESSED = "probe_stressed"
    SANITIZED = "probe_sanitized"
    KERNEL_FAULT = "probe_kernel_fault"
    BISECTING = "bisect_under_way"
    CULPRIT = "bisect_culprit"
    OTHER_CULPRIT = "probe_bisect_other_error"
    NO_CULPRIT = "probe_bisect_inconclusive"


_WITHOUT_RESULT = {
    ProbeState.QUEUED: Shown.UNDER_WAY,
    ProbeState.RUNNING: Shown.UNDER_WAY,
    ProbeState.PARKED: Shown.NO_FREE_RUNNER,
    Obstacle.NO_RUNNER: Shown.NO_RUNNER,
    Obstacle.UNAPPROVED: Shown.UNAPPROVED,
    Obstacle.TOO_MANY: Shown.TOO_MANY,
}


def showing(case: Case, shown: Shown) -> Trial | None:
    return next((trial for trial in case.trials if read(case, trial) == shown), None)


def read(case: Case, trial: Trial) -> Shown:
    if trial.name == "bisect":
        return _read_bisection(case, trial)
    if (result := trial.result) is None:
        return _WITHOUT_RESULT.get(trial.state, Shown.NO_RESULT)
    if result.outcome == Outcome.INCONCLUSIVE:
        return Shown.INCONCLUSIVE
    is_reproduced = result.outcome == Outcome.REPRODUCED
    match trial.name:
        case "ptx-target" | "cusparse-symbol" if is_reproduced and _confirms(case, trial):
            return Shown.CAUSE
        case "health" if trial.machine and not is_reproduced:
            return Shown.HEALTHY_MACHINE
        case "health" if trial.machine and _may_be_the_machine(case, result):
            return Shown.SICK_MACHINE
        case "sparse-kernels" if not is_reproduced:
            return Shown.GOOD_KERNELS_HERE if trial.machine else Shown.GOOD_KERNELS
        case "replay" if result.replay:
            return _read_replay(case, trial, result.replay)
        case "stress":
            shown = _read_replay(case, trial, result.counts) if result.counts else Shown.MEASURED
            return Shown.STRESSED if shown == Shown.MEASURED else shown
        case "sanitize":
            return Shown.KERNEL_FAULT if result.sanitize and result.sanitize.head_only else Shown.SANITIZED
    return Shown.MEASURED


def evidence(case: Case, verdict: Verdict) -> Iterator[Evidence]:
    for trial in case.trials:
        if trial.name == "bisect" and not (case.landed or verdict == Verdict.UPSTREAM):
            continue
        result, shown, url = trial.result, read(case, trial), case.url
        facts = {"probe": trial.name, "machine": trial.machine, "note": _version_note(trial)}
        if shown == Shown.CULPRIT and (found := case.breakage):
            url, facts["note"] = found.url, f" It came with PR #{found.pull_number}." if found.pull_number else ""
        item = say(shown.value, url, **facts, runner=_runner(result.environment) if result else "")
        # A summary has code spans of its own, which `say` would take away.
        yield replace(item, text=item.text.replace("<summary>", result.summary.rstrip("."), 1)) if result else item


def _runner(environment: Environment) -> str:
    return environment.label if environment.gpus else "a runner with no GPU"


def _read_bisection(case: Case, trial: Trial) -> Shown:
    """It changes no verdict, so none waits for it."""
    if trial.result is None:
        shown = _WITHOUT_RESULT.get(trial.state, Shown.NO_RESULT)
        return Shown.BISECTING if shown == Shown.UNDER_WAY else shown
    if case.breakage and case.breakage.culprit:
        return Shown.CULPRIT
    return Shown.OTHER_CULPRIT if trial.result.culprit else Shown.NO_CULPRIT


def _confirms(case: Case, trial: Trial) -> bool:
    """A name that is absent from an unknown release's stand-in may be misspelt, or be in the job's."""
    speaks_for_job = trial.name == "ptx-target" or bool(trial.need.cuda or trial.need.cuda_from)
    return speaks_for_job and case.passed_on_rerun is None and not case.finding.verdict.excuses


def _may_be_the_machine(case: Case, health: ProbeResult) -> bool:
    if not sickness_explains(case.finding, is_held=health.held_seconds is not None):
        return False
    follows_the_job = any(repeat.on_another_machine for repeat in case.repeats)
    return case.diff_is_known and not (case.changed_file or case.touches_set_up or follows_the_job)


def _read_replay(case: Case, trial: Trial, replay: Replay) -> Shown:
    if replay.reading == Reading.HEAD_PASSES:
        return Shown.MEASURED
    if replay.significant:
        return Shown.INTRODUCED
    if not replay.base.failures or not _base_can_excuse(case):
        return Shown.MEASURED
    own = Symptom.of(case.finding)
    is_same = is_covered(own, trial.at_head) and all(is_covered(each, trial.at_base) for each in (own, *trial.at_head))
    if not is_same:
        return Shown.OTHER_ERROR
    if case.passed_on_rerun or replay.head.failures < replay.head.runs:
        return Shown.FLAKY_ON_BASE
    # A flake that never passes at the head may have been made certain by the change.
    return Shown.BROKEN_ON_BASE if replay.reading == Reading.BOTH and not _passes_on_base(case) else Shown.MEASURED


def _base_can_excuse(case: Case) -> bool:
    """A runner has a set-up of its own, so it cannot show what a change to the job's did."""
    is_own_breakage = case.base is not None and case.base.reverted is not None
    return case.diff_is_known and not (case.touches_set_up or is_own_breakage or case.finding.verdict.excuses)


def _passes_on_base(case: Case) -> bool:
    """Then it is the runner, not the base, that cannot pass this test."""
    return bool(case.base and case.base.nearest and case.base.nearest.outcome == BaseOutcome.PASSED)


def _version_note(trial: Trial) -> str:
    if trial.name not in ("cusparse-symbol", "sparse-kernels") or trial.result is None:
        return ""
    if trial.job_cuda is None:
        return " The job's own CUDA version is unknown."
    if trial.need.cuda_from and release(trial.job_cuda) != release(trial.result.environment.cuda):
        return f" CUDA {trial.need.cuda_from} removed it, and the job has {trial.job_cuda}."
    return ""
