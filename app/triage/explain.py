"""Puts a case's facts into sentences. Each function yields nothing when its fact is absent."""

import shlex
from collections.abc import Iterator, Sequence

from app.triage.base_story import BaseRecord, Outcome
from app.triage.case import Case, Sighting
from app.triage.evidence import Evidence, say

_PULLS_NAMED = 3


def rule(case: Case) -> Iterator[Evidence]:
    if case.finding.verdict.excuses:
        yield say(f"rule_{case.finding.verdict}", case.url, rule=case.finding.rule)


def distrust(case: Case) -> Evidence:
    record = case.rule_record
    total = record.borne_out + record.refuted
    return say("rule_distrusted", case.url, rule=case.finding.rule, borne_out=record.borne_out, total=total)


def diff(case: Case) -> Iterator[Evidence]:
    if case.changed_file:
        yield say("diff_changed", case.diff_url, path=case.changed_file)
    elif not case.diff_is_known:
        yield say("diff_unknown", case.diff_url)


def breakage(record: BaseRecord) -> tuple[Evidence, ...]:
    if not (record.nearest and record.broken_since):
        return ()
    branch, nearest, since, fix = record.branch, record.nearest, record.broken_since, record.fixed_in
    command = f"git fetch origin && git rebase {shlex.quote('origin/' + branch)}"
    kind = "base_broken_here" if since == nearest else "base_broken"
    return (
        say(kind, nearest.url, branch=branch, sha=_short(nearest.sha), since=_short(since.sha)),
        say("base_fixed", fix.url or nearest.url, branch=branch, sha=_short(fix.sha), command=command)
        if fix
        else say("base_not_fixed", record.failures[-1].url, branch=branch, command=command),
    )


def base(case: Case) -> Iterator[Evidence]:
    """What the base says about a failure that it does not excuse."""
    record = case.base
    if record is None or case.landed:
        return
    if record.reverted:
        yield say("base_reverted", record.reverted.url, branch=record.branch, sha=_short(record.reverted.sha))
    kinds = {Outcome.PASSED: "base_passed", Outcome.OTHER_ERROR: "base_other_error"}
    nearest, differing = record.nearest, record.differing
    if differing and (found := differing.difference) and (differing == nearest or not record.failures):
        kind = "base_differs" if differing == nearest else "base_differed"
        yield say(kind, differing.url, branch=record.branch, sha=_short(differing.sha), **vars(found))
    if nearest and nearest != differing and nearest.outcome in kinds:
        yield say(kinds[nearest.outcome], nearest.url, branch=record.branch, sha=_short(nearest.sha))


def flake_history(case: Case) -> Iterator[Evidence]:
    if case.flake:
        yield from flaky_test(case)
    elif case.base and case.base.comes_and_goes:
        yield from seen_on_base(case)
    if passed := [sighting for sighting in case.sightings if sighting.passed_on_rerun]:
        yield say("other_pulls", passed[0].url, pulls=_pulls(passed))


def flaky_test(case: Case) -> Iterator[Evidence]:
    if flake := case.flake:
        yield say("test_flaky", flake.url, branch=flake.branch, failures=flake.failures, runs=flake.runs)


def seen_on_base(case: Case) -> Iterator[Evidence]:
    if (record := case.base) and record.failures:
        last = record.failures[-1]
        counts = {"failures": len(record.failures), "total": record.total}
        kind = "base_flaky" if record.comes_and_goes else "base_seen"
        yield say(kind, last.url, branch=record.branch, sha=_short(last.sha), **counts)


def seen_on_other_pulls(case: Case) -> Iterator[Evidence]:
    if case.sightings:
        yield say("seen_on_other_pulls", case.sightings[0].url, pulls=_pulls(case.sightings))


def inherited(case: Case) -> Iterator[Evidence]:
    if below := case.inherited:
        yield say("pull_below", below.url, pull=below.pull_number, sha=_short(below.sha))


def ran_out_too(case: Case) -> Iterator[Evidence]:
    if case.ran_out_too:
        yield say("ran_out_too", case.ran_out_too)


def circumstances(case: Case) -> Iterator[Evidence]:
    """What is worth saying whatever the verdict."""
    if case.landed and (record := case.base):
        if record.broken_since:
            yield say("failing_since", record.broken_since.url, sha=_short(record.broken_since.sha))
        if record.last_good:
            yield say("last_good", record.last_good.url, sha=_short(record.last_good.sha))
    if (flake := case.flake) and (surge := flake.surge):
        usual = {"branch": flake.branch, "failures": flake.failures, "runs": flake.runs}
        yield say("test_surge", flake.url, own_failures=surge.failures, own_runs=surge.runs, **usual)
    for repeat in case.repeats:
        if repeat.sick_machine:
            yield say("rerun_sick_machine", repeat.url, machine=repeat.sick_machine)
    if outage := case.outage:
        yield say("outage_over" if outage.is_over else "outage", outage.url, pulls=outage.pulls)
    if case.is_being_rerun:
        yield say("rerun_under_way", case.url)


def _short(sha: str) -> str:
    return sha[:7]


def _pulls(sightings: Sequence[Sighting]) -> str:
    numbers = sorted({sighting.pull_number for sighting in sightings}, reverse=True)
    named = ", ".join(f"#{number}" for number in numbers[:_PULLS_NAMED])
    more = f" and {len(numbers) - _PULLS_NAMED} more" if len(numbers) > _PULLS_NAMED else ""
    return f"PR{'s' if len(numbers) > 1 else ''} {named}{more}"
