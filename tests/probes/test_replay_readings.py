"""From a replay's counts and output to a verdict, without a database."""

import pytest

from app.probes.results import symptoms_in
from app.probes.tables import ProbeState
from app.probes.trials import Trial
from app.triage.base_story import BaseRecord, BaseResult
from app.triage.base_story import Outcome as OnBase
from app.triage.case import Case
from app.triage.decide import decide
from classifiers.diagnosis import diagnose
from gpu_probes.models import Outcome, ProbeResult, Replay, Side
from tests.logs import failing_test

SAME, OTHER = failing_test(), failing_test(message="ZeroDivisionError: division by zero")


def verdict(head, base, /, head_output=SAME, base_output=SAME, **circumstances):
    at_head, at_base = symptoms_in(head_output if head else "", {}), symptoms_in(base_output if base else "", {})
    result = ProbeResult("replay", Outcome.REPRODUCED, "", replay=Replay(Side(5, head), Side(5, base)))
    trial = Trial("replay", ProbeState.DONE, result, at_head=at_head, at_base=at_base, is_tested_base=True)
    ruling = decide(Case(diagnose([SAME.encode()]).findings[0], trials=(trial,), **circumstances))
    return f"{ruling.verdict} {ruling.standing}"


@pytest.mark.parametrize(
    ("head", "base", "expected"),
    [
        (5, 0, "legit confirmed"),
        (4, 0, "legit confirmed"),
        (5, 1, "legit confirmed"),
        (5, 5, "upstream confirmed"),
        (2, 1, "flaky tentative"),
        # Never seen without the change; perhaps made certain by it; not seen at the head at all.
        (2, 0, "legit tentative"),
        (5, 2, "legit tentative"),
        (0, 5, "legit tentative"),
    ],
)
def test_the_counts(head, base, expected):
    assert verdict(head, base) == expected


@pytest.mark.parametrize("counts", [(5, 5), (2, 1)])
@pytest.mark.parametrize(
    "doubt",
    [
        {"base_output": OTHER},
        {"base_output": failing_test(message="assert 30 == 12")},
        {"head_output": OTHER, "base_output": OTHER},
        {"head_output": SAME + failing_test("test_more")},
        {"head_output": "", "base_output": ""},
        {"touches_set_up": True},
        {"diff_is_known": False},
        {"base": BaseRecord("main", reverted=BaseResult("a" * 40, OnBase.SAME))},
    ],
)
def test_what_keeps_a_failing_base_from_excusing(counts, doubt):
    assert verdict(*counts, **doubt) == "legit tentative"


def test_a_test_that_passes_in_the_bases_ci_is_not_upstream():
    assert verdict(5, 5, base=BaseRecord("main", nearest=BaseResult("a" * 40, OnBase.PASSED))) == "legit tentative"


@pytest.mark.parametrize(
    ("head", "base", "expected"), [(2, 1, "flaky confirmed"), (2, 0, "legit tentative"), (5, 0, "legit confirmed")]
)
def test_after_passing_on_rerun(head, base, expected):
    assert verdict(head, base, passed_on_rerun="https://example.com/run") == expected
