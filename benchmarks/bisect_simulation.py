"""How often does `bisect` name the right commit? Runs its search, with the default parameters, on made-up ranges."""

import argparse
import itertools
import random
import statistics
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from gpu_probes import search
from gpu_probes.models import PARAMETERS
from gpu_probes.models.bisect import Tried

COMMITS = 64
RUNS, CONFIDENCE, MAX_BUILDS = (PARAMETERS["bisect"][name].default for name in ("runs", "confidence", "max_builds"))


@dataclass(frozen=True)
class Trial:
    named: int | None
    builds: int
    runs: int


def simulate(culprit: int, rate: float, generator: random.Random, unbuildable: Collection[int] = ()) -> Trial:
    """From `culprit` on, a run fails at `rate`. Commit 0 is the base."""
    commits, builds = [Tried(str(index)) for index in range(COMMITS + 1)], 0
    while builds < MAX_BUILDS and (visit := search.next_visit(commits, RUNS, CONFIDENCE / 100)):
        builds += 1
        commit = replace(commits[visit.index], skipped="does not build" if visit.index in unbuildable else "")
        while visit.wants_more(commit):
            fails = visit.index >= culprit and generator.random() < rate
            commit = replace(commit, failures=commit.failures + fails, passes=commit.passes + (not fails))
        commits[visit.index] = commit
    runs = sum(commit.passes + commit.failures for commit in commits)
    return Trial(search.culprit(commits, RUNS, CONFIDENCE / 100), builds, runs)


def intermittent(rate: float, trials: int, seed: int, *, older: bool = False) -> str:
    generator = random.Random(seed)
    culprits = [0 if older else generator.randint(1, COMMITS) for _ in range(trials)]
    results = [simulate(culprit, rate, generator) for culprit in culprits]
    right = sum(result.named == culprit for result, culprit in zip(results, culprits, strict=True))
    unnamed = sum(result.named is None for result in results)
    builds, runs = [result.builds for result in results], [result.runs for result in results]
    return (
        f"fails {rate:.0%} of runs{', at the base too' * older}: right {right / trials:.2%}, "
        f"wrong {(trials - right - unnamed) / trials:.2%}, could not tell {unnamed / trials:.2%}; "
        f"median {statistics.median(builds):g} builds (most {max(builds)}) and {statistics.median(runs):g} runs"
    )


def with_two_unbuildable(every: int) -> str:
    """Placements in which the culprit and its parent build; in the others, no search could name one commit."""
    placements = [
        (culprit, pair)
        for culprit in range(1, COMMITS + 1)
        for pair in itertools.combinations(range(1, COMMITS), 2)
        if not {culprit, culprit - 1} & set(pair)
    ][::every]
    results = [(culprit, simulate(culprit, 1, random.Random(0), pair)) for culprit, pair in placements]
    right, builds = sum(culprit == trial.named for culprit, trial in results), Counter(t.builds for _, t in results)
    return f"always fails, two do not build: right in {right} of {len(results)}; builds {dict(sorted(builds.items()))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="for each failure rate")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, help="try only every Nth placement of the unbuildable commits")
    options = parser.parse_args()
    for rate in (0.7, 0.3, 0.1):
        print(intermittent(rate, options.trials, options.seed), flush=True)
    print(intermittent(0.3, options.trials, options.seed, older=True), flush=True)
    print(with_two_unbuildable(options.every))


if __name__ == "__main__":
    main()
