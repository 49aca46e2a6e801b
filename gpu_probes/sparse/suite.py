"""Runs kernels over their cases on each GPU, and keeps the score."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from gpu_probes import cuda_errors
from gpu_probes.experiment import CannotTellError
from gpu_probes.models import Check, quoted
from gpu_probes.sparse.cases import Case, Source
from gpu_probes.sparse.kernels import BY_API
from gpu_probes.sparse.library import Cusparse, CusparseError
from gpu_probes.sparse.trial import ROUNDING_EPSILONS, Trial

Begin = Callable[[str | None], None]

REPEATS = 3
_THREADS = 4


@dataclass
class Tally:
    """Counts of one kernel's cases. A case counts once for each GPU."""

    api: str
    passed: int = 0
    # Passed, but not with the same bits each time.
    noisy: int = 0
    unsupported: int = 0
    # Large ones, for which the GPU had no room.
    left_out: int = 0
    failures: list[str] = field(default_factory=list)
    worst_epsilons: float = 0.0
    # Of the cases that passed.
    most_products: int = 0
    sources: set[Source | None] = field(default_factory=set)

    def record(self, name: str, case: Case, trial: Trial, runs: Sequence[Sequence[Any]]) -> None:
        distinct = [runs[0], *(run for run in runs[1:] if not all(map(np.array_equal, run, runs[0])))]
        pairs = [pair for outputs in distinct for pair in zip(trial.expected, outputs, strict=True)]
        worst = max(want.error(actual) for want, actual in pairs)
        if worst > ROUNDING_EPSILONS:
            self.failures.append(f"{name}: {next(filter(None, (want.fault(actual) for want, actual in pairs)))}")
            return
        self.passed += 1
        self.noisy += len(distinct) > 1
        self.worst_epsilons = max(self.worst_epsilons, worst)
        self.most_products = max(self.most_products, trial.products)
        self.sources.add(case.source)

    def check(self) -> Check:
        if self.failures:
            return Check(self.api, False, f"{len(self.failures)} failed, first {self.failures[0]}")
        detail = f"{self.passed} cases match SciPy within {self.worst_epsilons:.1f} epsilons"
        detail += f", with up to {self.most_products:,} products" if self.most_products else ""
        detail += f"; {self.noisy} vary in rounding" if self.noisy else ""
        detail += f"; {self.unsupported} are not supported" if self.unsupported else ""
        detail += f"; {self.left_out} were left out for lack of memory" if self.left_out else ""
        return Check(self.api, self.passed > 0, detail)

    def measurements(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "failed": len(self.failures),
            "noisy": self.noisy,
            "unsupported": self.unsupported,
            "left_out": self.left_out,
            "worst_epsilons": round(self.worst_epsilons, 2),
        } | ({"most_products": self.most_products} if self.most_products else {})


def try_kernels(apis: Sequence[str], begin: Begin, gpu_count: int = 1, sources: Sequence[Source] = ()) -> list[Tally]:
    """Stops at a GPU fault: after one, every call in this process fails, and would be blamed wrongly."""
    gpus, tallies = [_open(index) for index in range(gpu_count)], []
    for api in apis:
        tallies.append(tally := Tally(api))
        for case, trial in _trials(api, sources, begin):
            for index, gpu in enumerate(gpus):
                name = f"GPU {index}, {case}" if gpu_count > 1 else str(case)
                try:
                    _try_case(gpu, name, case, trial, tally, begin)
                except Exception as error:
                    if not cuda_errors.is_fault(error):
                        raise
                    tally.failures.append(f"{name}: {error}")
                    return tallies
    return tallies


def _trials(api: str, sources: Sequence[Source], begin: Begin) -> Iterator[tuple[Case, Trial]]:
    """SciPy works on the large cases in other threads, while the GPU runs the small ones."""
    with ThreadPoolExecutor(_THREADS) as threads:
        plan = deque(
            (case, threads.submit(set_up, case).result if case.source else partial(set_up, case))
            for case, set_up in BY_API[api].plan(sources)
        )
        while plan:
            # SciPy's share of the time must not pass for a GPU that hangs.
            begin(None)
            case, trial = plan.popleft()
            yield case, trial()


def _open(index: int) -> Cusparse:
    try:
        return Cusparse(index)
    except Exception as error:
        if not _is_shortage(error):
            raise
        raise CannotTellError(f"GPU {index} has no room for the test: {quoted(error)}") from None


def _try_case(gpu: Cusparse, name: str, case: Case, trial: Trial, tally: Tally, begin: Begin) -> None:
    runs = []
    try:
        for _ in range(REPEATS):
            begin(f"`{tally.api}` on {name}")
            with gpu.scope():
                runs.append(trial.run(gpu))
    except Exception as error:
        if _is_shortage(error):
            if not case.source:
                raise CannotTellError(f"The GPU lacks the resources for the test: {quoted(error)}") from None
            tally.left_out += 1
        elif not isinstance(error, CusparseError):
            raise
        elif error.refused:
            tally.unsupported += 1
        else:
            tally.failures.append(f"{name}: {error}")
    else:
        tally.record(name, case, trial, runs)


def _is_shortage(error: Exception) -> bool:
    return error.shortage if isinstance(error, CusparseError) else cuda_errors.is_crowded(error)
