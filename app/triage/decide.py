"""From evidence to verdict. Pure, and in the order of the table in docs/verdicts.md."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from app.flaky_tests.rates import is_beyond_chance
from app.triage import explain, probe_evidence
from app.triage.base_story import Outcome
from app.triage.case import Case, Ruling, Standing
from app.triage.diff_suspects import is_exhaustion, is_lost_connection, is_used_up
from app.triage.evidence import Evidence, say
from app.triage.probe_evidence import Shown, showing
from classifiers.models import Kind, Verdict

# A rule stops excusing in a repository once reruns have refuted it this often, and more often than not.
MIN_REFUTATIONS = 3
# A flake's rate excuses a failed rerun only if it rests on this much, and never more failures in a row than these.
MIN_FLAKES, MIN_RUNS, LONGEST_BAD_LUCK = 2, 10, 3
# Here a flake that repeats is a lasting fault outside the change.
_OUTSIDE = (Kind.NETWORK, Kind.MACHINE, Kind.DEPENDENCY, Kind.SETUP)
# A compiler's word on the source itself. A crash may not recur, nor a missing header, which the build may generate.
_REPEATABLE = {
    *("cc/error", "cc/warning-as-error", "msvc/error", "fortran/error", "cython/error", "python/syntax-error"),
    *("nvcc/error", "nvcc/not-constant", "nvcc/execution-space", "nvcc/intrinsic-unavailable"),
    *("cuda/cusparse-undefined", "cuda/cusparse-signature", "cuda/library-undefined"),
    *("rustc/error", "rustc/diagnostic", "go/error", "jvm/compile-error", "tsc/error", "ocaml/error"),
}
_WORST_FIRST = (Verdict.LEGIT, Verdict.UNKNOWN, Verdict.UPSTREAM, Verdict.INFRA, Verdict.FLAKY)


def decide(case: Case) -> Ruling:
    ruling = (
        _introduced_in_replay(case)
        or _sick_machine(case)
        or _passed_on_rerun(case)
        or _broken_on_base(case)
        or _broken_below(case)
        or _broken_for_others(case)
        or _fails_on_base_in_replay(case)
        or _repeated(case)
        or _cause_confirmed(case)
        or _compiler_will_repeat(case)
        or _excused_by_rule(case)
        or _known_flake(case)
        or _not_excused(case)
    )
    standing = ruling.standing
    if (case.is_being_rerun or showing(case, Shown.UNDER_WAY)) and standing == Standing.TENTATIVE:
        standing = Standing.CHECKING
    evidence = (*probe_evidence.evidence(case, ruling.verdict), *ruling.evidence, *explain.circumstances(case))
    # That a probe could not run tells least.
    evidence = tuple(sorted(evidence, key=lambda item: item.kind == Shown.NO_RUNNER))
    return replace(ruling, standing=standing, evidence=evidence)


def decide_job(rulings: Sequence[Ruling]) -> Ruling:
    """A job is as bad as its worst failure. An excuse is only as sure as its weakest part."""
    verdict = min((ruling.verdict for ruling in rulings), key=_WORST_FIRST.index, default=Verdict.UNKNOWN)
    leading = [ruling for ruling in rulings if ruling.verdict == verdict]
    standings = [ruling.standing for ruling in (rulings if verdict.excuses else leading)] or [Standing.TENTATIVE]
    standing = (min if verdict.excuses else max)(standings, key=list(Standing).index)
    evidence = dict.fromkeys(item for ruling in sorted(rulings, key=severity) for item in ruling.evidence)
    is_new = bool(leading) and all(ruling.new_intermittent for ruling in leading)
    return Ruling(verdict, standing, tuple(evidence), is_new)


def severity(ruling: Ruling) -> int:
    return _WORST_FIRST.index(ruling.verdict)


def is_distrusted(borne_out: int, refuted: int) -> bool:
    return refuted >= MIN_REFUTATIONS and refuted > borne_out


def _introduced_in_replay(case: Case) -> Ruling | None:
    if not (showing(case, Shown.INTRODUCED) or showing(case, Shown.KERNEL_FAULT)):
        return None
    return Ruling(Verdict.LEGIT, Standing.CONFIRMED, (*explain.diff(case), *explain.base(case)))


def _sick_machine(case: Case) -> Ruling | None:
    """An error that code can cause too is not proved to be the machine's."""
    if not showing(case, Shown.SICK_MACHINE):
        return None
    return Ruling(Verdict.INFRA, Standing.CONFIRMED if case.finding.kind == Kind.MACHINE else Standing.TENTATIVE, ())


def _passed_on_rerun(case: Case) -> Ruling | None:
    if (url := case.passed_on_rerun) is None:
        return None
    finding = case.finding
    if finding.generic:
        return Ruling(Verdict.UNKNOWN, Standing.TENTATIVE, (say("rerun_unexplained", url),))
    passed = say("rerun_passed", url)
    if not _may_be_a_race(case):
        verdict = Verdict.INFRA if finding.verdict == Verdict.INFRA else Verdict.FLAKY
        return Ruling(verdict, Standing.CONFIRMED, (*explain.rule(case), passed))
    if _is_surging(case):
        return Ruling(Verdict.LEGIT, Standing.TENTATIVE, (passed, *explain.diff(case)))
    if (elsewhere := tuple(_seen_without_this_change(case))) or showing(case, Shown.FLAKY_ON_BASE):
        return Ruling(Verdict.FLAKY, Standing.CONFIRMED, (*elsewhere, passed))
    return _new_intermittent(case, say("rerun_new_intermittent", url))


def _broken_on_base(case: Case) -> Ruling | None:
    base = case.base
    if case.landed or base is None or base.broken_since is None:
        return None
    # Rebasing cures neither a flake nor a network that was down for the base too.
    comes_and_goes = base.comes_and_goes or case.flake is not None
    if (comes_and_goes and not _is_repeated(case)) or _rule_excuses(case) or _is_surging(case):
        return None
    # The base's outage says nothing about a mirror that this change has put in its place.
    if (case.finding.verdict.excuses and not _diff_is_clear(case)) or _may_be_its_mirror(case):
        return None
    is_sure = (base.is_exact or _tested_base_is_broken(case)) and not comes_and_goes
    return Ruling(Verdict.UPSTREAM, Standing.CONFIRMED if is_sure else Standing.TENTATIVE, explain.breakage(base))


def _broken_below(case: Case) -> Ruling | None:
    """A PR's run is never proof about a branch, so this opens no gate."""
    if case.inherited is None or case.finding.verdict.excuses:
        return None
    if not case.inherited.passed_on_rerun:
        return Ruling(Verdict.UPSTREAM, Standing.TENTATIVE, tuple(explain.inherited(case)))
    if _is_repeated(case) or not _diff_is_clear(case):
        return None
    return Ruling(Verdict.FLAKY, Standing.TENTATIVE, tuple(explain.inherited(case)))


def _broken_for_others(case: Case) -> Ruling | None:
    """The base's own run may have been cancelled, or stopped by something else."""
    base = case.base
    if case.landed or base is None or not base.failures or base.comes_and_goes or base.differing or case.flake:
        return None
    has_passed = base.is_exact and base.nearest is not None and base.nearest.outcome == Outcome.PASSED
    others = [sighting for sighting in case.sightings if sighting.is_on_same_base]
    if has_passed or not others or any(sighting.passed_on_rerun for sighting in case.sightings):
        return None
    if case.finding.verdict.excuses or not _diff_is_clear(case):
        return None
    evidence = (say("same_base", others[0].url, pull=others[0].pull_number), *explain.seen_on_base(case))
    return Ruling(Verdict.UPSTREAM, Standing.TENTATIVE, evidence)


def _fails_on_base_in_replay(case: Case) -> Ruling | None:
    if showing(case, Shown.FLAKY_ON_BASE):
        return Ruling(Verdict.FLAKY, Standing.TENTATIVE, tuple(explain.flake_history(case)))
    if showing(case, Shown.BROKEN_ON_BASE):
        return Ruling(Verdict.UPSTREAM, Standing.CONFIRMED if _tested_base_is_broken(case) else Standing.TENTATIVE, ())
    return None


def _repeated(case: Case) -> Ruling | None:
    if not _is_repeated(case):
        return None
    finding, repeats = case.finding, [repeat for repeat in case.repeats if not repeat.sick_machine]
    again = say("rerun_repeated", repeats[-1].url)
    is_outside = finding.verdict == Verdict.INFRA or (finding.verdict == Verdict.FLAKY and finding.kind in _OUTSIDE)
    is_outside |= bool(finding.test) and is_lost_connection(finding)
    # A network that has failed this test for others is no more the change's fault for staying down.
    is_shared = _others_have_it_now(case) or (finding.kind == Kind.NETWORK and any(_seen_without_this_change(case)))
    if not is_outside or not _diff_is_clear(case) or (finding.test and not is_shared):
        if _is_bad_luck(case):
            by_chance = say("rerun_by_chance", repeats[-1].url)
            return Ruling(Verdict.FLAKY, Standing.TENTATIVE, (*explain.flake_history(case), by_chance))
        evidence = (again, *explain.diff(case), *explain.base(case))
        return Ruling(Verdict.LEGIT, Standing.CONFIRMED, evidence)
    if finding.test or is_exhaustion(finding):
        if is_shared:
            evidence = (again, *_seen_without_this_change(case))
            return Ruling(Verdict.INFRA, Standing.TENTATIVE, evidence)
        kind = "rerun_other_machine" if repeats[-1].on_another_machine else "rerun_exhausted"
        return Ruling(Verdict.UNKNOWN, Standing.TENTATIVE, (say(kind, repeats[-1].url), *explain.base(case)))
    follows_the_job = finding.kind == Kind.MACHINE and any(repeat.on_another_machine for repeat in repeats)
    if follows_the_job and not case.outage and not any(_seen_without_this_change(case)):
        return Ruling(Verdict.UNKNOWN, Standing.TENTATIVE, (say("rerun_other_machine", repeats[-1].url),))
    return Ruling(Verdict.INFRA, Standing.CONFIRMED, (again,))


def _cause_confirmed(case: Case) -> Ruling | None:
    """The probe shows that the error is real and lasting. Whose it is, only the diff and the base can say."""
    if not showing(case, Shown.CAUSE):
        return None
    return Ruling(Verdict.LEGIT, Standing.CONFIRMED, (*explain.diff(case), *explain.base(case)))


def _compiler_will_repeat(case: Case) -> Ruling | None:
    finding, base = case.finding, case.base
    is_diagnostic = finding.rule in _REPEATABLE and finding.verdict == Verdict.LEGIT and not finding.test
    passes_on_base = base and base.nearest and base.nearest.outcome == Outcome.PASSED and not base.failures
    if not (is_diagnostic and case.edits_file and passes_on_base) or case.passed_in_newer_run:
        return None
    return Ruling(Verdict.LEGIT, Standing.CONFIRMED, (*explain.diff(case), *explain.base(case)))


def _excused_by_rule(case: Case) -> Ruling | None:
    if not _rule_excuses(case):
        return None
    if _may_have_used_it_up(case):
        return Ruling(Verdict.UNKNOWN, Standing.TENTATIVE, (say("rule_used_up", case.url), *explain.base(case)))
    evidence = (*explain.rule(case), *explain.ran_out_too(case), *explain.flake_history(case))
    return Ruling(case.finding.verdict, Standing.TENTATIVE, evidence)


def _known_flake(case: Case) -> Ruling | None:
    history = tuple(explain.flake_history(case))
    is_excused = history and _diff_is_clear(case) and not _is_surging(case)
    return Ruling(Verdict.FLAKY, Standing.TENTATIVE, history) if is_excused else None


def _not_excused(case: Case) -> Ruling:
    finding, record = case.finding, case.rule_record
    evidence = [*explain.diff(case), *explain.base(case)]
    if finding.verdict == Verdict.FLAKY and is_distrusted(record.borne_out, record.refuted):
        evidence.insert(0, explain.distrust(case))
    url = case.passed_in_newer_run
    if url and not finding.generic and _may_be_a_race(case) and not any(_seen_without_this_change(case)):
        return _new_intermittent(case, say("newer_run_new_intermittent", url))
    is_real = finding.verdict == Verdict.LEGIT or (finding.verdict.excuses and case.changed_file is not None)
    return Ruling(Verdict.LEGIT if is_real else Verdict.UNKNOWN, Standing.TENTATIVE, tuple(evidence))


def _new_intermittent(case: Case, passed: Evidence) -> Ruling:
    return Ruling(Verdict.LEGIT, Standing.TENTATIVE, (passed, *explain.diff(case)), new_intermittent=True)


def _may_be_a_race(case: Case) -> bool:
    """Whether the change could have brought a failure like this that comes and goes."""
    finding = case.finding
    if finding.test:
        return True
    if finding.kind == Kind.NETWORK and finding.verdict.excuses:
        return False
    if finding.verdict.excuses or finding.kind in _OUTSIDE:
        return case.changed_source is not None
    return not (finding.kind in (Kind.BUILD, Kind.LINT) and _diff_is_clear(case))


def _rule_excuses(case: Case) -> bool:
    finding, record = case.finding, case.rule_record
    if finding.verdict == Verdict.FLAKY and is_distrusted(record.borne_out, record.refuted):
        return False
    return finding.verdict.excuses and _diff_is_clear(case)


def _may_be_its_mirror(case: Case) -> bool:
    return is_lost_connection(case.finding) and case.changed_set_up is not None


def _diff_is_clear(case: Case) -> bool:
    return case.diff_is_known and case.changed_file is None


def _tested_base_is_broken(case: Case) -> bool:
    replay = showing(case, Shown.BROKEN_ON_BASE)
    return replay is not None and replay.is_tested_base and not (case.base and case.base.comes_and_goes)


def _is_surging(case: Case) -> bool:
    """The change may have made a rare race a common one."""
    is_outage = (case.finding.verdict.excuses or is_lost_connection(case.finding)) and _others_have_it_now(case)
    return case.flake is not None and case.flake.surge is not None and not is_outage


def _is_bad_luck(case: Case) -> bool:
    """A test that flakes often enough will now and then fail its rerun too."""
    if flake := case.flake:
        failures, runs = flake.failures, flake.runs
    elif case.base and case.base.comes_and_goes:
        failures, runs = len(case.base.failures), case.base.total
    else:
        return False
    if failures < MIN_FLAKES or runs < MIN_RUNS or _is_surging(case) or not _diff_is_clear(case):
        return False
    # A disk that has filled up on the base now and then says nothing about why it is full here.
    if is_exhaustion(case.finding):
        return False
    streak = 1 + len(case.repeats)
    return streak <= LONGEST_BAD_LUCK and not is_beyond_chance(streak, streak, failures / runs)


def _is_repeated(case: Case) -> bool:
    return any(not repeat.sick_machine for repeat in case.repeats)


def _others_have_it_now(case: Case) -> bool:
    is_on_base = case.base is not None and case.base.broken_since is not None and not case.landed
    is_alongside = not is_exhaustion(case.finding) and any(sighting.is_alongside for sighting in case.sightings)
    return is_on_base or case.outage is not None or is_alongside or case.ran_out_too is not None


def _may_have_used_it_up(case: Case) -> bool:
    """The base gets by with the same machines, and no one else is short."""
    has_base_result = case.base is not None and case.base.nearest is not None
    return is_used_up(case.finding) and has_base_result and not _others_have_it_now(case)


def _seen_without_this_change(case: Case) -> Iterator[Evidence]:
    if not _diff_is_clear(case):
        yield from explain.seen_on_base(case)
        return
    yield from tuple(explain.flaky_test(case)) or explain.seen_on_base(case)
    yield from explain.seen_on_other_pulls(case)
    yield from explain.ran_out_too(case)
