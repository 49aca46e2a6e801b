"""The commands that start probes."""

from collections.abc import Callable

from app.bot.command_calls import Call, jobs_named, no_such_job
from app.bot.command_parsing import Refusal, unquote
from app.builds.stale_verdicts import mark_commit
from app.probes.changed_tests import passed_job, request_stress
from app.probes.planning import Proposal, request_probe
from app.probes.queries import granted_runners
from app.triage.probe_candidates import proposals_of

_ANSWERED = "The probes have answered already, and running them again needs write access."


def probe(call: Call, argument: str) -> None:
    proposals = [
        each for each in _proposals(call, argument) if not call.project.options.probes.long_probe(each.probe_name)
    ]
    _start(
        call,
        proposals,
        "No GPU probe can test these failures. Replaying a test needs `[probes.replay]` in the options.",
    )


def bisect(call: Call, argument: str) -> None:
    if not call.is_writer:
        raise Refusal("A bisection needs write access.")
    refusal = "Only a test that broke on the default branch, after a pass of its job there, can be bisected."
    _start(call, _long_proposals(call, argument, "bisect"), refusal)


def stress(call: Call, argument: str) -> None:
    proposals, assessment = _long_proposals(call, argument, "stress"), call.assessment
    has_changed_tests = False
    if call.pull and not argument and passed_job(call.project, assessment.snapshot):
        _require_runner(call)
        has_changed_tests = request_stress(call.project, call.session, assessment.subject.sha, call.is_writer)
        if not (has_changed_tests or proposals):
            raise Refusal(_ANSWERED)
    if proposals or not has_changed_tests:
        _start(call, proposals, "No test has failed, and no job that runs the tests has passed yet.")


def sanitize(call: Call, argument: str) -> None:
    _start(call, _long_proposals(call, argument, "sanitize"), "Only a failed test can be run under the sanitizer.")


PROBE_VERBS: dict[str, Callable[[Call, str], None]] = {
    "probe": probe,
    "bisect": bisect,
    "stress": stress,
    "sanitize": sanitize,
}


def _proposals(call: Call, argument: str) -> list[Proposal]:
    """For the job that the argument names, or else for all."""
    call.require_writer_or_author()
    call.require_current_commit()
    if call.pull and not call.pull.is_open:
        raise Refusal("The pull request is closed.")
    jobs = jobs_named(call.assessment, unquote(argument)) if argument else list(call.assessment.jobs)
    if argument and not jobs:
        raise no_such_job(call.assessment, unquote(argument))
    return proposals_of(call.project, call.assessment.subject, jobs)


def _long_proposals(call: Call, argument: str, name: str) -> list[Proposal]:
    proposals = _proposals(call, argument)
    if call.project.options.probes.long_probe(name) is None:
        raise Refusal(f"This needs `[probes.{name}]` in the options.")
    if call.project.shadow:
        raise Refusal("citriage is in shadow mode, and runs no tests.")
    return [proposal for proposal in proposals if proposal.probe_name == name]


def _start(call: Call, proposals: list[Proposal], if_none: str) -> None:
    """Only a writer may repeat an experiment that gave an answer: repeating it could fish for an excuse."""
    project, session = call.project, call.session
    if not proposals:
        raise Refusal(if_none)
    _require_runner(call)
    started = [proposal for proposal in proposals if request_probe(project, session, proposal, call.is_writer)]
    if not started:
        raise Refusal(_ANSWERED)
    mark_commit(project, session, call.assessment.subject.sha)


def _require_runner(call: Call) -> None:
    if not granted_runners(call.project, call.session):
        raise Refusal(
            "This repository has no GPU runner. Whoever runs citriage can add one with `citriage runners add`."
        )
