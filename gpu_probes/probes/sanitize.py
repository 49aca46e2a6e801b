"""Which kernel makes the illegal access, or has the race? Runs the test under compute-sanitizer."""

from dataclasses import dataclass, field, replace

from gpu_probes import sanitizer_output
from gpu_probes.budget import Budget, BudgetSpentError
from gpu_probes.builds import Build, UntestableError, built
from gpu_probes.checkout import output_check, wrapper_has
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import Check, Outcome, ProbeResult, Progress, quoted
from gpu_probes.models.sanitize import Fault, Findings, Sanitized

PROGRAM = "compute-sanitizer"
# The base has to go first, and must leave time for the head.
_BASE_SHARE = 0.5
# Set by `env` inside the wrapper, which may not pass variables on. PyTorch's cache would hide an overrun in its pool.
_VARIABLES = ("CUDA_LAUNCH_BLOCKING=1", "PYTORCH_NO_CUDA_MEMORY_CACHING=1")
_OPTIONS = ("--target-processes", "all", "--force-blocking-launches", "--show-backtrace", "device")
# Libraries try calls that may fail, and those reports would use up the tool's limit of 100.
_MEMCHECK_OPTIONS = ("--report-api-errors", "no")


@dataclass
class _Side:
    name: str
    tools: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    # The first thing that kept a tool from answering.
    obstacle: str | None = None

    def findings(self) -> Findings:
        return Findings(tuple(self.tools), tuple(self.faults))


def run(experiment: Experiment) -> ProbeResult:
    if refusal := experiment.policy.refusal(experiment.request):
        raise CannotTellError(refusal)
    if not wrapper_has(PROGRAM, experiment.policy):
        raise CannotTellError(
            f"`{PROGRAM}` does not start inside the replay wrapper; put the CUDA toolkit's on its PATH"
        )
    budget = Budget.of(experiment)
    # The base is done with before any of the PR's code runs, so that code cannot make it fail.
    base = _run_side(experiment, "base", budget.share(_BASE_SHARE))
    head = _run_side(experiment, "head", budget)
    found = Sanitized(head.findings(), base.findings())
    if head.faults:
        outcome, summary = Outcome.REPRODUCED, summarise(found)
    elif head.obstacle:
        outcome, summary = Outcome.INCONCLUSIVE, head.obstacle
    else:
        outcome = Outcome.NOT_REPRODUCED
        summary = f"No fault was found at the head by {', '.join(head.tools)}. That does not clear the change"
    return replace(experiment.result(outcome, summary, base.checks + head.checks), sanitize=found)


def summarise(found: Sanitized) -> str:
    fault = (found.head_only or found.head.faults)[0]
    summary = quoted(fault.kind) + (f" in {quoted(fault.kernel)}" if fault.kernel else "")
    if fault.file:
        summary += f" at {quoted(f'{fault.file}:{fault.line}')}"
    elif fault.kernel:
        summary += " (build with `-lineinfo` to get the line)"
    if found.head_only:
        return f"{summary}, at the head only"
    return summary + (", at the base too" if fault.tool in found.base.tools else "; the base could not be checked")


def _run_side(experiment: Experiment, name: str, budget: Budget) -> _Side:
    params, side = experiment.request.params, _Side(name)
    experiment.report(Progress(f"Building the {name}"))
    try:
        with built(experiment, params[name], name, budget) as build:
            for tool in params["tools"]:
                experiment.report(Progress(f"At the {name}: {tool}"))
                _run_tool(build, tool, side)
                # An illegal access ends the kernel, so the other tools would not see it run through.
                if tool == "memcheck" and side.faults:
                    break
    except BudgetSpentError as error:
        side.obstacle = f"{error} is spent"
        side.checks.append(Check(f"finishes at the {name}", False, side.obstacle))
    except UntestableError as error:
        side.obstacle = str(error)
        side.checks += error.checks
    return side


def _run_tool(build: Build, tool: str, side: _Side) -> None:
    options = ["--tool", tool, *_OPTIONS, *(_MEMCHECK_OPTIONS if tool == "memcheck" else ())]
    command = ["env", *_VARIABLES, PROGRAM, *options, *build.command([build.params["test"]])]
    name, faults = f"{tool} finds nothing at the {side.name}", list[Fault]()
    for _ in range(build.params["runs"]):
        finished = build.run(command)
        if faults := sanitizer_output.faults(tool, finished.output):
            break
        trouble = sanitizer_output.trouble(finished.output) if finished.status is not None else None
        if doubt := f"could not check the test: {quoted(trouble)}" if trouble else build.doubt(finished):
            side.obstacle = side.obstacle or f"At the {side.name}, {tool} {doubt}"
            side.checks.append(output_check(f"{tool} runs at the {side.name}", finished))
            return
    side.tools.append(tool)
    side.faults += faults
    side.checks.append(Check(name, not faults, "\n".join(fault.report for fault in faults[:3])))
