"""When evidence with the same error shows the same failure, without a database."""

from dataclasses import replace

import pytest

from app.builds.same_failure import Difference, Symptom, difference, is_covered
from app.flaky_tests.classification import Health, Trial, classify
from app.triage.base_story import BaseResult, Outcome, read_base


def symptom(*values, **fields):
    return Symptom("error", values=values, **fields)


@pytest.mark.parametrize(
    ("own", "evidence", "is_same"),
    [
        ("3", ["3"], True),
        ("5", ["3"], False),
        ("4", ["3", "5"], True),
        ("50", ["3", "5"], False),
        ("71.5 GiB", ["2.01 GiB"], False),
        ("2.2 GiB", ["2.01 GiB"], False),
        ("2.4 GiB", ["2.01 GiB", "2.30 GiB"], True),
        ("1.01 GiB", ["990 MiB", "1020 MiB"], True),
        ("71.5 GiB", ["2.01 GiB", "2.30 GiB"], False),
        ("1.2e-3", ["1.1e-3", "1.4e-3"], True),
        ("480 s", ["1.02 s"], False),
        ("1.09 s", ["1.02 s"], True),
        ("980 ms", ["1.02 s", "1.03 s"], True),
        # A limit that never varies, a value that a commit changed, another unit, and no number.
        ("35 s", ["30 s", "30 s"], False),
        ("40", ["3", "3", "50", "50"], False),
        ("4 s", ["3 GiB", "5 GiB"], False),
        ("1.2.4", ["1.2.3", "1.2.5"], False),
    ],
)
def test_values_may_differ_as_far_as_they_vary(own, evidence, is_same):
    assert is_covered(symptom(own, "12"), [symptom(value, "12") for value in evidence]) == is_same


@pytest.mark.parametrize(("story", "is_same"), [("3535", True), ("3355", False), ("3553", False)])
def test_an_earlier_value_counts_only_if_the_breakage_keeps_coming_back_to_it(story, is_same):
    sample = [symptom(value) for value in story]
    own = symptom("3" if story[-1] == "5" else "5")
    assert (difference(own, sample[-1:], sample) is None) == is_same


def test_a_difference_names_both_values():
    seen = [symptom("0", "2.01 GiB")]
    assert difference(symptom("0", "71.5 GiB"), seen, seen) == Difference("71.5 GiB", "2.01 GiB")
    assert difference(symptom("0"), seen, seen) == Difference("0", "0, 2.01 GiB")


@pytest.mark.parametrize(
    ("own", "evidence", "is_same"),
    [
        (symptom(occurrences=3), [symptom()], False),
        (symptom(occurrences=2), [symptom(), symptom()], False),
        (symptom(), [symptom(occurrences=3)], True),
        (symptom(tests=("b",)), [symptom(tests=("a", "b"), occurrences=2)], True),
        (symptom(tests=("a", "b"), occurrences=2), [symptom(tests=("a", "c"), occurrences=2)], False),
        (symptom(tests=("a", "b"), occurrences=2), [symptom(tests=("a",)), symptom(tests=("b",))], True),
        (symptom(tests=("a",), occurrences=2), [symptom(tests=("a", "b"), occurrences=2)], False),
        (symptom(tests=("a",)), [symptom()], False),
        (symptom("4", tests=("a",)), [symptom("3", tests=("a",)), symptom("5", tests=("b",))], False),
        (symptom("502", occurrences=4, is_outside=True), [symptom("503", is_outside=True)], True),
        (symptom("404"), [symptom(status, is_outside=True) for status in ("429", "503")], False),
        (symptom(), [Symptom("another")], False),
        (Symptom(), [Symptom()], False),
    ],
)
def test_the_evidence_must_show_all_of_the_failure(own, evidence, is_same):
    assert is_covered(own, evidence) == is_same


def on_base(own, story):
    """A word for each commit: `.` passed, and a value failed; with `~` it passed on rerun, `!` reverts, `#` is ours."""
    results = []
    for number, word in enumerate(story.split()):
        value, message = word.strip("~!#"), "Revert" if "!" in word else "(#1)" if "#" in word else ""
        outcome = Outcome.PASSED if value == "." else Outcome.FLIPPED if "~" in word else Outcome.SAME
        results.append(
            BaseResult(str(number), outcome, message=message, seen=() if value == "." else (symptom(value),))
        )
    record = read_base("main", symptom(own), results, results[-1].sha, can_flake=True, own_marks=["(#1)"])
    return "flaky" if record.comes_and_goes else "broken" if record.broken_since else "not excused"


@pytest.mark.parametrize(
    ("own", "story", "reading"),
    [
        ("3", ". 3", "broken"),
        ("5", ". 3", "not excused"),
        ("4", ". 3 5 6", "broken"),
        ("3", "3 3 3 . 50", "not excused"),
        ("13", "11 . 14 . 12 .", "not excused"),
        ("11", "11 . 14 .", "not excused"),
        ("13", "11~ . 14~ .", "flaky"),
        ("0.13", "0.11 . 0.14 .", "flaky"),
        ("9.5", "0.11 . 0.14 .", "not excused"),
        ("71.5", ". 2.01 71.5 2.01!", "not excused"),
        ("71.5", "71.5# . 2.01", "not excused"),
    ],
)
def test_what_counts_as_varying_on_the_base(own, story, reading):
    assert on_base(own, story) == reading


def test_a_test_that_the_base_has_since_mended_is_not_covered():
    both = symptom(tests=("a", "b"), occurrences=2)
    results = [
        BaseResult("1", Outcome.SAME, seen=(both,)),
        BaseResult("2", Outcome.SAME, seen=(symptom(tests=("a",)),)),
    ]
    record = read_base("main", both, results, "2", can_flake=True)
    assert (record.broken_since, record.differing.difference) == (None, Difference("2 tests", "1 of them"))


@pytest.mark.parametrize(("numbers", "health"), [("777", Health.FLAKY), ("789", Health.HEALTHY)])
def test_three_bugs_at_one_assertion_are_no_flaky_test(numbers, health):
    failures = [Trial(f"bad {at}", failed=True, signature="s", counts=(number,)) for at, number in enumerate(numbers)]
    trials = [each for bad in failures for each in (bad, replace(bad, sha=f"after {bad.sha}", failed=False))]
    assert classify(trials).health == health
