"""A sample project: a real git repository, its copy on the stand-in, and a CI job that really runs its tests."""

import difflib
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from app.cli.demo.github.people import PullRequest, Repo, create_repository
from app.cli.demo.github.state import Commit
from app.cli.demo.github.workflows import Workflow
from examples.loop import MACHINE, Loop

JOB = "tests"
# Of a job that passes or fails by chance, until it does what the trial starts from.
_MAX_TRIES = 60


@dataclass(frozen=True)
class Suite:
    folder: str
    build: str
    run_all: str
    run_one: str


def pytest_suite(file: str) -> Suite:
    pytest = shlex.join(["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest"])
    return Suite("kernels", "make libkernels.so", f"{pytest} tests/{file}", f"{pytest} -q {{test}}")


DICE = Suite("dice", "true", "python3 -S -m unittest", "python3 -S -m unittest {test}")
GOOGLETEST = Suite("kernels", "make kernel_tests", "./kernel_tests", "./kernel_tests --gtest_filter={test}")


class TrialError(Exception):
    """The trial could not be set up as planned, or citriage's answer is wrong."""


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str

    def undone(self) -> "Edit":
        return Edit(self.path, self.new, self.old)


@dataclass(frozen=True)
class GitRepo(Repo):
    folder: Path

    def commit(self, parent: Commit | None, message: str, files: dict[str, str] | None = None) -> Commit:
        """Here `files` has whole texts, not patches."""
        old, new = self.texts(parent), files or {}
        script = (
            f"commit refs/heads/c{len(self.state.commits)}\nmark :1\ncommitter Sample <sample@example.com> 0 +0000\n"
        )
        script += _data(message) + (f"from {parent.sha}\n" if parent else "")
        script += "".join(f"M 644 inline {path}\n{_data(text)}" for path, text in new.items()) + "\nget-mark :1\n"
        sha = subprocess.check_output(
            ["git", "fast-import", "--quiet"], cwd=self.folder, input=script, text=True
        ).strip()
        self.state.sources |= {(sha, path): text.encode() for path, text in (old | new).items()}
        patches = {path: _patch(old.get(path, ""), text) for path, text in new.items()}
        self.state.commits[sha] = Commit(sha, parent, message, patches, self.hub.clock.now().replace(microsecond=0))
        return self.state.commits[sha]

    def texts(self, commit: Commit | None) -> dict[str, str]:
        return {path: text.decode() for (sha, path), text in self.state.sources.items() if commit and sha == commit.sha}


class Sample:
    def __init__(self, loop: Loop, suite: Suite, options: str = "", name: str = "example/sample") -> None:
        """`options` goes on from `[probes.replay]`."""
        self.name, self._loop, self._suite = name, loop, suite
        self._builds = self.counter("builds")
        setup = ["sh", "-c", f"printf . >> {self._builds}; {suite.build}"]
        config = f"[probes.replay]\ncommand = {json.dumps(suite.run_one)}\nsetup = {json.dumps(setup)}\n{options}"
        subprocess.run(["git", "init", "--quiet", "--bare", loop.git_folder(name)], check=True)
        self.repo = GitRepo(loop.hub, create_repository(loop.hub, name, config=config).state, loop.git_folder(name))
        folder = Path(__file__).parent / suite.folder
        paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts]
        files = {str(path.relative_to(folder)): path.read_text() for path in paths}
        self.repo.state.branches["main"] = self.repo.commit(None, "Start", files)

    def counter(self, name: str) -> Path:
        """An empty file that the wrapper's user can add to."""
        folder = Path(self._loop.enter_context(TemporaryDirectory(prefix="counter-")))
        folder.chmod(0o711)
        (path := folder / name).touch()
        path.chmod(0o666)
        return path

    @property
    def builds(self) -> int:
        """Those that probes started, as the build command itself counts them."""
        return self._builds.stat().st_size

    def land(self, message: str, *edits: Edit) -> Commit:
        branches = self.repo.state.branches
        branches["main"] = self.repo.commit(branches["main"], message, self._edited(edits))
        return branches["main"]

    def propose(self, title: str, *edits: Edit, author: str = "maintainer") -> PullRequest:
        return self.repo.open_pull(author, self._edited(edits) or {"NOTES": f"{title}\n"}, title=title)

    def merge(self, title: str, *edits: Edit) -> PullRequest:
        pull = self.propose(title, *edits)
        pull.state.merge_commit = self.land(title, *edits)
        return pull.close()

    def nightly(self, passes: bool) -> Workflow:
        return self.run_job(self.repo.start_run(JOB, event="schedule"), passes)

    def check(self, pull: PullRequest, passes: bool) -> Workflow:
        return self.run_job(pull.start_run(JOB), passes)

    def run_job(self, run: Workflow, passes: bool, machine: str = MACHINE) -> Workflow:
        run.start(JOB, machine)
        folder = self._loop.folder / "work/sample/sample"
        shutil.rmtree(folder, ignore_errors=True)
        _write(folder, self.repo.texts(run.run.commit))
        build = _shell(self._suite.build, folder)
        if build.returncode:
            raise TrialError(f"The sample does not build:\n{build.stdout}")
        for _ in range(_MAX_TRIES):
            tests = _shell(self._suite.run_all, folder)
            if (tests.returncode == 0) == passes:
                log = build.stdout + tests.stdout
                return run.succeed(JOB, output=log) if passes else run.fail(JOB, log)
        raise TrialError(f"The sample's tests never {'pass' if passes else 'fail'}:\n{tests.stdout}")

    def _edited(self, edits: tuple[Edit, ...]) -> dict[str, str]:
        texts = self.repo.texts(self.repo.state.branches["main"])
        for edit in edits:
            if texts[edit.path].count(edit.old) != 1:
                raise TrialError(f"{edit.path} does not have {edit.old!r} once")
            texts[edit.path] = texts[edit.path].replace(edit.old, edit.new)
        return {edit.path: texts[edit.path] for edit in edits}


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"


def _patch(old: str, new: str) -> str:
    """As GitHub gives it: without the files' names."""
    return "\n".join(list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:])


def _write(folder: Path, texts: Mapping[str, str]) -> None:
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def _shell(command: str, folder: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["sh", "-c", f"exec 2>&1; {command}"], cwd=folder, stdout=subprocess.PIPE, text=True)
