import json

from benchmarks.ranking.choices import AS_IS, UNFAMILIAR, choices_in, labelled_logs
from benchmarks.ranking.fitting import fit, is_chosen_right
from classifiers.ranking import WEIGHTS

LOG = "ERROR: the price list is missing\n" + "row\n" * 60 + "ERROR: the tax table is missing\n"


def choices_for(folder, log, line):
    (folder / "a.log").write_text(log)
    (folder / "labels.jsonl").write_text(json.dumps({"file": "a.log", "lines": [[line, line]]}))
    return choices_in(list(labelled_logs(folder)))


def test_the_fit_learns_whichever_line_the_labels_prefer(tmp_path):
    for line in (1, 62):
        choices = choices_for(tmp_path, LOG, line)
        assert is_chosen_right(choices[0], fit(choices, list(WEIGHTS)))


def test_a_rule_that_only_one_project_needs_is_hidden_in_the_unfamiliar_view(tmp_path):
    choices = choices_for(tmp_path, "src/a.c:3:1: error: unknown type name 'price'\n", 1)
    read_by = {choice.view: choice.read_by for choice in choices}
    assert read_by[AS_IS] and read_by[AS_IS].isdisjoint(read_by[UNFAMILIAR])


def test_every_signal_has_a_weight_and_every_weight_a_signal(tmp_path):
    log = "a.c:3:1: error: unknown type name 'x'\nb.c:3:1: error: unknown type name 'y'\n"
    assert {name for clue in choices_for(tmp_path, log, 1)[0].signals for name in clue} == set(WEIGHTS)
