"""A nightly job breaks after 64 commits. Another pull request then fails too, and its comment must name the culprit."""

import random
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from app.cli.demo.github.people import PullRequest
from benchmarks.probe_trials.bench import Bench, expect
from benchmarks.probe_trials.samples import DICE, GOOGLETEST, Edit, Sample, TrialError

COMMITS, MAX_BUILDS = 64, 9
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
    """On the CPU, each in a repository of its own, with a bug that shows in 30% of runs."""
    samples = [Sample(bench.loop, DICE, "[probes.bisect]", f"example/dice-{seed}") for seed in range(seeds)]
    bench.start_agent(*samples)
    counts = Counter[str]()
    for seed, sample in enumerate(samples):
        sample.land("Set the seed", Edit("test_dice.py", '"", ""', f'"{seed}", "{sample.counter("runs")}"'))
        bug = Edit("test_dice.py", '", 0\n', '", 0.3\n')
        breakage = break_main(sample, bug, random.Random(seed).randint(1, COMMITS))
        answer = breakage.answer(bench)
        counts["right" if breakage.naming in answer else "wrong" if "Bisected on" in answer else "could not tell"] += 1
    score = ", ".join(f"{counts[name]} {name}" for name in ("right", "wrong", "could not tell"))
    if counts["right"] < 0.95 * seeds or counts["wrong"] >= 0.02 * seeds:
        raise TrialError(score)
    return score
