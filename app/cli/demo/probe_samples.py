"""A made-up GPU runner and probe results, each of which says so. No verdict rests on them."""

from dataclasses import asdict
from datetime import timedelta

import sqlalchemy as sa

from app.builds.project import Project
from app.probes.needs import Need
from app.probes.runners import add_runner
from app.probes.tables import Probe, ProbeState, Runner
from gpu_probes.models import PROBES, Capabilities, Check, Environment, Gpu, Outcome, ProbeResult

_NAME, _MADE_UP = "sample-runner", "Sample data, not a measurement"
_MACHINE = Environment((Gpu("Sample GPU", "9.0", 81920),), driver="550.54", cuda="12.4", cusparse="12.3.1")
_KERNELS = {
    api: {"passed": 10, "failed": 0, "noisy": 0, "unsupported": 0, "worst_epsilons": 1.0}
    for api in ("cusparseSpMV", "cusparseSpSV")
}


def _result(probe: str, outcome: Outcome, summary: str, checks: list[str], **measured: object) -> ProbeResult:
    made_up = tuple(Check(name, outcome == Outcome.NOT_REPRODUCED, _MADE_UP) for name in checks)
    return ProbeResult(probe, outcome, f"{_MADE_UP}: {summary}", made_up, _MACHINE, {**measured, "seconds": 1.5})


_RESULTS: tuple[tuple[dict[str, object], ProbeResult], ...] = (
    ({}, _result("health", Outcome.NOT_REPRODUCED, "1 GPU computed correctly", ["GPU 0 computation"])),
    (
        {"symbol": "cusparseScsrmm2"},
        _result("cusparse-symbol", Outcome.REPRODUCED, "`cusparseScsrmm2` is missing", ["exported by the library"]),
    ),
    (
        {"ops": ["spmv", "triangular-solve"]},
        _result("sparse-kernels", Outcome.NOT_REPRODUCED, "cuSPARSE matches SciPy", list(_KERNELS), kernels=_KERNELS),
    ),
)


def add_sample_runner(project: Project) -> None:
    add_runner(project.services, _NAME, [project])
    with project.write() as session:
        runner = session.scalars(sa.select(Runner).filter_by(name=_NAME)).one()
        # It was last seen a while ago, so that nothing waits for it.
        runner.seen_at = seen_at = project.now() - timedelta(minutes=20)
        runner.registration = Capabilities(_MACHINE, PROBES).to_json()
        asked = {"repository_id": project.id, "needs": asdict(Need()), "created_at": seen_at}
        for params, result in _RESULTS:
            question = {"key": f"sample/{result.probe}", "name": result.probe, "params": params, **asked}
            run = {"runner_id": runner.id, "finished_at": seen_at, "answer": result.to_json()}
            session.add(Probe(state=ProbeState.DONE, **question, **run))
        waiting = {"key": "sample/waiting", "name": "sparse-kernels", "params": {"ops": ["spgemm"]}}
        session.add(Probe(state=ProbeState.PARKED, **waiting, **asked))
