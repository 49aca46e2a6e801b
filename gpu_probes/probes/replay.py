"""Does the test fail at the pull request's head, at its base, or now and then?"""

from gpu_probes.builds import built
from gpu_probes.experiment import Experiment
from gpu_probes.models import MAX_TEXT, Check, Outcome, ProbeResult, Progress, Reading, Replay, Side


def run(experiment: Experiment) -> ProbeResult:
    # The base is done with before any of the PR's code runs, so that code cannot make it fail.
    base = _run_side(experiment, "base")
    head = _run_side(experiment, "head")
    counts = Replay(head, base)
    checks = [
        Check(f"passes at the {name}", not side.failures, f"{side.failures} of {side.runs} runs failed")
        for name, side in (("base", base), ("head", head))
    ]
    outcome = Outcome.NOT_REPRODUCED if counts.reading is Reading.HEAD_PASSES else Outcome.REPRODUCED
    return experiment.result(outcome, summarise(counts), checks, replay=counts)


def summarise(counts: Replay) -> str:
    head, base = counts.head, counts.base
    summary = f"The test failed {head.failures} of {head.runs} runs at the head"
    summary += f" and {base.failures} of {base.runs} at the base"
    if counts.reading in (Reading.HEAD_ONLY, Reading.MIXED):
        weight = "significantly more often at the head" if counts.significant else "which could be luck"
        summary += f", {weight} (p = {counts.p_value:.2g})"
    return summary


def _run_side(experiment: Experiment, side: str) -> Side:
    params, failed = experiment.request.params, []
    experiment.report(Progress(f"Building the {side}"))
    with built(experiment, params[side], side) as build:
        for number in range(1, params["runs"] + 1):
            experiment.report(Progress(f"At the {side}: run {number} of {params['runs']}"))
            if (finished := build.run_test()).status != 0:
                failed.append(finished.output[-MAX_TEXT:])
    return Side(params["runs"], len(failed), failed[0] if failed else "")
