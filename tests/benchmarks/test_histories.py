"""A quick part of the generated histories, on what pytest prints for faults planted in our own small project."""

from collections import Counter
from dataclasses import replace
from itertools import islice

from benchmarks.histories.catalogue import Catalogue, Output, read_catalogue
from benchmarks.histories.checking import OWN, Wrong, check
from benchmarks.histories.generating import generate
from benchmarks.histories.old_faults import OLD_FAULTS
from benchmarks.histories.shrinking import shrink
from benchmarks.histories.steps import Action
from benchmarks.planted import generating as planting

# Short histories that go wrong with each fault. `--put-back NAME --steps 8 --past 1` finds others.
SEEDS = {"siblings": 120, "early-stops": 2845, "shared-commits": 633}


def planted(folder):
    pantry = planting.all_projects()["pantry"]
    first_cases = replace(pantry, cases=lambda *given: islice(pantry.cases(*given), 6))
    assert not planting.generate(first_cases, folder / "out", folder / "work").problems
    return read_catalogue([folder / "out/pantry"])


# One test, because each of the suite's processes would plant the faults for a fixture again.
def test_no_real_failure_gets_through_unless_an_old_fault_is_put_back(tmp_path):
    catalogue, counts = planted(tmp_path), Counter()
    for name, seed in SEEDS.items():
        history = generate(catalogue, seed, length=8, past=1)
        with OLD_FAULTS[name]():
            assert Wrong.GATE in {wrong for wrong, _ in check(history).wrongs}, name
        outcome = check(history, in_disorder_too=name == "siblings")
        assert outcome.wrongs == {}, history
        counts += outcome.tally()
    assert counts[OWN] and counts["compared"] and counts["broken base excused"] >= 0.9 * counts["broken base"] > 0


def test_a_history_shrinks_to_what_it_takes():
    bugs = [Output(f"bug {number}", ("",), can_race=True) for number in range(20)]
    history = generate(Catalogue({"project": bugs}, bugs[:1], bugs[:1]), seed=1)

    def merges_a_fault(candidate):
        faulty = {step.id for step in candidate.steps if step.fault}
        return any(step.action == Action.MERGE and step.pull in faulty for step in candidate.steps)

    assert len(history.steps) == 50 and merges_a_fault(history)
    short = shrink(history, merges_a_fault)
    assert ([bool(step.fault) for step in short.steps], short.flakes) == ([True, False], ())
