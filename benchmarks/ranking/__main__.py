"""python -m benchmarks.ranking SET... [--write]

Each SET is a folder with a labels.jsonl, whose rows may name their `project`, or the planted benchmark's folder.
"""

import argparse
import zlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from benchmarks.ranking.choices import Choice, choices_in, labelled_logs
from benchmarks.ranking.fitting import fit, is_chosen_right
from classifiers.ranking import WEIGHTS_FILE

_FOLDS = 10
_HEADING = "# The weight of each signal in signals.py. Written by `python -m benchmarks.ranking --write`.\n"


def left_out(choices: list[Choice], names: list[str], part_of: Callable[[Choice], object]) -> list[bool]:
    """Whether each choice is made right by weights that were fitted without its part."""
    parts = set(map(part_of, choices))
    weights = {part: fit([choice for choice in choices if part_of(choice) != part], names) for part in parts}
    return [is_chosen_right(choice, weights[part_of(choice)]) for choice in choices]


def project_fold(choice: Choice) -> int:
    return zlib.crc32(choice.log.project.encode()) % _FOLDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true", help="Fit on all of the sets, and save the weights.")
    arguments = parser.parse_args()
    if len(arguments.sets) < 2:
        parser.error("give at least two sets, so that one can be left out")
    choices = choices_in([log for folder in arguments.sets for log in labelled_logs(folder)])
    names = sorted({name for choice in choices for clue in choice.signals for name in clue})
    marks = left_out(choices, names, project_fold), left_out(choices, names, lambda choice: choice.log.set)
    rows = defaultdict(list)
    for choice, *right in zip(choices, *marks, strict=True):
        rows[choice.log.set, choice.view].append((any(choice.right), *right))
    print(f"{'Set':12} {'View':14} {'Logs':>5} {'Among the clues':>17} {'Project left out':>17} {'Set left out':>17}")
    for (name, view), row in sorted(rows.items()):
        print(f"{name:12} {view:14} {len(row):5}", *(f"{mean(column):17.1%}" for column in zip(*row, strict=True)))
    if arguments.write:
        weights = fit(choices, names)
        WEIGHTS_FILE.write_text(_HEADING + "".join(f"{name} = {weights[name]}\n" for name in names))


if __name__ == "__main__":
    main()
