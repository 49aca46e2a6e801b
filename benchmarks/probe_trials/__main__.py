"""Plants faults in sample projects, and has the service, an agent and real probes find them.

All trials but `bisect-seeds` need a GPU, nvcc, compute-sanitizer, make, GoogleTest, pytest and PyTorch.
The exit status is 0 only if every comment has the planted answer.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from app.cli.demo.github.people import PullRequest, Repo
from benchmarks.probe_trials import bisect_trials, blame_trials, sanitize_trials, stress_trials
from benchmarks.probe_trials.bench import Bench
from benchmarks.probe_trials.samples import TrialError
from examples.loop import AS_NOBODY, Loop, StalledError, comment_on

Trial = Callable[[Bench], str]

# It needs the GPU to itself.
ALONE: dict[str, Trial] = {"held-memory": blame_trials.held_memory}
SHARING: dict[str, Trial] = {
    "bisect": bisect_trials.certain_bug,
    "bisect-intermittent": bisect_trials.intermittent_bug,
    "stress-race": stress_trials.race,
    "stress-polluted": stress_trials.polluted,
    "stress-sound-cpp": stress_trials.sound_cpp,
    "stress-sound-python": stress_trials.sound_python,
    **{
        f"sanitize-{name}-{language}": partial(sanitize_trials.planted, fault=fault, suite=suite)
        for name, fault in sanitize_trials.FAULTS.items()
        for language, suite in sanitize_trials.SUITES.items()
    },
    "broken-base": blame_trials.broken_base,
    "own-matrix": blame_trials.own_matrix,
}


def run(name: str, trial: Trial, options: argparse.Namespace, launcher: str = "") -> bool:
    began = time.monotonic()
    with Loop(options.patience) as loop:
        loop.start_service()
        try:
            is_met, report = True, trial(Bench(loop, options.replay_wrapper, launcher))
        except (TrialError, StalledError) as error:
            is_met, report = False, str(error)
        if options.comments or not is_met:
            pulls = [PullRequest(Repo(loop.hub, r), pull) for r in loop.hub.repositories for pull in r.pulls.values()]
            report = "\n".join([report, *filter(None, map(comment_on, pulls[-2:]))])
    print(f"\n== {name}: {'met' if is_met else 'MISSED'}, in {time.monotonic() - began:.0f} s\n{report}", flush=True)
    return is_met


def main() -> int:
    names = [*ALONE, *SHARING]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"trials: {', '.join(names)}, bisect-seeds")
    parser.add_argument("trials", nargs="*", default=names, metavar="TRIAL", help="default: all that need a GPU")
    parser.add_argument("--seeds", type=int, default=200, help="for bisect-seeds")
    parser.add_argument("--together", action="store_true", help="run at once the trials that can share a GPU")
    parser.add_argument("--comments", action="store_true", help="print each trial's comment whole")
    parser.add_argument("--patience", type=float, default=900, metavar="SECONDS", help="for one answer")
    parser.add_argument("--replay-wrapper", default=AS_NOBODY, required=os.geteuid() != 0, help="as for the agent")
    options = parser.parse_args()
    trials = ALONE | SHARING | {"bisect-seeds": partial(bisect_trials.seeded_bugs, seeds=options.seeds)}
    if unknown := [name for name in options.trials if name not in trials]:
        parser.error(f"there is no trial {unknown[0]!r}")
    together = [name for name in options.trials if options.together and name not in ALONE]
    results = [run(name, trials[name], options) for name in options.trials if name not in together]
    with ThreadPoolExecutor(len(trials)) as threads:
        # An agent with a launcher does not wait for an idle GPU.
        results += threads.map(lambda name: run(name, trials[name], options, launcher="env"), together)
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
