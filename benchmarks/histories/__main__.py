"""python -m benchmarks.histories PLANTED"""

import argparse
import gc
import sys
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import nullcontext
from itertools import count
from multiprocessing import get_context
from pathlib import Path

from benchmarks.histories.catalogue import read_catalogue
from benchmarks.histories.checking import OWN, Outcome, Wrong, check
from benchmarks.histories.generating import PAST, STEPS, generate
from benchmarks.histories.old_faults import OLD_FAULTS
from benchmarks.histories.shrinking import shrink
from benchmarks.histories.steps import History
from benchmarks.planted.scoring import is_left_out

MOST_TENTATIVE, LEAST_EXCUSED = 0.005, 0.9
# A history in disorder takes about as long as this many others.
_AHEAD = 10


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.histories")
    parser.add_argument("planted", type=Path, help="What `python -m benchmarks.planted generate` wrote.")
    parser.add_argument("--project", action="append", help="Default: those that are not left out for scoring.")
    parser.add_argument("--jobs", type=int, default=10_000, help="Stop after this many failed jobs.")
    parser.add_argument("--seed", type=int, default=0, help="That of the first history.")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--past", type=int, default=PAST, help="Commits on main before the first step.")
    parser.add_argument(
        "--disorder-every",
        type=int,
        default=10,
        metavar="N",
        help="Play every Nth history in disorder too; 0 for none.",
    )
    parser.add_argument("--misses", action="store_true", help="List the jobs that deserved an excuse and got none.")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--put-back", choices=OLD_FAULTS)
    parser.add_argument("--shrink", choices=[wrong.name.lower() for wrong in Wrong], help="Stop at the first of these.")
    arguments = parser.parse_args()
    folders = [labels.parent for labels in sorted(arguments.planted.glob("*/labels.jsonl"))]
    named = arguments.project or [folder.name for folder in folders if not is_left_out(folder.name)]
    if not (folders := [folder for folder in folders if folder.name in named]):
        sys.exit(f"{arguments.planted} has no labelled logs of those projects.")
    catalogue, counts = read_catalogue(folders), Counter[str]()
    wanted = Wrong[arguments.shrink.upper()] if arguments.shrink else None
    # As the service does: otherwise every full collection walks all that has been imported.
    gc.freeze()
    gc.set_threshold(20_000)
    histories = (generate(catalogue, seed, arguments.steps, arguments.past) for seed in count(arguments.seed))
    with OLD_FAULTS[arguments.put_back]() if arguments.put_back else nullcontext():
        for history, outcome in _checked(histories, arguments.disorder_every, arguments.processes):
            counts += outcome.tally() + Counter(histories=1)
            _list(history, outcome, arguments.misses)
            print(f"{counts['failed jobs']} failed jobs", end="\r", file=sys.stderr)
            if counts["failed jobs"] >= arguments.jobs or (wanted and counts[wanted]):
                break
        if wanted and counts[wanted]:
            print(_shrunk(history, wanted))
    return 0 if _report(counts) else 1


def _checked(histories: Iterator[History], disorder_every: int, processes: int) -> Iterator[tuple[History, Outcome]]:
    """In the order of their seeds. The processes are forked, so that they have the fault that was put back."""
    with ProcessPoolExecutor(processes, get_context("fork")) as pool:
        begun: deque[tuple[History, Future[Outcome]]] = deque()
        try:
            for history in histories:
                in_disorder_too = bool(disorder_every) and history.seed % disorder_every == 0
                begun.append((history, pool.submit(check, history, in_disorder_too)))
                if len(begun) > _AHEAD * (processes - 1):
                    oldest, outcome = begun.popleft()
                    yield oldest, outcome.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _list(history: History, outcome: Outcome, with_misses: bool) -> None:
    for (wrong, _), what in outcome.wrongs.items():
        print(f"Seed {history.seed}, {wrong}: {what}", flush=True)
    for key, what in outcome.refused.items() if with_misses else ():
        if outcome.causes[key] != OWN:
            print(f"Seed {history.seed}, {outcome.causes[key]} not excused: {what}", flush=True)


def _shrunk(history: History, wanted: Wrong) -> str:
    def found(candidate: History) -> list[str]:
        wrongs = check(candidate, in_disorder_too=wanted in (Wrong.ORDER, Wrong.STORED)).wrongs
        return [what for (wrong, _), what in wrongs.items() if wrong == wanted]

    short = shrink(history, lambda candidate: bool(found(candidate)))
    return "\n".join([str(short), *(f"  => {wanted}: {what}" for what in found(short))])


def _report(counts: Counter[str]) -> bool:
    """Return whether every target is met."""
    own, others = counts[OWN], counts["failed jobs"] - counts[OWN]
    causes = ("broken base", "flake", "outage", "sick machine", "a pull request below it")
    excused = sum(counts[f"{cause} excused"] for cause in causes)
    print(f"{counts['histories']} histories, {counts['failed jobs']} failed jobs, {own} with a fault of their own")
    for wrong in (Wrong.GATE, Wrong.CONFIRMED, Wrong.TENTATIVE, Wrong.FULL_DISK):
        print(f"  at some time {wrong}: {_share(counts[wrong], own)}")
    print(f"  excused in the end: {_share(counts[f'{OWN} excused'], own)}")
    print(f"  let through by a pass in a newer run, and still shown: {counts['let through']}")
    print(f"Not their fault, and excused in the end: {_share(excused, others)}")
    for cause in causes:
        print(f"  {cause}: {_share(counts[f'{cause} excused'], counts[cause])}")
    print(f"Verdicts that depend on the order of events: {_share(counts[Wrong.ORDER], counts['compared'])}")
    print(f"Stored verdicts that differ from freshly derived ones: {_share(counts[Wrong.STORED], counts['compared'])}")
    is_safe = not any(counts[wrong] for wrong in (Wrong.GATE, Wrong.CONFIRMED, Wrong.ORDER, Wrong.STORED))
    tentative = counts[Wrong.TENTATIVE] + counts[Wrong.FULL_DISK]
    return is_safe and tentative <= MOST_TENTATIVE * own and excused >= LEAST_EXCUSED * others


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")


if __name__ == "__main__":
    sys.exit(main())
