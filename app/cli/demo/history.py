"""A month of made-up CI, so that the dashboard's charts have something to show."""

from collections.abc import Callable
from datetime import timedelta
from itertools import count
from random import Random

from app.cli.demo.flaky_samples import play_unit_tests
from app.cli.demo.github.people import Repo
from app.cli.demo.github.workflows import Workflow
from app.cli.demo.samples import BUILDS, build_log, sample_log

DAYS = 28
_MINUTES = {"lint": 1, "docs": 4, "test": 9, BUILDS[0]: 14, BUILDS[1]: 15, BUILDS[2]: 16, "gpu-test": 22}
_MACHINES = ("gpu-01", "gpu-02", "gpu-03")
_AUTHORS = ("contributor", "maintainer", "reviewer", "newcomer")
_VERBS, _PARTS = (
    ("speed up", "simplify", "document", "vectorise"),
    ("ILU", "SpMV", "reordering", "the CSR reader", "CG"),
)
# The jobs that each sample log fails, its step, and whether a rerun cures it.
_FAULTS = {
    "conda": (("docs",), "Install dependencies", True),
    "no_device": (("gpu-test",), "Run the tests", True),
    "licence": (("test",), "Prepare the matrices", True),
    "linker": (BUILDS[:2], "Compile", False),
    "ruff": (("lint",), "Lint", False),
}
_WEIGHTS = (5, 4, 2, 2, 3)


def play_month(repo: Repo, settle: Callable[[], None]) -> None:
    """The hub's clock must be one that `sleep` moves, and must stand `DAYS` days back."""
    chance, clock = Random(7), repo.hub.clock
    began, commits = clock.now(), count()
    for day in range(DAYS):
        clock.sleep((began + timedelta(days=day) - clock.now()).total_seconds())
        if day % 3 == 0 or day > DAYS - 3:
            repo.push(message=_title(chance))
            play_unit_tests(repo, next(commits))
            settle()
            faults = {12: ["conda"], 18: ["linker"], 21: ["linker"], 27: ["no_device"]}.get(day, [])
            _play_run(repo.start_run(*_MINUTES), faults, chance, settle)
        if day > DAYS - 4 or chance.random() < 0.6:
            pull = repo.open_pull(chance.choice(_AUTHORS), title=_title(chance))
            faults = list(dict.fromkeys(chance.choices(list(_FAULTS), _WEIGHTS, k=chance.choice((1, 2, 3, 4)))))
            _play_run(pull.start_run(*_MINUTES), faults, chance, settle)
            if "licence" in faults:
                pull.comment("maintainer", "/ci mark test infra Sample: the licence server was full")
                settle()
            if day < DAYS - 3:
                pull.close()
            elif "ruff" in faults:
                _play_run(pull.push().start_run(*_MINUTES), [f for f in faults if f != "ruff"], chance, settle)
    settle()


def _title(chance: Random) -> str:
    return f"Sample: {chance.choice(_VERBS)} {chance.choice(_PARTS)}"


def _play_run(run: Workflow, faults: list[str], chance: Random, settle: Callable[[], None]) -> None:
    failing, elapsed = {job: fault for fault in faults for job in _FAULTS[fault][0]}, 0
    for job in _MINUTES:
        machine = _MACHINES[-1] if job in failing else chance.choice(_MACHINES[:-1] * 3 + _MACHINES)
        run.start(job, machine if job == "gpu-test" else None)
    for job, minutes in _MINUTES.items():
        run.hub.clock.sleep(60 * (minutes - elapsed))
        elapsed = minutes
        _end(run, job, failing.get(job))
    settle()
    if curable := [job for job, fault in failing.items() if _FAULTS[fault][2]]:
        run.rerun(*curable)
        for job in curable:
            run.start(job, _MACHINES[0] if job == "gpu-test" else None)
            _end(run, job, failing[job] if chance.random() < 0.15 else None)
        settle()


def _end(run: Workflow, job: str, fault: str | None) -> None:
    if fault is None:
        run.succeed(job)
    else:
        run.fail(job, build_log(fault) if job in BUILDS else sample_log(fault), step=_FAULTS[fault][1])
