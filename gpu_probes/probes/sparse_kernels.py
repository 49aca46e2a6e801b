"""Do cuSPARSE's kernels give SciPy's answers on each of this machine's GPUs?"""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from gpu_probes import git
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import Check, Outcome, ProbeResult, quoted
from gpu_probes.sparse.cases import Source
from gpu_probes.sparse.kernels import KERNELS
from gpu_probes.sparse.large import large_sources
from gpu_probes.sparse.matrix_file import MatrixError, read_matrix
from gpu_probes.sparse.suite import REPEATS, Tally, try_kernels


@dataclass(frozen=True)
class OwnMatrix:
    """The failing test's."""

    name: str
    source: Source | None = None
    oddities: list[str] = field(default_factory=list)
    # Why there is no source.
    obstacle: str = "the GPU had no room for it"


def run(experiment: Experiment) -> ProbeResult:
    own = own_matrix(experiment)
    sources = [own.source] if own and own.source else []
    apis = [api for op in experiment.request.params["ops"] for api in KERNELS[op]]
    tallies = try_kernels(apis, experiment.begin, len(experiment.environment.gpus), sources + large_sources())
    return conclude(experiment, tallies, own)


def own_matrix(experiment: Experiment) -> OwnMatrix | None:
    """A name from a log is a guess, so the other cases run without it. A file that someone gave us must be read."""
    params = experiment.request.params
    if (name := params.get("matrix")) is None:
        return None
    if refusal := experiment.policy.refusal(experiment.request):
        raise CannotTellError(refusal)
    try:
        if "repository" not in params:
            return OwnMatrix(Path(name).name, *read_matrix(Path(name)))
        with tempfile.TemporaryDirectory(prefix="matrix-") as folder:
            path = git.fetch_file(params["clone_url"], params["head"], name, Path(folder))
            return OwnMatrix(path.name, *read_matrix(path))
    except (MatrixError, CannotTellError) as error:
        if "repository" not in params:
            raise CannotTellError(f"The matrix {quoted(name)} cannot be used: {quoted(error)}") from None
        return OwnMatrix(Path(name).name, obstacle=quoted(error))


def conclude(experiment: Experiment, tallies: list[Tally], own: OwnMatrix | None = None) -> ProbeResult:
    checks, gpus = [tally.check() for tally in tallies], len(experiment.environment.gpus)
    kernels = {tally.api: tally.measurements() for tally in tallies}
    if own and own.source:
        checks.append(Check("the matrix is in canonical form", not own.oddities, ", ".join(own.oddities)))
    if failed := [tally for tally in tallies if tally.failures]:
        more = f"; {len(failed) - 1} more failed too" if len(failed) > 1 else ""
        summary = f"`{failed[0].api}` failed here: {quoted(failed[0].failures[0])}{more}"
        return experiment.result(Outcome.REPRODUCED, summary, checks, kernels=kernels)
    if untested := [tally.api for tally in tallies if not tally.passed]:
        raise CannotTellError(f"This cuSPARSE accepted no case of `{untested[0]}`", *checks)
    ops = experiment.request.params["ops"]
    summary = f"cuSPARSE {experiment.environment.cusparse} matches SciPy in {sum(t.passed for t in tallies)} cases"
    summary += f" of {', '.join(ops)}" if len(ops) < len(KERNELS) else ""
    summary += f" on {gpus} GPUs" if gpus > 1 else ""
    summary += f", each run {REPEATS} times"
    summary += _about(own, tallies) if own else ""
    if left_out := sum(tally.left_out for tally in tallies):
        summary += f"; there was too little memory for {left_out} more"
    if noisy := [f"`{tally.api}`" for tally in tallies if tally.noisy]:
        names = ", ".join(noisy) if len(noisy) < 3 else f"{len(noisy)} functions"
        summary += f"; rounding varies from run to run in {names}, which is normal"
    return experiment.result(Outcome.NOT_REPRODUCED, summary, checks, kernels=kernels)


def _about(own: OwnMatrix, tallies: list[Tally]) -> str:
    if not (own.source and any(own.source in tally.sources for tally in tallies)):
        return f"; the test's {quoted(own.name)} is not among them: {own.obstacle}"
    repaired = f", once its {' and '.join(own.oddities)} were put right" if own.oddities else ""
    return f"; they include the test's {quoted(own.name)}{repaired}"
