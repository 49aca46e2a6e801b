"""python -m benchmarks.planted generate|score OUT"""

import argparse
import shlex
import signal
import sys
from pathlib import Path

from benchmarks.planted import scoring
from benchmarks.planted.checkout import RecipeError
from benchmarks.planted.generating import all_projects, generate


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted")
    commands = parser.add_subparsers(required=True)
    generating = commands.add_parser("generate", help="Plant faults and keep the labelled logs.")
    generating.set_defaults(run=_generate)
    generating.add_argument("out", type=Path)
    generating.add_argument("--project", action="append", help="Default: those that have no labels and need no GPU.")
    generating.add_argument("--seed", type=int, default=0)
    generating.add_argument("--work", type=Path, help="For sources, builds and tools. Default: OUT-work.")
    score = commands.add_parser("score", help="Score the classifier on them.")
    score.set_defaults(run=_score, left_out=False)
    score.add_argument("out", type=Path)
    part = score.add_mutually_exclusive_group()
    part.add_argument("--left-out", action="store_true", help="The third of the projects that is kept for the end.")
    part.add_argument("--development", dest="left_out", action="store_false", help="The rest, and the default.")
    score.add_argument("--project", action="append", help="Only these projects of that part.")
    score.add_argument("--misses", action="store_true", help="List every log that was judged wrongly.")
    score.add_argument("--by", choices=["tool", "fault", "dress", "project"])
    score.add_argument("--command", default=str(Path(sys.executable).with_name("citriage")))
    arguments = parser.parse_args()
    return int(arguments.run(arguments))


def _generate(arguments: argparse.Namespace) -> int:
    # An interrupted run must still take its plant out of the checkout.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    projects, out = all_projects(), arguments.out.resolve()
    usual = [name for name, project in projects.items() if not project.needs_gpu]
    names = arguments.project or [name for name in usual if not (out / name / "labels.jsonl").exists()]
    if unknown := [name for name in names if name not in projects]:
        sys.exit(f"No recipe for {', '.join(unknown)}. There are: {', '.join(projects)}")
    work, failed = (arguments.work or out.with_name(f"{out.name}-work")).resolve(), False
    for name in names:
        try:
            outcome = generate(projects[name], out, work, arguments.seed)
            problems = outcome.problems
            print(f"{name}: {len(outcome.rows)} cases; {outcome.dropped} plants did not fail", flush=True)
        except RecipeError as error:
            problems = [f"{name}: {error}"]
        for problem in problems:
            print(f"NOT LABELLED {problem}", file=sys.stderr)
            failed = True
    return int(failed)


def _score(arguments: argparse.Namespace) -> int:
    folders = [
        labels.parent
        for labels in sorted(arguments.out.glob("*/labels.jsonl"))
        if scoring.is_left_out(labels.parent.name) == arguments.left_out
        and (not arguments.project or labels.parent.name in arguments.project)
    ]
    scores = scoring.score(folders, shlex.split(arguments.command))
    if not scores:
        sys.exit(f"{arguments.out} has no labelled logs in that part.")
    if arguments.misses:
        print(*(scoring.describe_miss(score) for score in scores if score.misses), sep="\n")
    if arguments.by:
        print(*scoring.breakdown(scores, arguments.by), sep="\n")
    print(*scoring.summary(scores), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
