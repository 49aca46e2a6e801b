"""A nightly job breaks after 64 commits. Another pull request then fails too, and its comment must name the culprit."""

import random
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from app.cli.demo.github.people import PullRequest
from benchmarks.probe_trials.bench import Bench, expect
from benchmarks.probe_trials.samples import DICE, GOOGLETEST, Edit, Sample, TrialError
from examples.loop import Loop

COMMITS, MAX_BUILDS = 64, 9
# More would use up the writes to GitHub that a service allows itself in an hour.
SEEDS_PER_SERVICE = 40
ANSWERS = ("Bisected on", "bisection was inconclusive", "names no commit")
KERNELS = "src/kernels.cu"
SYNTAX_ERROR = Edit(KERNELS, "BINS = 16;", "BINS = 16")
SHORT_SUM = Edit(KERNELS, "half > 0;", "half > 1;")
# The test draws one of ten sizes, and three of them are larger than this.
SHORT_GRID = Edit(KERNELS, "if (i < size) values", "if (i < size && i < 3584) values")


@dataclass(frozen=True)
class Breakage:
    culprit: PullRequest
    victim: PullRequest

    def answer(self, bench: Bench) -> str:
        if "Bisected on" in (answer := bench.line_with(self.victim, *ANSWERS)) and self.naming in answer:
            # Its pull request is looked up afterwards.
            return bench.line_with(self.victim, f"It came with PR `#{self.culprit.number}`")
        return answer

    @property
    def naming(self) -> str:
        assert self.culprit.state.merge_commit
        return f"{self.culprit.state.merge_commit.sha[:7]}` brought the failure in"


def break_main(sample: Sample, bug: Edit, culprit: int, unbuildable: Collection[int] = ()) -> Breakage:
    sample.nightly(passes=True)
    for number in range(1, COMMITS + 1):
        edits = [SYNTAX_ERROR] * (number in unbuildable) + [SYNTAX_ERROR.undone()] * (number - 1 in unbuildable)
        if number == culprit:
            guilty = sample.merge(f"Change {number}", bug, *edits)
        else:
            sample.land(f"Change {number}", *edits)
    sample.nightly(passes=False)
    sample.check(victim := sample.propose("Add notes", author="contributor"), passes=False)
    return Breakage(guilty, victim)


def certain_bug(bench: Bench) -> str:
    sample = Sample(bench.loop, GOOGLETEST, "[probes.bisect]\ncomment = true")
    # The two that do not build are where a search looks first.
    breakage = break_main(sample, SHORT_SUM, culprit=41, unbuildable=(32, 48))
    bench.start_agent(sample)
    answer = expect(breakage.answer(bench), breakage.naming)
    expect(bench.verdict(breakage.victim), "upstream")
    bench.loop.wait_until(lambda: any("This pull request broke" in c.body for c in breakage.culprit.state.comments))
    if sample.builds > MAX_BUILDS:
        raise TrialError(f"It took {sample.builds} builds")
    return f"{sample.builds} builds. {answer}"


def intermittent_bug(bench: Bench) -> str:
    sample = Sample(bench.loop, GOOGLETEST, "[probes.bisect]")
    breakage = break_main(sample, SHORT_GRID, culprit=23)
    bench.start_agent(sample)
    answer = expect(breakage.answer(bench), breakage.naming)
    return f"{sample.builds} builds. {answer}"


def seeded_bugs(bench: Bench, seeds: int) -> str:
    """On the CPU, with a bug that shows in 30% of runs."""
    counts = Counter[str]()
    for first in range(0, seeds, SEEDS_PER_SERVICE):
        with Loop() as loop:
            loop.start_service()
            counts.update(_play(replace(bench, loop=loop), range(first, min(first + SEEDS_PER_SERVICE, seeds))))
    score = ", ".join(f"{counts[name]} {name}" for name in ("right", "wrong", "could not tell"))
    if counts["right"] < 0.95 * seeds or counts["wrong"] >= 0.02 * seeds:
        raise TrialError(score)
    return score


def _play(bench: Bench, seeds: range) -> Iterator[str]:
    samples = {seed: Sample(bench.loop, DICE, "[probes.bisect]", f"example/dice-{seed}") for seed in seeds}
    bench.start_agent(*samples.values())
    for seed, sample in samples.items():
        sample.land("Set the seed", Edit("test_dice.py", '"", ""', f'"{seed}", "{sample.counter("runs")}"'))
        bug = Edit("test_dice.py", '", 0\n', '", 0.3\n')
        breakage = break_main(sample, bug, random.Random(seed).randint(1, COMMITS))
        answer = breakage.answer(bench)
        yield "right" if breakage.naming in answer else "wrong" if "Bisected on" in answer else "could not tell"
