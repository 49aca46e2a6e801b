"""The sample pull requests of `citriage demo`."""

from collections.abc import Callable
from importlib.resources import files

from app.cli.demo.flaky_samples import LINUX, WINDOWS
from app.cli.demo.github.people import PullRequest, Repo

REPOSITORY = "example/solver"
BUILDS = tuple(f"build (cuda12.4, {compiler})" for compiler in ("gcc11", "gcc12", "clang17"))
LOST_RUNNER = (
    "The self-hosted runner: gpu-03 lost communication with the server. Verify the machine is running and has a "
    "healthy network connection."
)


def sample_log(name: str) -> str:
    return (files("app.cli.demo") / "logs" / f"{name}.log").read_text(encoding="utf-8")


def build_log(name: str) -> str:
    """With the steps before it, and in a compiler's colours."""
    parts = ("csr", "coo", "graph", "ordering", "ilu", "cg", "gmres", "io")
    progress = [
        f"[{n}/96] Building CXX object src/CMakeFiles/solver.dir/{parts[n % 8]}_{n // 8}.cpp.o" for n in range(1, 41)
    ]
    start = ["\x1b[32m-- Configuring done\x1b[0m", "##[group]Run cmake --build build", "##[endgroup]", *progress]
    failure = sample_log(name).replace("FAILED:", "\x1b[31mFAILED:\x1b[0m").replace("error:", "\x1b[1;31merror:\x1b[0m")
    return "\n".join([*start, failure])


def play_samples(repo: Repo, settle: Callable[[], None]) -> list[PullRequest]:
    repo.push(message="Sample: update the changelog")
    repo.start_run(*BUILDS, "test", "docs", "lint", "gpu-test").succeed()
    repo.start_run(LINUX, WINDOWS, workflow="Unit").succeed()

    change = {"src/spmm.cu": "@@ -57 +57 @@\n+    cusparseScsrmm2(handle, op_a, op_b, m, n, k, nnz, &alpha,"}
    broken = repo.open_pull("contributor", change, title="Sample: multiply by a dense matrix", fork=True)
    run = broken.start_run(*BUILDS, "test", "docs")
    for build in BUILDS:
        run.fail(build, build_log("cusparse"), step="Compile")
    run.fail("docs", sample_log("conda"), step="Install dependencies").succeed("test")

    unlucky = repo.open_pull("reviewer", title="Sample: rename a variable")
    rerun = unlucky.start_run("test", "docs").succeed("test")
    rerun.fail("docs", sample_log("conda"), step="Install dependencies")
    settle()
    unlucky.comment("reviewer", "/ci rerun")
    settle()
    rerun.succeed()

    repo.push(message="Sample: reorder by degree")
    repo.start_run(LINUX, WINDOWS, workflow="Unit").succeed()
    run = repo.start_run(*BUILDS, "test", "docs", "lint", "gpu-test")
    run.fail("test", sample_log("pytest"), step="Run the tests").succeed()
    innocent = repo.open_pull("newcomer", {"README.md": "+Typo"}, title="Sample: fix a typo", fork=True)
    run = innocent.start_run("test", "gpu-test").fail("test", sample_log("pytest"), step="Run the tests")
    run.end("gpu-test", "failure", [("Run the tests", None)], annotations=[LOST_RUNNER], runner="gpu-03")
    settle()
    return [broken, unlucky, innocent]
