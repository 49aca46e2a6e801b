"""`decide` against the table in docs/verdicts.md, row by row. Rows that share a number are a, b and so on."""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest

from app.builds.same_failure import Symptom
from app.probes.tables import ProbeState
from app.probes.trials import Trial
from app.triage.base_story import BaseRecord, BaseResult, Outcome
from app.triage.case import Case, Flake, Inherited, Outage, Repeat, RuleRecord, Ruling, Sighting, Standing, Surge
from app.triage.decide import decide, decide_job
from classifiers.models import Excerpt, Finding, Kind, Verdict
from classifiers.signatures import signature
from gpu_probes import models as probes


def finding(kind, verdict, text="It broke", **fields):
    excerpt = Excerpt(1, 1, text)
    return Finding(1, text, Verdict(verdict), signature(text), excerpt, "a/rule", kind=kind, message=text, **fields)


TEST = finding(Kind.TEST, "legit", test="test_a", tests=("test_a",))
CRASH, BUILD, LINT = (finding(kind, "legit") for kind in (Kind.RUNTIME, Kind.BUILD, Kind.LINT))
NETWORK, SET_UP, HARDWARE = finding(Kind.NETWORK, "flaky"), finding(Kind.SETUP, "infra"), finding(Kind.MACHINE, "infra")
NETWORK_IN_TEST = replace(NETWORK, test="test_a", tests=("test_a",))
FULL_DISK = finding(Kind.MACHINE, "infra", "No space left on device")
UNCLEAR, EXIT_CODE = finding(Kind.OTHER, "unknown"), finding(Kind.OTHER, "unknown", generic=True)


def probe(name, outcome=probes.Outcome.REPRODUCED, **fields):
    return {"trials": (Trial(name, ProbeState.DONE, probes.ProbeResult(name, outcome, ""), **fields),)}


def replay(head, base, is_tested_base=True):
    """Failures in five runs on each side."""
    sides, seen = probes.Replay(probes.Side(5, head), probes.Side(5, base)), (Symptom.of(TEST),)
    result = probes.ProbeResult("replay", probes.Outcome.REPRODUCED, "", replay=sides)
    return {
        "trials": (Trial("replay", ProbeState.DONE, result, at_head=seen, at_base=seen, is_tested_base=is_tested_base),)
    }


def broken_base(**fields):
    bad = BaseResult("b" * 40, Outcome.SAME)
    return {"base": BaseRecord("main", bad, broken_since=bad, failures=(bad,), **{"is_exact": True, **fields})}


GOOD = BaseResult("a" * 40, Outcome.PASSED)
BASE_PASSES = {"base": BaseRecord("main", GOOD)}
BASE_HAD_IT = {"base": BaseRecord("main", GOOD, failures=(BaseResult("b" * 40, Outcome.SAME),))}
BASE_FLAKES = {"base": replace(BASE_HAD_IT["base"], comes_and_goes=True)}
SICK = probe("health", machine="gpu-01")
PASSED, NEWER_RUN = {"passed_on_rerun": "url"}, {"passed_in_newer_run": "url"}
AGAIN, AGAIN_ELSEWHERE = {"repeats": (Repeat("url"),)}, {"repeats": (Repeat("url", on_another_machine=True),)}
SEEN, SEEN_TO_PASS = ({"sightings": (Sighting(2, "url", passed),)} for passed in (False, True))
SEEN_ALONGSIDE = {"sightings": (Sighting(2, "url", False, is_alongside=True),)}
OUTAGE = {"outage": Outage(3, False, "url")}
KNOWN_FLAKE, SURGE = ({"flake": Flake("main", 2, 40, "url", surge)} for surge in (None, Surge(4, 4)))
OFTEN = {"flake": Flake("main", 10, 40, "url")}
OFTEN_ON_BASE = {"base": replace(BASE_FLAKES["base"], failures=BASE_HAD_IT["base"].failures * 5, total=20)}
RAN_OUT_TOO = {"ran_out_too": "url"}
BELOW, FLAKED_BELOW = ({"inherited": Inherited(1, "c" * 40, "url", passed)} for passed in (False, True))
SEEN_ON_SAME_BASE = {"sightings": (Sighting(2, "url", False, is_on_same_base=True),)}
RESET = replace(TEST, text="E   ConnectionResetError: [Errno 104] Connection reset by peer")
LOST = finding(Kind.MACHINE, "infra", title="The runner was lost")
CHANGED, CHANGED_SET_UP, NO_DIFF = {"changed_source": "a.py"}, {"changed_set_up": "ci/run"}, {"diff_is_known": False}
REJECTED, EDITED = replace(BUILD, rule="cc/error"), CHANGED | {"file": "a.py", "edits_file": True}

# Each row's cases, and those that just miss it and so fall to another row.
CASES = [
    ("1", TEST, replay(5, 0), "legit confirmed"),
    ("1", TEST, replay(5, 0) | broken_base() | PASSED | KNOWN_FLAKE, "legit confirmed"),
    ("2", HARDWARE, SICK | AGAIN, "infra confirmed"),
    ("2", CRASH, SICK | broken_base(), "infra tentative"),
    ("10b", CRASH, SICK | {"touches_set_up": True}, "legit tentative"),
    ("10b", CRASH, probe("health", probes.Outcome.NOT_REPRODUCED, machine="gpu-01"), "legit tentative"),
    ("6d", CRASH, SICK | AGAIN_ELSEWHERE, "legit confirmed"),
    ("3a", NETWORK, PASSED | CHANGED | broken_base(), "flaky confirmed"),
    ("3a", HARDWARE, PASSED | CHANGED_SET_UP, "infra confirmed"),
    ("3a", BUILD, PASSED, "flaky confirmed"),
    ("3a", LINT, PASSED, "flaky confirmed"),
    ("3b", TEST, PASSED | SEEN, "flaky confirmed"),
    ("3b", TEST, PASSED | KNOWN_FLAKE, "flaky confirmed"),
    ("3b", TEST, PASSED | broken_base(), "flaky confirmed"),
    ("3b", BUILD, PASSED | CHANGED | BASE_HAD_IT, "flaky confirmed"),
    ("3b", TEST, PASSED | replay(2, 1), "flaky confirmed"),
    ("3c", TEST, PASSED | SURGE, "legit tentative"),
    ("3c", TEST, PASSED | BASE_PASSES, "legit tentative new"),
    ("3c", TEST, PASSED | SEEN | CHANGED, "legit tentative new"),
    ("3c", NETWORK_IN_TEST, PASSED, "legit tentative new"),
    ("3c", CRASH, PASSED, "legit tentative new"),
    ("3c", UNCLEAR, PASSED, "legit tentative new"),
    ("3c", BUILD, PASSED | CHANGED, "legit tentative new"),
    ("3c", BUILD, PASSED | CHANGED_SET_UP, "legit tentative new"),
    ("3c", BUILD, PASSED | NO_DIFF, "legit tentative new"),
    ("3c", FULL_DISK, PASSED | CHANGED, "legit tentative new"),
    ("3c", EXIT_CODE, PASSED, "unknown tentative"),
    ("4a", TEST, broken_base() | AGAIN | CHANGED, "upstream confirmed"),
    ("4a", TEST, broken_base(is_exact=False), "upstream tentative"),
    ("4a", TEST, broken_base(is_exact=False) | replay(5, 5), "upstream confirmed"),
    ("4a", TEST, broken_base(comes_and_goes=True) | AGAIN, "upstream tentative"),
    ("9", TEST, broken_base(comes_and_goes=True), "flaky tentative"),
    ("8b", NETWORK, broken_base(), "flaky tentative"),
    ("10b", NETWORK, broken_base() | CHANGED_SET_UP, "legit tentative"),
    ("10b", TEST, broken_base() | {"landed": True}, "legit tentative"),
    ("5", TEST, replay(5, 5) | AGAIN, "upstream confirmed"),
    ("5", TEST, replay(5, 5, is_tested_base=False), "upstream tentative"),
    ("5", TEST, replay(2, 1), "flaky tentative"),
    ("10b", TEST, replay(5, 5) | {"touches_set_up": True}, "legit tentative"),
    ("6a", FULL_DISK, AGAIN | BASE_PASSES, "unknown tentative"),
    ("6a", FULL_DISK, AGAIN | SEEN | BASE_HAD_IT, "unknown tentative"),
    ("6a", FULL_DISK, AGAIN | SEEN_ALONGSIDE, "unknown tentative"),
    ("6a", FULL_DISK, AGAIN | RAN_OUT_TOO, "infra tentative"),
    ("6a", NETWORK_IN_TEST, AGAIN | SEEN, "infra tentative"),
    ("6c", TEST, AGAIN | OFTEN, "flaky tentative"),
    ("6c", CRASH, AGAIN | OFTEN_ON_BASE, "flaky tentative"),
    ("6d", replace(FULL_DISK, test="test_a", tests=("test_a",)), AGAIN | OFTEN, "legit confirmed"),
    ("6d", TEST, AGAIN | OFTEN | CHANGED, "legit confirmed"),
    ("6d", TEST, AGAIN | {"flake": Flake("main", 2, 4, "url")}, "legit confirmed"),
    ("6d", TEST, AGAIN | {"flake": Flake("main", 10, 40, "url", Surge(6, 6))}, "legit confirmed"),
    ("6d", TEST, {"repeats": (Repeat("url"),) * 3, "flake": Flake("main", 30, 40, "url")}, "legit confirmed"),
    ("4b", TEST, BELOW | AGAIN | CHANGED, "upstream tentative"),
    ("4b", TEST, FLAKED_BELOW, "flaky tentative"),
    ("6d", TEST, FLAKED_BELOW | AGAIN, "legit confirmed"),
    ("4c", TEST, BASE_HAD_IT | SEEN_ON_SAME_BASE | AGAIN, "upstream tentative"),
    ("10b", TEST, BASE_PASSES | SEEN_ON_SAME_BASE, "legit tentative"),
    ("10b", TEST, BASE_HAD_IT | SEEN, "legit tentative"),
    ("10b", TEST, BASE_HAD_IT | SEEN_ON_SAME_BASE | CHANGED, "legit tentative"),
    ("10b", TEST, {"base": replace(BASE_HAD_IT["base"], is_exact=True)} | SEEN_ON_SAME_BASE, "legit tentative"),
    ("10b", RESET, broken_base() | CHANGED_SET_UP, "legit tentative"),
    ("6a", RESET, AGAIN | SEEN_ALONGSIDE, "infra tentative"),
    ("6d", RESET, AGAIN | SEEN, "legit confirmed"),
    ("3c", TEST, BELOW | PASSED, "legit tentative new"),
    ("8a", FULL_DISK, BASE_PASSES, "unknown tentative"),
    ("8a", FULL_DISK, BASE_FLAKES | SEEN_TO_PASS, "unknown tentative"),
    ("8b", FULL_DISK, BASE_PASSES | RAN_OUT_TOO, "infra tentative"),
    ("8b", FULL_DISK, {}, "infra tentative"),
    ("8b", LOST, BASE_PASSES, "infra tentative"),
    ("3a", FULL_DISK, BASE_PASSES | PASSED, "infra confirmed"),
    ("6a", FULL_DISK, AGAIN | OUTAGE, "infra tentative"),
    ("6a", FULL_DISK, AGAIN | broken_base(), "infra tentative"),
    ("6a", NETWORK_IN_TEST, AGAIN | OUTAGE, "infra tentative"),
    ("6b", NETWORK, AGAIN_ELSEWHERE, "infra confirmed"),
    ("6b", SET_UP, AGAIN, "infra confirmed"),
    ("6b", HARDWARE, AGAIN | BASE_PASSES, "infra confirmed"),
    ("6b", HARDWARE, AGAIN_ELSEWHERE | SEEN, "infra confirmed"),
    ("6b", HARDWARE, AGAIN_ELSEWHERE, "unknown tentative"),
    ("6d", TEST, AGAIN | KNOWN_FLAKE | SEEN_TO_PASS, "legit confirmed"),
    ("6d", NETWORK_IN_TEST, AGAIN, "legit confirmed"),
    ("6d", NETWORK, AGAIN | CHANGED_SET_UP, "legit confirmed"),
    ("6d", FULL_DISK, AGAIN | CHANGED | OUTAGE, "legit confirmed"),
    ("9", TEST, {"repeats": (Repeat("url", sick_machine="gpu-01"),)} | KNOWN_FLAKE, "flaky tentative"),
    ("7a", BUILD, probe("ptx-target") | SEEN_TO_PASS, "legit confirmed"),
    ("7b", REJECTED, EDITED | BASE_PASSES, "legit confirmed"),
    ("10b", REJECTED, EDITED, "legit tentative"),
    ("10b", REJECTED, CHANGED | BASE_PASSES, "legit tentative"),
    ("10b", REJECTED, EDITED | BASE_HAD_IT, "legit tentative"),
    ("10b", replace(REJECTED, rule="cc/crashed"), EDITED | BASE_PASSES, "legit tentative"),
    ("10a", REJECTED, EDITED | BASE_PASSES | NEWER_RUN, "legit tentative new"),
    ("3c", REJECTED, EDITED | BASE_PASSES | PASSED, "legit tentative new"),
    ("10b", BUILD, probe("ptx-target", probes.Outcome.INCONCLUSIVE), "legit tentative"),
    ("8b", NETWORK, {}, "flaky tentative"),
    ("8b", HARDWARE, KNOWN_FLAKE, "infra tentative"),
    ("8b", NETWORK, {"rule_record": RuleRecord(borne_out=3, refuted=3)}, "flaky tentative"),
    ("10b", NETWORK, {"rule_record": RuleRecord(borne_out=2, refuted=3)}, "unknown tentative"),
    ("10b", NETWORK, CHANGED_SET_UP, "legit tentative"),
    ("10b", NETWORK, NO_DIFF, "unknown tentative"),
    ("9", TEST, BASE_FLAKES, "flaky tentative"),
    ("9", TEST, SEEN_TO_PASS, "flaky tentative"),
    ("9", TEST, KNOWN_FLAKE | NEWER_RUN, "flaky tentative"),
    ("10b", TEST, SEEN, "legit tentative"),
    ("10b", TEST, SURGE, "legit tentative"),
    ("10b", TEST, KNOWN_FLAKE | CHANGED, "legit tentative"),
    ("10a", TEST, NEWER_RUN, "legit tentative new"),
    ("10b", LINT, NEWER_RUN, "legit tentative"),
    ("10b", TEST, NEWER_RUN | BASE_HAD_IT, "legit tentative"),
    ("10b", UNCLEAR, {}, "unknown tentative"),
    ("10b", EXIT_CODE, NEWER_RUN, "unknown tentative"),
]


def documented_rows():
    """The verdict and standing cells of each row."""
    page = (Path(__file__).parents[2] / "docs/verdicts.md").read_text(encoding="utf-8")
    table = page.partition("## The table")[2].partition("\n## ")[0]
    numbered = {}
    for number, cells in re.findall(r"(?m)^\| (\d*) ?\| (?!When)[^|]+\|(.+)", table):
        numbered.setdefault(number or [*numbered][-1], []).append(cells)
    return {
        number + ("abcd"[index] if len(rows) > 1 else ""): cells
        for number, rows in numbered.items()
        for index, cells in enumerate(rows)
    }


@pytest.mark.parametrize(("row", "failure", "facts", "expected"), CASES, ids=[case[0] for case in CASES])
def test_the_first_row_that_fits_decides(row, failure, facts, expected):
    ruling = decide(Case(failure, **facts))
    assert f"{ruling.verdict} {ruling.standing}{' new' * ruling.new_intermittent}" == expected
    assert ruling.evidence or not ruling.verdict.excuses
    documented = documented_rows()[row]
    assert f"`{ruling.verdict}`" in documented or "as the rule says" in documented
    assert ruling.standing in documented


def test_every_row_has_a_case():
    assert set(documented_rows()) == {case[0] for case in CASES}


@pytest.mark.parametrize("under_way", [{"is_being_rerun": True}, {"trials": (Trial("health", ProbeState.QUEUED),)}])
def test_a_rerun_or_a_probe_puts_only_a_tentative_verdict_under_check(under_way):
    assert decide(Case(NETWORK, **under_way)).standing == Standing.CHECKING
    assert decide(Case(TEST, **AGAIN, **under_way)).standing == Standing.CONFIRMED


def test_a_job_is_excused_only_if_every_failure_is_and_no_more_surely_than_the_weakest():
    rulings = [Ruling(verdict, standing, ()) for verdict in Verdict for standing in Standing]
    for pair in combinations(rulings, 2):
        job = decide_job(pair)
        assert job.verdict.excuses == all(ruling.verdict.excuses for ruling in pair)
        if job.verdict.excuses and job.standing == Standing.CONFIRMED:
            assert {ruling.standing for ruling in pair} == {Standing.CONFIRMED}
    assert decide_job([]).verdict == Verdict.UNKNOWN
